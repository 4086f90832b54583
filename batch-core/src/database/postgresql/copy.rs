//! PostgreSQL's COPY. The binary form costs the server least, and serves for the common types while
//! every value plainly fits. Anything else goes as text, for the server to judge.

use std::fmt;
use std::io::{self, Write};

use jiff::civil::Date;
use postgres::types::Type;

use super::connection::PostgresConnection;
use super::errors::explain;
use super::loader::SendError;
use super::read::EPOCH;
use super::write::{base_type, check_fit, write_text};
use crate::database::driver::{Batch, Rejection};
use crate::record::Value;
use crate::{Error, Result};

/// The signature, no flags and no extension.
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: &[u8] = b"\xff\xff";
/// Small enough that the server works on one piece while the next is made.
const PIECE: usize = 32 << 10;

pub(super) struct Copy {
    sql: String,
    types: Vec<Type>,
    names: Vec<String>,
    /// Absent if some column's type has no binary form here.
    layouts: Option<Vec<Layout>>,
    /// A value had no binary form, and the server has refused nothing since.
    pub prefers_text: bool,
    /// The rows of the latest batch that went in binary, before the rest went as text.
    pub sent: usize,
}

impl Copy {
    pub fn new(into: &str, names: Vec<String>, types: Vec<Type>) -> Self {
        let (sql, layouts) =
            (format!("COPY {into} FROM STDIN"), types.iter().map(Layout::of).collect());
        Self { sql, types, names, layouts, prefers_text: false, sent: 0 }
    }

    pub fn send(&mut self, batch: Batch<'_>, raw: &PostgresConnection) -> Result<(), SendError> {
        let width = self.types.len();
        self.sent = 0;
        if let Some(layouts) = self.layouts.as_ref().filter(|_| !self.prefers_text) {
            let sql = format!("{} (FORMAT binary)", self.sql);
            let ends = [BINARY_HEADER, BINARY_TRAILER];
            self.sent = stream(&sql, ends, 0..batch.rows(), raw, |row, output| {
                // PostgreSQL allows a table 1600 columns.
                output.extend((width as u16).to_be_bytes());
                let mut columns = layouts.iter().zip(row * width..);
                Ok(columns
                    .all(|(layout, index)| layout.append(batch.value(index), output).is_some()))
            })?;
        }
        if self.sent == batch.rows() {
            return Ok(());
        }
        self.prefers_text = true;
        stream(&self.sql, [b"", b""], self.sent..batch.rows(), raw, |row, output| {
            for (column, of) in self.types.iter().enumerate() {
                match batch.value(row * width + column) {
                    Value::Null => output.extend(br"\N"),
                    value => {
                        check_fit(value, of, || self.names[column].clone())?;
                        write_text(value, of, &mut Escaping(output)).map_err(Error::new)?;
                    }
                }
                output.push(if column + 1 < width { b'\t' } else { b'\n' });
            }
            Ok(true)
        })
        .map(drop)
    }
}

/// One COPY statement. Sends rows until `append` declines one, and returns the index of that.
fn stream(
    sql: &str,
    [header, trailer]: [&[u8]; 2],
    mut rows: std::ops::Range<usize>,
    raw: &PostgresConnection,
    mut append: impl FnMut(usize, &mut Vec<u8>) -> Result<bool>,
) -> Result<usize, SendError> {
    let statement = raw.prepare(sql)?;
    let mut client = raw.client()?;
    let mut writer = client.copy_in(&*statement)?;
    let mut buffer = Vec::with_capacity(PIECE + PIECE / 4);
    buffer.extend(header);
    for row in rows.clone() {
        let start = buffer.len();
        if !append(row, &mut buffer)
            .map_err(|error| SendError::Client(Rejection::at(row, error)))?
        {
            buffer.truncate(start);
            rows.end = row;
            break;
        }
        if buffer.len() >= PIECE {
            writer.write_all(&buffer).and_then(|()| writer.flush()).map_err(explain_io)?;
            buffer.clear();
        }
    }
    buffer.extend(trailer);
    writer.write_all(&buffer).map_err(explain_io)?;
    writer.finish()?;
    Ok(rows.end)
}

fn explain_io(error: io::Error) -> Error {
    error.downcast().map_or_else(Error::from, explain)
}

#[derive(Clone, Copy)]
enum Layout {
    Int2,
    Int4,
    Int8,
    Float8,
    Bool,
    Text,
    Date,
    Bytes,
}

impl Layout {
    fn of(column: &Type) -> Option<Self> {
        Some(match *base_type(column) {
            Type::INT2 => Self::Int2,
            Type::INT4 => Self::Int4,
            Type::INT8 => Self::Int8,
            Type::FLOAT8 => Self::Float8,
            Type::BOOL => Self::Bool,
            Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::JSON => Self::Text,
            Type::DATE => Self::Date,
            Type::BYTEA => Self::Bytes,
            _ => return None,
        })
    }

    #[inline(always)]
    fn append(self, value: Value<'_>, output: &mut Vec<u8>) -> Option<()> {
        match (value, self) {
            (Value::Null, _) => output.extend((-1i32).to_be_bytes()),
            (Value::Integer(number), Self::Int8) => sized(&number.to_be_bytes(), output)?,
            (Value::Integer(number), Self::Int4) => {
                sized(&i32::try_from(number).ok()?.to_be_bytes(), output)?
            }
            (Value::Integer(number), Self::Int2) => {
                sized(&i16::try_from(number).ok()?.to_be_bytes(), output)?
            }
            (Value::Real(number), Self::Float8) => sized(&number.to_be_bytes(), output)?,
            (Value::Bool(value), Self::Bool) => sized(&[value.into()], output)?,
            (Value::Text(text) | Value::Json(text), Self::Text) => sized(text.as_bytes(), output)?,
            (Value::Text(text), Self::Date) => {
                sized(&days_since_epoch(text)?.to_be_bytes(), output)?
            }
            (Value::Bytes(bytes), Self::Bytes) => sized(bytes, output)?,
            _ => return None,
        }
        Some(())
    }
}

#[inline(always)]
fn sized(bytes: &[u8], output: &mut Vec<u8>) -> Option<()> {
    output.extend_from_slice(&i32::try_from(bytes.len()).ok()?.to_be_bytes());
    output.extend_from_slice(bytes);
    Some(())
}

fn days_since_epoch(text: &str) -> Option<i32> {
    let date = text
        .parse()
        .ok()
        .filter(|date: &Date| text.len() == "2000-01-01".len() && date.year() > 0)?;
    i32::try_from(date.duration_since(EPOCH).as_hours() / 24).ok()
}

struct Escaping<'a>(&'a mut Vec<u8>);

impl fmt::Write for Escaping<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let mut rest = text.as_bytes();
        while let Some(at) = rest.iter().position(|&byte| byte == b'\\' || byte < b' ') {
            let byte = rest[at];
            self.0.extend_from_slice(&rest[..at]);
            self.0.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]);
            rest = &rest[at + 1..];
        }
        self.0.extend_from_slice(rest);
        Ok(())
    }
}
