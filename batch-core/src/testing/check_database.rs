//! The conformance kit for database drivers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use batch_macros::{processor, step};
use serde_json::json;

use super::test::expect;
use super::{Point, Test};
use crate::connectors::{Query, Table};
use crate::database::driver::Access;
use crate::database::{Database, Transaction};
use crate::repository::{Claim, Ledger, Owner, StepAddress};
use crate::{ChunkStep, ErrorKind, Launch, RecordError, Repository, Result, Status, read};

/// Checks that a [driver](crate::database::driver) keeps its promises, also after failed statements,
/// dropped connections and crashes, and against rivals. Give it an empty database, which it fills.
///
/// # Panics
/// With the promise that was broken.
///
/// ```
/// batch_core::testing::check_database(&batch_core::database::Database::in_memory());
/// ```
pub fn check_database(database: &Database) {
    let shown = database.to_string();
    let user = shown.split_once("://").and_then(|(_, rest)| rest.split_once('@'));
    let shows_password = user.is_some_and(|(user, _)| user.contains(':') && !user.contains('/'))
        || shown.contains("password=");
    assert!(!shows_password, "a driver must display without its password");
    let rules = database.rules();
    let (text, bytes, serial) = (rules.text_type, rules.bytes_type, rules.serial_type);
    let order = rules.quote("order");
    let tables = [
        "kit_ids (id BIGINT PRIMARY KEY)".to_owned(),
        format!("kit_values (i BIGINT, r DOUBLE PRECISION, t {text}, b {bytes})"),
        format!("kit_source (n BIGINT PRIMARY KEY, id BIGINT, {order} {text})"),
        format!("kit_target (id BIGINT PRIMARY KEY, n BIGINT, {order} {text} NOT NULL)"),
        format!(
            "kit_keys (s {serial}, id BIGINT NOT NULL UNIQUE, n BIGINT UNIQUE, {order} {text})"
        ),
    ];
    let connection = expect(database.connect());
    for table in tables {
        expect(connection.execute_batch(&format!("CREATE TABLE {table}")));
    }
    let has = |table| expect(connection.has_table(table));
    assert!(has("kit_ids") && !has("kit_other"), "`has_table` must tell which tables there are");
    let checks = [
        values,
        savepoints,
        ended_transactions,
        snapshots,
        rivals,
        locks,
        stale_owners,
        jobs,
        other_keys,
        migrations,
    ];
    checks.into_iter().for_each(|check| expect(check(database)));
}

fn insert(transaction: &Transaction, id: i64) -> Result<u64> {
    transaction.execute("INSERT INTO kit_ids VALUES ($1)", id)
}

/// Those that are committed, which it also deletes.
fn take_ids(database: &Database) -> Result<Vec<i64>> {
    let connection = database.connect()?;
    let ids = connection.query("SELECT id FROM kit_ids ORDER BY id", ())?;
    connection.execute("DELETE FROM kit_ids", ()).map(|_| ids)
}

fn values(database: &Database) -> Result<()> {
    type Values = (Option<i64>, Option<f64>, Option<String>, Option<Vec<u8>>);
    let text = "'a\" \\n\t\r\n ? $1 :x é 🦀 ".repeat(5000);
    let rows: [Values; 3] = [
        (Some(i64::MIN), Some(0.1 + 0.2), Some(text), Some(Vec::from_iter(0..=255))),
        (Some(i64::MAX), Some(-1e-300), Some(String::new()), Some(Vec::new())),
        (None, None, None, None),
    ];
    let connection = database.connect()?;
    for row in rows {
        connection.execute("INSERT INTO kit_values (b, t, r, i) VALUES ($4, $3, $2, $1)", &row)?;
        let back: Values = connection.query_one("SELECT i, r, t, b FROM kit_values", ())?;
        assert!(
            back == row,
            "values must come back as they were written, but not those with {:?}",
            row.0
        );
        let sql = "UPDATE kit_values SET i = i WHERE i IS NULL OR i = :i OR r = :r OR i = :i";
        let matched = connection.execute(sql, json!({ "r": 7.5, "i": row.0 }))?;
        assert_eq!(matched, 1, "`execute` must count the rows that a statement matched");
        connection.execute("DELETE FROM kit_values", ())?;
    }
    Ok(())
}

fn savepoints(database: &Database) -> Result<()> {
    let transaction = Transaction::new(database.connect()?);
    transaction.savepoint();
    transaction.roll_back_to_savepoint()?;
    assert!(!transaction.is_open(), "an unused savepoint must cost nothing");
    insert(&transaction, 1)?;
    transaction.savepoint();
    insert(&transaction, 2)?;
    transaction.savepoint();
    insert(&transaction, 3)?;
    transaction.release()?;
    let error = insert(&transaction, 1).err();
    let is_duplicate =
        matches!(error.as_ref().and_then(|it| it.record()), Some(RecordError::Duplicate(_)));
    assert!(is_duplicate, "a taken key must be a `RecordError::Duplicate`, not {error:?}");
    transaction.roll_back_to_savepoint()?;
    insert(&transaction, 4)?;
    let found = transaction.query_one::<i64>("SELECT id FROM kit_ids WHERE id = 0", ());
    assert!(
        found.is_err() && transaction.take_outage().is_none(),
        "a record's fault must be no outage"
    );
    transaction.commit()?;
    assert_eq!(take_ids(database)?, [1, 4], "a savepoint must undo what followed it, and no more");
    Ok(())
}

fn ended_transactions(database: &Database) -> Result<()> {
    let transaction = Transaction::new(database.connect()?);
    insert(&transaction, 1)?;
    transaction.rollback()?;
    assert_eq!(take_ids(database)?, [0; 0], "a rollback must undo the transaction");

    insert(&transaction, 2)?;
    _ = transaction.execute("DELETE FROM kit_nowhere", ());
    assert!(transaction.take_outage().is_some(), "a missing table must be no record's fault");
    let committed = Vec::from_iter(transaction.commit().ok().map(|()| 2));
    assert_eq!(take_ids(database)?, committed, "a commit must fail unless its work is committed");

    insert(&transaction, 3)?;
    // As the native connection can: a script that says this is refused.
    transaction.connection().execute_batch("ROLLBACK")?;
    transaction.connection().driver().after_native_statements()?;
    let is_refused = insert(&transaction, 4).is_err() && transaction.commit().is_err();
    assert!(is_refused, "`has_ended` must tell of a transaction that user code has ended");
    insert(&transaction, 5)?;
    transaction.commit()?;
    insert(&transaction, 6)?;
    drop(transaction);
    assert_eq!(take_ids(database)?, [5], "a dropped connection must keep only what it committed");
    Ok(())
}

fn snapshots(database: &Database) -> Result<()> {
    let reader = database.connect_read_only()?;
    let is_refused = reader.execute("INSERT INTO kit_ids VALUES (1)", ()).is_err();
    assert!(is_refused, "a connection for reading must not write");
    reader.driver().begin(Access::Read)?;
    let count = || reader.query_one::<u64>("SELECT count(*) FROM kit_ids", ());
    let before = count()?;
    database.transaction(|transaction| insert(transaction, 1))?;
    assert_eq!(count()?, before, "a transaction that reads must see one state of the database");
    take_ids(database).map(drop)
}

/// Where one transaction writes at a time, the rivals both wait.
fn rivals(database: &Database) -> Result<()> {
    std::thread::scope(|scope| {
        let transaction = Transaction::new(database.connect()?);
        transaction.serialize_on("kit")?;
        let count = || transaction.query_one::<u64>("SELECT count(*) FROM kit_ids", ());
        count()?;
        let writer = scope.spawn(|| expect(database.transaction(|it| insert(it, 1))));
        let waiter = scope.spawn(|| expect(database.transaction(|it| it.serialize_on("kit"))));
        std::thread::sleep(Duration::from_millis(500));
        assert!(!waiter.is_finished(), "`serialize_on` must wait for the transaction before it");
        let is_current = !writer.is_finished() || count()? == 1;
        assert!(is_current, "a transaction that writes must see all that has been committed");
        transaction.commit()
    })?;
    take_ids(database).map(drop)
}

fn locks(database: &Database) -> Result<()> {
    // Longer than some databases' names for locks.
    let [key, other] = ["a", "b"].map(|end| "kit".repeat(30) + end);
    let connection = database.connect()?;
    database.request_stop(&key)?;
    let mut lock = database.try_lock(&key)?.expect("a free lock must be given");
    assert!(database.try_lock(&key)?.is_none(), "a lock must have one holder");
    assert!(database.try_lock(&other)?.is_some(), "a lock must not keep another from being taken");
    assert!(connection.sees_lock(&key)?, "a lock that is held must be seen");
    assert!(!lock.stop_requested()?, "a request to stop must not reach a later holder");
    database.request_stop(&key)?;
    let is_told = (0..10_000).any(|_| {
        std::thread::sleep(Duration::from_millis(1));
        expect(lock.stop_requested())
    });
    assert!(is_told && lock.stop_requested()?, "a request to stop must reach the holder");
    drop(lock);
    assert!(!connection.sees_lock(&key)?, "a lock must be free once it is dropped");

    let (key, is_done) = (&key, &AtomicBool::new(false));
    let rounds = if database.capabilities().is_embedded { 500 } else { 5 };
    let is_fresh = |_| {
        database
            .try_lock(key)
            .ok()
            .flatten()
            .is_some_and(|mut it| matches!(it.stop_requested(), Ok(false)))
    };
    let is_always_taken = std::thread::scope(|scope| {
        scope.spawn(
            move || while !is_done.load(Ordering::Relaxed) && connection.sees_lock(key).is_ok() {},
        );
        let is_always_taken = (0..rounds).all(is_fresh);
        is_done.store(true, Ordering::Relaxed);
        is_always_taken
    });
    assert!(
        is_always_taken,
        "neither a look at a lock nor an old request to stop may hinder a taker"
    );
    Ok(())
}

fn stale_owners(database: &Database) -> Result<()> {
    let ledger = Ledger::open(database)?;
    let [job, identity, instance, step, family] = ["kit"; 5].map(String::from);
    let address = StepAddress { job, identity, instance, step, family };
    let claim = |execution| -> Result<_> {
        let mut transaction = Transaction::new(database.connect()?);
        let owner = Owner { execution, attempt: 0 };
        let claim = Claim::take(&mut transaction, &ledger.database_id, &address, owner, 0)?;
        Ok((transaction, claim))
    };
    let commit = |(transaction, mut claim): (Transaction, Claim), id| {
        insert(&transaction, id)?;
        claim.write(&transaction, claim.checkpoint.clone()).and_then(|_| transaction.commit())
    };
    let (stale, successor) = (claim(1)?, claim(2)?);
    let is_refused = claim(1).is_err_and(|error| error.kind() == ErrorKind::Replaced);
    assert!(is_refused && commit(stale, 1).is_err(), "an owner that was replaced must be refused");
    commit(successor, 2)?;
    assert_eq!(take_ids(database)?, [2], "only the latest owner of a step may commit");
    for step in ["KIT", "kït", "kit "].map(String::from) {
        let found = ledger.checkpoint(&StepAddress { step, ..address.clone() })?;
        assert!(found.is_none(), "`key_type` must compare names exactly");
    }
    Ok(())
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Item {
    id: i64,
    n: i64,
    order: Option<String>,
}

/// It is not marked as pure, so each chunk has a commit of its own.
#[processor]
fn pass(item: Item) -> Item {
    item
}

#[step(chunk = 100)]
fn copy(table: &str, mode: &str) -> impl ChunkStep {
    let table = Table::new(table);
    read(Query::<Item>::new("SELECT * FROM kit_source WHERE n > $1", ["n"]).bind(0).page_size(70))
        .process(pass::with())
        .write(match mode {
            "upsert" => table.upsert(["id"]),
            "ignore" => table.ignore_duplicates(),
            _ => table,
        })
        .skip(3, crate::when!(_))
}

/// With the database as the target alone, and as the repository too.
fn jobs(database: &Database) -> Result<()> {
    // Row 150 lacks a value, and row 261 has the key of the one before it.
    let row = |n: i64| (n, n - i64::from(n == 261), (n != 150).then(|| n.to_string()));
    let sql = "INSERT INTO kit_source VALUES ($1, $2, $3)";
    database.transaction(|it| (1..=400).try_for_each(|n| it.execute(sql, row(n)).map(drop)))?;
    let order = database.rules().quote("order");
    let crashes = [Point::Item(170), Point::BeforeCommit(1), Point::AfterCommit(1)];
    for (mode, skipped, last) in [("insert", 2, 260), ("ignore", 1, 260), ("upsert", 1, 261)] {
        let mut test = Test::new().on(database.clone());
        if mode != "insert" {
            test.app = test.app.repository(database.clone());
        }
        for (index, point) in crashes.into_iter().enumerate() {
            test.crash::<copy>(point);
            let launch = Launch::from(copy::with("kit_target", mode));
            let run = test.run(if index == 0 { launch.new_instance() } else { launch });
            assert_eq!(run.status, Status::Crashed, "a step must run: {:?}", run.execution.error);
        }
        let run = test.run(copy::with("kit_target", mode));
        let (skips, counts) = (run.skips.len() as u64, run.completed());
        let found = (counts.written + skipped, counts.skipped, skips);
        assert_eq!(
            found,
            (400, skipped, skipped),
            "in an {mode}, exactly the bad rows must be skipped"
        );
        let kept = (1..=400).filter(|n| ![150, 261].contains(n));
        let expected =
            Vec::from_iter(kept.map(|n| (n, if n == 260 { last } else { n }.to_string())));
        let found: Vec<(i64, String)> =
            test.query(&format!("SELECT id, {order} FROM kit_target ORDER BY id"));
        assert!(
            found == expected,
            "after an {mode} with crashes, each good row must be there once"
        );

        test.execute("DELETE FROM kit_target");
    }
    Ok(())
}

/// Rows meet others on keys that were not meant. To fail the step is right too.
fn other_keys(database: &Database) -> Result<()> {
    let completes = |mode| {
        let mut test = Test::new().on(database.clone());
        test.app = test.app.repository(database.clone());
        test.run(Launch::from(copy::with("kit_keys", mode)).new_instance()).status
            == Status::Completed
    };
    let (connection, order) = (database.connect()?, database.rules().quote("order"));
    connection.execute("INSERT INTO kit_keys (id, n) VALUES (0, 7)", ())?;
    completes("upsert");
    let sql = format!("SELECT count(*) FROM kit_keys WHERE id = 0 AND {order} IS NULL");
    let is_kept = connection.query_one::<u8>(&sql, ())? == 1;
    assert!(is_kept, "an upsert must update only a row that has its own key");

    // This takes a number that the table's sequence has yet to give.
    let last: i64 = connection.query_one("SELECT max(s) FROM kit_keys", ())?;
    connection.execute("DELETE FROM kit_keys", ())?;
    connection.execute("INSERT INTO kit_keys (s, id, n) VALUES ($1, 0, 0)", last + 100)?;
    let sql = "SELECT count(*) FROM kit_keys";
    let has_lost_rows = completes("ignore") && connection.query_one::<u64>(sql, ())? != 400;
    assert!(!has_lost_rows, "a taken serial number must make no duplicate of a row");
    Ok(())
}

/// As after a crash between a migration and the note of it.
fn migrations(database: &Database) -> Result<()> {
    if !database.rules().transactional_ddl {
        database.connect()?.execute("UPDATE _batch_schema SET version = 0", ())?;
        let error = Repository::open_or_create(database).err();
        assert!(error.is_none(), "`migrate` must accept a statement a second time: {error:?}");
    }
    Ok(())
}
