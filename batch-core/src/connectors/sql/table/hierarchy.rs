//! Writes to a table with a foreign key to itself, where a row may come before its parent.
//!
//! A missing parent is never the row's fault, as it may still come in a later chunk.

use std::collections::HashMap;

use serde::Serialize;

use super::target::Target;
use crate::database::Transaction;
use crate::database::driver::{Rejection, SyntaxRules, TableDefinition};
use crate::record::{Row, Value};
use crate::{Error, RecordError, Result};

/// Tries the items as they come, and then with parents first.
pub(super) fn write<T: Serialize>(
    target: &mut Target,
    definition: &TableDefinition,
    items: &[T],
    transaction: &Transaction,
) -> Result<(), Rejection> {
    let rules = transaction.connection().rules();
    let (keys, table) = (Keys { definition, rules }, target.name.quoted(rules));
    let (mut order, mut is_sorted) = (Vec::from_iter(0..items.len()), false);
    // What is wrong with the item just after those in `order`.
    let mut fault = None;
    loop {
        let rows: Vec<_> = order.iter().map(|&index| &items[index]).collect();
        transaction.savepoint();
        let Err(rejection) = target.write(&&rows[..], transaction) else {
            transaction.release()?;
            return fault.map_or(Ok(()), |error| Err(Rejection::at(order.len(), error)));
        };
        let suspect = rejection.row.or((rows.len() == 1).then_some(0));
        let parent = match (rejection.error.record(), suspect) {
            (None, _) => Err(rejection.error.clone()),
            (Some(RecordError::Refused(_)), Some(index)) => {
                keys.missing_parent(&table, rows[index], transaction)
            }
            _ => Ok(None),
        };
        if !is_sorted && rejection.row.is_some() && matches!(parent, Ok(None)) {
            transaction.release()?;
            return Err(rejection);
        }
        let undone = transaction.roll_back_to_savepoint();
        let parent = parent?;
        undone?;
        let end = match (parent, rejection.row) {
            _ if !is_sorted => items.len(),
            (Some(parent), _) => return Err(orphan(&table, &parent, fault).into()),
            (None, None) => return Err(rejection),
            (None, Some(index)) => {
                fault = Some(rejection.error);
                order[index]
            }
        };
        (order, is_sorted) = (keys.parents_first(&items[..end]), true);
    }
}

fn orphan(table: &str, parent: &str, later_fault: Option<Error>) -> Error {
    match later_fault {
        Some(fault) => Error::new(fault).advise(format_args!(
            "That record cannot be skipped, as one before it needs the row of {table} with {parent}, \
             which is not written by then. Mend it, or put parents before their children"
        )),
        None => Error::new(format!(
            "a row breaks a foreign key of {table}: its parent, with {parent}, is neither in the table \
             nor written before it or along with it, in the same 6 MiB of a chunk. Put parents before \
             their children. If they are, `Table::parents_come_first` lets `skip` have such a row"
        )),
    }
}

/// Finds the values of a table's keys to itself in its items.
struct Keys<'a> {
    definition: &'a TableDefinition,
    rules: &'a SyntaxRules,
}

/// The pairs of columns of one foreign key.
type SelfReference = [(i64, String, String)];

impl Keys<'_> {
    fn references(&self) -> impl Iterator<Item = &SelfReference> {
        self.definition.self_references.chunk_by(|one, other| one.0 == other.0)
    }

    /// The items' indices, with each parent moved ahead to just before its first child.
    fn parents_first(&self, items: &[impl Serialize]) -> Vec<usize> {
        let (mut by_key, mut wanted) = (HashMap::new(), Vec::new());
        for (index, item) in items.iter().enumerate() {
            // An item that cannot be serialized is refused when it is written.
            let values = Row::of(item).unwrap_or_default();
            let mut parents = Vec::new();
            for (number, reference) in self.references().enumerate() {
                let [parent, own] =
                    self.ends(reference, &values).map(|key| Some((number, text(&key?))));
                parents.extend(parent);
                by_key.entry(own).or_insert(index);
            }
            wanted.push(parents);
        }
        let mut order = Vec::with_capacity(items.len());
        let mut is_reached = vec![false; items.len()];
        // A stack of its own, since a chain of parents can be as long as the chunk.
        let mut path = Vec::new();
        for first in 0..items.len() {
            path.extend((!std::mem::replace(&mut is_reached[first], true)).then_some(first));
            while let Some(&index) = path.last() {
                let Some(key) = wanted[index].pop() else {
                    order.extend(path.pop());
                    continue;
                };
                let parent = by_key.get(&Some(key)).copied();
                path.extend(
                    parent.filter(|&parent| !std::mem::replace(&mut is_reached[parent], true)),
                );
            }
        }
        order
    }

    /// The key of a parent that this item names and the table lacks, such as `id = 3`.
    fn missing_parent(
        &self,
        table: &str,
        item: &impl Serialize,
        transaction: &Transaction,
    ) -> Result<Option<String>> {
        let values = Row::of(item)?;
        for reference in self.references() {
            let [Some(parent), own] = self.ends(reference, &values) else { continue };
            if own.is_some_and(|own| text(&own) == text(&parent)) {
                continue;
            }
            let (mut conditions, mut shown) = (Vec::new(), Vec::new());
            for (index, (.., column)) in reference.iter().enumerate() {
                conditions.push(format!("{} = ${}", self.rules.quote(column), index + 1));
                shown.push(format!("{column} = {}", parent[index]));
            }
            let sql = format!("SELECT 1 FROM {table} WHERE {}", conditions.join(" AND "));
            transaction.savepoint();
            let found = transaction.query::<i64>(&sql, &parent);
            let undone = transaction.roll_back_to_savepoint();
            match found {
                Ok(found) if found.is_empty() => return Ok(Some(shown.join(", "))),
                Err(error) if error.record().is_none() => return Err(error),
                // A value that the column cannot even be compared with is the row's own fault.
                _ => undone?,
            }
        }
        Ok(None)
    }

    /// The key of the item's parent, and its own. A key with a NULL in it is none.
    fn ends<'v>(&self, reference: &SelfReference, values: &'v Row) -> [Option<Vec<Value<'v>>>; 2] {
        let names: Vec<_> = (0..values.len())
            .map_while(|index| {
                values.name(index).or(self.definition.columns.get(index).map(|it| &*it.name))
            })
            .collect();
        let value = |column: &String| {
            let value = values.value(self.rules.find(&names, column)?);
            (value != Value::Null).then_some(value)
        };
        [
            reference.iter().map(|(_, from, _)| value(from)).collect(),
            reference.iter().map(|(.., to)| value(to)).collect(),
        ]
    }
}

/// As text, since a key may be a number in one field and a string in another.
fn text(key: &[Value<'_>]) -> Vec<String> {
    key.iter().map(Value::to_string).collect()
}
