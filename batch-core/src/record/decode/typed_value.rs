//! One typed value, read as its field's type if that changes nothing.

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{Deserializer, Visitor};
use serde_json::value::RawValue;

use super::Tree;
use super::number::{TOO_MANY_DIGITS, has_too_many_digits, is_own_spelling, visit_digits};
use super::tree::Nested;
use crate::record::type_names::{is_decimal, is_type};
use crate::record::walk::Done;
use crate::record::{Mismatch, Names, Value};

pub(super) struct TypedValue<'a> {
    pub value: Value<'a>,
    /// As a field, a `serde_json::Value` asks for JSON. In a map it takes anything.
    pub is_field: bool,
}

impl<'a> TypedValue<'a> {
    pub fn new(value: Value<'a>) -> Self {
        Self { value, is_field: false }
    }

    #[inline]
    fn text(&self) -> Option<&'a str> {
        match self.value {
            Value::Number(text) | Value::Text(text) | Value::Json(text) => Some(text),
            _ => None,
        }
    }

    fn json<T>(&self, read: impl FnOnce(Nested<'_>) -> Done<T>) -> Done<T> {
        let mut tree = Tree::unlimited();
        tree.parse_json(self.text().ok_or_else(|| Mismatch::new("expected JSON"))?)?;
        read(tree.root(None))
    }

    #[inline]
    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.value {
            Value::Integer(number) => visitor.visit_i64(number),
            Value::Bool(value) => visitor.visit_i64(value.into()),
            // The shortest digits of a large float, padded with zeros, are another number.
            Value::Real(number) if number.fract() == 0.0 => {
                integer_from_text(&format!("{number:.0}"), visitor)
            }
            other => integer_from_text(&other.to_string(), visitor),
        }
    }

    /// Refuses a finite number that the field would hold as infinity, and a whole one that it would round.
    #[inline]
    fn float<'de, V: Visitor<'de>>(
        self,
        visitor: V,
        is_rounded: impl Fn(Value<'a>) -> bool,
        shortest: impl Fn(f64) -> String,
        becomes_infinite: impl Fn(f64) -> bool,
    ) -> Done<V::Value> {
        if is_rounded(self.value) && !is_own_spelling(&self.value.to_string(), &shortest) {
            return Err(Mismatch::new(Value::ROUNDED));
        }
        let number = match (self.value, self.text()) {
            (Value::Real(number), _) => number,
            (_, Some(text)) => text.parse().map_err(|_| Mismatch::new("expected a number"))?,
            _ => return self.deserialize_any(visitor),
        };
        if becomes_infinite(number) && self.value.to_string().contains(|c: char| c.is_ascii_digit())
        {
            return Err(Mismatch::new("the number is too large"));
        }
        visitor.visit_f64(number)
    }
}

#[inline]
pub(super) fn visit_text<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Done<V::Value> {
    if is_decimal::<V::Value>() && has_too_many_digits(text) {
        return Err(Mismatch::new(format_args!("{TOO_MANY_DIGITS}. Round it in the query")));
    }
    visitor.visit_str(text)
}

fn integer_from_text<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Done<V::Value> {
    let whole =
        text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
    let digits = whole.map_or(text, |(whole, _)| whole);
    visit_digits(digits, visitor).unwrap_or_else(|| Err(Mismatch::new("expected a whole number")))
}

/// A number in JSON, for a type that takes whatever comes, such as `serde_json::Value`.
pub(super) fn visit_number<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Done<V::Value> {
    match (text.parse(), text.parse(), text.parse::<f64>()) {
        (Ok(number), ..) => visitor.visit_u64(number),
        (_, Ok(number), _) => visitor.visit_i64(number),
        _ if is_decimal::<V::Value>() => visit_text(text, visitor),
        (.., Ok(near)) if is_own_spelling(text, |near| near.to_string()) => visitor.visit_f64(near),
        _ => Err(Mismatch::new(format_args!(
            "the number {text} would be rounded. Read it into a `Decimal`, an `i128` or an `f64`, \
             or the JSON into a `Box<RawValue>`"
        ))),
    }
}

/// serde_json makes a `RawValue` only with a deserializer of its own.
pub(super) fn visit_raw<'de, V: Visitor<'de>>(
    json: &str,
    name: &'static str,
    visitor: V,
) -> Done<V::Value> {
    let mut json = serde_json::Deserializer::from_reader(json.as_bytes());
    let raw = json.deserialize_newtype_struct(name, visitor);
    raw.and_then(|raw| json.end().map(|()| raw)).map_err(Mismatch::new)
}

impl<'de> Deserializer<'de> for TypedValue<'_> {
    type Error = Mismatch;

    forward! { integer: integers }
    forward! { deserialize_str: deserialize_string() deserialize_char() deserialize_identifier() }
    forward! { deserialize_any: deserialize_bytes() deserialize_byte_buf() deserialize_unit() deserialize_unit_struct(&str) }
    forward! { deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&str, usize) }
    forward! { deserialize_map: deserialize_struct(&str, &[&str]) }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Integer(number) => visitor.visit_i64(number),
            Value::Real(number) => visitor.visit_f64(number),
            Value::Text(_) if self.is_field && is_type::<V::Value, serde_json::Value>() => {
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

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.value {
            Value::Integer(0) | Value::Text("0" | "false") => visitor.visit_bool(false),
            Value::Integer(1) | Value::Text("1" | "true") => visitor.visit_bool(true),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        self.float(
            visitor,
            Value::is_rounded_by_f32,
            |number| (number as f32).to_string(),
            |number| (number as f32).is_infinite(),
        )
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        self.float(visitor, Value::is_rounded_by_f64, |number| number.to_string(), f64::is_infinite)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match (self.text(), self.value) {
            (Some(text), _) => visit_text(text, visitor),
            (_, Value::Null | Value::Bytes(_)) => self.deserialize_any(visitor),
            (_, other) => visitor.visit_string(other.to_string()),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if matches!(self.value, Value::Null) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Done<V::Value> {
        if is_type::<V::Value, Box<RawValue>>() {
            return visit_raw(self.text().unwrap_or_default(), name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.value {
            Value::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        self.json(|json| json.deserialize_any(visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Done<V::Value> {
        match self.text() {
            Some(text) if text.starts_with(['{', '"']) => {
                self.json(|json| json.deserialize_enum("", &[], visitor))
            }
            Some(text) => visitor.visit_enum(StrDeserializer::new(text)),
            None => visitor.visit_enum(StrDeserializer::new(&self.value.to_string())),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_unit()
    }
}
