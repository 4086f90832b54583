//! The table writer.

mod hierarchy;
mod plan;
mod shape;
mod target;

use serde::Serialize;
use shape::{Flattened, Items};
use target::{Known, Target};

use crate::database::Transaction;
use crate::database::driver::{Duplicates, Rejection, TableName};
use crate::item::recovery::Transactional;
use crate::item::{Context, Description, Fault, Prepared, Preparer, Writer};
use crate::{RecordError, Result};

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
    parents_come_first: bool,
    culprit: Option<usize>,
}

impl Table {
    /// Inserts into this table, or `schema.table`. The name is quoted, so give it as it is stored.
    pub fn new(name: impl AsRef<str>) -> Self {
        let name = TableName::new(name.as_ref());
        let target = Target { name, duplicates: Duplicates::Refuse, known: Known::default() };
        Self { target, parents_come_first: false, culprit: None }
    }

    /// Updates the row that has the item's values in these columns, which need a unique index.
    #[must_use]
    pub fn upsert(mut self, keys: impl IntoIterator<Item: Into<String>>) -> Self {
        self.target.duplicates = Duplicates::Update(keys.into_iter().map(Into::into).collect());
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
        rows: &dyn Items,
        context: &Context<'_>,
    ) -> Result<(), Fault<RecordError>> {
        let outcome = self.insert(items, rows, context.transaction()?);
        self.culprit = outcome.as_ref().err().and_then(|rejection| rejection.row);
        outcome.map_err(|rejection| Fault::classify(rejection.error))
    }

    fn insert(
        &mut self,
        items: &[impl Serialize],
        rows: &dyn Items,
        transaction: &Transaction,
    ) -> Result<(), Rejection> {
        if self.target.known.definition.is_none() && !items.is_empty() {
            self.target.plan_for(rows, 0, transaction)?;
        }
        match self.target.known.definition.clone() {
            Some(table) if !table.self_references.is_empty() && !self.parents_come_first => {
                hierarchy::write(&mut self.target, &table, items, transaction)
            }
            _ => self.target.write(rows, transaction),
        }
    }
}

impl<T: Serialize> Writer<T> for Table {
    type Error = RecordError;
    type Checkpoint = ();
    type Recovery = Transactional;

    const TRANSPARENT: bool = true;

    fn open(&mut self, _from: Option<()>, _context: &Context<'_>) -> Result<()> {
        self.target.known = Known::default();
        Ok(())
    }

    fn write(&mut self, items: &[T], context: &Context<'_>) -> Result<(), Fault<RecordError>> {
        self.write_all(items, &items, context)
    }

    fn preparer(&self) -> Option<Preparer<T>>
    where
        T: 'static,
    {
        Some(shape::preparer())
    }

    fn write_prepared(
        &mut self,
        items: &[T],
        prepared: &Prepared,
        first: usize,
        context: &Context<'_>,
    ) -> Result<(), Fault<RecordError>> {
        match prepared.downcast_ref::<Flattened>() {
            Some(all) => self.write_all(items, &(all, first..first + items.len()), context),
            None => self.write_all(items, &items, context),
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
        f.debug_tuple("Table").field(&self.target.name).field(&self.target.duplicates).finish()
    }
}
