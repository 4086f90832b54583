//! Finds an attached file that a transaction has written to. With a write-ahead log, SQLite commits
//! each file by itself, the main one first.

use std::cell::RefCell;

use rusqlite::{Connection, Result, TransactionState};

#[derive(Default)]
pub(super) struct Attached {
    /// `BEGIN IMMEDIATE` locks these for writing, so their state tells nothing.
    before_begin: RefCell<Vec<(String, String)>>,
}

impl Attached {
    pub fn note_at_begin(&self, native: &Connection) -> Result<()> {
        files(native).map(|files| *self.before_begin.borrow_mut() = files)
    }

    /// Their paths.
    pub fn written(&self, native: &Connection) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for file @ (name, path) in &files(native)? {
            if !self.before_begin.borrow().contains(file)
                && native.transaction_state(Some(name.as_str()))? == TransactionState::Write
            {
                paths.push(path.clone());
            }
        }
        Ok(paths)
    }
}

/// The name and path of each. The first two databases are `main` and `temp`.
fn files(native: &Connection) -> Result<Vec<(String, String)>> {
    if native.db_name(2).is_err() {
        return Ok(Vec::new());
    }
    let sql = "SELECT name, file FROM pragma_database_list WHERE seq > 1 AND file <> ''";
    native.prepare(sql)?.query_map((), |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
}
