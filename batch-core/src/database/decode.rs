//! Builds serde values from the rows of a result.

use std::fmt::Display;

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor};

use super::encode::is_type;
use super::{Value, Values};
use crate::decimal::{TOO_MANY_DIGITS, has_too_many_digits, is_decimal};
use crate::{Error, RecordError, Result};

/// A result, or the first part of one.
#[derive(Debug)]
pub(crate) struct Rows {
    pub columns: Vec<String>,
    /// Row after row.
    pub values: Values,
    /// The indices of SQLite text that is not UTF-8, which is kept as bytes.
    pub invalid_text: Vec<usize>,
    budget: usize,
}

impl Rows {
    /// Rows that are full once there are two, and they take about this many bytes.
    pub fn with_budget(budget: usize) -> Self {
        Self { columns: Vec::new(), values: Values::default(), invalid_text: Vec::new(), budget }
    }

    pub fn is_full(&self) -> bool {
        self.values.size() >= self.budget && self.len() >= 2
    }

    pub fn clear(&mut self) {
        self.values.clear();
        self.invalid_text.clear();
    }

    pub fn is_invalid_text(&self, row: usize, column: usize) -> bool {
        self.invalid_text.contains(&(row * self.columns.len() + column))
    }

    /// Appends a row as a JSON object on one line.
    pub fn write_json(&self, row: usize, output: &mut Vec<u8>) {
        let entries =
            self.columns.iter().enumerate().map(|(column, name)| (name, self.get(row, column)));
        // Neither a Vec nor these values can make it fail.
        _ = serde::Serializer::collect_map(&mut serde_json::Serializer::new(output), entries);
    }

    pub fn len(&self) -> usize {
        self.values.len().checked_div(self.columns.len()).unwrap_or(0)
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Value<'_> {
        self.values.get(row * self.columns.len() + column)
    }

    /// A value that does not fit its field is the record's fault. A missing column is not.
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

/// Why one value does not fit. It is JSON's error type because nested values are stored as JSON.
type Misfit = serde_json::Error;

struct Cell<'a> {
    value: Value<'a>,
    typed: bool,
}

impl<'a> Cell<'a> {
    #[inline]
    fn text(&self) -> Option<&'a str> {
        match self.value {
            Value::Number(text) | Value::Text(text) | Value::Json(text) => Some(text),
            _ => None,
        }
    }

    fn json(&self) -> Result<serde_json::Value, Misfit> {
        serde_json::from_str(self.text().ok_or_else(|| Misfit::custom("expected JSON"))?)
    }

    #[inline]
    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Integer(number) => visitor.visit_i64(number),
            Value::Bool(value) => visitor.visit_i64(value.into()),
            other => integer_from_text(&other.to_string(), visitor),
        }
    }

    /// Refuses a finite number that the field would hold as infinity.
    #[inline]
    fn float<'de, V: Visitor<'de>>(
        self,
        visitor: V,
        becomes_infinite: impl Fn(f64) -> bool,
    ) -> Result<V::Value, Misfit> {
        let number = match (self.value, self.text()) {
            (Value::Real(number), _) => number,
            (_, Some(text)) => text.parse().map_err(|_| Misfit::custom("expected a number"))?,
            _ => return self.deserialize_any(visitor),
        };
        if becomes_infinite(number) && self.value.to_string().contains(|c: char| c.is_ascii_digit())
        {
            return Err(Misfit::custom("the number is too large"));
        }
        visitor.visit_f64(number)
    }
}

#[inline]
fn visit_text<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value, Misfit> {
    if is_decimal::<V::Value>() && has_too_many_digits(text) {
        return Err(Misfit::custom(format_args!("{TOO_MANY_DIGITS}. Round it in the query")));
    }
    visitor.visit_str(text)
}

fn integer_from_text<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value, Misfit> {
    let whole =
        text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
    let digits = whole.map_or(text, |(whole, _)| whole);
    match (digits.parse(), digits.parse(), digits.parse(), digits.parse()) {
        (Ok(number), ..) => visitor.visit_i64(number),
        (_, Ok(number), ..) => visitor.visit_u64(number),
        (_, _, Ok(number), _) => visitor.visit_i128(number),
        (.., Ok(number)) => visitor.visit_u128(number),
        _ => Err(Misfit::custom("expected a whole number")),
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident($($argument:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Result<V::Value, Misfit> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Misfit;

    forward! { integer:
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
    }
    forward! { deserialize_str: deserialize_string() deserialize_char() deserialize_identifier() }
    forward! { deserialize_any: deserialize_bytes() deserialize_byte_buf() deserialize_unit() deserialize_unit_struct(&str) }
    forward! { deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&str, usize) }
    forward! { deserialize_map: deserialize_struct(&str, &[&str]) }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Integer(number) => visitor.visit_i64(number),
            Value::Real(number) => visitor.visit_f64(number),
            Value::Text(_) if self.typed && is_type::<V::Value, serde_json::Value>() => {
                self.deserialize_map(visitor)
            }
            Value::Number(text) | Value::Text(text) => visit_text(text, visitor),
            Value::Json(_) => self.deserialize_map(visitor),
            Value::Bytes(_) if is_type::<V::Value, serde_json::Value>() => {
                self.deserialize_seq(visitor)
            }
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Integer(0) | Value::Text("0" | "false") => visitor.visit_bool(false),
            Value::Integer(1) | Value::Text("1" | "true") => visitor.visit_bool(true),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.float(visitor, |number| (number as f32).is_infinite())
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.float(visitor, f64::is_infinite)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match (self.text(), self.value) {
            (Some(text), _) => visit_text(text, visitor),
            (_, Value::Null | Value::Bytes(_)) => self.deserialize_any(visitor),
            (_, other) => visitor.visit_string(other.to_string()),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if matches!(self.value, Value::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.json()?.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.text() {
            Some(text) if text.starts_with(['{', '"']) => {
                self.json()?.deserialize_enum(name, variants, visitor)
            }
            Some(text) => visitor.visit_enum(StrDeserializer::new(text)),
            None => visitor.visit_enum(StrDeserializer::new(&self.value.to_string())),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }
}
