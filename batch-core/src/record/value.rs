//! Values on their way to and from a database or a file.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Error, RecordError};

/// One value of a row. A decimal, a date and a time stamp are text, as serde gives them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value.
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// A floating-point number.
    Real(f64),
    /// The digits of an exact number that is no `i64`.
    Number(&'a str),
    /// Text.
    Text(&'a str),
    /// A nested value, such as a list or a struct, as JSON.
    Json(&'a str),
    /// Binary data.
    Bytes(&'a [u8]),
}

impl Value<'_> {
    /// Why a float cannot take a whole number.
    pub(crate) const ROUNDED: &'static str =
        "a floating-point number would round it. Use an integer, a decimal or text";

    /// Whether it is a whole number that an `f64` would change. Only a fraction may be rounded.
    #[inline]
    pub fn is_rounded_by_f64(self) -> bool {
        self.is_rounded(1 << f64::MANTISSA_DIGITS, |digits| digits.parse().ok())
    }

    /// The same for an `f32`.
    #[inline]
    pub fn is_rounded_by_f32(self) -> bool {
        self.is_rounded(1 << f32::MANTISSA_DIGITS, |digits| {
            digits.parse::<f32>().ok().map(f64::from)
        })
    }

    #[inline]
    fn is_rounded(self, always_exact: u64, round: fn(&str) -> Option<f64>) -> bool {
        let is_changed =
            |digits: &str| round(digits).is_some_and(|near| format!("{near:.0}") != digits);
        match self {
            Self::Integer(number) => {
                number.unsigned_abs() > always_exact && is_changed(&number.to_string())
            }
            Self::Number(text) | Self::Text(text) | Self::Json(text) => {
                let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
                let digits = whole.trim_start_matches(['+', '-', '0']);
                digits.parse::<u64>().map_or(true, |number| number > always_exact)
                    && digits.bytes().all(|digit| digit.is_ascii_digit())
                    && fraction.bytes().all(|digit| digit == b'0')
                    && is_changed(digits)
            }
            _ => false,
        }
    }

    /// The record error for a value that does not fit its column or field.
    #[cold]
    pub fn misfit(self, column: &str, reason: impl fmt::Display) -> Error {
        const SHOWN: usize = 200;
        let mut value = self.to_string();
        if value.len() > SHOWN {
            value.truncate(value.floor_char_boundary(SHOWN));
            value.push('…');
        }
        RecordError::Value { column: column.into(), value, reason: reason.to_string() }.into()
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Integer(number) => serializer.serialize_i64(number),
            Self::Real(number) if number.is_finite() => serializer.serialize_f64(number),
            Self::Real(_) => serializer.collect_str(self),
            // As it is, so that no number is rounded, but on one line.
            Self::Json(text)
                if let Ok(json) = RawValue::from_string(text.replace(['\n', '\r'], " ")) =>
            {
                json.serialize(serializer)
            }
            Self::Number(text) | Self::Text(text) | Self::Json(text) => {
                serializer.serialize_str(text)
            }
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
            Self::Number(text) | Self::Text(text) | Self::Json(text) => f.write_str(text),
            Self::Bytes(bytes) => {
                f.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
        }
    }
}

/// A list of values that share their storage, so that adding one does not allocate.
#[derive(Clone, Debug, Default)]
pub struct Values {
    slots: Vec<Slot>,
    text: String,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
enum Slot {
    Null,
    Bool(bool),
    Integer(i64),
    Real(f64),
    Number(usize, usize),
    Text(usize, usize),
    Json(usize, usize),
    Bytes(usize, usize),
}

impl Values {
    /// Adds a copy of a value.
    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) {
        let mut store = |slot: fn(usize, usize) -> Slot, text: &str| {
            self.text.push_str(text);
            slot(self.text.len() - text.len(), self.text.len())
        };
        let slot = match value {
            Value::Null => Slot::Null,
            Value::Bool(value) => Slot::Bool(value),
            Value::Integer(value) => Slot::Integer(value),
            Value::Real(value) => Slot::Real(value),
            Value::Number(text) => store(Slot::Number, text),
            Value::Text(text) => store(Slot::Text, text),
            Value::Json(text) => store(Slot::Json, text),
            Value::Bytes(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Slot::Bytes(self.bytes.len() - bytes.len(), self.bytes.len())
            }
        };
        self.slots.push(slot);
    }

    /// A value. Panics if there is no such value.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Value<'_> {
        match self.slots[index] {
            Slot::Null => Value::Null,
            Slot::Bool(value) => Value::Bool(value),
            Slot::Integer(value) => Value::Integer(value),
            Slot::Real(value) => Value::Real(value),
            Slot::Number(start, end) => Value::Number(&self.text[start..end]),
            Slot::Text(start, end) => Value::Text(&self.text[start..end]),
            Slot::Json(start, end) => Value::Json(&self.text[start..end]),
            Slot::Bytes(start, end) => Value::Bytes(&self.bytes[start..end]),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The number of values.
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// The bytes of memory in use.
    #[inline]
    pub fn size(&self) -> usize {
        size_of_val(&*self.slots) + self.text.len() + self.bytes.len()
    }

    /// Drops the later values. Their storage stays in use until `clear`.
    pub fn truncate(&mut self, length: usize) {
        self.slots.truncate(length);
    }

    /// Drops the values, and keeps their memory.
    pub fn clear(&mut self) {
        self.slots.clear();
        self.text.clear();
        self.bytes.clear();
    }
}
