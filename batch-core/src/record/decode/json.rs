//! Builds a serde value from JSON in a column. serde_json would pass long numbers through an `f64`,
//! so here a number stays text until the field's type is known.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::cell::{Cell, Misfit, forward, is_own_spelling, visit_text};
use crate::record::Value;
use crate::record::decimal::is_decimal;
use crate::record::encode::is_type;

/// As in serde_json, this keeps the stack small.
const DEEPEST: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Json<'a> {
    /// Valid, and with no white space around it.
    text: &'a str,
    depth: usize,
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Misfit> {
        Ok(Self { text: serde_json::from_str::<&RawValue>(text)?.get(), depth: 0 })
    }

    fn child(self, child: &'a RawValue) -> Self {
        Self { text: child.get(), depth: self.depth + 1 }
    }

    fn number(self) -> Option<Cell<'a>> {
        let is_number = self.text.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        is_number.then_some(Cell { value: Value::Number(self.text), typed: false })
    }

    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.number() {
            Some(number) => number.integer(visitor),
            None => self.deserialize_any(visitor),
        }
    }

    /// For a type that takes whatever comes, such as `serde_json::Value`.
    fn any_number<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match (self.text.parse(), self.text.parse(), self.text.parse::<f64>()) {
            (Ok(number), ..) => visitor.visit_u64(number),
            (_, Ok(number), _) => visitor.visit_i64(number),
            _ if is_decimal::<V::Value>() => visit_text(self.text, visitor),
            (.., Ok(near)) if is_own_spelling(self.text, |near| near.to_string()) => {
                visitor.visit_f64(near)
            }
            _ => Err(Misfit::custom(format_args!(
                "the number {} would be rounded. Read it into a `Decimal`, an `i128` or an `f64`, or \
                 the JSON into a `Box<RawValue>`",
                self.text
            ))),
        }
    }

    fn with_entries<'de, T>(
        self,
        read: impl FnOnce(&mut Entries<'de, '_>) -> Result<T, Misfit>,
    ) -> Result<T, Misfit> {
        let pairs = serde_json::Deserializer::from_str(self.text).deserialize_map(Pairs)?;
        let entries = pairs.iter().map(|(key, value)| {
            (Cell { value: Value::Text(key), typed: false }, self.child(value))
        });
        let mut entries = MapDeserializer::new(Vec::from_iter(entries).into_iter());
        let outcome = read(&mut entries)?;
        entries.end().map(|()| outcome)
    }
}

type Entries<'de, 'a> = MapDeserializer<'de, std::vec::IntoIter<(Cell<'a>, Json<'a>)>, Misfit>;

/// Reads an object's entries in their order.
struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect()
    }
}

impl IntoDeserializer<'_, Misfit> for Json<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Json<'_> {
    type Error = Misfit;

    forward! { integer:
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
    }
    serde::forward_to_deserialize_any! {
        bool char str string identifier bytes byte_buf unit unit_struct seq tuple tuple_struct map struct
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.text.as_bytes().first() {
            _ if self.depth > DEEPEST => Err(Misfit::custom("the JSON is nested too deeply")),
            Some(b'{') => self.with_entries(|entries| visitor.visit_map(entries)),
            Some(b'[') => {
                let elements: Vec<&RawValue> = serde_json::from_str(self.text)?;
                SeqDeserializer::new(elements.into_iter().map(|element| self.child(element)))
                    .deserialize_any(visitor)
            }
            Some(b'"') => visit_text(&serde_json::from_str::<String>(self.text)?, visitor),
            Some(b't' | b'f') => visitor.visit_bool(self.text == "true"),
            Some(b'n') => visitor.visit_unit(),
            _ => self.any_number(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.number() {
            Some(number) => number.deserialize_f32(visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.number() {
            Some(number) => number.deserialize_f64(visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.text == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        if is_type::<V::Value, Box<RawValue>>() {
            let mut json = serde_json::Deserializer::from_reader(self.text.as_bytes());
            return json.deserialize_newtype_struct(name, visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.text.as_bytes().first() {
            Some(b'{') if self.depth <= DEEPEST => {
                self.with_entries(|entries| visitor.visit_enum(MapAccessDeserializer::new(entries)))
            }
            Some(b'"') => visitor
                .visit_enum(StrDeserializer::new(&serde_json::from_str::<String>(self.text)?)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }
}
