use std::any::Any;
use std::cell::Cell;
use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::driver::Driver;
use super::{Database, Dialect, FragileTable, Grace, sql_text};
use crate::record::Flattener;
use crate::record::{Row, Rows};
use crate::{Error, Result};

/// An open connection, on which each statement commits by itself.
///
/// Parameters and rows go through serde. `()` gives no parameters, a lone value fills `$1`, a tuple
/// fills `$1, $2, …`, and a struct or map fills `:name`. A row is a struct, a tuple or a lone value.
///
/// ```
/// use batch_core::database::Database;
///
/// let connection = Database::in_memory().connect()?;
/// connection.execute_batch("CREATE TABLE orders (id BIGINT, note TEXT)")?;
/// connection.execute("INSERT INTO orders VALUES ($1, $2)", (7, "gift"))?;
/// let note: String = connection.query_one("SELECT note FROM orders WHERE id = $1", 7)?;
/// assert_eq!(note, "gift");
/// # Ok::<(), batch_core::Error>(())
/// ```
pub struct Connection {
    // Declared first, so that it closes before a temporary database is deleted.
    driver: Box<dyn Driver>,
    database: Database,
    /// The buffers of the last statement's parameters, for the next.
    spare: Cell<(Flattener, Row)>,
}

impl Connection {
    pub(super) fn new(database: Database, driver: Box<dyn Driver>) -> Self {
        Self { driver, database, spare: Cell::default() }
    }

    /// Runs one statement, and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, parameters: impl Serialize) -> Result<u64> {
        self.with_parameters(&parameters, |parameters| self.driver.execute(sql, parameters))
    }

    /// Runs statements that are separated by semicolons and take no parameters.
    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        self.driver.execute_batch(sql)
    }

    /// All the rows of a query.
    pub fn query<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Vec<T>> {
        let mut rows = Rows::with_budget(usize::MAX);
        self.with_parameters(&parameters, |parameters| self.fetch(sql, parameters, &mut rows))?;
        (0..rows.len()).map(|row| rows.decode(row)).collect()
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
        self.driver.has_table(name)
    }

    /// Which kind of database this is.
    pub fn dialect(&self) -> Dialect {
        self.database.dialect()
    }

    /// Replaces `rows` with the result, or with as much of it as makes them full.
    pub(crate) fn fetch(&self, sql: &str, parameters: &Row, rows: &mut Rows) -> Result<()> {
        rows.clear();
        self.driver.query(sql, parameters, rows)
    }

    /// Has all later queries see one state of the database, until it is ended or the connection closes.
    pub(crate) fn begin_snapshot(&self) -> Result<()> {
        self.driver.begin_snapshot()
    }

    pub(crate) fn end_snapshot(&self) -> Result<()> {
        self.driver.control(&["ROLLBACK"])
    }

    /// The tables that the open transaction has changed, and that its commit does not make safe.
    pub(crate) fn fragile_tables_written(&self) -> Result<Vec<FragileTable>> {
        self.driver.fragile_tables_written()
    }

    /// The names of the unlogged tables that the open transaction has used.
    pub(crate) fn unlogged_tables_read(&self) -> Result<Vec<String>> {
        self.driver.unlogged_tables_read()
    }

    /// Whether the table of this name is unlogged and empty.
    pub(crate) fn is_emptied(&self, name: &str) -> Result<bool> {
        self.driver.is_emptied(name)
    }

    /// Whether the table with this id is still unlogged, and not empty.
    pub(crate) fn has_unlogged_rows(&self, id: i64) -> Result<bool> {
        self.driver.has_unlogged_rows(id)
    }

    /// Whether this statement is an `UPDATE`.
    pub(crate) fn is_update(&self, sql: &str) -> bool {
        sql_text::change(sql, self.dialect()).is_some_and(|change| change.is_update)
    }

    /// Ends the session of a frozen earlier holder of `key`, whose open transaction would block this
    /// one, and makes this connection the holder. Call it outside a transaction.
    pub(crate) fn evict_and_hold(&self, key: &str) -> Result<()> {
        self.driver.allow_long_transactions();
        self.driver.evict_and_hold(key)
    }

    fn with_parameters<T>(
        &self,
        source: &impl Serialize,
        work: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<T> {
        let (mut flattener, mut parameters) = self.spare.take();
        parameters.clear();
        let outcome = flattener.flatten(source, &mut parameters).and_then(|()| work(&parameters));
        self.spare.set((flattener, parameters));
        outcome
    }

    /// Whether anybody holds the lock of this name.
    pub(crate) fn sees_lock(&self, key: &str) -> Result<bool> {
        self.database.backend.is_locked(key, self)
    }

    /// Sets how long a call may last after a stop.
    pub(crate) fn set_grace(&self, grace: Grace) {
        self.driver.interrupt_on(self.database.interrupt.with_grace(grace));
    }

    /// Fails if the database's file has been deleted or replaced since it was opened.
    pub(crate) fn check_in_place(&self) -> Result<()> {
        self.driver.check_in_place()
    }

    /// The schemas that are searched for a table. It is empty where there are none.
    pub(crate) fn search_path(&self) -> Result<String> {
        self.driver.search_path()
    }

    /// Whether two search paths lead to the same schemas by now.
    pub(crate) fn is_same_path(&self, one: &str, other: &str) -> Result<bool> {
        Ok(one == other || self.driver.effective_path(one)? == self.driver.effective_path(other)?)
    }

    /// The name of a `_batch_` table, for a statement that follows the user's on this connection.
    /// The first call finds the schema, and so must come before them.
    pub(crate) fn own_table(&self, name: &str) -> Result<String> {
        Ok(format!("{}{name}", self.driver.own_prefix()?))
    }

    pub(crate) fn database(&self) -> &Database {
        &self.database
    }

    pub(super) fn driver(&self) -> &dyn Driver {
        &*self.driver
    }

    pub(super) fn driver_as<D: Driver>(&self, wanted: &str) -> Result<&D> {
        let driver: &dyn Any = &*self.driver;
        driver
            .downcast_ref()
            .ok_or_else(|| Error::new(format!("{} is not {wanted}", self.database)))
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Connection({})", self.database)
    }
}

pub(super) fn at_most_one<T>(mut rows: Vec<T>, sql: &str) -> Result<Option<T>> {
    match rows.len() {
        0 | 1 => Ok(rows.pop()),
        count => Err(Error::new(format!("expected one row, but found {count}: {sql}"))),
    }
}

pub(super) fn exactly_one<T>(rows: Vec<T>, sql: &str) -> Result<T> {
    at_most_one(rows, sql)?
        .ok_or_else(|| Error::new(format!("expected one row, but found none: {sql}")))
}
