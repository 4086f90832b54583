//! One value of a record, read as its field's type.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{Deserializer, Visitor};
use serde_json::value::RawValue;

use super::number::{self, TOO_LARGE, TOO_MANY_DIGITS, has_too_many_digits, is_own_spelling};
use super::tree::Nested;
use super::{Locale, PLAIN, Tree, date};
use crate::record::names::variant_named;
use crate::record::type_names::{is_decimal, is_type};
use crate::record::walk::Done;
use crate::record::{Mismatch, Names, Value};

/// What a cell holds. It is a type, so that text is read by code with no trace of the other kinds.
pub(super) trait Content: Copy {
    /// Whether it is from a text file, and may be spelled in any way that people use.
    const IS_TEXT: bool;

    fn value(&self) -> Value<'_>;
}

impl Content for &str {
    const IS_TEXT: bool = true;

    #[inline(always)]
    fn value(&self) -> Value<'_> {
        Value::Text(self)
    }
}

impl Content for Value<'_> {
    const IS_TEXT: bool = false;

    #[inline(always)]
    fn value(&self) -> Value<'_> {
        *self
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a, C> {
    pub content: C,
    pub locale: &'a Locale,
    /// Whether a text file tells this from no value, even if it is empty.
    pub is_present: bool,
    /// As a field, a `serde_json::Value` takes typed text for JSON. In a map it takes it as text.
    pub is_field: bool,
}

impl<'a> Cell<'a, Value<'a>> {
    #[inline(always)]
    pub fn typed(value: Value<'a>) -> Self {
        Self::new(value, &PLAIN)
    }
}

impl<'a, C: Content> Cell<'a, C> {
    #[inline(always)]
    pub fn new(content: C, locale: &'a Locale) -> Self {
        Self { content, locale, is_present: false, is_field: false }
    }

    #[inline(always)]
    pub fn text(&self) -> Option<&str> {
        match self.content.value() {
            Value::Number(text) | Value::Text(text) | Value::Json(text) => Some(text),
            _ => None,
        }
    }

    /// Whether this is `None` to an optional field of type `T`. Spaces are something only to text.
    #[inline]
    pub fn is_none<T>(self) -> bool {
        let wants_text = is_type::<T, Option<String>>() || is_type::<T, Option<char>>();
        match self.content.value() {
            Value::Text(text) if C::IS_TEXT && wants_text => text.is_empty() && !self.is_present,
            Value::Text(text) if C::IS_TEXT => text.trim_ascii_start().is_empty(),
            value => matches!(value, Value::Null),
        }
    }

    #[inline(always)]
    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let number = match self.content.value() {
            Value::Text(text) if C::IS_TEXT => number::short_integer(text.as_bytes()),
            Value::Integer(number) => Some(number),
            Value::Bool(value) => Some(value.into()),
            _ => None,
        };
        match number {
            Some(number) => visitor.visit_i64(number),
            None => self.unusual_integer(visitor),
        }
    }

    #[cold]
    fn unusual_integer<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let digits = match self.content.value() {
            Value::Text(text) if C::IS_TEXT => match text.trim_ascii().parse() {
                Ok(number) => return visitor.visit_i64(number),
                Err(_) => number::whole(text, self.locale)?,
            },
            // The shortest digits of a large float, padded with zeros, are another number.
            Value::Real(number) if number.fract() == 0.0 => format!("{number:.0}"),
            other => other.to_string(),
        };
        number::visit_whole(&digits, visitor)
    }

    /// Refuses a finite number that the field would hold as infinity, and a whole one that it would round.
    #[inline]
    fn typed_float<'de, V: Visitor<'de>>(self, is_f32: bool, visitor: V) -> Done<V::Value> {
        let value = self.content.value();
        let is_rounded = if is_f32 { value.is_rounded_by_f32() } else { value.is_rounded_by_f64() };
        let shortest =
            |near: f64| if is_f32 { (near as f32).to_string() } else { near.to_string() };
        if is_rounded && !is_own_spelling(&value.to_string(), shortest) {
            return Err(Mismatch::new(Value::ROUNDED));
        }
        let number = match (value, self.text()) {
            (Value::Real(number), _) => number,
            (_, Some(text)) => text.parse().map_err(|_| Mismatch::new("expected a number"))?,
            _ => return self.deserialize_any(visitor),
        };
        let is_infinite = if is_f32 { (number as f32).is_infinite() } else { number.is_infinite() };
        if is_infinite && number::has_digits(&value.to_string()) {
            return Err(Mismatch::new(TOO_LARGE));
        }
        visitor.visit_f64(number)
    }

    /// Never guesses that text is a number: `00501` must stay what it is.
    #[inline]
    fn visit_text<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let (text, locale) = (self.text().unwrap_or_default(), self.locale);
        let is_date = is_type::<V::Value, Date>()
            || is_type::<V::Value, DateTime>()
            || is_type::<V::Value, Timestamp>();
        if is_decimal::<V::Value>() {
            self.decimal(visitor)
        } else if C::IS_TEXT && is_date && !(locale.date_format.is_none() && date::is_iso(text)) {
            visitor.visit_str(&date::to_iso(text, locale)?)
        } else {
            visitor.visit_str(text)
        }
    }

    #[inline]
    fn decimal<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let text = self.text().unwrap_or_default();
        if C::IS_TEXT
            && let Some(short) = number::short_decimal(text, self.locale)
        {
            return visitor.visit_str(short);
        }
        let text = if C::IS_TEXT { &number::plain(text, self.locale)? } else { text };
        if has_too_many_digits(text) {
            let advice = if C::IS_TEXT { "" } else { ". Round it in the query" };
            return Err(Mismatch::new(format_args!("{TOO_MANY_DIGITS}{advice}")));
        }
        visitor.visit_str(text)
    }

    fn json<T>(self, read: impl FnOnce(Nested<'_>) -> Done<T>) -> Done<T> {
        let mut tree = Tree::unlimited();
        tree.parse_json(self.text().ok_or_else(|| Mismatch::new("expected JSON"))?)?;
        read(tree.root(None))
    }
}

impl<'de, C: Content> Deserializer<'de> for Cell<'_, C> {
    type Error = Mismatch;

    forward! { integer: integers }
    forward! { deserialize_str: deserialize_string() deserialize_char() deserialize_identifier() }
    forward! { deserialize_any: deserialize_bytes() deserialize_byte_buf() }
    forward! { deserialize_unit: deserialize_unit_struct(&str) }
    forward! { deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&str, usize) }
    forward! { deserialize_map: deserialize_struct(&str, &[&str]) }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if C::IS_TEXT {
            return self.visit_text(visitor);
        }
        let wants_json = is_type::<V::Value, serde_json::Value>();
        match self.content.value() {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Integer(number) => visitor.visit_i64(number),
            Value::Real(number) => visitor.visit_f64(number),
            Value::Text(_) if wants_json && self.is_field => self.deserialize_map(visitor),
            Value::Number(_) | Value::Text(_) => self.visit_text(visitor),
            Value::Json(_) => self.deserialize_map(visitor),
            Value::Bytes(_) if wants_json => self.deserialize_seq(visitor),
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
        }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.content.value() {
            Value::Text(text) if C::IS_TEXT => visitor.visit_bool(spelled_bool(text)?),
            Value::Integer(0) | Value::Text("0" | "false") => visitor.visit_bool(false),
            Value::Integer(1) | Value::Text("1" | "true") => visitor.visit_bool(true),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.text() {
            Some(text) if C::IS_TEXT => visitor.visit_f32(number::float(text, self.locale)?),
            _ => self.typed_float(true, visitor),
        }
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.text() {
            Some(text) if C::IS_TEXT => visitor.visit_f64(number::float(text, self.locale)?),
            _ => self.typed_float(false, visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.content.value() {
            Value::Number(_) | Value::Text(_) | Value::Json(_) => self.visit_text(visitor),
            Value::Null | Value::Bytes(_) => self.deserialize_any(visitor),
            other => visitor.visit_string(other.to_string()),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if self.is_none::<V::Value>() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Done<V::Value> {
        if !is_type::<V::Value, Box<RawValue>>() {
            return visitor.visit_newtype_struct(self);
        }
        // serde_json makes a `RawValue` only with a deserializer of its own.
        let json = self.text().ok_or_else(|| Mismatch::new("expected JSON"))?;
        let mut json = serde_json::Deserializer::from_reader(json.as_bytes());
        let raw = json.deserialize_newtype_struct(name, visitor);
        raw.and_then(|raw| json.end().map(|()| raw)).map_err(Mismatch::new)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        match self.content.value() {
            Value::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if C::IS_TEXT {
            return self.visit_text(visitor);
        }
        self.json(|json| json.deserialize_any(visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: Names, v: V) -> Done<V::Value> {
        if C::IS_TEXT {
            let name = variant_named(names, self.text().unwrap_or_default());
            return v.visit_enum(StrDeserializer::new(name));
        }
        match self.text() {
            Some(text) if text.starts_with(['{', '"']) => {
                self.json(|json| json.deserialize_enum("", names, v))
            }
            Some(text) => v.visit_enum(StrDeserializer::new(text)),
            None => v.visit_enum(StrDeserializer::new(&self.content.value().to_string())),
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if C::IS_TEXT { visitor.visit_unit() } else { self.deserialize_any(visitor) }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_unit()
    }
}

#[inline]
fn spelled_bool(text: &str) -> Done<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    if is_any(["true", "1", "yes", "y", "t"]) {
        Ok(true)
    } else if is_any(["false", "0", "no", "n", "f"]) {
        Ok(false)
    } else {
        Err(Mismatch::new("expected true or false, yes or no, 1 or 0"))
    }
}
