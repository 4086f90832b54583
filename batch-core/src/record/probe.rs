//! Learns a [`Schema`] from what a type asks a deserializer for.
//!
//! Each probe leads the type along one path and then fails. It makes up no value and no key of a
//! map, since the user's own parser might panic on one.

use std::any::type_name;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use serde::de::value::{StrDeserializer, U64Deserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::walk::Done;
use super::{DataType, Field, Mismatch, Names, Schema};
use crate::record::type_names::{is_decimal, is_type, short_name};

/// Types that hold each other have very many paths.
const MOST_COMPOUNDS: usize = 500;
/// Ends a type that is nothing but an `Option` of itself.
const MOST_WRAPPERS: usize = 100;

const UNKNOWN: Schema = Schema {
    data_type: DataType::Unknown,
    is_optional: false,
    name: "",
    names: &[],
    is_numbered: false,
    ignores_unknown: false,
};

/// Chooses a field or a variant, or goes into a list or a map.
#[derive(Clone, Copy)]
enum Turn {
    Name(&'static str),
    Number(usize),
    Element,
}

pub(super) fn describe<T: DeserializeOwned>() -> Schema {
    Search { run: run::<T>, compounds: 0, within: Vec::new() }.describe(&[])
}

/// The names that a struct reads. This is quicker than its whole schema.
pub(crate) fn field_names<T: DeserializeOwned>() -> Option<Names> {
    let schema = run::<T>(&[]).found;
    matches!(schema.data_type, DataType::Struct(_)).then_some(schema.names)
}

fn run<T: DeserializeOwned>(path: &[Turn]) -> Probe<'_> {
    let mut probe = Probe {
        path,
        turns: 0,
        wrappers: 0,
        found: UNKNOWN,
        visitor: "",
        key: None,
        is_ignored: false,
    };
    _ = T::deserialize(&mut probe);
    probe
}

struct Search {
    run: fn(&[Turn]) -> Probe<'_>,
    compounds: usize,
    /// The visitors that the path leads through.
    within: Vec<&'static str>,
}

impl Search {
    fn describe(&mut self, path: &[Turn]) -> Schema {
        let Probe { found: mut schema, visitor, .. } = (self.run)(path);
        if self.within.contains(&visitor) {
            return Schema { data_type: DataType::Any, ..schema };
        }
        self.within.push(visitor);
        let (run, names) = (self.run, schema.names);
        let to = |turn| [path, &[turn]].concat();
        let may_enter = self.compounds < MOST_COMPOUNDS;
        match &mut schema.data_type {
            DataType::List(inner) | DataType::Map(inner) if may_enter => {
                self.compounds += 1;
                **inner = self.describe(&to(Turn::Element));
            }
            DataType::Struct(fields) | DataType::Enum(fields) if may_enter => {
                self.compounds += 1;
                let numbered = by_number(names, |turn| run(&to(turn)).key);
                schema.is_numbered = numbered.is_some();
                schema.ignores_unknown =
                    schema.is_numbered && run(&to(Turn::Name("\0"))).is_ignored;
                let each = || names.iter().map(|name| vec![*name]).collect();
                for names in numbered.unwrap_or_else(each) {
                    fields.push(Field { schema: self.describe(&to(Turn::Name(names[0]))), names });
                }
            }
            DataType::Struct(_) | DataType::Enum(_) => schema.data_type = DataType::Unknown,
            _ => {}
        }
        self.within.pop();
        schema
    }
}

/// The names of each field or variant, if the type knows them by number too.
fn by_number(names: Names, key: impl Fn(Turn) -> Option<u64>) -> Option<Vec<Vec<&'static str>>> {
    let keys: Vec<_> = (0..=names.len()).map(|number| key(Turn::Number(number))).collect();
    let mut fields = Vec::new();
    for name in names {
        let named = key(Turn::Name(name))?;
        let number = keys.iter().position(|key| *key == Some(named))?;
        fields.resize(fields.len().max(number + 1), Vec::new());
        fields[number].push(*name);
    }
    (keys.first() != keys.get(1) && !fields.iter().any(Vec::is_empty)).then_some(fields)
}

struct Probe<'a> {
    path: &'a [Turn],
    /// How many have been taken.
    turns: usize,
    wrappers: usize,
    /// What is at the end of the path, without what is in it.
    found: Schema,
    /// The type name of its visitor. That of its value would not tell an enum from its variants.
    visitor: &'static str,
    /// Tells the key of the last turn from those of other fields.
    key: Option<u64>,
    is_ignored: bool,
}

fn stop<T>() -> Done<T> {
    Err(Mismatch::new(""))
}

impl Probe<'_> {
    /// The probe stops if the path ends at this visitor.
    fn pass<'de, V: Visitor<'de>>(&mut self, data_type: DataType, names: Names) -> Done<&mut Self> {
        if !self.is_at_end() {
            return Ok(self);
        }
        self.found.data_type = match data_type {
            _ if is_decimal::<V::Value>() => DataType::Decimal,
            _ if is_type::<V::Value, Date>() => DataType::Date,
            _ if is_type::<V::Value, DateTime>() => DataType::DateTime,
            _ if is_type::<V::Value, Timestamp>() => DataType::Timestamp,
            _ if is_type::<V::Value, Vec<u8>>() && self.turns > 0 => DataType::Bytes,
            other => other,
        };
        (self.found.name, self.found.names) = (short_name::<V::Value>(), names);
        self.visitor = type_name::<V>();
        stop()
    }

    /// Past the end a list or a map has no more, or a type that passes over errors would ask for ever.
    fn is_at_end(&self) -> bool {
        self.turns >= self.path.len()
    }

    fn unwrap(&mut self) -> Done<&mut Self> {
        self.wrappers += 1;
        if self.wrappers > MOST_WRAPPERS { stop() } else { Ok(self) }
    }

    fn turn<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<S::Value> {
        self.turns += 1;
        let key = match self.path.get(self.turns - 1) {
            Some(Turn::Name(name)) => seed.deserialize(StrDeserializer::new(name)),
            Some(Turn::Number(number)) => seed.deserialize(U64Deserializer::new(*number as u64)),
            Some(Turn::Element) | None => stop(),
        }?;
        // A derived type reads its keys into an enum with a variant for each.
        let kind =
            BuildHasherDefault::<DefaultHasher>::new().hash_one(std::mem::discriminant(&key));
        self.key = self.is_at_end().then_some(kind);
        Ok(key)
    }
}

macro_rules! ends {
    ($($method:ident($($argument:tt: $type:ty),*) $data_type:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* _: V) -> Done<V::Value> {
            use DataType::*;
            self.pass::<V>($data_type, &[]).and(stop())
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Probe<'_> {
    type Error = Mismatch;

    ends! {
        deserialize_any() Any; deserialize_bool() Bool;
        deserialize_i8() Signed(8); deserialize_u8() Unsigned(8);
        deserialize_i16() Signed(16); deserialize_u16() Unsigned(16);
        deserialize_i32() Signed(32); deserialize_u32() Unsigned(32);
        deserialize_i64() Signed(64); deserialize_u64() Unsigned(64);
        deserialize_i128() Signed(128); deserialize_u128() Unsigned(128);
        deserialize_f32() Float(32); deserialize_f64() Float(64);
        deserialize_char() Text; deserialize_identifier() Text;
        deserialize_str() Text; deserialize_string() Text;
        deserialize_bytes() Bytes; deserialize_byte_buf() Bytes;
        deserialize_unit() Unit; deserialize_unit_struct(_: &str) Unit;
        deserialize_tuple(length: usize) Tuple(length);
        deserialize_tuple_struct(_: &str, length: usize) Tuple(length);
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        self.is_ignored = true;
        self.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        self.found.is_optional = self.is_at_end();
        visitor.visit_some(self.unwrap()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Done<V::Value> {
        visitor.visit_newtype_struct(self.unwrap()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_seq(self.pass::<V>(DataType::List(Box::new(UNKNOWN)), &[])?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_map(self.pass::<V>(DataType::Map(Box::new(UNKNOWN)), &[])?)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, names: Names, v: V) -> Done<V::Value> {
        v.visit_map(self.pass::<V>(DataType::Struct(Vec::new()), names)?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        names: Names,
        visitor: V,
    ) -> Done<V::Value> {
        let passed = self.pass::<V>(DataType::Enum(Vec::new()), names).map(drop);
        self.found.name = name;
        passed.and_then(|()| visitor.visit_enum(self))
    }
}

impl<'de> SeqAccess<'de> for Probe<'_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        if self.is_at_end() {
            return Ok(None);
        }
        self.turns += 1;
        seed.deserialize(self).and(stop())
    }
}

impl<'de> MapAccess<'de> for Probe<'_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        (!self.is_at_end()).then(|| self.turn(seed)).transpose()
    }

    fn next_entry_seed<K, S>(&mut self, _: K, seed: S) -> Done<Option<(K::Value, S::Value)>>
    where
        K: DeserializeSeed<'de>,
        S: DeserializeSeed<'de>,
    {
        self.next_element_seed(seed).map(|_| None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<S::Value> {
        seed.deserialize(self).and(stop())
    }
}

impl<'de> EnumAccess<'de> for &mut Probe<'_> {
    type Error = Mismatch;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Done<(S::Value, Self)> {
        Ok((self.turn(seed)?, self))
    }
}

impl<'de> VariantAccess<'de> for &mut Probe<'_> {
    type Error = Mismatch;

    fn unit_variant(self) -> Done {
        serde::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Done<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Done<V::Value> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: Names, visitor: V) -> Done<V::Value> {
        self.deserialize_struct("", names, visitor)
    }
}
