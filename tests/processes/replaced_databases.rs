//! A repository or a target that is not what it was when the job last ran.

use batch_core::database::{Database, Dialect};
use batch_tests::for_pairings;
use batch_tests::process::Signal;
use batch_tests::program::{Pairing, Program, counts};

use crate::*;

for_pairings!([TwoSqlite, SqliteAndPostgres, PostgresAndSqlite, TwoPostgres]:
    a_deleted_repository_is_noticed,
    a_lost_repository_goes_on_from_the_target,
    a_restored_target_is_noticed,
    a_swapped_target_is_noticed,
);
for_pairings!([TwoSqlite, TwoPostgres]: a_restored_repository_doubles_nothing);

fn stop_at(program: &Program, point: &str) {
    let mut job = held_at(program, point, TABLE);
    job.signal(Signal::TERM);
    job.wait_for_log("is stopping");
    release(program, point);
    job.wait().exits(3);
}

/// Makes a backup, and returns the way to restore it.
fn back_up(database: Database, tables: &'static [&str]) -> impl FnOnce() {
    let for_each = move |sql: &str| {
        let connection = database.connect().unwrap();
        tables
            .iter()
            .for_each(|table| connection.execute_batch(&sql.replace("{}", table)).unwrap());
    };
    for_each("CREATE TABLE backup_{} AS SELECT * FROM {}");
    move || for_each("DELETE FROM {}; INSERT INTO {} SELECT * FROM backup_{}")
}

fn erase(database: Database) {
    match database.dialect() {
        Dialect::Sqlite => {
            std::fs::remove_file(database.to_string()).unwrap();
            // A killed process leaves its log behind.
            _ = ["wal", "shm"].map(|log| std::fs::remove_file(format!("{database}-{log}")));
        }
        _ => {
            let sql = "DROP SCHEMA public CASCADE; CREATE SCHEMA public";
            database.connect().unwrap().execute_batch(sql).unwrap();
        }
    }
}

fn a_deleted_repository_is_noticed(pairing: Pairing) {
    let program = fixture(pairing);
    kill_at(&program, "write-5", TABLE);
    erase(program.repository());
    for _ in 0..2 {
        program.run(TABLE).exits(1).logs("knows nothing of it").logs("--new");
    }
    assert_eq!(in_table(&program), [1, 2, 3]);
    program.execute("DELETE FROM ids");
    program.run(&format!("{TABLE} --new")).exits(0);
    assert_filled(&program, TABLE);
}

fn a_lost_repository_goes_on_from_the_target(pairing: Pairing) {
    for follows_advice in [true, false] {
        let program = fixture(pairing);
        for point in ["write-2", "write-5", "write-5"] {
            kill_at(&program, point, BOTH);
        }
        erase(program.repository());
        let command = if follows_advice {
            program.run(BOTH).exits(1).logs("`restart 1 --accept-changes`").logs("the 3 items");
            "restart 1 --accept-changes".to_owned()
        } else {
            format!("{BOTH} --accept-changes")
        };
        kill_at(&program, "write-8", &command);
        assert_eq!(counts(&program.json(BOTH)), [10, 10, 0, 0]);
        assert_filled(&program, BOTH);
        program.run(BOTH).exits(4);
    }
}

#[test]
fn a_lost_repository_repeats_no_completed_step() {
    let program = fixture(Pairing::TwoSqlite);
    program.run(BOTH).exits(0);
    erase(program.repository());
    assert_eq!(counts(&program.json(&format!("{BOTH} --accept-changes"))), [10, 10, 0, 0]);
    assert_filled(&program, BOTH);
}

fn a_restored_target_is_noticed(pairing: Pairing) {
    let program = fixture(pairing);
    stop_at(&program, "process-5");
    let restore = back_up(program.target(), &["ids", "_batch_checkpoint"]);
    stop_at(&program, "process-8");
    restore();
    program.run(TABLE).exits(1).logs("restored from a backup").logs("restart 3 --accept-changes");
    assert_eq!(in_table(&program), [1, 2, 3]);
    program.run("restart 3 --accept-changes").exits(0);
    assert_filled(&program, TABLE);
}

fn a_swapped_target_is_noticed(pairing: Pairing) {
    let program = fixture(pairing);
    kill_at(&program, "write-5", TABLE);
    for other in ["other.db", program.repository.as_deref().unwrap_or("batch.db")] {
        program.run(&format!("{TABLE} --database {other}")).exits(1).logs("is not the database");
    }
    program.run(TABLE).exits(0);
    assert_filled(&program, TABLE);
}

fn a_restored_repository_doubles_nothing(pairing: Pairing) {
    let program = fixture(pairing);
    kill_at(&program, "write-2", TABLE);
    let tables =
        &["_batch_instance", "_batch_execution", "_batch_step_execution", "_batch_checkpoint"];
    let restore = back_up(program.repository(), tables);
    for point in ["write-5", "write-5", "write-8"] {
        kill_at(&program, point, TABLE);
    }
    restore();
    let rewind = match pairing {
        Pairing::TwoSqlite => "UPDATE sqlite_sequence SET seq = 1",
        _ => "ALTER TABLE _batch_execution ALTER id RESTART WITH 2",
    };
    program.repository().connect().unwrap().execute_batch(rewind).unwrap();
    program.run(TABLE).exits(0);
    assert_filled(&program, TABLE);
}
