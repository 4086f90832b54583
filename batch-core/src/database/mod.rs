//! Databases, connections and transactions, the same on SQLite, PostgreSQL and any [`driver`].

mod address;
mod connection;
pub mod driver;
mod postgresql;
mod sqlite;
mod transaction;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use address::Drivers;
pub use connection::Connection;
pub(crate) use driver::Grace;
use driver::{Access, Cancellation, Capabilities, Driver, HeldLock, SyntaxRules};
/// The library that [`Transaction::postgres`] gives access to.
#[cfg(feature = "postgres")]
pub use postgres;
/// The library that [`Transaction::sqlite`] gives access to.
pub use rusqlite;
pub use transaction::Transaction;

use crate::model::Stop;
use crate::{Error, Result};

/// Where a database is: an SQLite file, a PostgreSQL server or any [`Driver`]. Making one does not connect.
///
/// It parses from a path, a `sqlite:` URL, a `postgres://` URL or PostgreSQL's `key=value` form,
/// and never shows a password. Other URLs are for the [`Plugin`](crate::Plugin)s of an `App`.
///
/// ```
/// use batch_core::database::{Database, Dialect};
///
/// let database: Database = "sqlite:orders.db".parse()?;
/// assert_eq!(database.dialect(), Dialect::Sqlite);
/// assert_eq!(database, Database::sqlite("orders.db"));
/// # Ok::<(), batch_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Database {
    driver: Arc<dyn Driver>,
    cancellation: Cancellation,
}

/// The kind of a database, for the few statements that differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// SQLite.
    Sqlite,
    /// PostgreSQL.
    Postgres,
    /// Any other, by the name that its driver gives, such as `mysql`.
    Other(&'static str),
}

impl Dialect {
    /// Of a driver that gives no name.
    const UNNAMED: Self = Self::Other("sql");
}

impl Database {
    /// The database that a driver of your own leads to.
    pub fn new(driver: impl Driver) -> Self {
        Self { driver: Arc::new(driver), cancellation: Cancellation::default() }
    }

    /// Opens a connection, on which each statement commits by itself.
    pub fn connect(&self) -> Result<Connection> {
        Ok(Connection::new(self.clone(), self.driver.connect(Access::Write, &self.cancellation)?))
    }

    /// Opens a connection that cannot write, and that neither creates nor converts an SQLite file.
    pub fn connect_read_only(&self) -> Result<Connection> {
        Ok(Connection::new(self.clone(), self.driver.connect(Access::Read, &self.cancellation)?))
    }

    /// Runs `work` in a transaction, which commits if it succeeds.
    ///
    /// This is how a unit test calls a writer or tasklet that takes a `&Transaction`.
    ///
    /// ```
    /// use batch_core::database::{Database, Transaction};
    ///
    /// fn prepare(transaction: &Transaction) -> batch_core::Result<()> {
    ///     transaction.execute_batch("CREATE TABLE orders (id BIGINT)")
    /// }
    ///
    /// let database = Database::in_memory();
    /// database.transaction(prepare)?;
    /// assert!(database.connect()?.has_table("orders")?);
    /// # Ok::<(), batch_core::Error>(())
    /// ```
    pub fn transaction<T, E: Into<crate::BoxError> + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<T> {
        let transaction = Transaction::new(self.connect()?);
        transaction.connection().driver().allow_long_transactions();
        let outcome = work(&transaction).map_err(Error::wrap)?;
        transaction.commit()?;
        Ok(outcome)
    }

    /// Whether the SQLite file is there. Always true of a server, where only connecting can tell.
    pub fn exists(&self) -> bool {
        self.driver.exists()
    }

    /// Which kind of database this is.
    pub fn dialect(&self) -> Dialect {
        self.rules().dialect
    }

    pub(crate) fn rules(&self) -> &SyntaxRules {
        self.driver.syntax().rules()
    }

    pub(crate) fn capabilities(&self) -> Capabilities {
        self.driver.capabilities()
    }

    /// The same database, on which `stop` cancels connecting, waiting for a lock, and any statement.
    pub(crate) fn stopped_by(&self, stop: &Stop) -> Self {
        Self { driver: self.driver.clone(), cancellation: Cancellation::on(stop) }
    }

    pub(crate) fn with_grace(&self, grace: Grace) -> Self {
        Self { driver: self.driver.clone(), cancellation: self.cancellation.with_grace(grace) }
    }

    pub(crate) fn stop(&self) -> &Stop {
        self.cancellation.stop()
    }

    /// Takes the lock of this name, unless another process or thread holds it.
    pub(crate) fn try_lock(&self, key: &str) -> Result<Option<Lock>> {
        let held = self.driver.try_lock(key, &self.cancellation)?;
        Ok(held.map(|held| Lock { held, requested: false }))
    }

    /// Tells the present holder of the lock, if there is one, to stop.
    pub(crate) fn request_stop(&self, key: &str) -> Result<()> {
        self.driver.request_stop(key)
    }
}

/// A lock that the operating system or the server drops with its holder.
pub(crate) struct Lock {
    held: Box<dyn HeldLock>,
    requested: bool,
}

impl Lock {
    /// Fails if the lock has been lost.
    pub fn stop_requested(&mut self) -> Result<bool> {
        self.requested |= self.held.poll()?;
        Ok(self.requested)
    }
}

impl FromStr for Database {
    type Err = Error;

    fn from_str(address: &str) -> Result<Self> {
        Drivers::default().open(address)
    }
}

impl PartialEq for Database {
    fn eq(&self, other: &Self) -> bool {
        self.driver.identity() == other.driver.identity()
    }
}

impl Eq for Database {}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.driver.fmt(f)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self})")
    }
}
