//! Values in the forms that the server reads. Text is the general one: the server's own parser then
//! decides what fits a column, whatever its type.

use std::fmt::{self, Write};

use bytes::BytesMut;
use postgres::types::{Format, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::BoxError;
use crate::database::Value;

/// The type under any domains.
pub(crate) fn base_type(mut of: &Type) -> &Type {
    while let Kind::Domain(under) = of.kind() {
        of = under;
    }
    of
}

/// Writes a value that is not NULL as the server's input text for a column of this type.
pub(crate) fn write_text(value: Value<'_>, column: &Type, output: &mut impl Write) -> fmt::Result {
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
                Ok(list) => write_array(&list, output),
                Err(_) => output.write_str(text),
            }
        }
        (Value::Text(text), _) => output.write_str(text),
        (other, _) => write!(output, "{other}"),
    }
}

fn write_array(value: &serde_json::Value, output: &mut impl Write) -> fmt::Result {
    match value {
        serde_json::Value::Null => output.write_str("NULL"),
        serde_json::Value::Array(elements) => {
            output.write_char('{')?;
            for (index, element) in elements.iter().enumerate() {
                output.write_str(if index == 0 { "" } else { "," })?;
                write_array(element, output)?;
            }
            output.write_char('}')
        }
        other => {
            let text = other.as_str().map_or_else(|| other.to_string(), str::to_owned);
            write!(output, "\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
        }
    }
}

#[derive(Debug)]
pub(crate) struct Parameter<'a>(pub Value<'a>);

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
