//! Takes an item apart into a flat row of values, without allocating.

use std::fmt::{Display, Write};

use serde::Serialize;
use serde::ser::Error as _;

use super::type_names::is_type;
use super::walk::{Compound, Done, Integer, Scalar, Walker};
use super::{Cause, Mismatch, Value};
use crate::model::Lossless;
use crate::{RecordError, Result};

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
    pub fn flatten<T>(&mut self, item: &T, visitor: &mut impl FieldVisitor) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.write(item, visitor).map_err(|mismatch| match *mismatch.0 {
            // No target has seen it yet.
            Cause::Record(RecordError::Refused(reason)) => RecordError::Malformed(reason).into(),
            _ => mismatch.into(),
        })
    }

    /// The same for any columns.
    #[inline(always)]
    pub(crate) fn write<T: Serialize + ?Sized, C: Columns>(
        &mut self,
        item: &T,
        to: &mut C,
    ) -> Done {
        let mut whole = Part::<_, true>::new(self, to, Key::None);
        whole.walk(item)?;
        if C::ARE_TYPED && whole.is_put_off { whole.column(Key::None, item) } else { Ok(()) }
    }
}

/// What a value is known by.
#[derive(Clone, Copy)]
pub(crate) enum Key<'a> {
    /// Only its position, in a tuple or a list.
    None,
    Field(&'static str),
    /// The key of a map, or a field of a struct that uses `flatten`. Keys come in any order.
    Entry(&'a str),
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn name(self) -> Option<&'a str> {
        match self {
            Self::None => None,
            Self::Field(name) => Some(name),
            Self::Entry(name) => Some(name),
        }
    }
}

/// Where the values of one item go. The defaults are for a line of text.
pub(crate) trait Columns {
    /// Whether a column can hold JSON and bytes. If not, a nested value is an error, bytes must be
    /// text, and an `f32` comes to [`single`](Self::single).
    const ARE_TYPED: bool = false;

    fn value(&mut self, key: Key<'_>, value: Value<'_>) -> Done;

    fn single(&mut self, key: Key<'_>, number: f32) -> Done {
        self.value(key, Value::Real(number.into()))
    }

    /// `Some("")`, which is not the same as `None`.
    fn empty_text(&mut self, key: Key<'_>) -> Done {
        self.value(key, Value::Text(""))
    }

    /// `skip_serializing_if` must not shift the later columns.
    fn left_out(&mut self, name: &'static str) -> Done {
        self.value(Key::Field(name), Value::Null)
    }

    /// The item is this variant of an enum, whose values follow.
    fn variant(&mut self, _index: u32, name: &'static str) -> Done {
        self.value(Key::None, Value::Text(name))
    }
}

impl<V: FieldVisitor> Columns for V {
    const ARE_TYPED: bool = true;

    #[inline(always)]
    fn value(&mut self, key: Key<'_>, value: Value<'_>) -> Done {
        self.put(key.name(), value).map_err(|error| Cause::Failed(error).into())
    }

    #[inline(always)]
    fn left_out(&mut self, name: &'static str) -> Done {
        self.omit(name);
        Ok(())
    }
}

/// Walks the item, or one value in it. The way from a field to its column is always inlined.
struct Part<'a, C, const IS_ITEM: bool> {
    buffers: &'a mut Flattener,
    columns: &'a mut C,
    key: Key<'a>,
    is_some: bool,
    /// The walk gave nothing, and the caller has another way: an item that is no row is one value,
    /// and a value that holds others is JSON.
    is_put_off: bool,
}

impl<'a, C: Columns, const IS_ITEM: bool> Part<'a, C, IS_ITEM> {
    #[inline(always)]
    fn new(buffers: &'a mut Flattener, columns: &'a mut C, key: Key<'a>) -> Self {
        Self { buffers, columns, key, is_some: false, is_put_off: false }
    }

    /// Whether the members of what is open are columns.
    #[inline(always)]
    fn is_row(&self) -> bool {
        IS_ITEM && !(C::ARE_TYPED && self.is_put_off)
    }

    #[inline(always)]
    fn column<T: Serialize + ?Sized>(&mut self, key: Key<'_>, value: &T) -> Done {
        if C::ARE_TYPED && is_type::<T, serde_json::Value>() {
            return self.json(key, value);
        }
        self.entry(key, value)
    }

    /// Unlike a field, a map's `serde_json::Value` stands for whatever scalar it holds.
    #[inline(always)]
    fn entry<T: Serialize + ?Sized>(&mut self, key: Key<'_>, value: &T) -> Done {
        let mut part = Part::<C, false>::new(self.buffers, self.columns, key);
        part.walk(value)?;
        if C::ARE_TYPED && part.is_put_off { self.json(key, value) } else { Ok(()) }
    }

    /// Goes through text, so that 0.1 does not become 0.10000000149.
    fn widen(&mut self, number: f32) -> f64 {
        self.buffers.text.clear();
        _ = write!(self.buffers.text, "{number}");
        self.buffers.text.parse().unwrap_or(number.into())
    }

    fn json<T: Serialize + ?Sized>(&mut self, key: Key<'_>, value: &T) -> Done {
        let bytes = &mut self.buffers.bytes;
        bytes.clear();
        serde_json::to_writer(&mut *bytes, &Lossless::new(value)).map_err(Mismatch::custom)?;
        self.columns.value(key, Value::Json(str::from_utf8(bytes).map_err(Mismatch::custom)?))
    }

    #[inline(always)]
    fn put_off(&mut self) -> Done {
        self.is_put_off = true;
        if C::ARE_TYPED { Ok(()) } else { Err(nested(self.key)) }
    }

    #[inline(always)]
    fn put(&mut self, value: Value<'_>) -> Done {
        match value {
            _ if IS_ITEM && C::ARE_TYPED => self.put_off(),
            Value::Text("") if !C::ARE_TYPED && self.is_some => self.columns.empty_text(self.key),
            _ => self.columns.value(self.key, value),
        }
    }
}

#[cold]
fn nested(key: Key<'_>) -> Mismatch {
    Mismatch::custom(format_args!(
        "{} holds several values, and a column holds one. Turn it into text, or use \
         `#[serde(flatten)]` for a struct",
        key.name().map_or("a field".into(), |name| format!("`{name}`"))
    ))
}

fn as_text<'a>(key: Key<'_>, bytes: &'a [u8]) -> Done<&'a str> {
    let name = key.name().unwrap_or_default();
    str::from_utf8(bytes)
        .map_err(|_| Mismatch::value(name, bytes.escape_ascii(), "these bytes are not text"))
}

impl<C: Columns, const IS_ITEM: bool> Walker for Part<'_, C, IS_ITEM> {
    type Open = ();

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar<'_>) -> Done {
        let mut letter = [0; 4];
        let value = match scalar {
            Scalar::Unit if IS_ITEM && C::ARE_TYPED => return Ok(()),
            Scalar::None | Scalar::Unit => Value::Null,
            Scalar::Bool(value) => Value::Bool(value),
            Scalar::Char(value) => Value::Text(value.encode_utf8(&mut letter)),
            Scalar::F32(number) if C::ARE_TYPED => Value::Real(self.widen(number)),
            Scalar::F32(number) => return self.columns.single(self.key, number),
            Scalar::F64(number) => Value::Real(number),
            Scalar::Text(text) | Scalar::Variant(text) => Value::Text(text),
            Scalar::Bytes(bytes) if C::ARE_TYPED => Value::Bytes(bytes),
            Scalar::Bytes(bytes) => Value::Text(as_text(self.key, bytes)?),
        };
        self.put(value)
    }

    #[inline(always)]
    fn integer<N: Integer>(&mut self, number: N) -> Done {
        match number.try_into() {
            Ok(number) => self.put(Value::Integer(number)),
            Err(_) => self.put(Value::Number(itoa::Buffer::new().format(number))),
        }
    }

    #[inline]
    fn display<T: Display + ?Sized>(&mut self, value: &T) -> Done {
        let mut text = std::mem::take(&mut self.buffers.text);
        text.clear();
        write!(text, "{value}").map_err(Mismatch::custom)?;
        let outcome = self.put(Value::Text(&text));
        self.buffers.text = text;
        outcome
    }

    fn variant(&mut self, index: u32, name: &'static str) -> Done {
        if IS_ITEM && !C::ARE_TYPED { self.columns.variant(index, name) } else { self.put_off() }
    }

    #[inline(always)]
    fn open(&mut self, _: Compound) -> Done {
        if IS_ITEM { Ok(()) } else { self.put_off() }
    }

    #[inline(always)]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        if self.is_row() { self.column(Key::None, value) } else { Ok(()) }
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        if self.is_row() { self.column(Key::Field(name), value) } else { Ok(()) }
    }

    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        if !self.is_row() {
            return Ok(());
        }
        let mut name = std::mem::take(&mut self.buffers.key);
        name.clear();
        let outcome = Part::<_, false>::new(self.buffers, &mut name, Key::None).walk(key);
        self.buffers.key = name;
        outcome
    }

    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        if !self.is_row() {
            return Ok(());
        }
        let name = std::mem::take(&mut self.buffers.key);
        let outcome = self.entry(Key::Entry(&name), value);
        self.buffers.key = name;
        outcome
    }

    #[inline(always)]
    fn omit(&mut self, name: &'static str) -> Done {
        if self.is_row() { self.columns.left_out(name) } else { Ok(()) }
    }

    #[inline(always)]
    fn wrapped<T: Serialize + ?Sized>(&mut self, is_some: bool, value: &T) -> Done {
        let is_one_value = if IS_ITEM { is_some } else { is_type::<T, serde_json::Value>() };
        if C::ARE_TYPED && (is_one_value || self.is_put_off) {
            return self.put_off();
        }
        self.is_some |= is_some;
        self.walk(value)
    }

    fn collection<I: IntoIterator<Item: Serialize>>(&mut self, values: I) -> Done {
        let is_bytes = C::ARE_TYPED && is_type::<I::Item, u8>();
        if IS_ITEM == is_bytes {
            return self.put_off();
        }
        if IS_ITEM {
            return values.into_iter().try_for_each(|value| self.entry(Key::None, &value));
        }
        let (mut bytes, mut unused) = (Bytes(&mut self.buffers.bytes), Flattener::default());
        bytes.0.clear();
        for byte in values {
            Part::<_, false>::new(&mut unused, &mut bytes, Key::None).walk(&byte)?;
        }
        self.columns.value(self.key, Value::Bytes(&self.buffers.bytes))
    }
}

/// Receives the key of a map.
impl Columns for String {
    fn value(&mut self, _: Key<'_>, value: Value<'_>) -> Done {
        match value {
            Value::Text(text) | Value::Number(text) => self.push_str(text),
            Value::Integer(number) => self.push_str(itoa::Buffer::new().format(number)),
            _ => return Err(Mismatch::custom("a column's name must be text or a whole number")),
        }
        Ok(())
    }
}

struct Bytes<'a>(&'a mut Vec<u8>);

impl Columns for Bytes<'_> {
    #[inline]
    fn value(&mut self, _: Key<'_>, value: Value<'_>) -> Done {
        if let Value::Integer(byte) = value {
            self.0.push(byte as u8);
        }
        Ok(())
    }
}
