//! The table writer. It plans once for each set of fields, then hands runs of items to the plan.

#[cfg(feature = "postgres")]
mod copy;
mod encoded;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod rejection;
mod shape;
mod sqlite;
mod sqlite_column;

use encoded::Encoded;
use serde::Serialize;
use shape::{Fields, Shape};

use super::{TableName, quote, quote_all};
use crate::database::{Dialect, Transaction};
use crate::item::recovery::RollsBack;
use crate::item::{Context, Description, Fault, Prepared, Preparer, Writer};
use crate::{Error, RecordError, Result};

/// Writes each item as a row of a table in the step's database.
///
/// Fields go to the columns of the same name, and a tuple's values to all the columns in order. A value
/// that does not fit its column, and a row that breaks a constraint, are the record's fault and can be
/// skipped. A missing table or column fails the step.
///
/// Rows commit with the checkpoint, so after a restart each is there exactly once, with or without a key.
///
/// ```
/// use batch_core::connectors::Table;
///
/// let inserts = Table::new("orders");
/// let updates = Table::new("sales.customers").upsert(["id"]);
/// ```
pub struct Table {
    target: Target,
    /// Items with optional fields, and maps, can need several.
    plans: Vec<Plan>,
    culprit: Option<usize>,
}

#[derive(Debug)]
struct Target {
    name: TableName,
    duplicates: Duplicates,
}

#[derive(Debug, PartialEq)]
enum Duplicates {
    Refuse,
    Ignore,
    Update { keys: Vec<String> },
}

impl Table {
    /// Inserts into this table, or `schema.table`. The name is quoted, so give it as it is stored.
    pub fn new(name: impl AsRef<str>) -> Self {
        let target = Target { name: TableName::new(name.as_ref()), duplicates: Duplicates::Refuse };
        Self { target, plans: Vec::new(), culprit: None }
    }

    /// Updates the row that has the item's values in these columns, which need a unique index.
    #[must_use]
    pub fn upsert(mut self, keys: impl IntoIterator<Item: Into<String>>) -> Self {
        self.target.duplicates =
            Duplicates::Update { keys: keys.into_iter().map(Into::into).collect() };
        self
    }

    /// Leaves out an item whose unique key is taken. It still counts as written.
    #[must_use]
    pub fn ignore_duplicates(mut self) -> Self {
        self.target.duplicates = Duplicates::Ignore;
        self
    }

    fn write_all(
        &mut self,
        items: &[impl Fields],
        context: &Context<'_>,
    ) -> Result<(), Fault<RecordError>> {
        self.culprit = None;
        let transaction = context.transaction()?;
        let mut done = 0;
        while done < items.len() {
            done += self.write_run(&items[done..], transaction).map_err(
                |Refusal { culprit, error }| {
                    self.culprit = culprit.map(|index| done + index);
                    Fault::classify(error)
                },
            )?;
        }
        Ok(())
    }

    /// Writes the first items, as far as they have the same fields, and returns their number.
    fn write_run<T: Fields>(
        &mut self,
        items: &[T],
        transaction: &Transaction,
    ) -> Result<usize, Refusal> {
        const MOST_PLANS: usize = 16;
        let shape = items[0].shape().map_err(|error| Refusal::at(0, error))?;
        let index = match self
            .plans
            .iter()
            .position(|plan| plan.shape.is_like(&shape) && items[0].suits(&plan.shape))
        {
            Some(index) => index,
            None => {
                self.plans.truncate(MOST_PLANS - 1);
                self.plans.push(
                    Plan::new(&self.target, shape, transaction)
                        .map_err(|error| Refusal::at(0, error))?,
                );
                self.plans.len() - 1
            }
        };
        let Plan { shape, insert } = &mut self.plans[index];
        let written = match insert {
            Insert::Sqlite(insert) => insert.write(items, shape, transaction)?,
            #[cfg(feature = "postgres")]
            Insert::Postgres(insert) => insert.write(items, shape, transaction)?,
        };
        match written {
            0 => Err(Error::new("an item has other fields each time it is serialized").into()),
            _ => Ok(written),
        }
    }
}

impl<T: Serialize> Writer<T> for Table {
    type Error = RecordError;
    type Checkpoint = ();
    type Recovery = RollsBack;

    const TRANSPARENT: bool = true;

    fn open(&mut self, _from: Option<()>, _context: &Context<'_>) -> Result<()> {
        self.plans.clear();
        Ok(())
    }

    fn write(&mut self, items: &[T], context: &Context<'_>) -> Result<(), Fault<RecordError>> {
        self.write_all(items, context)
    }

    fn preparer(&self) -> Option<Preparer<T>>
    where
        T: 'static,
    {
        Some(encoded::preparer())
    }

    fn write_prepared(
        &mut self,
        items: &[T],
        prepared: &Prepared,
        first: usize,
        context: &Context<'_>,
    ) -> Result<(), Fault<RecordError>> {
        match prepared.downcast_ref::<Encoded>() {
            Some(encoded) => self.write_all(&encoded.rows(first..first + items.len()), context),
            None => self.write_all(items, context),
        }
    }

    fn culprit(&self) -> Option<usize> {
        self.culprit
    }

    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }

    fn describe() -> Description {
        Description::new("Table")
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Table").field(&self.target).finish()
    }
}

/// How to insert the items of one shape.
struct Plan {
    shape: Shape,
    insert: Insert,
}

enum Insert {
    Sqlite(sqlite::Insert),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Insert),
}

impl Plan {
    fn new(target: &Target, shape: Shape, transaction: &Transaction) -> Result<Self> {
        let insert = match transaction.dialect() {
            #[cfg(feature = "postgres")]
            Dialect::Postgres => {
                Insert::Postgres(postgres::Insert::new(target, &shape, transaction)?)
            }
            _ => Insert::Sqlite(sqlite::Insert::new(target, &shape, transaction)?),
        };
        Ok(Self { shape, insert })
    }
}

/// A failed write.
struct Refusal {
    /// Present if the items before this one are written, and nothing else is.
    culprit: Option<usize>,
    error: Error,
}

impl Refusal {
    fn at(index: usize, error: Error) -> Self {
        Self { culprit: Some(index), error }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { culprit: None, error }
    }
}

impl Target {
    fn missing(&self, transaction: &Transaction) -> Error {
        let database = transaction.connection().database();
        Error::new(format!(
            "there is no table {} in {database}. Create it in an earlier step",
            self.name
        ))
    }

    /// The index among the table's `columns` that each value of an item goes to.
    fn match_columns(
        &self,
        shape: &Shape,
        columns: &[&str],
        dialect: Dialect,
    ) -> Result<Vec<usize>> {
        let (table, all) = (&self.name, columns.join(", "));
        let Some(fields) = shape.names() else {
            return match shape.len() {
                count if count == columns.len() && count > 0 => Ok((0..count).collect()),
                count => Err(Error::new(format!(
                    "an item has {count} unnamed values, but the columns of {table} are {all}. Write a struct, whose fields name theirs"
                ))),
            };
        };
        let mut indices = Vec::new();
        for field in fields {
            let index = find(columns, field, dialect).ok_or_else(|| {
                Error::new(format!(
                    "the table {table} has no column `{field}` to write to. Its columns are {all}. \
                     Add it, or mark the field `#[serde(rename = \"…\")]` or `#[serde(skip_serializing)]`"
                ))
            })?;
            if indices.contains(&index) {
                return Err(Error::new(format!(
                    "an item has two values for the column `{field}` of {table}"
                )));
            }
            indices.push(index);
        }
        Ok(indices)
    }

    /// The `ON CONFLICT` clause for a statement that inserts these columns.
    fn on_conflict(&self, columns: &[String], dialect: Dialect) -> Result<String> {
        let keys = match &self.duplicates {
            Duplicates::Refuse => return Ok(String::new()),
            Duplicates::Ignore => return Ok("ON CONFLICT DO NOTHING".into()),
            Duplicates::Update { keys } if keys.is_empty() => {
                return Err(Error::new("`upsert` needs at least one key column"));
            }
            Duplicates::Update { keys } => keys,
        };
        if let Some(key) = keys.iter().find(|key| find(columns, key, dialect).is_none()) {
            return Err(Error::new(format!(
                "the upsert key `{key}` is not among the item's columns: {}",
                columns.join(", ")
            )));
        }
        let others = columns.iter().filter(|column| find(keys, column, dialect).is_none());
        let updates: Vec<_> =
            others.map(|column| format!("{0} = excluded.{0}", quote(column))).collect();
        let action = if updates.is_empty() {
            "NOTHING".into()
        } else {
            format!("UPDATE SET {}", updates.join(", "))
        };
        Ok(format!("ON CONFLICT ({}) DO {action}", quote_all(keys)))
    }
}

/// SQLite ignores the case of names even when they are quoted.
fn find(names: &[impl AsRef<str>], wanted: &str, dialect: Dialect) -> Option<usize> {
    let mut names = names.iter().map(AsRef::as_ref);
    names.position(|name| {
        name == wanted || (dialect == Dialect::Sqlite && name.eq_ignore_ascii_case(wanted))
    })
}
