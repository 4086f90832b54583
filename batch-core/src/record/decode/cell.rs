//! Builds a serde value from one value of a row.

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::value::RawValue;

use super::json::Json;
use crate::record::Value;
use crate::record::decimal::{TOO_MANY_DIGITS, has_too_many_digits, is_decimal};
use crate::record::encode::is_type;

/// Why one value does not fit. It is JSON's error type because nested values are stored as JSON.
pub(super) type Misfit = serde_json::Error;

pub(super) struct Cell<'a> {
    pub value: Value<'a>,
    pub typed: bool,
}

impl<'a> Cell<'a> {
    #[inline]
    fn text(&self) -> Option<&'a str> {
        match self.value {
            Value::Number(text) | Value::Text(text) | Value::Json(text) => Some(text),
            _ => None,
        }
    }

    fn json(&self) -> Result<Json<'a>, Misfit> {
        Json::parse(self.text().ok_or_else(|| Misfit::custom("expected JSON"))?)
    }

    #[inline]
    pub fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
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
    ) -> Result<V::Value, Misfit> {
        if is_rounded(self.value) && !is_own_spelling(&self.value.to_string(), &shortest) {
            return Err(Misfit::custom(Value::ROUNDED));
        }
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

/// Whether these are the digits that the nearest float prints as, and so how one would have been stored.
pub(super) fn is_own_spelling(number: &str, shortest: impl Fn(f64) -> String) -> bool {
    // A number and its nearest float are too close to have the same digits in other places.
    let significant = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
        mantissa.trim_matches(['-', '0', '.']).replace('.', "")
    };
    number.parse().is_ok_and(|near| significant(&shortest(near)) == significant(number))
}

#[inline]
pub(super) fn visit_text<'de, V: Visitor<'de>>(text: &str, visitor: V) -> Result<V::Value, Misfit> {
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
pub(super) use forward;

impl IntoDeserializer<'_, Misfit> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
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
        self.float(
            visitor,
            Value::is_rounded_by_f32,
            |number| (number as f32).to_string(),
            |number| (number as f32).is_infinite(),
        )
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        self.float(visitor, Value::is_rounded_by_f64, |number| number.to_string(), f64::is_infinite)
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
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        if is_type::<V::Value, Box<RawValue>>() {
            return self.json()?.deserialize_newtype_struct(name, visitor);
        }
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
