//! The rows of a result.

use serde::de::DeserializeOwned;

use super::decode::decode;
use super::{Cause, Mismatch, Value, Values};
use crate::{Error, Result};

/// The result of a query, or the first part of one: the names of its columns, and its values.
#[derive(Debug)]
pub struct Rows {
    columns: Vec<String>,
    /// Row after row.
    values: Values,
    invalid_text: Vec<usize>,
    budget: usize,
}

impl Rows {
    /// Rows that are full once there are two, and they take about this many bytes.
    pub fn with_budget(budget: usize) -> Self {
        Self { columns: Vec::new(), values: Values::default(), invalid_text: Vec::new(), budget }
    }

    /// The names of the columns.
    #[inline]
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The names of the columns, for a driver to set.
    pub fn columns_mut(&mut self) -> &mut Vec<String> {
        &mut self.columns
    }

    /// The values, row after row.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The values, for a driver to add a row to: one value for each column.
    #[inline]
    pub fn values_mut(&mut self) -> &mut Values {
        &mut self.values
    }

    /// Says that the next value is text which is not UTF-8, and so comes as bytes.
    pub fn mark_invalid_text(&mut self) {
        self.invalid_text.push(self.values.len());
    }

    /// The indices of the values that were marked so.
    pub(crate) fn invalid_text(&self) -> &[usize] {
        &self.invalid_text
    }

    /// Keeps only the first rows.
    pub(crate) fn truncate(&mut self, rows: usize) {
        self.values.truncate(rows * self.columns.len());
    }

    /// Whether a driver should add no more rows.
    pub fn is_full(&self) -> bool {
        self.values.size() >= self.budget && self.len() >= 2
    }

    /// Drops the rows, and keeps the columns.
    pub fn clear(&mut self) {
        self.values.clear();
        self.invalid_text.clear();
    }

    pub(crate) fn is_invalid_text(&self, row: usize, column: usize) -> bool {
        self.invalid_text.contains(&(row * self.columns.len() + column))
    }

    /// Appends a row as a JSON object on one line.
    pub(crate) fn write_json(&self, row: usize, output: &mut Vec<u8>) {
        let entries =
            self.columns.iter().enumerate().map(|(column, name)| (name, self.get(row, column)));
        // Neither a Vec nor these values can make it fail.
        _ = serde::Serializer::collect_map(&mut serde_json::Serializer::new(output), entries);
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len().checked_div(self.columns.len()).unwrap_or(0)
    }

    /// A value. Panics if there is no such row.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Value<'_> {
        self.values.get(row * self.columns.len() + column)
    }

    /// Makes an item of a row. A value that does not fit its field is the record's fault. A missing column is not.
    pub fn decode<T: DeserializeOwned>(&self, row: usize) -> Result<T> {
        decode(&self.columns, &self.values, row * self.columns.len()).map_err(explain)
    }
}

#[cold]
fn explain(mismatch: Mismatch) -> Error {
    Error::new(match &*mismatch.0 {
        Cause::Missing(field) => {
            format!("the result has no column `{field}`. Select it, or name one so with `AS`")
        }
        Cause::Unknown(name, _) => {
            format!("the result has a column `{name}`, which the row's type does not allow")
        }
        Cause::Twice(field) => {
            format!("the result has two columns named `{field}`. Rename one with `AS`")
        }
        _ => return mismatch.into(),
    })
}
