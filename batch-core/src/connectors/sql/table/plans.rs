//! Plans once for each set of fields, then hands runs of items to the plan.

use std::sync::Arc;

use super::shape::{Fields, Shape};
use super::target::{Definition, Target, find};
use super::{Refusal, sqlite};
use crate::database::{Dialect, Transaction};
use crate::{Error, Result};

/// Items with optional fields, and maps, can need several.
const MOST_PLANS: usize = 16;

#[derive(Default)]
pub(super) struct Plans {
    plans: Vec<Plan>,
    /// Known once there is a plan.
    pub definition: Option<Arc<Definition>>,
    /// The required columns that some item has been seen to have.
    supplied: Vec<String>,
}

/// How to insert the items of one shape.
struct Plan {
    shape: Shape,
    insert: Insert,
}

enum Insert {
    Sqlite(sqlite::Insert),
    #[cfg(feature = "postgres")]
    Postgres(super::postgres::Insert),
}

impl Plans {
    pub fn write(
        &mut self,
        target: &Target,
        items: &[impl Fields],
        transaction: &Transaction,
    ) -> Result<(), Refusal> {
        let mut done = 0;
        while done < items.len() {
            done += self.write_run(target, &items[done..], transaction).map_err(|refusal| {
                Refusal { culprit: refusal.culprit.map(|index| done + index), ..refusal }
            })?;
        }
        Ok(())
    }

    /// Writes the first items, as far as they have the same fields, and returns their number.
    fn write_run(
        &mut self,
        target: &Target,
        items: &[impl Fields],
        transaction: &Transaction,
    ) -> Result<usize, Refusal> {
        let index = self.plan_for_first(target, items, transaction)?;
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

    /// The index of the plan for the first of these items.
    pub fn plan_for_first(
        &mut self,
        target: &Target,
        items: &[impl Fields],
        transaction: &Transaction,
    ) -> Result<usize, Refusal> {
        let shape = items[0].shape().map_err(|error| Refusal::at(0, error))?;
        let suits = |plan: &Plan| plan.shape.is_like(&shape) && items[0].suits(&plan.shape);
        if let Some(index) = self.plans.iter().position(suits) {
            return Ok(index);
        }
        let (insert, definition) = match transaction.dialect() {
            #[cfg(feature = "postgres")]
            Dialect::Postgres => super::postgres::Insert::new(target, &shape, transaction)
                .map(|(insert, definition)| (Insert::Postgres(insert), definition))?,
            _ => sqlite::Insert::new(target, &shape, transaction)
                .map(|(insert, definition)| (Insert::Sqlite(insert), definition))?,
        };
        self.check(target, &definition, items, transaction.dialect())?;
        self.definition = Some(Arc::new(definition));
        self.plans.truncate(MOST_PLANS - 1);
        self.plans.push(Plan { shape, insert });
        Ok(self.plans.len() - 1)
    }

    /// Refuses a table that could keep none of the items. An item that lacks a column which others
    /// have is at fault itself, and is left for the table to refuse.
    fn check(
        &mut self,
        target: &Target,
        definition: &Definition,
        items: &[impl Fields],
        dialect: Dialect,
    ) -> Result<()> {
        let table = &target.name;
        if definition.is_temporary {
            return Err(Error::new(format!(
                "{table} is a temporary table, whose rows vanish with the step's connection. Write to an ordinary one"
            )));
        }
        for column in &definition.required {
            if self.supplied.contains(column) {
                continue;
            }
            let has_it = |shape: Shape| {
                shape.names().is_none_or(|names| find(names, column, dialect).is_some())
            };
            if !items.iter().filter_map(|item| item.shape().ok()).any(has_it) {
                return Err(Error::new(format!(
                    "the column `{column}` of {table} is NOT NULL and has no default, and no item has a field \
                     for it. Add the field, or give the column a default"
                )));
            }
            self.supplied.push(column.clone());
        }
        Ok(())
    }
}
