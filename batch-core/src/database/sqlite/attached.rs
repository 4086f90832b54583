//! Finds an attached file that a transaction has written to. With a write-ahead log, SQLite commits
//! each file by itself, the main one first.

use rusqlite::{Connection, Result, TransactionState};

/// The first two databases are `main` and `temp`.
pub(super) fn exists(native: &Connection) -> bool {
    native.db_name(2).is_ok()
}

/// `BEGIN IMMEDIATE` would lock the attached files too, which would then all look written.
pub(super) fn begin_in_main(native: &Connection) -> Result<()> {
    native.execute_batch("BEGIN")?;
    // This takes the write lock, needs no table, and changes no data.
    let locked = native.execute_batch("PRAGMA main.incremental_vacuum(1)");
    locked.inspect_err(|_| _ = native.execute_batch("ROLLBACK"))
}

/// Their paths.
pub(super) fn written(native: &Connection) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    if !exists(native) {
        return Ok(paths);
    }
    let sql = "SELECT name, file FROM pragma_database_list WHERE seq > 1 AND file <> ''";
    for file in native.prepare(sql)?.query_map((), |row| Ok((row.get(0)?, row.get(1)?)))? {
        let (name, path): (String, String) = file?;
        if native.transaction_state(Some(name.as_str()))? == TransactionState::Write {
            paths.push(path);
        }
    }
    Ok(paths)
}
