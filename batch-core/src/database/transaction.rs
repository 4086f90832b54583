use std::cell::{Cell, RefCell};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::{at_most_one, exactly_one};
use super::sqlite::SqliteDriver;
use super::{Connection, Dialect, sql_text};
use crate::{Error, Result};

/// The transaction that a step's checkpoint commits in: what is written here is written exactly once.
///
/// It begins at its first use. Parameters and rows are those of [`Connection`].
///
/// ```
/// use batch_core::database::{Database, Transaction};
///
/// fn add(transaction: &Transaction, id: i64) -> batch_core::Result<i64> {
///     transaction.execute("INSERT INTO orders VALUES ($1)", id)?;
///     transaction.query_one("SELECT count(*) FROM orders", ())
/// }
///
/// let database = Database::in_memory();
/// database.connect()?.execute_batch("CREATE TABLE orders (id BIGINT)")?;
/// assert_eq!(database.transaction(|transaction| add(transaction, 7))?, 1);
/// # Ok::<(), batch_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Transaction {
    connection: Connection,
    open: Cell<bool>,
    /// The savepoints asked for.
    depth: Cell<u32>,
    /// How many of those, from the outermost, the database has been told of.
    placed: Cell<u32>,
    outage: RefCell<Option<Error>>,
}

impl Transaction {
    /// Runs one statement, and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, parameters: impl Serialize) -> Result<u64> {
        self.run_sql(sql, |connection| connection.execute(sql, parameters))
    }

    /// Runs statements that are separated by semicolons and take no parameters.
    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        if sql_text::ends_transaction(sql, self.dialect()) {
            return self.note(Err(not_yours_to_end()));
        }
        self.note(self.connection.driver().before_statements(sql))?;
        self.run(|connection| {
            connection.execute_batch(sql)?;
            connection.driver().check_foreign_statements()
        })
    }

    /// All the rows of a query.
    pub fn query<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Vec<T>> {
        self.run_sql(sql, |connection| connection.query(sql, parameters))
    }

    /// The only row of a query. None, or more than one, is an error.
    pub fn query_one<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<T> {
        exactly_one(self.query(sql, parameters)?, sql)
    }

    /// The only row of a query, if it has one. More than one is an error.
    pub fn query_optional<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Option<T>> {
        at_most_one(self.query(sql, parameters)?, sql)
    }

    /// Whether there is a table or view of this name.
    pub fn has_table(&self, name: &str) -> Result<bool> {
        self.run(|connection| connection.has_table(name))
    }

    /// Which kind of database this is.
    pub fn dialect(&self) -> Dialect {
        self.connection.dialect()
    }

    /// Lends the native connection, which `work` must neither commit nor roll back. Fails on PostgreSQL.
    ///
    /// ```
    /// # let database = batch_core::database::Database::in_memory();
    /// let last = database.transaction(|transaction| transaction.sqlite(|native| Ok(native.last_insert_rowid())))?;
    /// # assert_eq!(last, 0);
    /// # Ok::<(), batch_core::Error>(())
    /// ```
    pub fn sqlite<T>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.with_sqlite(|driver| driver.call(work))
    }

    /// Lends the native client, which `work` must neither commit nor roll back. Fails on SQLite.
    #[cfg(feature = "postgres")]
    pub fn postgres<T>(
        &self,
        work: impl FnOnce(&mut postgres::Client) -> Result<T, postgres::Error>,
    ) -> Result<T> {
        use super::driver::Driver;
        self.with_postgres(|driver| {
            let outcome = driver.call(work)?;
            driver.check_foreign_statements()?;
            Ok(outcome)
        })
    }

    pub(crate) fn new(connection: Connection) -> Self {
        Self {
            connection,
            open: false.into(),
            depth: 0.into(),
            placed: 0.into(),
            outage: None.into(),
        }
    }

    /// The connection underneath. Using it does not begin the transaction.
    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(crate) fn with_sqlite<T>(
        &self,
        work: impl FnOnce(&SqliteDriver) -> Result<T>,
    ) -> Result<T> {
        self.run(|connection| work(connection.driver_as("an SQLite database")?))
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn with_postgres<T>(
        &self,
        work: impl FnOnce(&super::postgresql::PostgresDriver) -> Result<T>,
    ) -> Result<T> {
        self.run(|connection| {
            let driver = connection.driver_as("a PostgreSQL database")?;
            work(driver).map_err(|error| driver.blame_stop(error))
        })
    }

    /// Whatever the outcome, the next use begins a new transaction.
    pub(crate) fn commit(&self) -> Result<()> {
        let outcome = if self.is_lost() {
            Err(lost())
        } else if self.open.get() {
            self.connection.driver().commit()
        } else {
            Ok(())
        };
        self.open.set(self.open.get() && outcome.is_err());
        // After a failed commit, its error says more than that of the rollback would.
        let cleared = self.rollback();
        outcome.and(cleared)
    }

    pub(crate) fn rollback(&self) -> Result<()> {
        self.depth.set(0);
        self.placed.set(0);
        if self.open.replace(false) { self.connection.driver().rollback() } else { Ok(()) }
    }

    /// Costs nothing unless the database is used before the matching `release` or `roll_back_to_savepoint`.
    pub(crate) fn savepoint(&self) {
        self.depth.set(self.depth.get() + 1);
    }

    /// Forgets the latest savepoint, keeping what was written since.
    pub(crate) fn release(&self) -> Result<()> {
        self.close_savepoint(&["RELEASE SAVEPOINT _batch"])
    }

    /// Returns to the latest savepoint, and forgets it.
    pub(crate) fn roll_back_to_savepoint(&self) -> Result<()> {
        self.close_savepoint(&["ROLLBACK TO SAVEPOINT _batch", "RELEASE SAVEPOINT _batch"])
    }

    /// `release` and then `savepoint`, in one round trip.
    #[cfg(feature = "postgres")]
    pub(crate) fn advance_savepoint(&self) -> Result<()> {
        let statements = ["RELEASE SAVEPOINT _batch", "SAVEPOINT _batch"];
        self.run(|connection| connection.driver().control(&statements))
    }

    /// Returns to the latest savepoint, which stays.
    #[cfg(feature = "postgres")]
    pub(crate) fn rewind_to_savepoint(&self) -> Result<()> {
        self.run(|connection| connection.driver().control(&["ROLLBACK TO SAVEPOINT _batch"]))
    }

    /// Whether the transaction ended under us. Everything but `rollback` then fails.
    pub(crate) fn is_lost(&self) -> bool {
        self.open.get() && self.connection.driver().has_ended()
    }

    pub(crate) fn has_savepoint(&self) -> bool {
        self.depth.get() > 0
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.get()
    }

    /// Whether another thread or process waits for the write lock that this transaction holds.
    pub(crate) fn is_wanted(&self) -> bool {
        self.open.get() && self.connection.driver().is_wanted()
    }

    /// The first error since the last call that was not a record's own fault, whatever became of it.
    pub(crate) fn take_outage(&self) -> Option<Error> {
        self.outage.take()
    }

    /// Has this transaction create its tables beside the `_batch_` tables that there are.
    pub(crate) fn create_beside_own_tables(&self) -> Result<()> {
        self.run(|connection| connection.driver().create_beside_own_tables())
    }

    /// Waits until no other open transaction has called this with `key`.
    pub(crate) fn serialize_on(&self, key: &str) -> Result<()> {
        self.run(|connection| connection.driver().serialize_on(key))
    }

    fn close_savepoint(&self, statements: &[&str]) -> Result<()> {
        self.depth.set(self.depth.get().saturating_sub(1));
        if self.placed.get() <= self.depth.get() {
            return Ok(());
        }
        self.placed.set(self.depth.get());
        if self.is_lost() {
            return Err(lost());
        }
        self.note(self.connection.driver().control(statements))
    }

    fn run_sql<T>(&self, sql: &str, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if sql_text::starts_with(sql, self.dialect(), &["COMMIT", "END", "ROLLBACK", "ABORT"]) {
            return self.note(Err(not_yours_to_end()));
        }
        self.note(self.connection.driver().before_statements(sql))?;
        self.run(work)
    }

    fn run<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.note(self.catch_up().and_then(|()| work(&self.connection)))
    }

    /// Begins the transaction and places the savepoints that were put off.
    fn catch_up(&self) -> Result<()> {
        let driver = self.connection.driver();
        if self.is_lost() {
            return Err(lost());
        }
        if !self.open.get() {
            driver.begin()?;
            self.open.set(true);
        }
        let missing = self.depth.get() - self.placed.get();
        if missing > 0 {
            driver.control(&vec!["SAVEPOINT _batch"; missing as usize])?;
            self.placed.set(self.depth.get());
        }
        Ok(())
    }

    fn note<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| {
            if error.record().is_none() {
                self.outage.borrow_mut().get_or_insert_with(|| error.clone());
            }
        })
    }
}

fn not_yours_to_end() -> Error {
    Error::new(
        "this SQL runs inside the step's transaction, which commits with the checkpoint. \
         Remove its `BEGIN` and `COMMIT`; to roll back, return an error",
    )
}

fn lost() -> Error {
    Error::new(
        "the transaction ended before its checkpoint: a statement committed it or rolled all of it back \
         (`ON CONFLICT ROLLBACK`, `RAISE(ROLLBACK)`), or the disk is full",
    )
}
