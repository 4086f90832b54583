use std::path::Path;

use serde::Serialize;
use serde::ser::Error as _;

use super::CsvHeader;
use crate::format::{BuiltIn, Encoder, Framing, TextStyle, Written};
use crate::record::flatten::{Columns, Key};
use crate::record::walk::Done;
use crate::record::{Flattener, Mismatch, Value};
use crate::{Error, Result};

/// The format of [`CsvWriter`](crate::connectors::CsvWriter).
#[derive(Clone, Debug, Default)]
pub struct CsvFormat {
    pub(crate) chosen_delimiter: Option<char>,
    pub(crate) spreadsheet: bool,
    pub(crate) header: CsvHeader,
    quoter: Quoter,
    flattener: Flattener,
}

#[derive(Clone, Debug)]
struct Quoter {
    delimiter: u8,
    spreadsheet: bool,
    needs_quotes: [bool; 256],
}

/// The state is the first item's keys, which are empty for values that have none.
impl<T: Serialize> Encoder<T> for CsvFormat {
    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn prepare(&mut self, path: &Path) -> Result<()> {
        let is_tsv = BuiltIn::of(path) == Some(BuiltIn::Tsv);
        let delimiter = self.chosen_delimiter.unwrap_or(if is_tsv { '\t' } else { ',' });
        // These can be part of a number or of `true`, which are never quoted.
        let is_taken = delimiter.is_ascii_alphanumeric() || "\"\r\n.+-".contains(delimiter);
        if is_taken || !delimiter.is_ascii() {
            return Err(Error::new(format!(
                "{}: {delimiter:?} cannot be a delimiter. Use an ASCII character such as ',', ';', \
                 '|' or a tab",
                path.display()
            )));
        }
        self.quoter = Quoter::new(delimiter as u8, self.spreadsheet);
        Ok(())
    }

    fn wants_byte_order_mark(&self) -> bool {
        self.spreadsheet
    }

    fn opening(
        &mut self,
        first: Option<&T>,
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written<Vec<String>> {
        let mut keys = Keys::default();
        if let Some(item) = first {
            self.flattener.write(item, &mut keys)?;
        }
        let names = match &self.header {
            CsvHeader::Given(names) if first.is_some() && names.len() != keys.names.len() => {
                let (names, fields) = (names.len(), keys.names.len());
                let message =
                    format!("`columns` has {names} names, but an item has {fields} fields");
                return Err(Error::new(message).into());
            }
            CsvHeader::Given(names) => names.as_slice(),
            CsvHeader::FieldNames if keys.names.iter().any(|key| !key.is_empty()) => {
                keys.names.as_slice()
            }
            _ => &[],
        };
        if !names.is_empty() {
            let mut line = Line::new(&self.quoter, &[], false, out);
            names.iter().try_for_each(|name| line.value(Key::None, Value::Text(name)))?;
            line.end(style)?;
        } else if first.is_none() && self.header == CsvHeader::FieldNames {
            // A header with no names. Readers take a file of no bytes for a failed transfer.
            style.end_line(out);
        }
        Ok(keys.names)
    }

    #[inline]
    fn item(
        &mut self,
        item: &T,
        _: bool,
        keys: &[String],
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written {
        let has_header = match &self.header {
            CsvHeader::FieldNames => keys.iter().any(|key| !key.is_empty()),
            header => *header != CsvHeader::None,
        };
        let mut line = Line::new(&self.quoter, keys, has_header, out);
        self.flattener.write(item, &mut line)?;
        Ok(line.end(style)?)
    }
}

#[derive(Default)]
struct Keys {
    names: Vec<String>,
    /// The variants of an enum differ in their fields, so those cannot name the columns.
    is_enum: bool,
}

impl Columns for Keys {
    fn variant(&mut self, _: u32, name: &'static str) -> Done {
        self.is_enum = true;
        self.value(Key::None, Value::Text(name))
    }

    fn value(&mut self, key: Key<'_>, _: Value<'_>) -> Done {
        self.names.push(key.name().filter(|_| !self.is_enum).unwrap_or_default().to_owned());
        Ok(())
    }
}

/// One line being written. Each field is followed by a delimiter until `end`.
struct Line<'a> {
    quoter: &'a Quoter,
    keys: &'a [String],
    has_header: bool,
    out: &'a mut Vec<u8>,
    start: usize,
    fields: usize,
    /// The entries of a map that came before their turn, by column.
    early: Vec<Vec<u8>>,
    is_map: bool,
}

impl<'a> Line<'a> {
    #[inline]
    fn new(quoter: &'a Quoter, keys: &'a [String], has_header: bool, out: &'a mut Vec<u8>) -> Self {
        let start = out.len();
        Self { quoter, keys, has_header, out, start, fields: 0, early: Vec::new(), is_map: false }
    }

    #[cold]
    fn out_of_turn(&mut self, key: Key<'_>, value: Value<'_>) -> Done {
        let name = key.name().unwrap_or_default();
        let column = self.keys.iter().skip(self.fields).position(|key| key == name);
        let (Key::Entry(_), Some(column)) = (key, column) else { return Err(self.mismatch()) };
        self.early.resize(self.keys.len(), Vec::new());
        self.quoter.write(value, &mut self.early[self.fields + column]);
        Ok(())
    }

    #[cold]
    fn mismatch(&self) -> Mismatch {
        Mismatch::custom(format_args!(
            "this item's fields are not those of the file's first item ({}). Give all items the \
             same fields, or make them the variants of an enum",
            self.keys.join(", ")
        ))
    }

    #[inline]
    fn end(mut self, style: TextStyle) -> Done {
        if self.is_map {
            self.fill_in();
        }
        if self.has_header && self.fields != self.keys.len() {
            return Err(self.mismatch());
        }
        let is_blank = |byte: &u8| *byte == self.quoter.delimiter || byte.is_ascii_whitespace();
        if self.out[self.start..].iter().all(is_blank) {
            self.quote_first_field();
        }
        self.out.pop();
        style.end_line(self.out);
        Ok(())
    }

    /// Adds the entries that came early, and an empty field for each that did not come.
    fn fill_in(&mut self) {
        for column in self.fields..self.keys.len() {
            match self.early.get(column).filter(|field| !field.is_empty()) {
                Some(field) => self.out.extend_from_slice(field),
                None => self.out.push(self.quoter.delimiter),
            }
            self.fields += 1;
        }
    }

    /// Readers pass over a row that looks empty.
    #[cold]
    fn quote_first_field(&mut self) {
        if self.fields == 0 {
            self.out.push(self.quoter.delimiter);
        }
        let length = memchr::memchr(self.quoter.delimiter, &self.out[self.start..]).unwrap_or(0);
        self.out.insert(self.start + length, b'"');
        self.out.insert(self.start, b'"');
    }
}

impl Columns for Line<'_> {
    fn single(&mut self, key: Key<'_>, number: f32) -> Done {
        self.value(key, Value::Number(zmij::Buffer::new().format(number)))
    }

    #[cold]
    fn empty_text(&mut self, key: Key<'_>) -> Done {
        // As a number, it is written as it stands.
        self.value(key, Value::Number("\"\""))
    }

    #[inline(always)]
    fn value(&mut self, key: Key<'_>, value: Value<'_>) -> Done {
        let is_entry = matches!(key, Key::Entry(_));
        // A map's order may differ from item to item, so it needs the keys even with no header.
        if let Some(name) = key.name()
            && (self.has_header || is_entry)
            && self.keys.first().is_some_and(|first| !first.is_empty())
        {
            self.is_map = is_entry;
            if self.keys.get(self.fields).is_none_or(|expected| expected != name) {
                return self.out_of_turn(key, value);
            }
        }
        self.quoter.write(value, self.out);
        self.fields += 1;
        Ok(())
    }
}

impl Default for Quoter {
    fn default() -> Self {
        Self::new(b',', false)
    }
}

impl Quoter {
    fn new(delimiter: u8, spreadsheet: bool) -> Self {
        let mut needs_quotes = [spreadsheet; 256];
        for byte in [delimiter, b'"', b'\r', b'\n'] {
            needs_quotes[usize::from(byte)] = true;
        }
        Self { delimiter, spreadsheet, needs_quotes }
    }

    /// Appends a field and a delimiter.
    #[inline(always)]
    fn write(&self, value: Value<'_>, out: &mut Vec<u8>) {
        match value {
            Value::Null => {}
            Value::Text(text) | Value::Json(text) => self.write_text(text, out),
            Value::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Value::Number(digits) => out.extend_from_slice(digits.as_bytes()),
            Value::Integer(number) => {
                out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes())
            }
            Value::Real(number) => {
                out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes())
            }
            Value::Bytes(_) => unreachable!("columns of text are given no bytes"),
        }
        out.push(self.delimiter);
    }

    fn write_text(&self, text: &str, out: &mut Vec<u8>) {
        if !text.bytes().fold(false, |found, byte| found | self.needs_quotes[usize::from(byte)]) {
            return out.extend_from_slice(text.as_bytes());
        }
        out.push(b'"');
        if self.spreadsheet && is_formula(text) {
            out.push(b'\'');
        }
        let mut rest = text.as_bytes();
        while let Some(quote) = memchr::memchr(b'"', rest) {
            out.extend_from_slice(&rest[..=quote]);
            out.push(b'"');
            rest = &rest[quote + 1..];
        }
        out.extend_from_slice(rest);
        out.push(b'"');
    }
}

fn is_formula(text: &str) -> bool {
    // Exact decimals come as text, and a negative amount must stay a number.
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_amount = text.strip_prefix('-').is_some_and(|rest| rest.splitn(2, '.').all(is_digits));
    let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    !is_amount && (text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(signs))
}
