//! Writes what `serde_json` writes, but refuses NaN and infinity, which that turns into `null`.
//!
//! Only the structure is written here. Floats and text that needs escapes go to `serde_json`.

use std::fmt::Display;

use serde::Serialize;
use serde::ser::{self, Error as _};

use super::{Unwritable, append_display};
use crate::RecordError;

type Done = Result<(), Unwritable>;

/// How the names of `serde_json`'s own types start that hold JSON text, such as `RawValue`.
const VERBATIM: &str = "$serde_json::private::";

#[inline]
pub(super) fn append_json<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Done {
    value.serialize(Json(out))
}

struct Json<'a>(&'a mut Vec<u8>);

/// An array or an object. Each member is followed by a comma until `close`.
struct Members<'a> {
    out: &'a mut Vec<u8>,
    closing: &'static [u8],
}

/// Looks at eight bytes at a time.
#[inline(always)]
fn needs_escapes(text: &[u8]) -> bool {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let flags = |word: u64| below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
    let found = if let Some(&last) = text.last_chunk() {
        let words = text.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
        words.fold(flags(u64::from_ne_bytes(last)), |found, word| found | flags(word))
    } else if let (Some(&first), Some(&last)) = (text.first_chunk(), text.last_chunk()) {
        flags(u64::from(u32::from_ne_bytes(first)) << 32 | u64::from(u32::from_ne_bytes(last)))
    } else {
        return text.iter().any(|&byte| byte < b' ' || byte == b'"' || byte == b'\\');
    };
    found & (ONES * 0x80) != 0
}

/// Inlined so that the check and the copy of a field's name are done at compile time.
#[inline(always)]
fn append_text(before: &[u8], text: &str, after: &[u8], out: &mut Vec<u8>) -> Done {
    if needs_escapes(text.as_bytes()) {
        return append_escaped(before, text, after, out);
    }
    out.reserve(before.len() + text.len() + after.len() + 2);
    out.extend_from_slice(before);
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
    out.extend_from_slice(after);
    Ok(())
}

#[inline(never)]
fn append_escaped(before: &[u8], text: &str, after: &[u8], out: &mut Vec<u8>) -> Done {
    out.extend_from_slice(before);
    by_library(text, out)?;
    out.extend_from_slice(after);
    Ok(())
}

fn by_library<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Done {
    serde_json::to_writer(out, value).map_err(Unwritable::custom)
}

impl<'a> Json<'a> {
    #[inline]
    fn literal(self, text: &str) -> Done {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }

    fn float(self, value: impl Serialize + Display, is_finite: bool) -> Done {
        if !is_finite {
            return Err(Unwritable::value(
                "",
                value,
                "JSON has no such number. Write `None` or text",
            ));
        }
        by_library(&value, self.0)
    }

    #[inline]
    fn open(self, opening: u8, closing: &'static [u8]) -> Result<Members<'a>, Unwritable> {
        self.0.push(opening);
        Ok(Members { out: self.0, closing })
    }

    fn tagged(self, variant: &str) -> Result<Self, Unwritable> {
        append_text(b"{", variant, b":", self.0)?;
        Ok(self)
    }
}

macro_rules! integers {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Done {
            self.literal(itoa::Buffer::new().format(value))
        }
    )*};
}

impl<'a> ser::Serializer for Json<'a> {
    type Ok = ();
    type Error = Unwritable;
    type SerializeSeq = Members<'a>;
    type SerializeTuple = Members<'a>;
    type SerializeTupleStruct = Members<'a>;
    type SerializeTupleVariant = Members<'a>;
    type SerializeMap = Members<'a>;
    type SerializeStruct = Members<'a>;
    type SerializeStructVariant = Members<'a>;

    integers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_i128: i128);
    integers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_u128: u128);

    #[inline]
    fn serialize_bool(self, value: bool) -> Done {
        self.literal(if value { "true" } else { "false" })
    }

    fn serialize_f32(self, value: f32) -> Done {
        self.float(value, value.is_finite())
    }

    fn serialize_f64(self, value: f64) -> Done {
        self.float(value, value.is_finite())
    }

    fn serialize_char(self, value: char) -> Done {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Done {
        append_text(b"", text, b"", self.0)
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        let start = self.0.len();
        self.0.push(b'"');
        append_display(value, self.0)?;
        if !needs_escapes(&self.0[start + 1..]) {
            return self.literal("\"");
        }
        let quoted = self.0.split_off(start);
        by_library(&String::from_utf8_lossy(&quoted[1..]), self.0)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        by_library(bytes, self.0)
    }

    #[inline]
    fn serialize_none(self) -> Done {
        self.literal("null")
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Done {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Done {
        self.serialize_none()
    }

    #[inline]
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
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Done {
        let inside = self.tagged(variant)?;
        append_json(value, inside.0)?;
        inside.literal("}")
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Members<'a>, Unwritable> {
        self.open(b'[', b"]")
    }

    fn serialize_tuple(self, _: usize) -> Result<Members<'a>, Unwritable> {
        self.open(b'[', b"]")
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Members<'a>, Unwritable> {
        self.open(b'[', b"]")
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Members<'a>, Unwritable> {
        self.tagged(variant)?.open(b'[', b"]}")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Members<'a>, Unwritable> {
        self.open(b'{', b"}")
    }

    #[inline(always)]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Members<'a>, Unwritable> {
        if name.starts_with(VERBATIM) {
            return Ok(Members { out: self.0, closing: b"" });
        }
        self.open(b'{', b"}")
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Members<'a>, Unwritable> {
        self.tagged(variant)?.open(b'{', b"}}")
    }
}

impl Members<'_> {
    #[inline(always)]
    fn member<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        append_json(value, self.out)?;
        self.out.push(b',');
        Ok(())
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        if name.starts_with(VERBATIM) {
            return self.verbatim(value);
        }
        append_text(b"", name, b":", self.out)?;
        self.member(value).map_err(|error| in_field(error, name))
    }

    #[cold]
    fn verbatim<T: Serialize + ?Sized>(&mut self, json: &T) -> Done {
        let json = serde_json::to_value(json).map_err(Unwritable::custom)?;
        // In valid JSON a line break can only be white space.
        let bytes = json.as_str().unwrap_or_default().bytes();
        self.out.extend(bytes.filter(|byte| !matches!(byte, b'\r' | b'\n')));
        Ok(())
    }

    #[inline(always)]
    fn close(self) -> Done {
        self.out.pop_if(|last| *last == b',');
        self.out.extend_from_slice(self.closing);
        Ok(())
    }
}

#[cold]
fn in_field(mut error: Unwritable, name: &str) -> Unwritable {
    if let RecordError::Value { column, .. } = &mut *error.0 {
        *column = if column.is_empty() { name.to_owned() } else { format!("{name}.{column}") };
    }
    error
}

macro_rules! members {
    ($($trait:ident: $method:ident($($name:ident)?) => $add:ident;)*) => {$(
        impl ser::$trait for Members<'_> {
            type Ok = ();
            type Error = Unwritable;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Done {
                self.$add($($name,)? value)
            }

            #[inline(always)]
            fn end(self) -> Done {
                self.close()
            }
        }
    )*};
}

members! {
    SerializeSeq: serialize_element() => member;
    SerializeTuple: serialize_element() => member;
    SerializeTupleStruct: serialize_field() => member;
    SerializeTupleVariant: serialize_field() => member;
    SerializeStruct: serialize_field(name) => field;
    SerializeStructVariant: serialize_field(name) => field;
}

impl ser::SerializeMap for Members<'_> {
    type Ok = ();
    type Error = Unwritable;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        let start = self.out.len();
        append_json(key, self.out)?;
        match self.out.get(start) {
            Some(b'"') => {}
            Some(b'[' | b'{' | b'n') | None => {
                return Err(Unwritable::custom("a key in JSON must be text, a number or a bool"));
            }
            Some(_) => {
                self.out.insert(start, b'"');
                self.out.push(b'"');
            }
        }
        self.out.push(b':');
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.member(value)
    }

    fn end(self) -> Done {
        self.close()
    }
}
