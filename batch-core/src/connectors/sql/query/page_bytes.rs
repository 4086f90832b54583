//! A page of rows as bytes. Copies in this form outlast a restart, so it must keep decoding.
//!
//! It is a list of values: the number of columns, their names, and then row after row. Each is a
//! byte for its kind, four for its length, and its content.

use crate::record::{Rows, Value};
use crate::{Error, Result};

pub(super) fn encode(page: &Rows) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(page.values().size());
    let count = Value::Integer(page.columns().len() as i64);
    let names = page.columns().iter().map(|name| Value::Text(name));
    let values = (0..page.values().len()).map(|index| page.values().get(index));
    for value in [count].into_iter().chain(names).chain(values) {
        let (kind, content): (u8, &[u8]) = match value {
            Value::Null => (b'0', &[]),
            Value::Bool(value) => (b'?', &[value.into()]),
            Value::Integer(number) => (b'i', &number.to_le_bytes()),
            Value::Real(number) => (b'r', &number.to_le_bytes()),
            Value::Number(digits) => (b'n', digits.as_bytes()),
            Value::Text(text) => (b't', text.as_bytes()),
            Value::Json(text) => (b'j', text.as_bytes()),
            Value::Bytes(bytes) => (b'b', bytes),
        };
        bytes.push(kind);
        // Neither database has a value of 4 GB.
        bytes.extend((content.len() as u32).to_le_bytes());
        bytes.extend_from_slice(content);
    }
    bytes
}

/// Replaces `page` with the one that was encoded.
pub(super) fn decode(bytes: &[u8], page: &mut Rows) -> Result<()> {
    read_page(bytes, page).ok_or_else(|| Error::new("the copy of the query's rows is damaged"))
}

fn read_page(mut bytes: &[u8], page: &mut Rows) -> Option<()> {
    page.clear();
    let Value::Integer(count) = read_value(&mut bytes)? else { return None };
    let names = (0..count).map(|_| Some(read_value(&mut bytes)?.to_string()));
    *page.columns_mut() = names.collect::<Option<_>>()?;
    while !bytes.is_empty() {
        page.values_mut().push(read_value(&mut bytes)?);
    }
    Some(())
}

fn read_value<'a>(bytes: &mut &'a [u8]) -> Option<Value<'a>> {
    let (&[kind, length @ ..], rest) = bytes.split_first_chunk::<5>()?;
    let (content, rest) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
    *bytes = rest;
    let text = || str::from_utf8(content).ok();
    Some(match kind {
        b'0' => Value::Null,
        b'?' => Value::Bool(content == [1]),
        b'i' => Value::Integer(i64::from_le_bytes(content.try_into().ok()?)),
        b'r' => Value::Real(f64::from_le_bytes(content.try_into().ok()?)),
        b'n' => Value::Number(text()?),
        b't' => Value::Text(text()?),
        b'j' => Value::Json(text()?),
        b'b' => Value::Bytes(content),
        _ => return None,
    })
}
