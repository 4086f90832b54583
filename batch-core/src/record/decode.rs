//! Builds serde values from the rows of a result.

mod cell;
mod json;

use std::fmt::Display;

use cell::{Cell, Misfit};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

use super::encode::is_type;
use super::{Value, Values};
use crate::{Error, RecordError, Result};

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
        let deserializer = RowDeserializer { rows: self, row, column: 0, typed: true };
        T::deserialize(deserializer).map_err(|Failure(error)| error)
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Failure(Error);

impl de::Error for Failure {
    fn custom<T: Display>(message: T) -> Self {
        Self(RecordError::Malformed(message.to_string()).into())
    }

    fn missing_field(field: &'static str) -> Self {
        Self(Error::new(format!(
            "the result has no column `{field}`. Select it, or name one so with `AS`"
        )))
    }

    fn unknown_field(field: &str, _: &'static [&'static str]) -> Self {
        Self(Error::new(format!(
            "the result has a column `{field}`, which the row's type does not allow"
        )))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self(Error::new(format!(
            "the result has two columns named `{field}`. Rename one with `AS`"
        )))
    }
}

struct RowDeserializer<'a> {
    rows: &'a Rows,
    row: usize,
    column: usize,
    /// The row is a struct or tuple, where a `serde_json::Value` asks for JSON. In a map it takes anything.
    typed: bool,
}

impl RowDeserializer<'_> {
    #[inline]
    fn next<T>(&mut self, read: impl FnOnce(Cell<'_>) -> Result<T, Misfit>) -> Result<T, Failure> {
        let (column, value) = (self.column, self.rows.get(self.row, self.column));
        self.column += 1;
        read(Cell { value, typed: self.typed }).map_err(|misfit| {
            let column = &self.rows.columns[column];
            Failure(match value {
                Value::Null => value.misfit(column, "only an `Option` can hold it"),
                _ => value.misfit(column, misfit),
            })
        })
    }

    fn expect_columns(&self, wanted: usize) -> Result<(), Failure> {
        match self.rows.columns.len() {
            found if found == wanted => Ok(()),
            found => Err(Failure(Error::new(format!(
                "the result has {found} columns, but the row's type takes {wanted}"
            )))),
        }
    }
}

macro_rules! lone_values {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Failure> {
            self.expect_columns(1)?;
            self.next(|cell| cell.$method(visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for RowDeserializer<'_> {
    type Error = Failure;

    lone_values! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_identifier
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64
        deserialize_bytes deserialize_byte_buf deserialize_option
    }

    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Failure> {
        let lone = self.rows.columns.len() == 1
            && (!is_type::<V::Value, serde_json::Value>()
                || matches!(self.rows.get(self.row, 0), Value::Json(_)));
        if lone {
            self.next(|cell| cell.deserialize_any(visitor))
        } else {
            self.deserialize_map(visitor)
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_map(Self { typed: false, ..self })
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Failure> {
        if is_type::<V::Value, Vec<u8>>() {
            self.expect_columns(1)?;
            return self.next(|cell| cell.deserialize_seq(visitor));
        }
        visitor.visit_seq(Self { typed: false, ..self })
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Failure> {
        self.expect_columns(length)?;
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Failure> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Failure> {
        self.expect_columns(1)?;
        self.next(|cell| cell.deserialize_enum(name, variants, visitor))
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Failure> {
        visitor.visit_unit()
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Failure> {
        visitor.visit_unit()
    }
}

impl<'de> de::MapAccess<'de> for RowDeserializer<'_> {
    type Error = Failure;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Failure> {
        self.rows
            .columns
            .get(self.column)
            .map(|name| seed.deserialize(StrDeserializer::new(name)))
            .transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Failure> {
        self.next(|cell| seed.deserialize(cell))
    }
}

impl<'de> de::SeqAccess<'de> for RowDeserializer<'_> {
    type Error = Failure;

    #[inline]
    fn next_element_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<Option<V::Value>, Failure> {
        (self.column < self.rows.columns.len())
            .then(|| self.next(|cell| seed.deserialize(cell)))
            .transpose()
    }
}
