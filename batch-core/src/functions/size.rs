//! Roughly how much memory a value takes, from what it would serialize.

use serde::ser::{self, Serialize};
use serde_json::Error;

/// A string's or a list's pointer, length and capacity, and the allocator's share.
const ALLOCATION: usize = 32;
/// A map's own share for each entry.
const ENTRY: usize = 48;
const WORD: usize = 8;

/// The bytes of a value and all that it owns. Nothing is formatted, so this costs a few additions.
#[inline]
pub(super) fn deep_size<T: Serialize>(value: &T) -> usize {
    let mut size = Size(0);
    // A value that cannot be serialized is for its writer to refuse.
    _ = value.serialize(&mut size);
    size.0.max(size_of::<T>())
}

struct Size(usize);

/// Methods that add a number of bytes, and give `()` or the serializer for what follows.
macro_rules! adding {
    ($($method:ident($($name:tt: $type:ty),*) => $bytes:expr;)*) => {$(
        #[inline]
        fn $method(self, $($name: $type),*) -> Result<(), Error> {
            self.0 += $bytes;
            Ok(())
        }
    )*};
    ($($method:ident($($type:ty),*) opens with $bytes:expr;)*) => {$(
        #[inline]
        fn $method(self, $(_: $type),*) -> Result<Self, Error> {
            self.0 += $bytes;
            Ok(self)
        }
    )*};
    ($($method:ident($($type:ty),*) wraps;)*) => {$(
        #[inline]
        fn $method<T: Serialize + ?Sized>(self, $(_: $type,)* value: &T) -> Result<(), Error> {
            value.serialize(self)
        }
    )*};
}

type Name = &'static str;

impl ser::Serializer for &mut Size {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    adding! {
        serialize_bool(_: bool) => 1;
        serialize_char(_: char) => 4;
        serialize_i8(_: i8) => 1;
        serialize_i16(_: i16) => 2;
        serialize_i32(_: i32) => 4;
        serialize_i64(_: i64) => 8;
        serialize_i128(_: i128) => 16;
        serialize_u8(_: u8) => 1;
        serialize_u16(_: u16) => 2;
        serialize_u32(_: u32) => 4;
        serialize_u64(_: u64) => 8;
        serialize_u128(_: u128) => 16;
        serialize_f32(_: f32) => 4;
        serialize_f64(_: f64) => 8;
        serialize_str(text: &str) => text.len() + ALLOCATION;
        serialize_bytes(bytes: &[u8]) => bytes.len() + ALLOCATION;
        serialize_none() => WORD;
        serialize_unit() => WORD;
        serialize_unit_struct(_: Name) => 0;
        serialize_unit_variant(_: Name, _: u32, _: Name) => 1;
    }

    adding! {
        serialize_seq(Option<usize>) opens with ALLOCATION;
        serialize_map(Option<usize>) opens with ALLOCATION;
        serialize_tuple(usize) opens with 0;
        serialize_tuple_struct(Name, usize) opens with 0;
        serialize_struct(Name, usize) opens with 0;
        serialize_tuple_variant(Name, u32, Name, usize) opens with WORD;
        serialize_struct_variant(Name, u32, Name, usize) opens with WORD;
    }

    adding! {
        serialize_some() wraps;
        serialize_newtype_struct(Name) wraps;
        serialize_newtype_variant(Name, u32, Name) wraps;
    }

    #[inline]
    fn collect_str<T: std::fmt::Display + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.0 += size_of_val(value);
        Ok(())
    }
}

macro_rules! compounds {
    ($($name:ident { $($method:ident($($key:ty)?) adds $bytes:expr;)* })*) => {$(
        impl ser::$name for &mut Size {
            type Ok = ();
            type Error = Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Result<(), Error> {
                    self.0 += $bytes;
                    value.serialize(&mut **self)
                }
            )*

            #[inline]
            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element() adds 0; }
    SerializeTuple { serialize_element() adds 0; }
    SerializeTupleStruct { serialize_field() adds 0; }
    SerializeTupleVariant { serialize_field() adds 0; }
    SerializeStruct { serialize_field(Name) adds 0; }
    SerializeStructVariant { serialize_field(Name) adds 0; }
    SerializeMap { serialize_key() adds ENTRY; serialize_value() adds 0; }
}
