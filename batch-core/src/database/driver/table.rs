//! What `Table` asks of a driver.

use super::SyntaxRules;
use crate::database::Connection;
use crate::record::{Value, Values};
use crate::{Error, Result};

/// A table's name, as it is stored.
#[derive(Clone, Debug)]
pub struct TableName {
    /// What the user wrote before the first dot.
    pub schema: Option<String>,
    /// The rest.
    pub table: String,
}

impl TableName {
    pub(crate) fn new(name: &str) -> Self {
        match name.split_once('.') {
            Some((schema, table)) => Self { schema: Some(schema.into()), table: table.into() },
            None => Self { schema: None, table: name.into() },
        }
    }

    /// As SQL.
    pub fn quoted(&self, rules: &SyntaxRules) -> String {
        let schema = self.schema.as_ref().map(|schema| rules.quote(schema) + ".");
        schema.unwrap_or_default() + &rules.quote(&self.table)
    }
}

/// What the database says of a table.
#[derive(Debug, Default)]
pub struct TableDefinition {
    /// Those that can be written, in order.
    pub columns: Vec<Column>,
    /// Its foreign keys to itself that are checked before the commit: for each pair of columns, a
    /// number for the key, the child's column and the parent's. They are ordered by the number.
    pub self_references: Vec<(i64, String, String)>,
    /// It vanishes with the connection.
    pub is_temporary: bool,
}

/// One column of a table. It can be the row of a query.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Column {
    /// As it is stored.
    pub name: String,
    /// In the database's words, for its own [`Loader`].
    pub type_name: String,
    /// It refuses NULL, and no default or trigger fills it.
    pub is_required: bool,
}

/// What becomes of a row whose unique key is taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Duplicates {
    /// It is an error.
    Refuse,
    /// It is left out.
    Ignore,
    /// It replaces the values of the row that has the same in these columns.
    Update(Vec<String>),
}

/// How rows are to be inserted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Insert {
    /// The table.
    pub table: TableName,
    /// Where each value of a row goes.
    pub columns: Vec<Column>,
    /// What becomes of duplicates.
    pub duplicates: Duplicates,
    /// The same as SQL: the table with the list of those columns.
    pub into: String,
    /// The same as SQL: what follows the values.
    pub on_conflict: String,
}

impl Insert {
    /// The statement for this many rows, with the placeholders `$1`, `$2` and so on.
    pub fn sql(&self, rows: usize) -> String {
        let mut sql = format!("INSERT INTO {} VALUES (", self.into);
        for index in 0..rows * self.columns.len() {
            sql += match index {
                0 => "$",
                _ if index % self.columns.len() == 0 => "),($",
                _ => ",$",
            };
            sql += itoa::Buffer::new().format(index + 1);
        }
        sql + ") " + &self.on_conflict
    }
}

/// Rows of equal length, of which there is at least one.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub(crate) values: &'a Values,
    pub(crate) first: usize,
    pub(crate) rows: usize,
}

impl<'a> Batch<'a> {
    /// How many there are.
    pub fn rows(self) -> usize {
        self.rows
    }

    /// A value, counted row after row from 0.
    #[inline(always)]
    pub fn value(self, index: usize) -> Value<'a> {
        self.values.get(self.first + index)
    }
}

/// Inserts rows in bulk, for one [`Insert`], with the same effect as a statement for each.
pub trait Loader: Send {
    /// Writes all the rows, in the connection's open transaction.
    fn load(&mut self, batch: Batch<'_>, connection: &Connection) -> Result<(), Rejection>;

    /// How many of the `available` rows it wants at once: 1 or more. It may be given fewer.
    fn batch_rows(&self, available: usize) -> usize {
        available
    }

    /// If so, a refused batch is rolled back, and sent in parts until the row at fault is alone.
    /// If not, a [`Rejection`] with a row promises that exactly the rows before it are written.
    fn needs_savepoint(&self) -> bool {
        true
    }
}

/// A failed write of several rows.
#[derive(Debug)]
pub struct Rejection {
    /// What is wrong.
    pub error: Error,
    /// The index of the row at fault. Under a savepoint it may be a guess, which costs time if wrong.
    pub row: Option<usize>,
    /// The row is no guess, and need not be sent alone to prove it.
    pub is_certain: bool,
}

impl Rejection {
    /// Suspects this row.
    pub fn at(row: usize, error: Error) -> Self {
        Self { error, row: Some(row), is_certain: false }
    }

    /// The same, counted among rows of which `earlier` came first.
    #[must_use]
    pub fn after(self, earlier: usize) -> Self {
        Self { row: self.row.map(|row| earlier + row), ..self }
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self { error, row: None, is_certain: false }
    }
}
