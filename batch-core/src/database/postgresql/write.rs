//! Values in the forms that the server reads. Text is the general one: the server's own parser then
//! decides what fits a column, whatever its type.

use std::fmt::{self, Write};

use bytes::BytesMut;
use postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};
use serde_json::value::RawValue;

use crate::BoxError;
use crate::record::Value;

/// The type under any domains.
pub(super) fn base_type(mut of: &Type) -> &Type {
    while let Kind::Domain(under) = of.kind() {
        of = under;
    }
    of
}

/// Writes a value that is not NULL as the server's input text for a column of this type.
pub(super) fn write_text(value: Value<'_>, column: &Type, output: &mut impl Write) -> fmt::Result {
    match (value, base_type(column)) {
        (Value::Bool(value), &(Type::INT2 | Type::INT4 | Type::INT8 | Type::NUMERIC)) => {
            write!(output, "{}", u8::from(value))
        }
        (Value::Integer(number), _) => output.write_str(itoa::Buffer::new().format(number)),
        (Value::Text(text) | Value::Json(text), &Type::BYTEA) => {
            write!(output, "{}", Value::Bytes(text.as_bytes()))
        }
        (Value::Json(text), column) if matches!(column.kind(), Kind::Array(_)) => {
            match serde_json::from_str(text) {
                Ok(list) => write_array(list, output),
                Err(_) => output.write_str(text),
            }
        }
        (Value::Text(text), _) => output.write_str(text),
        (other, _) => write!(output, "{other}"),
    }
}

/// Takes the elements as their text, since a `serde_json::Value` would round long numbers.
fn write_array(value: &RawValue, output: &mut impl Write) -> fmt::Result {
    let json = value.get();
    if let Some(elements) = elements_of(json) {
        output.write_char('{')?;
        for (index, element) in elements.into_iter().enumerate() {
            output.write_str(if index == 0 { "" } else { "," })?;
            write_array(element, output)?;
        }
        return output.write_char('}');
    }
    if json == "null" {
        return output.write_str("NULL");
    }
    let text = string_in(json);
    write!(
        output,
        "\"{}\"",
        text.as_deref().unwrap_or(json).replace('\\', r"\\").replace('"', "\\\"")
    )
}

fn elements_of(json: &str) -> Option<Vec<&RawValue>> {
    json.starts_with('[').then(|| serde_json::from_str(json).ok())?
}

fn string_in(json: &str) -> Option<String> {
    json.starts_with('"').then(|| serde_json::from_str(json).ok())?
}

/// Refuses a value that the server would take, and change.
#[inline]
pub(super) fn check_fit(
    value: Value<'_>,
    column: &Type,
    name: impl FnOnce() -> String,
) -> crate::Result<()> {
    match is_rounded(value, column) {
        true => Err(value.misfit(&name(), Value::ROUNDED)),
        false => Ok(()),
    }
}

fn is_rounded(value: Value<'_>, column: &Type) -> bool {
    let column = base_type(column);
    match (value, column) {
        (Value::Json(json), &(Type::FLOAT4_ARRAY | Type::FLOAT8_ARRAY)) => {
            let Kind::Array(element) = column.kind() else { return false };
            match elements_of(json) {
                Some(all) => all.iter().any(|one| is_rounded(Value::Json(one.get()), column)),
                // A float is written with a point or an exponent.
                None => {
                    !json.contains('.') && is_rounded(Value::Text(json.trim_matches('"')), element)
                }
            }
        }
        (_, &Type::FLOAT4) => value.is_rounded_by_f32(),
        (_, &Type::FLOAT8) => value.is_rounded_by_f64(),
        _ => false,
    }
}

#[derive(Debug)]
pub(super) struct Parameter<'a>(pub Value<'a>);

impl ToSql for Parameter<'_> {
    fn to_sql(&self, column: &Type, output: &mut BytesMut) -> Result<IsNull, BoxError> {
        if self.0 == Value::Null {
            return Ok(IsNull::Yes);
        }
        write_text(self.0, column, output)?;
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
