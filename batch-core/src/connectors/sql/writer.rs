use serde::Serialize;

use crate::database::Transaction;
use crate::item::recovery::Transactional;
use crate::item::{Context, Description, Fault, Writer};
use crate::{Error, RecordError, Result};

/// Runs one SQL statement for each item, in the step's transaction.
///
/// The item's fields fill `:name` placeholders, and a tuple's values `$1, $2, …`. A statement that
/// breaks a constraint, and an `UPDATE` that matches no row, are the record's fault and can be skipped.
/// Its changes commit with the checkpoint,
/// so after a restart it has taken effect exactly once for each item.
///
/// ```
/// use batch_core::connectors::SqlWriter;
///
/// let writer = SqlWriter::new("UPDATE accounts SET cents = cents + :cents WHERE id = :account");
/// ```
#[derive(Debug)]
pub struct SqlWriter {
    sql: String,
    /// Unless it is chosen, `open` decides by the kind of statement.
    must_change_a_row: Option<bool>,
    culprit: Option<usize>,
}

impl SqlWriter {
    /// A writer that runs this statement.
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), must_change_a_row: None, culprit: None }
    }

    /// Refuses an item for which the statement changes nothing, as an `UPDATE` does by default.
    #[must_use]
    pub fn must_change_a_row(self) -> Self {
        Self { must_change_a_row: Some(true), ..self }
    }

    /// Counts an item as written even if its `UPDATE` matches no row.
    #[must_use]
    pub fn may_change_no_row(self) -> Self {
        Self { must_change_a_row: Some(false), ..self }
    }

    fn run<T: Serialize>(
        &self,
        items: &[T],
        transaction: &Transaction,
    ) -> Result<(), (usize, Error)> {
        items.iter().enumerate().try_for_each(|(index, item)| {
            self.run_one(item, transaction).map_err(|error| (index, error))
        })
    }

    fn run_one(&self, item: &impl Serialize, transaction: &Transaction) -> Result<()> {
        match transaction.execute(&self.sql, item)? {
            0 if self.must_change_a_row == Some(true) => Err(RecordError::Refused(
                "the statement changed no row. `SqlWriter::may_change_no_row` allows that".into(),
            )
            .into()),
            _ => Ok(()),
        }
    }
}

impl<T: Serialize> Writer<T> for SqlWriter {
    type Error = RecordError;
    type Checkpoint = ();
    type Recovery = Transactional;

    const TRANSPARENT: bool = true;

    fn open(&mut self, _from: Option<()>, context: &Context<'_>) -> Result<()> {
        let change = context.transaction()?.connection().rules().change(&self.sql);
        let is_update = change.is_some_and(|(verb, _)| verb.eq_ignore_ascii_case("UPDATE"));
        self.must_change_a_row.get_or_insert(is_update);
        Ok(())
    }

    fn write(&mut self, items: &[T], context: &Context<'_>) -> Result<(), Fault<RecordError>> {
        self.culprit = None;
        let transaction = context.transaction()?;
        transaction.savepoint();
        let Err((index, error)) = self.run(items, transaction) else {
            return Ok(transaction.release()?);
        };
        // A failed statement may leave part of its work, and on PostgreSQL spoils all since the savepoint.
        let undone = transaction.roll_back_to_savepoint();
        if undone.is_ok() && error.record().is_some() {
            self.run(&items[..index], transaction).map_err(|(_, error)| Fault::classify(error))?;
            self.culprit = Some(index);
        }
        Err(Fault::classify(error))
    }

    fn culprit(&self) -> Option<usize> {
        self.culprit
    }

    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }

    fn field_names(item: &T) -> Option<Vec<String>> {
        super::placeholders::field_names(item)
    }

    fn describe() -> Description {
        Description::new("SqlWriter")
    }
}
