//! What a query sees while its table changes.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use batch_core::database::Dialect;
use batch_core::prelude::*;
use batch_core::testing::Test;

use crate::test_on;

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
        _ => query,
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

on_both! {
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
