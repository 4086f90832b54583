//! What each kind of database supplies. Everything else in this module is written once, on top.

use std::any::Any;
use std::fmt::Display;

use super::{Dialect, Interrupt};
use crate::Result;
use crate::record::{Row, Rows};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// A database's location. It displays without a password.
pub(crate) trait Backend: Display + Send + Sync {
    fn dialect(&self) -> Dialect;
    /// Equal for two spellings of one location.
    fn identity(&self) -> String;
    fn exists(&self) -> bool;
    fn connect(&self, access: Access, interrupt: &Interrupt) -> Result<Box<dyn Driver>>;
    fn try_lock(&self, key: &str, interrupt: &Interrupt) -> Result<Option<Box<dyn HeldLock>>>;
    fn is_locked(&self, key: &str, through: &super::Connection) -> Result<bool>;
    fn request_stop(&self, key: &str) -> Result<()>;
}

/// A table that a commit does not make safe.
pub(crate) enum FragileTable {
    /// The `id` stays the same through a rename.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    Unlogged { id: i64, name: String },
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    Foreign { name: String },
    /// Any table of an attached SQLite file.
    Attached { path: String },
}

pub(crate) trait HeldLock: Send {
    /// Whether a stop request has arrived. Fails if the lock has been lost.
    fn poll(&mut self) -> Result<bool>;
}

/// One open connection.
pub(crate) trait Driver: Any + Send {
    fn execute(&self, sql: &str, parameters: &Row) -> Result<u64>;
    fn execute_batch(&self, sql: &str) -> Result<()>;
    /// Replaces `rows` with the result, or with as much of it as makes them full.
    fn query(&self, sql: &str, parameters: &Row, rows: &mut Rows) -> Result<()>;
    fn has_table(&self, name: &str) -> Result<bool>;

    /// Has all later queries see one state of the database.
    fn begin_snapshot(&self) -> Result<()>;
    /// Sees a user's statements before they run, and before the transaction begins for them.
    fn before_statements(&self, _sql: &str) -> Result<()> {
        Ok(())
    }

    fn begin(&self) -> Result<()>;
    /// Fails unless the transaction's work is committed.
    fn commit(&self) -> Result<()>;
    fn rollback(&self) -> Result<()>;
    /// Runs savepoint statements.
    fn control(&self, statements: &[&str]) -> Result<()>;
    /// Whether the transaction is known to have ended by itself. Asks nothing of a server.
    fn has_ended(&self) -> bool;
    /// Finds out whether statements that this crate did not see have ended the transaction.
    fn check_foreign_statements(&self) -> Result<()> {
        Ok(())
    }

    /// Those that the open transaction has changed.
    fn fragile_tables_written(&self) -> Result<Vec<FragileTable>>;
    /// The names of the unlogged tables that the open transaction has used.
    fn unlogged_tables_read(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    /// Whether the table of this name is unlogged and empty.
    fn is_emptied(&self, _name: &str) -> Result<bool> {
        Ok(false)
    }
    /// Whether the table with this id is still unlogged, and not empty.
    fn has_unlogged_rows(&self, _id: i64) -> Result<bool> {
        Ok(false)
    }

    /// Whether another writer waits for this one's transaction to end.
    fn is_wanted(&self) -> bool {
        false
    }
    /// Replaces the interrupt that the connection was opened with.
    fn interrupt_on(&self, interrupt: Interrupt);
    /// Fails if what is committed through this connection no longer reaches the database's location.
    fn check_in_place(&self) -> Result<()> {
        Ok(())
    }
    /// Where a table's name without a schema leads, on a database that has a choice.
    fn search_path(&self) -> Result<String> {
        Ok(String::new())
    }
    /// Such a path, without the roles in it that have no schema of their own by now.
    fn effective_path(&self, search_path: &str) -> Result<String> {
        Ok(search_path.to_owned())
    }
    /// What to put before the name of a `_batch_` table, so that a change of search path cannot hide it.
    fn own_prefix(&self) -> Result<&str> {
        Ok("")
    }
    /// Has this transaction create its tables beside the `_batch_` tables that there are.
    fn create_beside_own_tables(&self) -> Result<()> {
        Ok(())
    }
    fn serialize_on(&self, _key: &str) -> Result<()> {
        Ok(())
    }
    fn evict_and_hold(&self, _key: &str) -> Result<()> {
        Ok(())
    }
    /// User code runs inside this connection's transactions, so they may be idle for long.
    fn allow_long_transactions(&self) {}
}
