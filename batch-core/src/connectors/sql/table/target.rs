//! The table that is written to, and how an item's fields meet its columns.

use super::shape::Shape;
use crate::connectors::sql::{TableName, quote, quote_all};
use crate::database::{Dialect, Transaction};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct Target {
    pub name: TableName,
    pub duplicates: Duplicates,
}

#[derive(Debug, PartialEq)]
pub(super) enum Duplicates {
    Refuse,
    Ignore,
    Update { keys: Vec<String> },
}

/// What the database says of a table.
pub(super) struct Definition {
    pub columns: Vec<String>,
    /// The columns that refuse NULL, and that no default or trigger fills.
    pub required: Vec<String>,
    pub self_references: Vec<SelfReference>,
    pub is_temporary: bool,
}

/// A foreign key from a table to itself, as pairs of a child's column and its parent's.
pub(super) struct SelfReference(pub Vec<(String, String)>);

impl SelfReference {
    /// From rows of a key's id and one pair of its columns, ordered by the id.
    pub fn all_in(rows: &[(i64, String, String)]) -> Vec<Self> {
        let pair = |(_, from, to): &(i64, String, String)| (from.clone(), to.clone());
        rows.chunk_by(|a, b| a.0 == b.0).map(|key| Self(key.iter().map(pair).collect())).collect()
    }
}

impl Target {
    pub fn missing(&self, transaction: &Transaction) -> Error {
        let database = transaction.connection().database();
        Error::new(format!(
            "there is no table {} in {database}. Create it in an earlier step",
            self.name
        ))
    }

    /// The index among the table's `columns` that each value of an item goes to.
    pub fn match_columns(
        &self,
        shape: &Shape,
        columns: &[String],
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
    pub fn on_conflict(&self, columns: &[String], dialect: Dialect) -> Result<String> {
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
pub(super) fn find(names: &[impl AsRef<str>], wanted: &str, dialect: Dialect) -> Option<usize> {
    let mut names = names.iter().map(AsRef::as_ref);
    names.position(|name| {
        name == wanted || (dialect == Dialect::Sqlite && name.eq_ignore_ascii_case(wanted))
    })
}
