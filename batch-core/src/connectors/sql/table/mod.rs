//! The table writer.

#[cfg(feature = "postgres")]
mod copy;
mod encoded;
mod hierarchy;
mod plans;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod rejection;
#[cfg(feature = "postgres")]
mod sequences;
mod shape;
mod sqlite;
mod sqlite_column;
mod target;

use encoded::Encoded;
use hierarchy::Keys;
use plans::Plans;
use serde::Serialize;
use shape::Fields;
use target::{Duplicates, Target};

use super::TableName;
use crate::database::Transaction;
use crate::item::recovery::Transactional;
use crate::item::{Context, Description, Fault, Prepared, Preparer, Writer};
use crate::{Error, RecordError, Result};

/// Writes each item as a row of a table in the step's database.
///
/// Fields go to the columns of the same name, and a tuple's values to all the columns in order. A value
/// that does not fit its column, and a row that breaks a constraint, are the record's fault and can be
/// skipped. A missing table, column or partition fails the step, as does a NOT NULL column that no item has.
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
    plans: Plans,
    parents_come_first: bool,
    culprit: Option<usize>,
}

impl Table {
    /// Inserts into this table, or `schema.table`. The name is quoted, so give it as it is stored.
    pub fn new(name: impl AsRef<str>) -> Self {
        let target = Target { name: TableName::new(name.as_ref()), duplicates: Duplicates::Refuse };
        Self { target, plans: Plans::default(), parents_come_first: false, culprit: None }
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

    /// Says that in a table with a foreign key to itself, no row comes before its parent.
    ///
    /// A missing parent is then the row's fault, and can be skipped. Otherwise it fails the step.
    #[must_use]
    pub fn parents_come_first(self) -> Self {
        Self { parents_come_first: true, ..self }
    }

    /// `rows` are the items, or the values that were taken from them.
    fn write_all(
        &mut self,
        items: &[impl Serialize],
        rows: &[impl Fields],
        context: &Context<'_>,
    ) -> Result<(), Fault<RecordError>> {
        self.culprit = None;
        self.insert(items, rows, context.transaction()?).map_err(|Refusal { culprit, error }| {
            self.culprit = culprit;
            Fault::classify(error)
        })
    }

    fn insert(
        &mut self,
        items: &[impl Serialize],
        rows: &[impl Fields],
        transaction: &Transaction,
    ) -> Result<(), Refusal> {
        let Self { target, plans, .. } = self;
        if plans.definition.is_none() && !rows.is_empty() {
            plans.plan_for_first(target, rows, transaction)?;
        }
        match plans.definition.clone() {
            Some(definition)
                if !definition.self_references.is_empty() && !self.parents_come_first =>
            {
                let keys = Keys { definition: &definition, dialect: transaction.dialect() };
                hierarchy::write(plans, target, &keys, items, transaction)
            }
            _ => plans.write(target, rows, transaction),
        }
    }
}

impl<T: Serialize> Writer<T> for Table {
    type Error = RecordError;
    type Checkpoint = ();
    type Recovery = Transactional;

    const TRANSPARENT: bool = true;

    fn open(&mut self, _from: Option<()>, _context: &Context<'_>) -> Result<()> {
        self.plans = Plans::default();
        Ok(())
    }

    fn write(&mut self, items: &[T], context: &Context<'_>) -> Result<(), Fault<RecordError>> {
        self.write_all(items, items, context)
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
            Some(encoded) => {
                self.write_all(items, &encoded.rows(first..first + items.len()), context)
            }
            None => self.write_all(items, items, context),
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
