//! Reads a parameter from its stored form, or from text that stands in for any part of it.

use std::path::PathBuf;

use serde::de::value::SeqDeserializer;
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Value};

use super::shape::{choices, kebab};
use crate::record::Names;
use crate::record::type_names::short_name;
use crate::storage::Location;

#[derive(Clone, Copy)]
pub(super) struct Given<'a>(pub &'a Value);

impl Given<'_> {
    /// Structures are typed as JSON.
    fn structured(self) -> Result<Value, Error> {
        match self.0 {
            Value::String(text) => serde_json::from_str(text)
                .map_err(|error| Error::custom(format_args!("expected JSON: {error}"))),
            other => Ok(other.clone()),
        }
    }
}

/// The same file is the same parameter, from whichever directory it was named.
fn absolute(text: &str) -> Result<String, Error> {
    let location = Location::new(text);
    let local = location.as_local().ok_or_else(|| {
        Error::custom(
            "this is a URL, and the parameter is a `PathBuf`. Give a local path; or make the \
             parameter a `Location`, and add a plugin that serves the scheme",
        )
    })?;
    let path: PathBuf = std::path::absolute(local).map_err(Error::custom)?.components().collect();
    let text = path.into_os_string().into_string();
    text.map_err(|_| Error::custom("the working directory's name is not UTF-8"))
}

/// A decimal keeps its trailing zeros, which would make `0.190` another instance than `0.19`.
fn without_trailing_zeros(text: &str) -> &str {
    match text.split_once('.') {
        Some((whole, fraction))
            if !whole.is_empty() && fraction.bytes().all(|b| b.is_ascii_digit()) =>
        {
            text.trim_end_matches('0').trim_end_matches('.')
        }
        _ => text,
    }
}

fn is_non_zero<T>() -> bool {
    short_name::<T>() == "NonZero"
}

fn whole_numbers<T>(least: i128, most: u128) -> String {
    match (is_non_zero::<T>(), least) {
        (false, _) => format!("a whole number from {least} to {most}"),
        (true, 0) => format!("a whole number from 1 to {most}"),
        (true, _) => format!("a whole number from {least} to {most} other than 0"),
    }
}

macro_rules! parsed {
    ($($expected:expr, $accept:expr => $($method:ident $visit:ident $type:ty),*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let Value::String(text) = self.0 else { return self.0.clone().$method(visitor) };
            match text.trim().parse::<$type>().ok().filter($accept) {
                Some(value) => visitor.$visit(value),
                None => Err(Error::custom(format_args!("expected {}, not {text:?}", $expected))),
            }
        }
    )*)*};
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty),*) => {$(
        parsed! {
            whole_numbers::<V::Value>(<$type>::MIN as i128, <$type>::MAX as u128),
                |number| *number != 0 || !is_non_zero::<V::Value>()
                => $method $visit $type;
        }
    )*};
}

impl<'de> Deserializer<'de> for Given<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Value::String(text) = self.0 else { return self.0.clone().deserialize_any(visitor) };
        match short_name::<V::Value>() {
            "PathBuf" => visitor.visit_string(absolute(text)?),
            "Decimal" => visitor.visit_str(without_trailing_zeros(text)),
            "Date" => visitor.visit_str(text).map_err(|error: Error| {
                Error::custom(format_args!("expected a date such as 2027-01-31 ({error})"))
            }),
            _ => visitor.visit_str(text),
        }
    }

    integers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128
    }

    parsed! {
        "`true` or `false`", |_| true => deserialize_bool visit_bool bool;
        "a number such as 0.19", |number| number.is_finite()
            => deserialize_f32 visit_f32 f32, deserialize_f64 visit_f64 f64;
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0.as_str().filter(|_| name == Location::SERDE_NAME) {
            Some(url) if Location::new(url).scheme().is_some() => {
                visitor.visit_newtype_struct(url.into_deserializer())
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.structured()? {
            Value::Array(all) => {
                SeqDeserializer::new(all.iter().map(Given)).deserialize_any(visitor)
            }
            other => other.deserialize_seq(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.structured()?.deserialize_map(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.structured()?.deserialize_struct(name, fields, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Some(text) = self.0.as_str().filter(|text| !text.starts_with('{')) else {
            return self.structured()?.deserialize_enum(name, variants, visitor);
        };
        let choices = choices(variants);
        let exact = variants.iter().position(|variant| *variant == text);
        match exact.or_else(|| choices.iter().position(|choice| *choice == kebab(text))) {
            Some(index) => visitor.visit_enum(variants[index].into_deserializer()),
            None => Err(Error::custom(format_args!("expected one of {}", choices.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Given<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
