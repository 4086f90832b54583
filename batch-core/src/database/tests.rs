//! What only the framework can call. The public side is tested in the `databases` suite.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{Database, Transaction};
use crate::ErrorKind;
use crate::model::Stop;

macro_rules! on_both {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test(&super::Database::in_memory());
            }

            #[test]
            #[cfg(feature = "postgres")]
            #[ignore = "needs the server of scripts/test-servers"]
            fn postgres() {
                super::$test(&super::server());
            }
        }
    )*};
}

on_both!(
    a_lock_has_one_holder,
    looking_at_a_lock_never_keeps_it_from_a_taker,
    a_stop_reaches_only_the_present_holder,
    savepoints_nest_and_cost_nothing_unused,
    a_swallowed_outage_is_remembered,
    a_transaction_that_user_code_ended_cannot_commit
);

#[cfg(feature = "postgres")]
fn server() -> Database {
    std::env::var("BATCH_TEST_POSTGRES").unwrap().parse().unwrap()
}

fn fresh_key() -> String {
    uuid::Uuid::new_v4().to_string()
}

fn with_table(database: &Database) -> Transaction {
    let connection = database.connect().unwrap();
    connection.execute_batch("CREATE TEMP TABLE t (id BIGINT PRIMARY KEY)").unwrap();
    Transaction::new(connection)
}

fn insert(transaction: &Transaction, id: i64) -> crate::Result<u64> {
    transaction.execute("INSERT INTO t VALUES ($1)", id)
}

fn ids(transaction: &Transaction) -> Vec<i64> {
    transaction.connection().query("SELECT id FROM t ORDER BY id", ()).unwrap()
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let met = (0..30_000).any(|_| {
        std::thread::sleep(Duration::from_millis(1));
        condition()
    });
    assert!(met);
}

fn a_lock_has_one_holder(database: &Database) {
    let key = fresh_key();
    assert!(!database.connect().unwrap().sees_lock(&key).unwrap());
    let lock = database.try_lock(&key).unwrap().unwrap();
    assert!(database.connect().unwrap().sees_lock(&key).unwrap());
    assert!(database.try_lock(&key).unwrap().is_none());
    assert!(database.try_lock(&fresh_key()).unwrap().is_some());
    drop(lock);
    assert!(!database.connect().unwrap().sees_lock(&key).unwrap());
    assert!(database.try_lock(&key).unwrap().is_some());
}

fn looking_at_a_lock_never_keeps_it_from_a_taker(database: &Database) {
    let (key, done) = (fresh_key(), AtomicBool::new(false));
    let rounds = if database.dialect() == super::Dialect::Sqlite { 500 } else { 5 };
    let taken = std::thread::scope(|scope| {
        scope.spawn(|| {
            let connection = database.connect().unwrap();
            while !done.load(Ordering::Relaxed) {
                connection.sees_lock(&key).unwrap();
            }
        });
        let taken = (0..rounds).filter(|_| matches!(database.try_lock(&key), Ok(Some(_)))).count();
        done.store(true, Ordering::Relaxed);
        taken
    });
    assert_eq!(taken, rounds);
}

fn a_stop_reaches_only_the_present_holder(database: &Database) {
    let key = fresh_key();
    database.request_stop(&key).unwrap();
    let mut lock = database.try_lock(&key).unwrap().unwrap();
    assert!(!lock.stop_requested().unwrap());
    database.request_stop(&key).unwrap();
    wait_until(|| lock.stop_requested().unwrap());
    assert!(lock.stop_requested().unwrap());
    drop(lock);
    assert!(!database.try_lock(&key).unwrap().unwrap().stop_requested().unwrap());
}

fn savepoints_nest_and_cost_nothing_unused(database: &Database) {
    let transaction = with_table(database);
    transaction.savepoint();
    transaction.roll_back_to_savepoint().unwrap();
    assert!(!transaction.is_open());

    transaction.savepoint();
    transaction.savepoint();
    insert(&transaction, 1).unwrap();
    transaction.release().unwrap();
    transaction.savepoint();
    insert(&transaction, 2).unwrap();
    assert!(insert(&transaction, 2).unwrap_err().record().is_some());
    transaction.roll_back_to_savepoint().unwrap();
    insert(&transaction, 3).unwrap();
    transaction.release().unwrap();
    transaction.commit().unwrap();
    assert!(transaction.take_outage().is_none());

    insert(&transaction, 4).unwrap();
    transaction.rollback().unwrap();
    assert_eq!(ids(&transaction), [1, 3]);
}

fn a_swallowed_outage_is_remembered(database: &Database) {
    let transaction = with_table(database);
    transaction.query_one::<i64>("SELECT id FROM t", ()).unwrap_err();
    assert!(transaction.take_outage().is_none(), "a look-up that finds nothing is no outage");
    transaction.execute("DELETE FROM nowhere", ()).unwrap_err();
    assert!(transaction.take_outage().unwrap().to_string().contains("nowhere"));
    assert!(transaction.take_outage().is_none());
}

fn a_transaction_that_user_code_ended_cannot_commit(database: &Database) {
    let transaction = with_table(database);
    insert(&transaction, 1).unwrap();
    // As the native connection can: a script that says this is refused.
    transaction.connection().execute_batch("ROLLBACK").unwrap();
    transaction.connection().driver().check_foreign_statements().unwrap();
    assert!(transaction.is_lost());
    insert(&transaction, 2).unwrap_err();
    transaction.commit().unwrap_err();
    insert(&transaction, 3).unwrap();
    transaction.commit().unwrap();
    assert_eq!(ids(&transaction), [3]);
}

#[test]
fn lock_files_go_with_their_holder_and_a_deleted_one_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::sqlite(folder.path().join("batch.db"));
    let files =
        || folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    drop(database.try_lock("key").unwrap());
    database.request_stop("key").unwrap();
    assert!(files().is_empty());

    let mut lock = database.try_lock("key").unwrap().unwrap();
    let path = files().remove(0);
    std::fs::remove_file(&path).unwrap();
    lock.stop_requested().unwrap_err();
    drop(lock);

    // What a holder leaves when it is killed after a request to stop.
    std::fs::write(&path, "stop\n").unwrap();
    assert!(!database.connect().unwrap().sees_lock("key").unwrap());
    assert!(!database.try_lock("key").unwrap().unwrap().stop_requested().unwrap());
}

#[test]
fn a_waiting_writer_is_noticed_goes_next_and_can_be_stopped() {
    let database = Database::in_memory();
    database.connect().unwrap().execute_batch("CREATE TABLE t (id BIGINT)").unwrap();
    let holder = Transaction::new(database.connect().unwrap());
    insert(&holder, 1).unwrap();
    assert!(!holder.is_wanted());
    std::thread::scope(|scope| {
        scope.spawn(|| database.transaction(|transaction| insert(transaction, 2)).unwrap());
        wait_until(|| holder.is_wanted());
        holder.commit().unwrap();
        insert(&holder, 3).unwrap();
    });
    assert_eq!(holder.query::<i64>("SELECT id FROM t ORDER BY rowid", ()).unwrap(), [1, 2, 3]);

    let stop = Stop::default();
    let waiter = Transaction::new(database.stopped_by(&stop).connect().unwrap());
    stop.request();
    assert_eq!(insert(&waiter, 4).unwrap_err().kind(), ErrorKind::Stopped);
    assert!(!holder.is_wanted());

    // A statement outside a transaction waits as another process does.
    std::thread::scope(|scope| {
        scope
            .spawn(|| database.connect().unwrap().execute("INSERT INTO t VALUES (5)", ()).unwrap());
        wait_until(|| holder.is_wanted());
        holder.commit().unwrap();
    });
    assert_eq!(ids(&holder), [1, 2, 3, 5]);
}

#[test]
#[cfg(feature = "postgres")]
#[ignore = "needs the server of scripts/test-servers"]
fn a_frozen_owner_is_evicted_and_commits_nothing() {
    let key = fresh_key();
    let claim = || {
        let transaction = Transaction::new(server().connect().unwrap());
        transaction.connection().evict_and_hold(&key).unwrap();
        transaction.serialize_on(&format!("{key}/row")).unwrap();
        transaction
    };
    let frozen = claim();
    let successor = claim();
    assert_eq!(frozen.commit().unwrap_err().kind(), ErrorKind::Transient);
    successor.commit().unwrap();
}

#[test]
#[cfg(feature = "postgres")]
#[ignore = "needs the server of scripts/test-servers"]
fn a_lock_whose_session_was_ended_is_lost() {
    let key = fresh_key();
    let mut lock = server().try_lock(&key).unwrap().unwrap();
    server().connect().unwrap().evict_and_hold(&key).unwrap();
    assert_eq!(lock.stop_requested().unwrap_err().kind(), ErrorKind::Transient);
}
