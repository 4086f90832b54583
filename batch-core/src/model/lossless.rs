//! Serializes a value as it is, but fails where JSON would give back another.

use serde::ser::{self, Error, Serialize, Serializer};

/// Whether `I` is a `HashSet`, which serde presents as a list, in an order that differs between processes.
pub(crate) fn is_hash_set<I>() -> bool {
    let name = std::any::type_name::<I>();
    ["&std::collections::hash::set::HashSet<", "&hashbrown::set::HashSet<"]
        .iter()
        .any(|set| name.starts_with(set))
}

/// A value to serialize, or a serializer to do it with, under these checks.
pub(crate) struct Lossless<T> {
    inner: T,
    sorts_sets: bool,
    /// Directly within a `Some`, where `null` would read back as `None`.
    is_some: bool,
}

impl<T> Lossless<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, sorts_sets: false, is_some: false }
    }

    /// Also sorts each `HashSet`, so that equal values have one form.
    pub fn sorted(inner: T) -> Self {
        Self { sorts_sets: true, ..Self::new(inner) }
    }

    fn part<P>(&self, inner: P) -> Lossless<P> {
        Lossless { inner, sorts_sets: self.sorts_sets, is_some: false }
    }

    fn check_null<E: Error>(&self) -> Result<(), E> {
        match self.is_some {
            true => Err(E::custom(
                "a `Some` of `None`, `()` or `null` would read back as `None`. Use an enum or a `bool` there",
            )),
            false => Ok(()),
        }
    }
}

fn check_finite<E: Error>(number: f64) -> Result<(), E> {
    match number.is_finite() {
        true => Ok(()),
        false => Err(E::custom(format_args!(
            "it holds the number {number}, which JSON lacks. Use an `Option`, with `None` in its place"
        ))),
    }
}

impl<T: Serialize + ?Sized> Serialize for Lossless<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(Lossless { is_some: self.is_some, ..self.part(serializer) })
    }
}

type Name = &'static str;

macro_rules! plain {
    ($($method:ident($($name:ident: $type:ty),*) $(after $check:expr)?;)*) => {$(
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            $($check(&self)?;)?
            self.inner.$method($($name),*)
        }
    )*};
}

macro_rules! openings {
    ($($method:ident($($name:ident: $type:ty),*) -> $compound:ident;)*) => {$(
        type $compound = Lossless<S::$compound>;

        fn $method(self, $($name: $type),*) -> Result<Self::$compound, S::Error> {
            let inner = self.inner.$method($($name),*)?;
            Ok(Lossless { inner, sorts_sets: self.sorts_sets, is_some: false })
        }
    )*};
}

impl<S: Serializer> Serializer for Lossless<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    plain! {
        serialize_bool(value: bool);
        serialize_char(value: char);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_i128(value: i128);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_u128(value: u128);
        serialize_f32(value: f32) after |_| check_finite(value.into());
        serialize_f64(value: f64) after |_| check_finite(value);
        serialize_str(value: &str);
        serialize_bytes(value: &[u8]);
        serialize_none() after Self::check_null;
        serialize_unit() after Self::check_null;
        serialize_unit_struct(name: Name) after Self::check_null;
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    openings! {
        serialize_seq(length: Option<usize>) -> SerializeSeq;
        serialize_tuple(length: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant;
        serialize_map(length: Option<usize>) -> SerializeMap;
        serialize_struct(name: Name, length: usize) -> SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant;
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        let value = Lossless { is_some: true, ..self.part(value) };
        self.inner.serialize_some(&value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let value = Lossless { is_some: self.is_some, ..self.part(value) };
        self.inner.serialize_newtype_struct(name, &value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let value = self.part(value);
        self.inner.serialize_newtype_variant(name, index, variant, &value)
    }

    fn collect_seq<I>(self, values: I) -> Result<S::Ok, S::Error>
    where
        I: IntoIterator<Item: Serialize>,
    {
        if self.sorts_sets && is_hash_set::<I>() {
            let stored = values.into_iter().map(|value| serde_json::to_value(self.part(&value)));
            let mut stored = stored.collect::<Result<Vec<_>, _>>().map_err(Error::custom)?;
            stored.sort_by_cached_key(ToString::to_string);
            return self.inner.collect_seq(stored);
        }
        let mut list = self.serialize_seq(None)?;
        for value in values {
            ser::SerializeSeq::serialize_element(&mut list, &value)?;
        }
        ser::SerializeSeq::end(list)
    }
}

macro_rules! compounds {
    ($($name:ident: $($method:ident($($key:ident)?)),*;)*) => {$(
        impl<S: ser::$name> ser::$name for Lossless<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<(), S::Error> {
                let value = self.part(value);
                self.inner.$method($($key,)? &value)
            })*

            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(key);
    SerializeStructVariant: serialize_field(key);
}
