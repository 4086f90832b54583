//! PostgreSQL tables that a commit does not make safe: unlogged and foreign ones.

use batch_tests::for_pairings;
use batch_tests::postgres::{OwnServer, TestDatabase};
use batch_tests::process::Ended;

use crate::failovers::{PARTS, assert_all_parts, on};
use crate::*;

for_pairings!([SqliteAndPostgres, OnePostgres]:
    a_crash_that_empties_an_unlogged_table_fails_the_step,
    a_crash_after_the_last_step_keeps_the_job_from_completing,
    a_crash_between_two_runs_is_noticed_whatever_the_flags,
    a_foreign_table_needs_the_steps_word,
);
for_pairings!([SqliteAndPostgres]:
    a_table_that_has_nothing_left_to_lose_holds_nothing_up,
    a_table_that_a_function_makes_after_the_first_commit_is_noticed,
    a_table_that_another_session_makes_unlogged_is_noticed_in_a_catalogue_of_any_size,
    a_crash_that_empties_the_table_of_a_query_fails_the_step,
);

const EMPTIED: &str = "has emptied the unlogged table ids";

fn with_unlogged_ids(server: &OwnServer, pairing: Pairing) -> Program {
    let program = on(server, pairing);
    program.execute("CREATE UNLOGGED TABLE ids (id BIGINT)");
    program
}

/// Of the latest execution. A crash makes the ids jump.
fn restart(program: &Program, options: &str) -> Ended {
    program.run(&format!("restart {} {options}", program.history().last().unwrap()["id"]))
}

fn a_crash_that_empties_an_unlogged_table_fails_the_step(pairing: Pairing) {
    let server = OwnServer::start();
    let program = with_unlogged_ids(&server, pairing);
    let job = held_at(&program, "process-7", PARTS);
    server.crash_and_restart();
    release(&program, "process-7");
    let reruns = "--rerun 'fill-part[0]' --rerun 'fill-part[1]'";
    job.wait().exits(1).logs(EMPTIED).logs(&format!("`restart 1 {reruns}`"));

    program.run(PARTS).exits(1).logs(EMPTIED);
    restart(&program, "--rerun fill-part[0]").exits(1).logs(EMPTIED);
    restart(&program, &reruns.replace('\'', "")).exits(0);
    assert_all_parts(&program);
}

fn a_crash_after_the_last_step_keeps_the_job_from_completing(pairing: Pairing) {
    let server = OwnServer::start();
    let program = with_unlogged_ids(&server, pairing);
    let job = held_at(&program, "after-tidy-up", PARTS);
    server.crash_and_restart();
    release(&program, "after-tidy-up");
    job.wait().exits(1).logs(EMPTIED);
    assert_eq!(program.statuses(), ["FAILED"]);
    program.run("restart 1 --rerun fill-part").exits(0);
    assert_all_parts(&program);
}

fn a_crash_between_two_runs_is_noticed_whatever_the_flags(pairing: Pairing) {
    let server = OwnServer::start();
    let program = with_unlogged_ids(&server, pairing);
    kill_at(&program, "process-7", PARTS);
    server.crash_and_restart();
    program.run("restart 1 --accept-changes").exits(1).logs(EMPTIED);
    restart(&program, "--accept-changes").exits(0);
    assert_eq!(in_table(&program), Vec::from_iter(7..=12));
}

fn a_table_that_has_nothing_left_to_lose_holds_nothing_up(pairing: Pairing) {
    let server = OwnServer::start();
    let cases = [
        ("SELECT 1", 1),
        ("ALTER TABLE ids RENAME TO other", 1),
        ("ALTER TABLE ids SET LOGGED", 0),
        ("TRUNCATE ids", 0),
        ("DROP TABLE ids", 0),
    ];
    let held = cases.map(|(second, status)| {
        let program = on(&server, pairing);
        program.write("tidy-up.hold", "");
        let first = "CREATE UNLOGGED TABLE ids AS SELECT 1 AS id";
        let mut command = program.command("run scripts");
        let mut job = Process::start(command.args(["--first", first, "--second", second]));
        wait_at(&program, "tidy-up", &mut job);
        (program, job, status)
    });
    server.crash_and_restart();
    for (program, job, status) in held {
        release(&program, "tidy-up");
        job.wait().exits(status);
    }
}

fn a_table_that_a_function_makes_after_the_first_commit_is_noticed(pairing: Pairing) {
    let server = OwnServer::start();
    let program = on(&server, pairing);
    program.execute(
        "CREATE TABLE ids (id BIGINT);
         CREATE FUNCTION stash() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN CREATE UNLOGGED TABLE late AS SELECT 5 AS id; RETURN NULL; END $$;
         CREATE TRIGGER stash AFTER INSERT ON ids FOR EACH ROW WHEN (NEW.id = 5) EXECUTE FUNCTION stash()",
    );
    let job = held_at(&program, "process-8", TABLE);
    server.crash_and_restart();
    release(&program, "process-8");
    job.wait().exits(1).logs("has emptied the unlogged table late");
}

fn a_table_that_another_session_makes_unlogged_is_noticed_in_a_catalogue_of_any_size(
    pairing: Pairing,
) {
    let server = OwnServer::start();
    let held = [0, 3000].map(|views| {
        let program = on(&server, pairing);
        program.execute(&format!(
            "CREATE TABLE ids (id BIGINT);
             DO $$ BEGIN FOR n IN 1..{views} LOOP EXECUTE format('CREATE VIEW v%s AS SELECT', n); END LOOP; END $$"
        ));
        program.write("process-9.hold", "");
        let mut job = held_at(&program, "process-4", TABLE);
        program.execute("ALTER TABLE ids SET UNLOGGED");
        release(&program, "process-4");
        wait_at(&program, "process-9", &mut job);
        (program, job)
    });
    server.crash_and_restart();
    for (program, job) in held {
        release(&program, "process-9");
        job.wait().exits(1).logs(EMPTIED);
    }
}

fn a_crash_that_empties_the_table_of_a_query_fails_the_step(pairing: Pairing) {
    let server = OwnServer::start();
    let fill = "INSERT INTO source SELECT generate_series(1, 12)";
    // Before the first commit, and after it.
    for (point, command) in
        [("process-1", "run relay"), ("process-7", "run relay"), ("process-7", "run relay --live")]
    {
        let program = on(&server, pairing);
        program.execute(&format!(
            "CREATE TABLE ids (id BIGINT); CREATE UNLOGGED TABLE source (id BIGINT PRIMARY KEY); {fill}"
        ));
        let job = held_at(&program, point, command);
        server.crash_and_restart();
        release(&program, point);
        job.wait().exits(1).logs("the unlogged table source is empty");
        program.run(command).exits(1).logs("`restart 2 --accept-changes`");
        program.execute(fill);
        program.run(command).exits(0);
        assert_all_parts(&program);
    }
}

fn a_foreign_table_needs_the_steps_word(pairing: Pairing) {
    let (program, other) = (fixture(pairing), TestDatabase::create());
    let abroad = other.database().connect().unwrap();
    abroad.execute_batch("CREATE TABLE ids (id BIGINT)").unwrap();
    let (_, password) = other.url().rsplit_once('@').unwrap().0.rsplit_once(':').unwrap();
    let (port, name, user): (String, String, String) = abroad
        .query_one("SELECT current_setting('port'), current_database()::text, user::text", ())
        .unwrap();
    program.execute(&format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER other FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{port}', dbname '{name}');
         CREATE USER MAPPING FOR PUBLIC SERVER other OPTIONS (user '{user}', password '{password}');
         CREATE FOREIGN TABLE far (id BIGINT) SERVER other OPTIONS (table_name 'ids');
         CREATE VIEW ids AS SELECT * FROM far"
    ));
    program.run(PARTS).exits(1).logs("the foreign table far").logs("at_least_once");
    assert!(in_table(&program).is_empty());
    program.run("run abroad").exits(0);
    assert_eq!(in_table(&program), [1, 2, 3, 4]);
}
