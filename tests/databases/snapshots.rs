//! What a query sees while its table changes.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use batch_core::database::Dialect;
use batch_core::prelude::*;
use batch_core::testing::{Point, Test};

use crate::{assert_mentions, test_on};

const ACCOUNTS: i64 = 60;
const TOTAL: i64 = ACCOUNTS * 100;

/// Runs once, on another connection, when the step sees the third account.
struct Meanwhile(Mutex<Option<Box<dyn FnOnce() + Send>>>);

#[processor]
fn watch(account: (i64, i64), #[resource] meanwhile: &Meanwhile) -> (i64, i64) {
    if account.0 == 3 {
        meanwhile.0.lock().unwrap().take().into_iter().for_each(|event| event());
    }
    account
}

#[step(chunk = 1)]
fn export(mode: &str) -> impl ChunkStep {
    // The padding keeps the step from reading far ahead.
    let sql = "SELECT id, cents, $1 AS padding FROM accounts";
    let query = Query::<(i64, i64, String)>::new(sql, ["id"]).bind("x".repeat(400_000));
    read(match mode {
        "without" => query.without_snapshot(),
        "default" => query,
        folder => query.keep_snapshot_in(folder),
    })
    .process(unpad::with())
    .process(watch::with())
    .write(Table::new("report"))
}

#[processor]
fn unpad(row: (i64, i64, String)) -> (i64, i64) {
    (row.0, row.1)
}

fn bank(database: &Database, event: impl FnOnce(&Database) + Send + 'static) -> Test {
    let script = format!(
        "CREATE TABLE accounts (id BIGINT PRIMARY KEY, cents BIGINT); CREATE TABLE report (id BIGINT, cents BIGINT);
         WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {ACCOUNTS}) INSERT INTO accounts SELECT id, 100 FROM n"
    );
    let own = database.clone();
    test_on(database, &script).resource(Meanwhile(Mutex::new(Some(Box::new(move || event(&own))))))
}

/// From the first account, which has been read, to the last, which has not.
fn move_money(database: &Database) {
    let sql = format!(
        "UPDATE accounts SET cents = cents + CASE id WHEN 1 THEN -40 ELSE 40 END WHERE id IN (1, {ACCOUNTS})"
    );
    database.connect().unwrap().execute_batch(&sql).unwrap();
}

fn reported(test: &Test) -> (i64, i64) {
    test.query("SELECT count(*), sum(cents) FROM report")[0]
}

/// Needs what only the end of the snapshot allows: a lock on the whole table, or an empty log.
fn outlast_the_snapshot(database: &Database) {
    let connection = database.connect().unwrap();
    if database.dialect() == Dialect::Postgres {
        let sql = "SET lock_timeout = '60s'; ALTER TABLE accounts ADD note TEXT";
        return connection.execute_batch(sql).unwrap();
    }
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let sql = "PRAGMA wal_checkpoint(PASSIVE)";
        let (_, frames, copied): (i64, i64, i64) = connection.query_one(sql, ()).unwrap();
        if frames == copied {
            return;
        }
        assert!(Instant::now() < deadline, "the snapshot still holds the log");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Crashes an export that keeps its snapshot, after money has moved. Returns the snapshot's folder.
fn crashed_export(database: &Database) -> (Test, String) {
    let mut test = bank(database, move_money);
    let folder = test.path("work").to_str().unwrap().to_owned();
    test.crash::<export>(Point::AfterCommit(8));
    assert_eq!(test.run(export::with(&folder)).status, Status::Crashed);
    (test, folder)
}

fn inside(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

on_both! {
    fn a_kept_snapshot_outlasts_a_crash_and_is_then_removed(database: &Database) {
        let (mut test, folder) = crashed_export(database);
        test.run(export::with(&folder)).completed();
        assert_eq!(reported(&test), (ACCOUNTS, TOTAL));
        assert_eq!(test.query::<i64>("SELECT id FROM report ORDER BY id"), Vec::from_iter(1..=ACCOUNTS));
        assert_eq!(inside(folder), [] as [PathBuf; 0]);
    }

    fn a_kept_snapshot_that_is_lost_or_cut_is_replaced_only_when_told(database: &Database) {
        let (mut test, folder) = crashed_export(database);
        let copy = || {
            let files = inside(&inside(&inside(&folder)[0])[0]);
            files.into_iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap()
        };
        std::fs::File::options().write(true).open(copy()).unwrap().set_len(10_000_000).unwrap();
        assert_mentions(test.run(export::with(&folder)).failed(), &["gone or damaged", ".rerun"]);
        std::fs::remove_file(copy()).unwrap();
        assert_mentions(test.run(export::with(&folder)).failed(), &["gone or damaged"]);
        test.run(Launch::from(export::with(&folder)).accept_changes()).completed();
        assert_eq!(reported(&test), (ACCOUNTS, TOTAL + 40));
        assert_eq!(inside(folder), [] as [PathBuf; 0]);
    }

    fn an_export_has_a_total_that_the_table_had(database: &Database) {
        let mut test = bank(database, move_money);
        test.run(export::with("default")).completed();
        assert_eq!(reported(&test), (ACCOUNTS, TOTAL));
    }

    fn without_a_snapshot_later_pages_see_the_change(database: &Database) {
        let mut test = bank(database, move_money);
        test.run(export::with("without")).completed();
        assert_eq!(reported(&test), (ACCOUNTS, TOTAL + 40));
    }

    fn a_slow_step_lets_its_snapshot_go_and_still_gets_its_rows(database: &Database) {
        let mut test = bank(database, |database| {
            move_money(database);
            outlast_the_snapshot(database);
        });
        test.run(export::with("default")).completed();
        assert_eq!(reported(&test), (ACCOUNTS, TOTAL));
        assert_eq!(test.query::<i64>("SELECT id FROM report ORDER BY id"), Vec::from_iter(1..=ACCOUNTS));
    }
}
