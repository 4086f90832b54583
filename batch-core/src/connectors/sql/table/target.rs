//! The table that is written to, and how an item's fields meet its columns. It plans once for each
//! set of fields.

use std::sync::Arc;

use super::plan::Plan;
use super::shape::{BATCH_BYTES, Items, Shape};
use crate::database::driver::{
    Column, Duplicates, Insert, Rejection, SyntaxRules, TableDefinition, TableName,
};
use crate::database::{Connection, Transaction};
use crate::record::Values;
use crate::{Error, Result};

/// Items with optional fields, and maps, can need several.
const MOST_PLANS: usize = 16;

pub(super) struct Target {
    pub name: TableName,
    pub duplicates: Duplicates,
    pub known: Known,
}

/// What one attempt has found out.
#[derive(Default)]
pub(super) struct Known {
    /// Present once there is a plan.
    pub definition: Option<Arc<TableDefinition>>,
    plans: Vec<Plan>,
    /// The required columns that some item has been seen to have.
    supplied: Vec<String>,
    spare: Values,
}

impl Target {
    /// A rejection with a row means that the items before it are written, and nothing else is.
    pub fn write(&mut self, items: &dyn Items, transaction: &Transaction) -> Result<(), Rejection> {
        let mut done = 0;
        while done < items.count() {
            let index = self.plan_for(items, done, transaction)?;
            let Known { plans, spare, .. } = &mut self.known;
            let end = plans[index].write((items, done), spare, transaction)?;
            if end == done {
                return Err(
                    Error::new("an item has other fields each time it is serialized").into()
                );
            }
            // One huge row must not leave its mark.
            if spare.size() > BATCH_BYTES {
                *spare = Values::default();
            }
            done = end;
        }
        Ok(())
    }

    /// The index of the plan for the item at `first`.
    pub fn plan_for(
        &mut self,
        items: &dyn Items,
        first: usize,
        transaction: &Transaction,
    ) -> Result<usize, Rejection> {
        let shape = items.shape(first).map_err(|error| Rejection::at(first, error))?;
        if let Some(index) =
            self.known.plans.iter().position(|plan| items.fits(&shape, &plan.shape))
        {
            return Ok(index);
        }
        let (plan, definition) = transaction.run(|connection| self.plan(shape, connection))?;
        self.check(&definition, items, first, transaction.connection().rules())?;
        let known = &mut self.known;
        known.definition = Some(Arc::new(definition));
        known.plans.truncate(MOST_PLANS - 1);
        known.plans.push(plan);
        Ok(known.plans.len() - 1)
    }

    fn plan(&self, shape: Shape, connection: &Connection) -> Result<(Plan, TableDefinition)> {
        let (syntax, rules) = (connection.syntax(), connection.rules());
        let table = self.name.quoted(rules);
        let definition = syntax.describe(&self.name, connection)?.ok_or_else(|| {
            let database = connection.database();
            Error::new(format!(
                "there is no table {table} in {database}. Create it in an earlier step"
            ))
        })?;
        let columns = match_columns(&shape, &definition.columns, &table, rules)?;
        let names = Vec::from_iter(columns.iter().map(|column| &*column.name));
        let on_conflict = match &self.duplicates {
            Duplicates::Refuse => String::new(),
            Duplicates::Ignore => syntax.on_conflict(&names, &[], &[]),
            Duplicates::Update(keys) if keys.is_empty() => {
                return Err(Error::new("`upsert` needs at least one key column"));
            }
            Duplicates::Update(keys) => {
                if let Some(key) = keys.iter().find(|key| rules.find(&names, key).is_none()) {
                    let all = names.join(", ");
                    return Err(Error::new(format!(
                        "the upsert key `{key}` is not among the item's columns: {all}"
                    )));
                }
                let others = names.iter().copied().filter(|name| rules.find(keys, name).is_none());
                let keys = Vec::from_iter(keys.iter().map(String::as_str));
                syntax.on_conflict(&names, &keys, &Vec::from_iter(others))
            }
        };
        let into = format!("{table} ({})", rules.quote_all(&names));
        let (table, duplicates) = (self.name.clone(), self.duplicates.clone());
        let insert = Insert { table, columns, duplicates, into, on_conflict };
        Ok((Plan::new(shape, insert, connection)?, definition))
    }

    /// Refuses a table that could keep none of the items. An item that lacks a column which others
    /// have is at fault itself, and is left for the table to refuse.
    fn check(
        &mut self,
        definition: &TableDefinition,
        items: &dyn Items,
        first: usize,
        rules: &SyntaxRules,
    ) -> Result<()> {
        let table = self.name.quoted(rules);
        if definition.is_temporary {
            return Err(Error::new(format!(
                "{table} is a temporary table, whose rows vanish with the step's connection. Write to an ordinary one"
            )));
        }
        for Column { name, is_required, .. } in &definition.columns {
            if !is_required || self.known.supplied.contains(name) {
                continue;
            }
            let has_it =
                |shape: Shape| shape.names.is_empty() || rules.find(&shape.names, name).is_some();
            if !(first..items.count()).filter_map(|index| items.shape(index).ok()).any(has_it) {
                return Err(Error::new(format!(
                    "the column `{name}` of {table} is NOT NULL and has no default, and no item has a field \
                     for it. Add the field, or give the column a default"
                )));
            }
            self.known.supplied.push(name.clone());
        }
        Ok(())
    }
}

/// The column that each value of an item goes to.
fn match_columns(
    shape: &Shape,
    columns: &[Column],
    table: &str,
    rules: &SyntaxRules,
) -> Result<Vec<Column>> {
    let names = Vec::from_iter(columns.iter().map(|column| &*column.name));
    let all = names.join(", ");
    if shape.names.is_empty() {
        return match shape.length {
            count if count == columns.len() && count > 0 => Ok(columns.to_vec()),
            count => Err(Error::new(format!(
                "an item has {count} unnamed values, but the columns of {table} are {all}. Write a struct, whose fields name theirs"
            ))),
        };
    }
    let mut chosen = Vec::<Column>::new();
    for field in &shape.names {
        let index = rules.find(&names, field).ok_or_else(|| {
            Error::new(format!(
                "the table {table} has no column `{field}` to write to. Its columns are {all}. \
                 Add it, or mark the field `#[serde(rename = \"…\")]` or `#[serde(skip_serializing)]`"
            ))
        })?;
        if chosen.iter().any(|column| column.name == names[index]) {
            return Err(Error::new(format!(
                "an item has two values for the column `{field}` of {table}"
            )));
        }
        chosen.push(columns[index].clone());
    }
    Ok(chosen)
}
