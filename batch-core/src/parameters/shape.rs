//! Learns what kind of parameter a type is from what its `Deserialize` asks for.

use serde::de::value::{Error, SeqAccessDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error as _, SeqAccess, Visitor};

#[derive(Default)]
pub(super) struct Shape {
    pub optional: bool,
    pub list: bool,
    pub flag: bool,
    pub choices: Vec<String>,
    pub hint: String,
}

impl Shape {
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut shape = Self::default();
        // No value is ever supplied, so this fails once the type has said what it wants.
        drop(T::deserialize(&mut shape));
        shape
    }

    fn found<T>(&mut self, hint: &str) -> Result<T, Error> {
        hint.clone_into(&mut self.hint);
        Err(Error::custom("no value"))
    }
}

/// The name of a type, without its module and parameters.
pub(super) fn name_of<T>() -> &'static str {
    let path = std::any::type_name::<T>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or(path)
}

/// `FullLoad`, `FULL_LOAD` and `full-load` are all `full-load`.
pub(super) fn kebab(name: &str) -> String {
    heck::ToKebabCase::to_kebab_case(name)
}

macro_rules! hints {
    ($($hint:literal: $($method:ident($($type:ty),*))*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* _: V) -> Result<V::Value, Error> {
            self.found($hint)
        }
    )*)*};
}

type Names = &'static [&'static str];

impl<'de> Deserializer<'de> for &mut Shape {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        match name_of::<V::Value>() {
            "String" => self.found("TEXT"),
            "PathBuf" => self.found("PATH"),
            "Decimal" => self.found("NUMBER"),
            other => self.found(&kebab(other).to_uppercase()),
        }
    }

    hints! {
        "NUMBER": deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
            deserialize_i128() deserialize_u8() deserialize_u16() deserialize_u32()
            deserialize_u64() deserialize_u128() deserialize_f32() deserialize_f64();
        "JSON": deserialize_map() deserialize_struct(&'static str, Names);
    }

    fn deserialize_bool<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.flag = true;
        self.found("BOOL")
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.optional || self.list {
            return self.found("VALUE");
        }
        self.optional = true;
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.list {
            return self.found("JSON");
        }
        self.list = true;
        SeqAccessDeserializer::new(self).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, Error> {
        let nested = std::mem::replace(&mut self.list, true);
        self.found(if nested { "JSON" } else { "VALUE" })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: Names,
        _: V,
    ) -> Result<V::Value, Error> {
        self.choices = choices(variants);
        self.found(&kebab(name).to_uppercase())
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct identifier ignored_any
    }
}

impl<'de> SeqAccess<'de> for &mut Shape {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        seed.deserialize(&mut **self).map(|_| None)
    }
}

/// How the variants are typed: in kebab case, unless that loses what tells them apart.
pub(super) fn choices(variants: Names) -> Vec<String> {
    let spell = |variant: &&str| {
        let spelling = kebab(variant);
        let is_word = variant.chars().all(|c| c.is_alphanumeric() || c == '_');
        let alike = variants.iter().filter(|other| kebab(other) == spelling).count();
        if is_word && alike == 1 { spelling } else { (*variant).to_owned() }
    };
    variants.iter().map(spell).collect()
}
