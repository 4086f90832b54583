//! Databases, connections and transactions, the same on SQLite and PostgreSQL.

mod connection;
mod driver;
mod interrupt;
mod parameters;
#[cfg(feature = "postgres")]
pub(crate) mod postgresql;
mod sql_text;
pub(crate) mod sqlite;
#[cfg(test)]
mod tests;
mod transaction;

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

pub use connection::Connection;
pub(crate) use driver::FragileTable;
use driver::{Access, Backend, HeldLock};
pub(crate) use interrupt::{Grace, Interrupt};
/// The driver that [`Transaction::postgres`] gives access to.
#[cfg(feature = "postgres")]
pub use postgres;
/// The driver that [`Transaction::sqlite`] gives access to.
pub use rusqlite;
pub(crate) use sql_text::translate;
pub use transaction::Transaction;

use crate::model::Stop;
use crate::{Error, Result};

/// Where a database is: an SQLite file or a PostgreSQL server. Making one does not connect.
///
/// It parses from a path, a `sqlite:` URL, a `postgres://` URL or PostgreSQL's `key=value` form,
/// and never shows a password.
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
    backend: Arc<dyn Backend>,
    interrupt: Interrupt,
}

/// The kind of a database, for the few statements that differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// SQLite.
    Sqlite,
    /// PostgreSQL.
    Postgres,
}

impl Database {
    fn at(backend: impl Backend + 'static) -> Self {
        Self { backend: Arc::new(backend), interrupt: Interrupt::default() }
    }

    /// The SQLite file at this path, which is created by the first connection.
    pub fn sqlite(path: impl AsRef<Path>) -> Self {
        Self::at(sqlite::SqliteFile::at(path.as_ref()))
    }

    /// A new, empty SQLite database for a test, which vanishes with its last clone.
    ///
    /// It is a temporary file that is never synced: SQLite's own in-memory databases cannot be read
    /// while a transaction writes to them.
    pub fn in_memory() -> Self {
        Self::at(sqlite::SqliteFile::temporary())
    }

    /// Opens a connection, on which each statement commits by itself.
    pub fn connect(&self) -> Result<Connection> {
        Ok(Connection::new(self.clone(), self.backend.connect(Access::Write, &self.interrupt)?))
    }

    /// Opens a connection that cannot write, and that neither creates nor converts an SQLite file.
    pub fn connect_read_only(&self) -> Result<Connection> {
        Ok(Connection::new(self.clone(), self.backend.connect(Access::Read, &self.interrupt)?))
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

    /// Whether the SQLite file is there. Always true of PostgreSQL, where only connecting can tell.
    pub fn exists(&self) -> bool {
        self.backend.exists()
    }

    /// Which kind of database this is.
    pub fn dialect(&self) -> Dialect {
        self.backend.dialect()
    }

    /// The same database, on which `stop` cancels connecting, waiting for a lock, and any statement.
    pub(crate) fn stopped_by(&self, stop: &Stop) -> Self {
        Self { backend: self.backend.clone(), interrupt: Interrupt::on(stop) }
    }

    pub(crate) fn with_grace(&self, grace: Grace) -> Self {
        Self { backend: self.backend.clone(), interrupt: self.interrupt.with_grace(grace) }
    }

    pub(crate) fn stop(&self) -> &Stop {
        self.interrupt.stop()
    }

    /// Takes the lock of this name, unless another process or thread holds it.
    pub(crate) fn try_lock(&self, key: &str) -> Result<Option<Lock>> {
        let held = self.backend.try_lock(key, &self.interrupt)?;
        Ok(held.map(|held| Lock { held, requested: false }))
    }

    /// Tells the present holder of the lock, if there is one, to stop.
    pub(crate) fn request_stop(&self, key: &str) -> Result<()> {
        self.backend.request_stop(key)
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

    fn from_str(location: &str) -> Result<Self> {
        let scheme = location.split_once("://").map(|(scheme, _)| scheme.trim());
        if matches!(scheme, Some("postgres" | "postgresql")) || is_key_value_form(location) {
            return postgres_at(location.trim());
        }
        let path = match (location.strip_prefix("sqlite:"), scheme) {
            (Some(path), _) => path.strip_prefix("//").unwrap_or(path),
            // The rest of the URL may hold a password.
            (None, Some(scheme)) => {
                return Err(Error::usage(format!(
                    "`{scheme}://` is not a supported database. Give the path of an SQLite file, or a `postgres://` URL"
                )));
            }
            (None, None) if has_credentials(location) => {
                return Err(Error::usage(
                    "the database's location looks like a mistyped URL. Begin it with `postgres://`, or with `sqlite:` if it is a path",
                ));
            }
            (None, None) => location,
        };
        match path {
            "" => Err(Error::usage(
                "the database's location is empty. Give the path of an SQLite file, or a `postgres://` URL",
            )),
            ":memory:" => Ok(Self::in_memory()),
            _ if path != location && path.contains('?') => {
                Err(Error::usage("an `sqlite:` URL takes no options. Remove the part from `?` on"))
            }
            _ => Ok(Self::sqlite(path)),
        }
    }
}

/// Such a text must not become a file's name, or be shown as one.
fn has_credentials(location: &str) -> bool {
    let has_password = location.split_once('@').is_some_and(|(before, _)| before.contains(':'));
    has_password && !Path::new(location).is_absolute()
}

fn is_key_value_form(location: &str) -> bool {
    const KEYS: [&str; 7] = ["host", "hostaddr", "port", "dbname", "user", "password", "service"];
    let mut before_equals = location.split('=').rev().skip(1);
    before_equals.any(|text| {
        let key = text.trim_end().rsplit([' ', '\t', '\n', ';']).next().unwrap_or_default();
        KEYS.iter().any(|known| known.eq_ignore_ascii_case(key))
    })
}

#[cfg(feature = "postgres")]
fn postgres_at(location: &str) -> Result<Database> {
    Ok(Database::at(postgresql::Server::at(location)?))
}

#[cfg(not(feature = "postgres"))]
fn postgres_at(_location: &str) -> Result<Database> {
    Err(Error::usage(
        "this program was built without PostgreSQL. Turn on the `postgres` feature of batch-core",
    ))
}

impl PartialEq for Database {
    fn eq(&self, other: &Self) -> bool {
        self.backend.identity() == other.backend.identity()
    }
}

impl Eq for Database {}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.backend.fmt(f)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self})")
    }
}
