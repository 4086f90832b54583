//! Writes what `serde_json` writes, but refuses NaN and infinity, which that turns into `null`.
//!
//! Only the structure is written here. Floats and text that needs escapes go to `serde_json`.

use std::fmt::Display;

use serde::Serialize;
use serde::ser::Error as _;

use crate::format::encoder::append_display;
use crate::record::Mismatch;
use crate::record::type_names::is_raw_json;
use crate::record::walk::{Compound, Done, Integer, Scalar, Walker};

#[inline]
pub(super) fn append_json<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Done {
    out.walk(value)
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
    serde_json::to_writer(out, value).map_err(Mismatch::custom)
}

#[inline(always)]
fn literal(text: &str, out: &mut Vec<u8>) -> Done {
    out.extend_from_slice(text.as_bytes());
    Ok(())
}

fn float(value: impl Serialize + Display, is_finite: bool, out: &mut Vec<u8>) -> Done {
    if !is_finite {
        return Err(Mismatch::value("", value, "JSON has no such number. Write `None` or text"));
    }
    by_library(&value, out)
}

#[cold]
fn verbatim<T: Serialize + ?Sized>(json: &T, out: &mut Vec<u8>) -> Done {
    let json = serde_json::to_value(json).map_err(Mismatch::custom)?;
    // In valid JSON a line break can only be white space.
    let bytes = json.as_str().unwrap_or_default().bytes();
    out.extend(bytes.filter(|byte| !matches!(byte, b'\r' | b'\n')));
    Ok(())
}

/// The walker is the buffer itself, which saves a load for each write. Each member of an array or
/// an object is followed by a comma until `close`.
impl Walker for Vec<u8> {
    /// The closing bracket.
    type Open = &'static str;

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar<'_>) -> Done {
        match scalar {
            Scalar::None | Scalar::Unit => literal("null", self),
            Scalar::Bool(value) => literal(if value { "true" } else { "false" }, self),
            Scalar::Char(value) => by_library(&value, self),
            Scalar::F32(value) => float(value, value.is_finite(), self),
            Scalar::F64(value) => float(value, value.is_finite(), self),
            Scalar::Text(text) | Scalar::Variant(text) => append_text(b"", text, b"", self),
            Scalar::Bytes(bytes) => by_library(bytes, self),
        }
    }

    #[inline]
    fn integer<N: Integer>(&mut self, number: N) -> Done {
        literal(itoa::Buffer::new().format(number), self)
    }

    fn display<T: Display + ?Sized>(&mut self, value: &T) -> Done {
        let start = self.len();
        self.push(b'"');
        append_display(value, self)?;
        if !needs_escapes(&self[start + 1..]) {
            return literal("\"", self);
        }
        let quoted = self.split_off(start);
        by_library(&String::from_utf8_lossy(&quoted[1..]), self)
    }

    fn variant(&mut self, _: u32, name: &'static str) -> Done {
        append_text(b"{", name, b":", self)
    }

    fn end_variant(&mut self) -> Done {
        literal("}", self)
    }

    #[inline(always)]
    fn open(&mut self, compound: Compound) -> Done<&'static str> {
        let (opening, closing) = match compound {
            Compound::Struct(name) if is_raw_json(name) => return Ok(""),
            Compound::Map | Compound::Struct(_) => (b'{', "}"),
            Compound::List | Compound::Tuple => (b'[', "]"),
        };
        self.push(opening);
        Ok(closing)
    }

    #[inline(always)]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.walk(value)?;
        self.push(b',');
        Ok(())
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        if is_raw_json(name) {
            return verbatim(value, self);
        }
        append_text(b"", name, b":", self)?;
        self.element(value).map_err(|mismatch| mismatch.within(name))
    }

    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        let start = self.len();
        self.walk(key)?;
        match self.get(start) {
            Some(b'"') => literal(":", self),
            Some(b'[' | b'{' | b'n') | None => {
                Err(Mismatch::custom("a key in JSON must be text, a number or a bool"))
            }
            Some(_) => {
                self.insert(start, b'"');
                literal("\":", self)
            }
        }
    }

    #[inline(always)]
    fn close(&mut self, closing: &'static str) -> Done {
        self.pop_if(|last| *last == b',');
        literal(closing, self)
    }
}
