//! Walks through a value with serde, so that a visitor needs a few methods and not forty.
//!
//! All of this is always inlined: in a visitor, the kind of value and a field's name are constants.

use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

use super::Mismatch;

pub(crate) type Done<T = ()> = Result<T, Mismatch>;
type Name = &'static str;

/// A value that holds no other, and is no integer.
#[derive(Clone, Copy)]
pub(crate) enum Scalar<'a> {
    None,
    /// `()`, a unit struct, or JSON's `null`.
    Unit,
    Bool(bool),
    Char(char),
    F32(f32),
    F64(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// A variant with no content.
    Variant(Name),
}

#[derive(Clone, Copy)]
pub(crate) enum Compound {
    List,
    Tuple,
    Map,
    Struct(Name),
}

pub(crate) trait Integer:
    itoa::Integer + TryInto<i64> + TryInto<i128> + TryInto<u128>
{
}

impl<N: itoa::Integer + TryInto<i64> + TryInto<i128> + TryInto<u128>> Integer for N {}

/// Hears of the parts of a value. To go into a part, it calls [`walk`](Self::walk).
pub(crate) trait Walker: Sized {
    /// What it keeps while a compound is open.
    type Open;

    fn scalar(&mut self, scalar: Scalar<'_>) -> Done;

    fn integer<N: Integer>(&mut self, number: N) -> Done;

    /// Text that has yet to be formatted, such as a date.
    fn display<T: Display + ?Sized>(&mut self, value: &T) -> Done;

    /// The content of this variant follows, and then `end_variant`.
    fn variant(&mut self, index: u32, name: Name) -> Done;

    fn open(&mut self, compound: Compound) -> Done<Self::Open>;

    /// An element of a list or a tuple.
    #[inline(always)]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.walk(value)
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, _name: Name, value: &T) -> Done {
        self.element(value)
    }

    /// The key of a map's entry.
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done;

    /// The value for that key.
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.element(value)
    }

    /// A field that `skip_serializing_if` leaves out.
    #[inline(always)]
    fn omit(&mut self, _name: Name) -> Done {
        Ok(())
    }

    #[inline(always)]
    fn close(&mut self, _open: Self::Open) -> Done {
        Ok(())
    }

    #[inline(always)]
    fn end_variant(&mut self) -> Done {
        Ok(())
    }

    /// The content of `Some`, or else of a newtype.
    #[inline(always)]
    fn wrapped<T: Serialize + ?Sized>(&mut self, _is_some: bool, value: &T) -> Done {
        self.walk(value)
    }

    /// A list whose type can be examined.
    #[inline]
    fn collection<I: IntoIterator<Item: Serialize>>(&mut self, values: I) -> Done {
        self.list(values)
    }

    #[inline]
    fn list(&mut self, values: impl IntoIterator<Item: Serialize>) -> Done {
        let open = self.open(Compound::List)?;
        values.into_iter().try_for_each(|value| self.element(&value))?;
        self.close(open)
    }

    #[inline(always)]
    fn walk<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        value.serialize(Walk(self))
    }
}

struct Walk<'a, W>(&'a mut W);

struct Members<'a, W: Walker> {
    walker: &'a mut W,
    open: W::Open,
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline(always)]
        fn $method(self, number: $type) -> Done {
            self.0.integer(number)
        }
    )*};
}

macro_rules! scalars {
    ($($method:ident($($argument:tt: $type:ty),*) => $scalar:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Done {
            self.0.scalar($scalar)
        }
    )*};
}

macro_rules! openings {
    ($($method:ident($($argument:tt: $type:ty),*) -> $members:ident
        $(in $variant:ident $arguments:tt)? => $compound:expr;)*) => {$(
        type $members = Members<'a, W>;

        #[inline(always)]
        fn $method(self, $($argument: $type),*) -> Done<Members<'a, W>> {
            $(self.0.$variant $arguments?;)?
            Ok(Members { open: self.0.open($compound)?, walker: self.0 })
        }
    )*};
}

impl<'a, W: Walker> Serializer for Walk<'a, W> {
    type Ok = ();
    type Error = Mismatch;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
    }

    scalars! {
        serialize_none() => Scalar::None;
        serialize_unit() => Scalar::Unit;
        serialize_unit_struct(_: Name) => Scalar::Unit;
        serialize_bool(value: bool) => Scalar::Bool(value);
        serialize_char(value: char) => Scalar::Char(value);
        serialize_f32(value: f32) => Scalar::F32(value);
        serialize_f64(value: f64) => Scalar::F64(value);
        serialize_str(text: &str) => Scalar::Text(text);
        serialize_bytes(bytes: &[u8]) => Scalar::Bytes(bytes);
        serialize_unit_variant(_: Name, _: u32, name: Name) => Scalar::Variant(name);
    }

    openings! {
        serialize_seq(_: Option<usize>) -> SerializeSeq => Compound::List;
        serialize_tuple(_: usize) -> SerializeTuple => Compound::Tuple;
        serialize_tuple_struct(_: Name, _: usize) -> SerializeTupleStruct => Compound::Tuple;
        serialize_map(_: Option<usize>) -> SerializeMap => Compound::Map;
        serialize_struct(name: Name, _: usize) -> SerializeStruct => Compound::Struct(name);
        serialize_tuple_variant(_: Name, index: u32, name: Name, _: usize) -> SerializeTupleVariant
            in variant(index, name) => Compound::Tuple;
        serialize_struct_variant(_: Name, index: u32, name: Name, _: usize) -> SerializeStructVariant
            in variant(index, name) => Compound::Struct(name);
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.0.wrapped(true, value)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Done {
        self.0.wrapped(false, value)
    }

    fn serialize_newtype_variant<T>(self, _: Name, index: u32, name: Name, value: &T) -> Done
    where
        T: Serialize + ?Sized,
    {
        self.0.variant(index, name)?;
        self.0.wrapped(false, value)?;
        self.0.end_variant()
    }

    #[inline(always)]
    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        self.0.display(value)
    }

    #[inline(always)]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, values: I) -> Done {
        self.0.collection(values)
    }
}

macro_rules! members {
    ($($trait:ident { $($method:ident($($name:ident)?) => $member:ident),* } $(then $end:ident)?;)*) => {$(
        impl<W: Walker> ser::$trait for Members<'_, W> {
            type Ok = ();
            type Error = Mismatch;

            $(#[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Done {
                self.walker.$member($($name,)? value)
            }

            $(#[inline(always)]
            fn skip_field(&mut self, $name: Name) -> Done {
                self.walker.omit($name)
            })?)*

            #[inline(always)]
            fn end(self) -> Done {
                self.walker.close(self.open)?;
                $(self.walker.$end()?;)?
                Ok(())
            }
        }
    )*};
}

members! {
    SerializeSeq { serialize_element() => element };
    SerializeTuple { serialize_element() => element };
    SerializeTupleStruct { serialize_field() => element };
    SerializeTupleVariant { serialize_field() => element } then end_variant;
    SerializeMap { serialize_key() => key, serialize_value() => value };
    SerializeStruct { serialize_field(name) => field };
    SerializeStructVariant { serialize_field(name) => field } then end_variant;
}
