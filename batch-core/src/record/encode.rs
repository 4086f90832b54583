//! Takes a serde value apart into named or numbered database values, without allocating.

use std::any::type_name;
use std::fmt::{self, Display, Write};

use serde::ser::{self, Impossible, Serialize, Serializer};

use super::Value;
use crate::model::Lossless;
use crate::{Error, RecordError, Result};

/// Receives the values of a row. Those of a tuple, and a lone value, have no name.
pub trait FieldVisitor {
    /// Takes the next value. An error ends the row.
    fn put(&mut self, name: Option<&str>, value: Value<'_>) -> Result<()>;

    /// Hears of a field that this row leaves out, and another may have.
    #[inline(always)]
    fn omit(&mut self, _name: &str) {}
}

/// Takes items apart into their values. It keeps its buffers, so use one for many items.
#[derive(Clone, Debug, Default)]
pub struct Flattener {
    text: String,
    key: String,
    bytes: Vec<u8>,
}

impl Flattener {
    /// Gives each value of an item to the visitor. A value that holds others is given as JSON.
    #[inline]
    pub fn flatten<T: Serialize + ?Sized>(
        &mut self,
        row: &T,
        sink: &mut impl FieldVisitor,
    ) -> Result<()> {
        let mut serializer = RowSerializer { flattener: self, sink };
        let outcome = match row.serialize(&mut serializer) {
            Err(Halt::OtherShape) => serializer.field(None, row),
            outcome => outcome,
        };
        outcome.map_err(Halt::into_error)
    }
}

#[derive(Debug, thiserror::Error)]
enum Halt {
    /// Not a failure: the caller has another way to write this shape.
    #[error("a map's keys must be text, to name columns")]
    OtherShape,
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Halt {
    fn into_error(self) -> Error {
        Error::wrap(match self {
            Self::Failed(error) => error,
            other => Error::new(other),
        })
    }
}

impl ser::Error for Halt {
    fn custom<T: Display>(message: T) -> Self {
        Self::Failed(RecordError::Malformed(message.to_string()).into())
    }
}

/// serde shows a `serde_json::Value` holding a string, or an empty `Vec<u8>`, as it shows any other
/// string or list. Only the type's name tells them apart, and the comparison is made at compile time.
#[inline(always)]
pub(super) fn is_type<T: ?Sized, Wanted>() -> bool {
    type_name::<T>() == type_name::<Wanted>() || type_name::<T>() == type_name::<&Wanted>()
}

macro_rules! other_shapes {
    ($($method:ident($($argument:ty),*) -> $output:ty;)*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Result<$output, Halt> {
            Err(Halt::OtherShape)
        }
    )*};
}

/// The way from a field to the sink is always inlined, so that the kind of value and the field's
/// name are constants there.
struct RowSerializer<'a, S> {
    flattener: &'a mut Flattener,
    sink: &'a mut S,
}

impl<S: FieldVisitor> RowSerializer<'_, S> {
    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: Option<&str>, value: &T) -> Result<(), Halt> {
        if is_type::<T, serde_json::Value>() {
            return self.json(name, value);
        }
        self.entry(name, value)
    }

    /// Unlike a field, a map's `serde_json::Value` stands for whatever scalar it holds.
    #[inline(always)]
    fn entry<T: Serialize + ?Sized>(&mut self, name: Option<&str>, value: &T) -> Result<(), Halt> {
        match value.serialize(ValueSerializer { name, flattener: self.flattener, sink: self.sink })
        {
            Err(Halt::OtherShape) => self.json(name, value),
            outcome => outcome,
        }
    }

    fn json<T: Serialize + ?Sized>(&mut self, name: Option<&str>, value: &T) -> Result<(), Halt> {
        use ser::Error;
        self.flattener.bytes.clear();
        serde_json::to_writer(&mut self.flattener.bytes, &Lossless::new(value))
            .map_err(Halt::custom)?;
        let text = str::from_utf8(&self.flattener.bytes).map_err(Halt::custom)?;
        Ok(self.sink.put(name, Value::Json(text))?)
    }
}

impl<S: FieldVisitor> Serializer for &mut RowSerializer<'_, S> {
    type Ok = ();
    type Error = Halt;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Impossible<(), Halt>;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Impossible<(), Halt>;

    other_shapes! {
        serialize_bool(bool) -> (); serialize_char(char) -> (); serialize_str(&str) -> ();
        serialize_i8(i8) -> (); serialize_i16(i16) -> (); serialize_i32(i32) -> ();
        serialize_i64(i64) -> (); serialize_i128(i128) -> (); serialize_f32(f32) -> ();
        serialize_u8(u8) -> (); serialize_u16(u16) -> (); serialize_u32(u32) -> ();
        serialize_u64(u64) -> (); serialize_u128(u128) -> (); serialize_f64(f64) -> ();
        serialize_bytes(&[u8]) -> (); serialize_none() -> ();
        serialize_unit_variant(&'static str, u32, &'static str) -> ();
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Impossible<(), Halt>;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Impossible<(), Halt>;
    }

    fn serialize_some<T: Serialize + ?Sized>(self, _: &T) -> Result<(), Halt> {
        Err(Halt::OtherShape)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: &T,
    ) -> Result<(), Halt> {
        Err(Halt::OtherShape)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, values: I) -> Result<(), Halt> {
        if is_type::<I::Item, u8>() {
            return Err(Halt::OtherShape);
        }
        values.into_iter().try_for_each(|value| self.entry(None, &value))
    }

    fn serialize_unit(self) -> Result<(), Halt> {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Halt> {
        Ok(())
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, row: &T) -> Result<(), Halt> {
        row.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Halt> {
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Halt> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Halt> {
        Ok(self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Halt> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, Halt> {
        Ok(self)
    }
}

macro_rules! fields {
    ($($compound:ident::$method:ident($($name:ident)?) => $label:expr;)*) => {$(
        impl<S: FieldVisitor> ser::$compound for &mut RowSerializer<'_, S> {
            type Ok = ();
            type Error = Halt;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<(), Halt> {
                self.field($label, value)
            }

            $(#[inline(always)]
            fn skip_field(&mut self, $name: &'static str) -> Result<(), Halt> {
                self.sink.omit($name);
                Ok(())
            })?

            #[inline]
            fn end(self) -> Result<(), Halt> {
                Ok(())
            }
        }
    )*};
}

fields! {
    SerializeSeq::serialize_element() => None;
    SerializeTuple::serialize_element() => None;
    SerializeTupleStruct::serialize_field() => None;
    SerializeStruct::serialize_field(name) => Some(name);
}

impl<S: FieldVisitor> ser::SerializeMap for &mut RowSerializer<'_, S> {
    type Ok = ();
    type Error = Halt;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Halt> {
        let mut name = std::mem::take(&mut self.flattener.key);
        let outcome = key.serialize(ValueSerializer {
            name: None,
            flattener: self.flattener,
            sink: &mut Key(&mut name),
        });
        self.flattener.key = name;
        outcome.map_err(|halt| halt.into_error().into())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Halt> {
        let name = std::mem::take(&mut self.flattener.key);
        let outcome = self.entry(Some(&name), value);
        self.flattener.key = name;
        outcome
    }

    fn end(self) -> Result<(), Halt> {
        Ok(())
    }
}

struct Key<'a>(&'a mut String);

impl FieldVisitor for Key<'_> {
    fn put(&mut self, _: Option<&str>, value: Value<'_>) -> Result<()> {
        self.0.clear();
        match value {
            Value::Text(text) => self.0.write_str(text),
            other => write!(self.0, "{other}"),
        }
        .map_err(Error::new)
    }
}

struct Bytes<'a>(&'a mut Vec<u8>);

impl FieldVisitor for Bytes<'_> {
    #[inline]
    fn put(&mut self, _: Option<&str>, value: Value<'_>) -> Result<()> {
        if let Value::Integer(byte) = value {
            self.0.push(byte as u8);
        }
        Ok(())
    }
}

struct ValueSerializer<'a, S> {
    name: Option<&'a str>,
    flattener: &'a mut Flattener,
    sink: &'a mut S,
}

impl<S: FieldVisitor> ValueSerializer<'_, S> {
    #[inline(always)]
    fn put(self, value: Value<'_>) -> Result<(), Halt> {
        Ok(self.sink.put(self.name, value)?)
    }

    #[inline]
    fn format(&mut self, value: fmt::Arguments<'_>) -> Result<(), Halt> {
        self.flattener.text.clear();
        self.flattener.text.write_fmt(value).map_err(ser::Error::custom)
    }

    #[inline(always)]
    fn integer<N: TryInto<i64> + Display + Copy>(mut self, number: N) -> Result<(), Halt> {
        if let Ok(number) = number.try_into() {
            return self.put(Value::Integer(number));
        }
        self.format(format_args!("{number}"))?;
        Ok(self.sink.put(self.name, Value::Number(&self.flattener.text))?)
    }
}

macro_rules! integers {
    ($($method:ident($number:ty))*) => {$(
        #[inline(always)]
        fn $method(self, number: $number) -> Result<(), Halt> {
            self.integer(number)
        }
    )*};
}

impl<S: FieldVisitor> Serializer for ValueSerializer<'_, S> {
    type Ok = ();
    type Error = Halt;
    type SerializeSeq = Impossible<(), Halt>;
    type SerializeTuple = Impossible<(), Halt>;
    type SerializeTupleStruct = Impossible<(), Halt>;
    type SerializeTupleVariant = Impossible<(), Halt>;
    type SerializeMap = Impossible<(), Halt>;
    type SerializeStruct = Impossible<(), Halt>;
    type SerializeStructVariant = Impossible<(), Halt>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
    }

    other_shapes! {
        serialize_seq(Option<usize>) -> Impossible<(), Halt>;
        serialize_tuple(usize) -> Impossible<(), Halt>;
        serialize_tuple_struct(&'static str, usize) -> Impossible<(), Halt>;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Impossible<(), Halt>;
        serialize_map(Option<usize>) -> Impossible<(), Halt>;
        serialize_struct(&'static str, usize) -> Impossible<(), Halt>;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Impossible<(), Halt>;
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<(), Halt> {
        self.put(Value::Bool(value))
    }

    /// Goes through text, so that 0.1 does not become 0.10000000149.
    fn serialize_f32(mut self, value: f32) -> Result<(), Halt> {
        self.format(format_args!("{value}"))?;
        let widened = self.flattener.text.parse().unwrap_or(f64::from(value));
        self.put(Value::Real(widened))
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result<(), Halt> {
        self.put(Value::Real(value))
    }

    fn serialize_char(self, value: char) -> Result<(), Halt> {
        self.put(Value::Text(value.encode_utf8(&mut [0; 4])))
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Result<(), Halt> {
        self.put(Value::Text(text))
    }

    #[inline]
    fn collect_str<T: Display + ?Sized>(mut self, value: &T) -> Result<(), Halt> {
        self.format(format_args!("{value}"))?;
        Ok(self.sink.put(self.name, Value::Text(&self.flattener.text))?)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Halt> {
        self.put(Value::Bytes(bytes))
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, values: I) -> Result<(), Halt> {
        if !is_type::<I::Item, u8>() {
            return Err(Halt::OtherShape);
        }
        let (mut sink, mut unused) = (Bytes(&mut self.flattener.bytes), Flattener::default());
        sink.0.clear();
        for byte in values {
            byte.serialize(ValueSerializer {
                name: None,
                flattener: &mut unused,
                sink: &mut sink,
            })?;
        }
        Ok(self.sink.put(self.name, Value::Bytes(&self.flattener.bytes))?)
    }

    #[inline]
    fn serialize_none(self) -> Result<(), Halt> {
        self.put(Value::Null)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Halt> {
        if is_type::<T, serde_json::Value>() {
            Err(Halt::OtherShape)
        } else {
            value.serialize(self)
        }
    }

    fn serialize_unit(self) -> Result<(), Halt> {
        self.put(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Halt> {
        self.put(Value::Null)
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Result<(), Halt> {
        self.put(Value::Text(variant))
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<(), Halt> {
        self.serialize_some(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: &T,
    ) -> Result<(), Halt> {
        Err(Halt::OtherShape)
    }
}
