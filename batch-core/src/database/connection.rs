use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::driver::{Grace, RawConnection, StatementCache, Syntax, SyntaxRules, Translation};
use super::{Database, Dialect};
use crate::record::{Flattener, Row, Rows};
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
    driver: Box<dyn RawConnection>,
    database: Database,
    rules: SyntaxRules,
    translations: StatementCache<Translation>,
    own_prefix: OnceCell<String>,
    /// The buffers of the last statement's parameters, for the next.
    spare: Cell<(Flattener, Row)>,
}

impl Connection {
    pub(super) fn new(database: Database, driver: Box<dyn RawConnection>) -> Self {
        let (translations, own_prefix, spare) = Default::default();
        Self { driver, rules: *database.rules(), database, translations, own_prefix, spare }
    }

    /// Runs one statement, and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, parameters: impl Serialize) -> Result<u64> {
        self.with_parameters(&parameters, |parameters| self.execute_row(sql, parameters))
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
        self.syntax().has_table(name, self)
    }

    /// Which kind of database this is.
    pub fn dialect(&self) -> Dialect {
        self.database.dialect()
    }

    /// The driver's own side of this connection, for that driver's use. Fails on any other's.
    pub fn raw<R: RawConnection>(&self) -> Result<&R> {
        let driver: &dyn Any = &*self.driver;
        driver.downcast_ref().ok_or_else(|| {
            Error::new(format!(
                "{} is not the kind of database that this native call is for",
                self.database
            ))
        })
    }

    pub(crate) fn execute_row(&self, sql: &str, parameters: &Row) -> Result<u64> {
        let translation = self.translations.get(sql, || Translation::of(sql, &self.rules))?;
        self.driver.execute(translation.with(parameters))
    }

    /// Replaces `rows` with the result, or with as much of it as makes them full.
    pub(crate) fn fetch(&self, sql: &str, parameters: &Row, rows: &mut Rows) -> Result<()> {
        rows.clear();
        let translation = self.translations.get(sql, || Translation::of(sql, &self.rules))?;
        self.driver.query(translation.with(parameters), rows)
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
        self.database.driver.is_locked(key, self)
    }

    /// Sets how long a call may last after a stop.
    pub(crate) fn set_grace(&self, grace: Grace) {
        self.driver.cancel_on(self.database.cancellation.with_grace(grace));
    }

    /// The name of a `_batch_` table, for a statement that follows the user's on this connection.
    /// The first call finds the schema, and so must come before them.
    pub(crate) fn own_table(&self, name: &str) -> Result<String> {
        let prefix = match (self.own_prefix.get(), self.syntax().search_path()) {
            (Some(prefix), _) => prefix,
            (None, Some(path)) => {
                path.own_prefix(self).map(|it| self.own_prefix.get_or_init(|| it))?
            }
            (None, None) => "",
        };
        Ok(format!("{prefix}{name}"))
    }

    pub(crate) fn database(&self) -> &Database {
        &self.database
    }

    pub(crate) fn driver(&self) -> &dyn RawConnection {
        &*self.driver
    }

    pub(crate) fn syntax(&self) -> &dyn Syntax {
        self.database.driver.syntax()
    }

    pub(crate) fn rules(&self) -> &SyntaxRules {
        &self.rules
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
