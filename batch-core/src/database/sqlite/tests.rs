use std::time::Duration;

use crate::ErrorKind;
use crate::database::{Database, Transaction};
use crate::model::Stop;

fn insert(transaction: &Transaction, id: i64) -> crate::Result<u64> {
    transaction.execute("INSERT INTO t VALUES ($1)", id)
}

fn wait_until(mut condition: impl FnMut() -> bool) {
    let met = (0..30_000).any(|_| {
        std::thread::sleep(Duration::from_millis(1));
        condition()
    });
    assert!(met);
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
    assert_eq!(holder.query::<i64>("SELECT id FROM t ORDER BY id", ()).unwrap(), [1, 2, 3, 5]);
}
