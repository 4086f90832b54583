//! Copies SQLite's log into the database on another thread, while a large load goes on.
//!
//! SQLite's own checkpoint, at a commit, then finds little left to copy. That one is still needed,
//! as the log only starts over when all of it is copied between two transactions.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use rusqlite::{Connection, OpenFlags};

/// The changed rows that are worth a thread and two more syncs.
const ROWS: u64 = 20_000;

pub(super) struct WalCheckpointer {
    database: PathBuf,
    changes_before: Cell<u64>,
    running: Cell<Option<JoinHandle<()>>>,
}

impl WalCheckpointer {
    pub fn of(database: &Path) -> Self {
        Self { database: database.to_owned(), changes_before: 0.into(), running: None.into() }
    }

    /// Call it after a commit, with the rows that the connection has changed in all.
    pub fn start_if_due(&self, total_changes: u64) {
        if total_changes - self.changes_before.get() < ROWS {
            return;
        }
        self.changes_before.set(total_changes);
        let database = self.database.clone();
        // Whatever this fails to copy stays in the log for SQLite's own checkpoint.
        let copy = move || {
            let connection =
                Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE);
            let _ = connection.and_then(|it| {
                it.execute_batch("PRAGMA synchronous = FULL; PRAGMA wal_checkpoint(PASSIVE)")
            });
        };
        self.running.set(std::thread::Builder::new().name("batch-wal".into()).spawn(copy).ok());
    }

    /// Call it before a commit, whose own checkpoint would otherwise give way and let the log grow.
    pub fn wait(&self) {
        self.running.take().map(JoinHandle::join);
    }
}

impl Drop for WalCheckpointer {
    fn drop(&mut self) {
        self.wait();
    }
}
