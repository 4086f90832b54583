//! PostgreSQL's COPY. The binary form costs the server least, and serves for the common types while
//! every value plainly fits. Anything else goes as text, for the server to judge.

use std::fmt;
use std::io::{self, Write};

use jiff::civil::Date;
use postgres::types::Type;

use super::rejection::Rejection;
use super::shape::{Fields, RowSink, Shape};
use crate::database::postgresql::write::{base_type, check_fit, write_text};
use crate::database::postgresql::{EPOCH, PostgresDriver, explain};
use crate::record::Value;
use crate::{Error, Result};

/// The signature, no flags and no extension.
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: &[u8] = b"\xff\xff";
/// Small enough that the server works on one piece while the next is made.
const PIECE: usize = 32 << 10;

pub(super) struct Copy {
    text_sql: String,
    binary_sql: String,
    table: String,
    types: Vec<Type>,
    names: Vec<String>,
    /// Absent if some column's type has no binary form here.
    layouts: Option<Vec<Layout>>,
    /// A value had no binary form, and the server has refused nothing since.
    prefers_text: bool,
    buffer: Vec<u8>,
}

impl Copy {
    pub fn new(into: &str, table: &str, names: Vec<String>, types: Vec<Type>) -> Self {
        Self {
            text_sql: format!("COPY {into} FROM STDIN"),
            binary_sql: format!("COPY {into} FROM STDIN (FORMAT binary)"),
            table: table.to_owned(),
            layouts: types.iter().map(Layout::of).collect(),
            types,
            names,
            prefers_text: false,
            buffer: Vec::new(),
        }
    }

    /// Sends the first items, as far as they have this shape, and returns their number.
    pub fn send<T: Fields>(
        &mut self,
        items: &[T],
        shape: &mut Shape,
        driver: &PostgresDriver,
    ) -> Result<usize, Rejection> {
        let mut sent = 0;
        let outcome = self.send_counting(items, shape, driver, &mut sent);
        // One huge row must not leave its mark on each of the plans.
        self.buffer.clear();
        self.buffer.shrink_to(2 * PIECE);
        outcome.map(|()| sent).map_err(|mut rejection| {
            self.prefers_text = false;
            rejection.suspect = rejection.suspect.map(|index| sent + index);
            rejection
        })
    }

    fn send_counting<T: Fields>(
        &mut self,
        items: &[T],
        shape: &mut Shape,
        driver: &PostgresDriver,
        sent: &mut usize,
    ) -> Result<(), Rejection> {
        if let Some(layouts) = self.layouts.as_ref().filter(|_| !self.prefers_text) {
            let mut is_possible = true;
            let stream = Stream {
                sql: &self.binary_sql,
                table: &self.table,
                header: BINARY_HEADER,
                trailer: BINARY_TRAILER,
            };
            *sent = stream.send(items, &mut self.buffer, driver, |item, output| {
                // PostgreSQL allows a table 1600 columns.
                output.extend((layouts.len() as u16).to_be_bytes());
                let mut row = BinaryRow {
                    start: output.len(),
                    output,
                    layouts,
                    is_possible: &mut is_possible,
                };
                Ok(item.fill(shape, &mut row)? && is_possible)
            })?;
            if is_possible {
                return Ok(());
            }
            self.prefers_text = true;
        }
        let stream = Stream { sql: &self.text_sql, table: &self.table, header: b"", trailer: b"" };
        *sent += stream.send(&items[*sent..], &mut self.buffer, driver, |item, output| {
            let has_shape = item.fill(
                shape,
                &mut TextRow {
                    start: output.len(),
                    output,
                    types: &self.types,
                    names: &self.names,
                },
            )?;
            output.push(b'\n');
            Ok(has_shape)
        })?;
        Ok(())
    }
}

/// One COPY statement.
struct Stream<'a> {
    sql: &'a str,
    table: &'a str,
    header: &'a [u8],
    trailer: &'a [u8],
}

impl Stream<'_> {
    /// Sends items until `append` declines one, and returns their number.
    fn send<T>(
        &self,
        items: &[T],
        buffer: &mut Vec<u8>,
        driver: &PostgresDriver,
        mut append: impl FnMut(&T, &mut Vec<u8>) -> Result<bool>,
    ) -> Result<usize, Rejection> {
        let prepared = driver.prepare(self.sql)?;
        let mut client = driver.client()?;
        let mut writer = client.copy_in(&prepared.statement)?;
        let mut sent = 0;
        buffer.clear();
        buffer.extend(self.header);
        for item in items {
            let start = buffer.len();
            if !append(item, buffer).map_err(|error| Rejection::at(sent, error))? {
                buffer.truncate(start);
                break;
            }
            sent += 1;
            if buffer.len() >= PIECE {
                writer.write_all(buffer).and_then(|()| writer.flush()).map_err(explain_io)?;
                buffer.clear();
            }
        }
        buffer.extend(self.trailer);
        writer.write_all(buffer).map_err(explain_io)?;
        writer.finish().map_err(|error| Rejection::of_copy(error, self.table))?;
        Ok(sent)
    }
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

struct BinaryRow<'a> {
    output: &'a mut Vec<u8>,
    start: usize,
    layouts: &'a [Layout],
    is_possible: &'a mut bool,
}

impl RowSink for BinaryRow<'_> {
    #[inline(always)]
    fn put(&mut self, field: usize, value: Value<'_>) -> Result<()> {
        *self.is_possible &= self.layouts[field].append(value, self.output).is_some();
        Ok(())
    }

    fn clear(&mut self) {
        self.output.truncate(self.start);
    }
}

struct TextRow<'a> {
    output: &'a mut Vec<u8>,
    start: usize,
    types: &'a [Type],
    names: &'a [String],
}

impl RowSink for TextRow<'_> {
    fn put(&mut self, field: usize, value: Value<'_>) -> Result<()> {
        if field > 0 {
            self.output.push(b'\t');
        }
        match value {
            Value::Null => self.output.extend(br"\N"),
            _ => {
                check_fit(value, &self.types[field], || self.names[field].clone())?;
                write_text(value, &self.types[field], &mut Escaping(self.output))
                    .map_err(Error::new)?
            }
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.output.truncate(self.start);
    }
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
