//! Takes an item apart into a flat row of values, for CSV and fixed width.

use std::fmt::{Display, Write};

use serde::Serialize;
use serde::ser::{self, Error as _};

use super::Unwritable;

pub(super) type Done = Result<(), Unwritable>;

/// One value of a row.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Missing,
    Text(&'a str),
    /// `Some` text, which when empty is not the same as `None`.
    PresentText(&'a str),
    Bool(bool),
    /// Its digits, after any minus sign.
    Integer(&'a str),
    F32(f32),
    F64(f64),
}

/// What a value is known by.
#[derive(Clone, Copy)]
pub(super) enum Key<'a> {
    /// Only its position, in a tuple or a list.
    None,
    Field(&'static str),
    /// The key of a map, or a field of a struct that uses `flatten`. Keys come in any order.
    Entry(&'a str),
}

impl<'a> Key<'a> {
    #[inline]
    pub fn name(self) -> Option<&'a str> {
        match self {
            Self::None => None,
            Self::Field(name) => Some(name),
            Self::Entry(name) => Some(name),
        }
    }
}

/// Receives the values of one item.
pub(super) trait Row {
    /// The item is this variant of an enum, whose values follow.
    fn variant(&mut self, index: u32, name: &'static str) -> Done;

    fn value(&mut self, key: Key<'_>, value: Value<'_>) -> Done;
}

/// Gives the values of `item` to `row`. `scratch` saves an allocation for each date.
#[inline]
pub(super) fn visit<T: Serialize>(item: &T, row: &mut impl Row, scratch: &mut String) -> Done {
    item.serialize(Part { row, scratch, key: Key::None, is_item: true, is_present: false })
}

/// Serializes the item, or one value in it.
struct Part<'a, R> {
    row: &'a mut R,
    scratch: &'a mut String,
    key: Key<'a>,
    is_item: bool,
    is_present: bool,
}

/// Serializes the values of the item.
struct Values<'a, R> {
    row: &'a mut R,
    scratch: &'a mut String,
    entry: String,
}

impl<'a, R: Row> Part<'a, R> {
    #[inline]
    fn give(self, value: Value<'_>) -> Done {
        self.row.value(self.key, value)
    }

    #[inline]
    fn values(self) -> Result<Values<'a, R>, Unwritable> {
        self.check_is_item()?;
        Ok(Values { row: self.row, scratch: self.scratch, entry: String::new() })
    }

    #[inline]
    fn variant(self, index: u32, name: &'static str) -> Result<Self, Unwritable> {
        self.check_is_item()?;
        self.row.variant(index, name)?;
        Ok(self)
    }

    #[inline]
    fn check_is_item(&self) -> Done {
        if self.is_item {
            return Ok(());
        }
        Err(Unwritable::custom(format_args!(
            "{} holds several values, and a column holds one. Turn it into text, or use \
             `#[serde(flatten)]` for a struct",
            self.key.name().map_or("a field".into(), |name| format!("`{name}`"))
        )))
    }
}

macro_rules! integers {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Done {
            self.give(Value::Integer(itoa::Buffer::new().format(value)))
        }
    )*};
}

impl<'a, R: Row> ser::Serializer for Part<'a, R> {
    type Ok = ();
    type Error = Unwritable;
    type SerializeSeq = Values<'a, R>;
    type SerializeTuple = Values<'a, R>;
    type SerializeTupleStruct = Values<'a, R>;
    type SerializeTupleVariant = Values<'a, R>;
    type SerializeMap = Values<'a, R>;
    type SerializeStruct = Values<'a, R>;
    type SerializeStructVariant = Values<'a, R>;

    integers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    integers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);

    fn serialize_bool(self, value: bool) -> Done {
        self.give(Value::Bool(value))
    }

    fn serialize_f32(self, value: f32) -> Done {
        self.give(Value::F32(value))
    }

    fn serialize_f64(self, value: f64) -> Done {
        self.give(Value::F64(value))
    }

    fn serialize_char(self, value: char) -> Done {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Done {
        let value = if self.is_present { Value::PresentText(text) } else { Value::Text(text) };
        self.give(value)
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        self.scratch.clear();
        write!(self.scratch, "{value}").map_err(Unwritable::custom)?;
        let value = if self.is_present { Value::PresentText } else { Value::Text };
        self.row.value(self.key, value(self.scratch))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        let name = self.key.name().unwrap_or_default();
        let text = str::from_utf8(bytes).map_err(|_| {
            Unwritable::value(name, bytes.escape_ascii(), "these bytes are not text")
        })?;
        self.serialize_str(text)
    }

    #[inline]
    fn serialize_none(self) -> Done {
        self.give(Value::Missing)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(Self { is_present: true, ..self })
    }

    fn serialize_unit(self) -> Done {
        self.give(Value::Missing)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Done {
        self.give(Value::Missing)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Done {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        index: u32,
        variant: &'static str,
        value: &T,
    ) -> Done {
        value.serialize(self.variant(index, variant)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Values<'a, R>, Unwritable> {
        self.values()
    }

    fn serialize_tuple(self, _: usize) -> Result<Values<'a, R>, Unwritable> {
        self.values()
    }

    fn serialize_tuple_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Values<'a, R>, Unwritable> {
        self.values()
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Values<'a, R>, Unwritable> {
        self.variant(index, variant)?.values()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Values<'a, R>, Unwritable> {
        self.values()
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Values<'a, R>, Unwritable> {
        self.values()
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Values<'a, R>, Unwritable> {
        self.variant(index, variant)?.values()
    }
}

#[inline]
fn part<'a, R>(row: &'a mut R, scratch: &'a mut String, key: Key<'a>) -> Part<'a, R> {
    Part { row, scratch, key, is_item: false, is_present: false }
}

macro_rules! by_position {
    ($($trait:ident: $method:ident),*) => {$(
        impl<R: Row> ser::$trait for Values<'_, R> {
            type Ok = ();
            type Error = Unwritable;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
                value.serialize(part(self.row, self.scratch, Key::None))
            }

            fn end(self) -> Done {
                Ok(())
            }
        }
    )*};
}
by_position!(SerializeSeq: serialize_element, SerializeTuple: serialize_element);
by_position!(SerializeTupleStruct: serialize_field, SerializeTupleVariant: serialize_field);

macro_rules! by_name {
    ($($trait:ident),*) => {$(
        impl<R: Row> ser::$trait for Values<'_, R> {
            type Ok = ();
            type Error = Unwritable;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
                value.serialize(part(self.row, self.scratch, Key::Field(name)))
            }

            /// `skip_serializing_if` must not shift the later columns.
            fn skip_field(&mut self, name: &'static str) -> Done {
                self.row.value(Key::Field(name), Value::Missing)
            }

            #[inline]
            fn end(self) -> Done {
                Ok(())
            }
        }
    )*};
}
by_name!(SerializeStruct, SerializeStructVariant);

impl<R: Row> ser::SerializeMap for Values<'_, R> {
    type Ok = ();
    type Error = Unwritable;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.entry.clear();
        key.serialize(part(&mut self.entry, self.scratch, Key::None))
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        value.serialize(part(self.row, self.scratch, Key::Entry(&self.entry)))
    }

    fn end(self) -> Done {
        Ok(())
    }
}

/// Receives the key of a map.
impl Row for String {
    fn variant(&mut self, _: u32, name: &'static str) -> Done {
        self.value(Key::None, Value::Text(name))
    }

    fn value(&mut self, _: Key<'_>, value: Value<'_>) -> Done {
        match value {
            Value::Text(text) | Value::PresentText(text) | Value::Integer(text) => {
                self.push_str(text)
            }
            _ => return Err(Unwritable::custom("a column's name must be text or a whole number")),
        }
        Ok(())
    }
}
