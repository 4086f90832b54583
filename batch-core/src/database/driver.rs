//! What each kind of database supplies. Everything else in this module is written once, on top.

use std::any::Any;
use std::fmt::Display;

use super::{Dialect, Parameters, Rows};
use crate::Result;
use crate::model::Stop;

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
    fn connect(&self, access: Access) -> Result<Box<dyn Driver>>;
    fn try_lock(&self, key: &str) -> Result<Option<Box<dyn HeldLock>>>;
    fn is_locked(&self, key: &str, through: &super::Connection) -> Result<bool>;
    fn request_stop(&self, key: &str) -> Result<()>;
}

pub(crate) trait HeldLock: Send {
    /// Whether a stop request has arrived. Fails if the lock has been lost.
    fn poll(&mut self) -> Result<bool>;
}

/// One open connection.
pub(crate) trait Driver: Any + Send {
    fn execute(&self, sql: &str, parameters: &Parameters) -> Result<u64>;
    fn execute_batch(&self, sql: &str) -> Result<()>;
    /// Replaces `rows` with the result, or with as much of it as makes them full.
    fn query(&self, sql: &str, parameters: &Parameters, rows: &mut Rows) -> Result<()>;
    fn has_table(&self, name: &str) -> Result<bool>;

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

    /// Whether another writer waits for this one's transaction to end.
    fn is_wanted(&self) -> bool {
        false
    }
    fn interrupt_on(&self, _stop: Stop) {}
    fn serialize_on(&self, _key: &str) -> Result<()> {
        Ok(())
    }
    fn evict_and_hold(&self, _key: &str) -> Result<()> {
        Ok(())
    }
    /// User code runs inside this connection's transactions, so they may be idle for long.
    fn allow_long_transactions(&self) {}
}
