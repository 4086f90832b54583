//! What a kind of database supplies, to be a job's source, target and repository.
//!
//! A [`Driver`] is a database at one address. It has a [`Syntax`], which knows its SQL, and opens
//! [`RawConnection`]s, which carry it. The two are apart, so that another client library can
//! use [`PostgresSyntax`] as it is. The required methods are enough for every connector, unless a plain
//! `INSERT` can drop or change the wrong row: then a [`Loader`] must guard against that.
//!
//! Give a driver its URL scheme with [`Plugin::database`](crate::Plugin::database), and test it with
//! [`check_database`](crate::testing::check_database). `tests/support/other_sql.rs`, in this crate's
//! repository, is a whole driver.
//!
//! # Errors
//!
//! A value or row that the database refuses is a [`RecordError`](crate::RecordError), which a step
//! may skip. An outage or a deadlock is [`Transient`](crate::ErrorKind::Transient), and waited out.
//! Any other error fails the step.

mod cancellation;
mod lexer;
mod statement;
mod syntax;
mod table;

use std::any::Any;
use std::fmt::Display;

pub use cancellation::Cancellation;
pub(crate) use cancellation::Grace;
pub(crate) use statement::Translation;
pub use statement::{Statement, StatementCache};
pub use syntax::{FragileTable, Placeholders, SearchPath, Syntax, SyntaxRules, UnloggedTables};
pub use table::{Batch, Column, Duplicates, Insert, Loader, Rejection, TableDefinition, TableName};

use super::Connection;
pub use super::postgresql::PostgresSyntax;
use crate::Result;
use crate::record::Rows;

/// A database at one address. Making one does not connect, and it displays without a password.
pub trait Driver: Display + Send + Sync + 'static {
    /// Its SQL.
    fn syntax(&self) -> &dyn Syntax;

    /// Opens a connection, on which each statement commits by itself until [`RawConnection::begin`].
    fn connect(
        &self,
        access: Access,
        cancellation: &Cancellation,
    ) -> Result<Box<dyn RawConnection>>;

    /// Takes the lock of this name, unless any thread or process has it. It must go with a holder that dies.
    fn try_lock(&self, key: &str, cancellation: &Cancellation)
    -> Result<Option<Box<dyn HeldLock>>>;

    /// Whether anybody holds that lock. Looking must never keep it from a taker.
    fn is_locked(&self, key: &str, through: &Connection) -> Result<bool>;

    /// Tells the present holder of that lock, and no later one, to stop.
    fn request_stop(&self, key: &str) -> Result<()>;

    /// Equal for two spellings of one address.
    fn identity(&self) -> String {
        self.to_string()
    }

    /// False if connecting would create the database.
    fn exists(&self) -> bool {
        true
    }

    /// How it is best used.
    fn capabilities(&self) -> Capabilities {
        Capabilities::SERVER
    }
}

/// How a database is best used. Write one with `..Capabilities::SERVER`, as fields will be added.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// It is a file, which other machines cannot reach, and which a connection that may write converts.
    pub is_embedded: bool,
    /// The most connections that a job uses at once for its history and checkpoints.
    pub most_connections: usize,
    /// The bytes of items that are worth writing at once.
    pub batch_bytes: usize,
}

impl Capabilities {
    /// Hundreds of partitions may run at once, and PostgreSQL allows 100 connections by default.
    /// Starting a bulk write costs a server as much as several hundred rows.
    pub const SERVER: Self =
        Self { is_embedded: false, most_connections: 8, batch_bytes: 5_600_000 };
}

/// What a connection or a transaction may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only read.
    Read,
    /// Read and write.
    Write,
}

/// A lock, which is free again by the time that this is dropped.
pub trait HeldLock: Send {
    /// Whether a request to stop has arrived. Fails if the lock has been lost.
    fn poll(&mut self) -> Result<bool>;
}

/// A driver's side of a [`Connection`]. Dropping it rolls back.
pub trait RawConnection: Any + Send {
    /// Returns the number of rows that the statement matched, even those whose values stay the same.
    fn execute(&self, statement: Statement<'_>) -> Result<u64>;

    /// Runs statements that are separated by semicolons and take no parameters.
    fn execute_batch(&self, sql: &str) -> Result<()>;

    /// Names the columns of `rows`, and adds the result, or as much of it as makes them full.
    fn query(&self, statement: Statement<'_>, rows: &mut Rows) -> Result<()>;

    /// Begins a transaction. One that reads sees one state of the database throughout. One that
    /// writes sees, in each statement, all that has been committed.
    fn begin(&self, access: Access) -> Result<()>;

    /// Whether the transaction is known to have ended by itself. Asks nothing of a server.
    fn has_ended(&self) -> bool;

    /// Fails unless the transaction's work is committed, and will outlast a crash.
    fn commit(&self) -> Result<()> {
        self.control(&["COMMIT"])
    }

    /// Also called when the transaction has ended by itself.
    fn rollback(&self) -> Result<()> {
        if self.has_ended() { Ok(()) } else { self.control(&["ROLLBACK"]) }
    }

    /// Runs statements about transactions and savepoints, best in one round trip.
    fn control(&self, statements: &[&str]) -> Result<()> {
        statements.iter().try_for_each(|sql| self.execute_batch(sql))
    }

    /// The bulk path: a faster or stricter way than plain `INSERT`s. `connection` is this one.
    fn loader(&self, _: &Insert, _connection: &Connection) -> Result<Option<Box<dyn Loader>>> {
        Ok(None)
    }

    /// Sees a user's statements before they run, and before the transaction begins for them.
    fn before_statements(&self, _sql: &str) -> Result<()> {
        Ok(())
    }

    /// Finds out, for `has_ended`, whether a script or native calls have ended the transaction.
    fn after_native_statements(&self) -> Result<()> {
        Ok(())
    }

    /// Replaces the cancellation that the connection was opened with.
    fn cancel_on(&self, _: Cancellation) {}

    /// User code runs inside this connection's transactions, so they may be idle for long.
    fn allow_long_transactions(&self) {}

    /// Ends the session of a frozen earlier holder of `key`, whose open transaction would block this
    /// one, and makes this connection the holder. It is called outside a transaction.
    fn evict_and_hold(&self, _key: &str) -> Result<()> {
        Ok(())
    }

    /// Where one transaction writes at a time: whether another waits for this one to end.
    fn is_wanted(&self) -> bool {
        false
    }

    /// Fails if the database's file has been deleted or replaced since it was opened.
    fn check_in_place(&self) -> Result<()> {
        Ok(())
    }
}
