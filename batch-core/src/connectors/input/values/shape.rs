//! What an item type looks like, learned from what it asks a deserializer for.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::{StrDeserializer, U64Deserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::is_decimal;

type Names = &'static [&'static str];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::connectors::input) enum Shape {
    /// With the names of its fields, aliases included.
    Struct(Names),
    Enum(Names),
    Tuple(usize),
    List,
    /// A map, or a struct that flattens another.
    Map,
    Decimal,
    Value,
    /// A type that takes whatever it is given.
    Any,
    /// The value of a field that the struct does not have.
    Ignored,
    /// Tells the key that was just given from those of other fields.
    Key(u64),
    /// The type would not go where it was led.
    Refused,
}

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Self {
        Self::at::<T>(&[])
    }

    /// The field, counted from 0, that each of a struct's names stands for. Some may be aliases.
    /// `None` if the struct does not know its fields by number, as a derived one does.
    pub fn field_numbers<T: DeserializeOwned>(names: Names) -> Option<Vec<usize>> {
        let key = |turn| match Self::at::<T>(&[turn, Turn::TellKey]) {
            Self::Key(key) => Some(key),
            _ => None,
        };
        let keys: Vec<_> = (0..=names.len()).map(|number| key(Turn::Number(number))).collect();
        let number = |name: &&'static str| {
            let named = key(Turn::Name(name))?;
            keys.iter().position(|key| *key == Some(named))
        };
        names.iter().map(number).collect::<Option<_>>().filter(|_| keys.first() != keys.get(1))
    }

    /// Whether a struct passes over fields that it does not have.
    pub fn ignores_unknown<T: DeserializeOwned>() -> bool {
        Self::at::<T>(&[Turn::Name("\0")]) == Self::Ignored
    }

    /// Whether a `Decimal` may be anywhere in the type. One that is too large to search may.
    pub fn may_hold_decimal<T: DeserializeOwned>() -> bool {
        let mut paths = std::collections::VecDeque::from([Vec::new()]);
        for _ in 0..2000 {
            let Some(path) = paths.pop_front() else { return false };
            let turns: Vec<_> = match Self::at::<T>(&path) {
                Self::Struct(names) | Self::Enum(names) => {
                    names.iter().map(|name| Turn::Name(name)).collect()
                }
                Self::List | Self::Map => vec![Turn::Name("0")],
                // Only its first element can be reached without making values.
                Self::Decimal | Self::Tuple(_) | Self::Key(_) | Self::Refused => return true,
                Self::Value | Self::Any | Self::Ignored => continue,
            };
            paths.extend(turns.into_iter().map(|turn| [&path[..], &[turn]].concat()));
        }
        true
    }

    fn at<T: DeserializeOwned>(path: &[Turn]) -> Self {
        T::deserialize(Probe(path)).err().unwrap_or(Self::Refused)
    }
}

// The probe has no values to give, so it reports what it found as an error.
impl serde::de::Error for Shape {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Refused
    }
}

impl std::error::Error for Shape {}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Chooses a field or a variant.
#[derive(Clone, Copy)]
enum Turn {
    Number(usize),
    Name(&'static str),
    /// Stops at the key of the turn before.
    TellKey,
}

/// Leads a type along a path of turns, and stops at what it finds there.
#[derive(Clone, Copy)]
struct Probe<'a>(&'a [Turn]);

impl Probe<'_> {
    fn stop_at(self, shape: Shape) -> Result<Self, Shape> {
        if self.0.is_empty() { Err(shape) } else { Ok(self) }
    }

    fn turn<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Shape> {
        match self.0.first().ok_or(Shape::Refused)? {
            Turn::Number(number) => seed.deserialize(U64Deserializer::new(*number as u64)),
            Turn::Name(name) => seed.deserialize(StrDeserializer::new(name)),
            Turn::TellKey => Err(Shape::Refused),
        }
    }

    fn after_turn(self) -> Self {
        Self(self.0.get(1..).unwrap_or_default())
    }
}

macro_rules! stops {
    ($shape:expr => $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Shape> {
            Err(if is_decimal::<V::Value>() { Shape::Decimal } else { $shape })
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Shape;

    stops!(Shape::Any => deserialize_any);
    stops!(Shape::Ignored => deserialize_ignored_any);
    stops! { Shape::Value =>
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_f32 deserialize_f64 deserialize_bool deserialize_char deserialize_str
        deserialize_string deserialize_bytes deserialize_byte_buf deserialize_unit
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Shape> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Shape> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Shape> {
        visitor.visit_seq(self.stop_at(Shape::List)?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Shape> {
        visitor.visit_map(self.stop_at(Shape::Map)?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, _: V) -> Result<V::Value, Shape> {
        Err(Shape::Tuple(length))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        _: V,
    ) -> Result<V::Value, Shape> {
        Err(Shape::Tuple(length))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Shape> {
        visitor.visit_map(self.stop_at(Shape::Struct(fields))?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Shape> {
        visitor.visit_enum(self.stop_at(Shape::Enum(variants))?)
    }

    serde::forward_to_deserialize_any!(unit_struct identifier);
}

impl<'de> SeqAccess<'de> for Probe<'_> {
    type Error = Shape;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Shape> {
        seed.deserialize(self.after_turn()).and(Err(Shape::Refused))
    }
}

impl<'de> MapAccess<'de> for Probe<'_> {
    type Error = Shape;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Shape> {
        let key = self.turn(seed)?;
        if let [_, Turn::TellKey] = self.0 {
            // A derived struct reads its keys into an enum with a variant for each field.
            let hasher = BuildHasherDefault::<DefaultHasher>::new();
            return Err(Shape::Key(hasher.hash_one(std::mem::discriminant(&key))));
        }
        Ok(Some(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Shape> {
        seed.deserialize(self.after_turn()).and(Err(Shape::Refused))
    }
}

impl<'de> EnumAccess<'de> for Probe<'_> {
    type Error = Shape;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Shape> {
        Ok((self.turn(seed)?, self.after_turn()))
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Shape;

    fn unit_variant(self) -> Result<(), Shape> {
        Err(Shape::Value)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Shape> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, _: V) -> Result<V::Value, Shape> {
        Err(Shape::Tuple(length))
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Shape> {
        self.deserialize_struct("", fields, visitor)
    }
}
