//! CSV and other delimited text.

mod columns;
mod split;
mod table;

use std::marker::PhantomData;
use std::path::Path;

use serde::de::DeserializeOwned;

use self::split::{MAX_FIELDS, Split};
use self::table::{Header, Settings, Table};
use super::files::Files;
use super::parser::{Next, Options, Parser};
use super::text::{Extent, Text};
use crate::item::{Fault, Trail};
use crate::record::decode::{Cells, Locale};
use crate::record::{Cause, Mismatch, excerpt};
use crate::{Frame, RecordError, Result};

/// Reads CSV and other delimited text, one item a row.
///
/// ```
/// use batch_core::connectors::Csv;
///
/// #[derive(serde::Deserialize)]
/// struct Order {
///     id: u64,
///     unit_price: f64,
///     note: Option<String>,
/// }
///
/// let today = Csv::<Order>::from("orders.csv");
/// let german = Csv::<Order>::matching("in/*.csv").encoding("windows-1252").decimal_comma();
/// ```
///
/// The item's field names find the header, below any title, and the delimiter: a comma,
/// semicolon, tab or bar. `Unit Price` is `unit_price`, other columns are ignored, and a missing
/// one fails the step unless its field has `#[serde(default)]`. Empty rows are passed over.
///
/// An enum reads a file with several record types and no header: the first column names the
/// variant, and the others are its fields in order.
///
/// A restart goes on after the last committed row, and refuses if the text before it has changed.
pub struct Csv<T> {
    files: Files<CsvParser<T>>,
}

file_reader!(Csv<T>, item = T);

impl<T> Csv<T> {
    /// The ASCII character between fields, where the reader should not work it out.
    #[must_use]
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.files.parser.settings.delimiter = Some(delimiter);
        self
    }

    /// Reads a CSV file with not even a header as no items. By default that fails the step, since it
    /// is also what a failed export leaves.
    #[must_use]
    pub fn allow_empty(mut self) -> Self {
        self.files.options.allow_empty = true;
        self
    }

    /// The file has no header: its columns are the item's fields, in order.
    #[must_use]
    pub fn no_header(mut self) -> Self {
        self.files.parser.settings.header = Header::None;
        self
    }

    /// The file has no header, and these are the names of its columns. To replace a header that
    /// it has, add `.skip_lines(1)`.
    #[must_use]
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.files.parser.settings.header =
            Header::Given(names.into_iter().map(Into::into).collect());
        self
    }
}

pub(super) struct CsvParser<T> {
    settings: Settings,
    table: Table,
    cells: Cells,
    item: PhantomData<fn() -> T>,
}

impl<T> Default for CsvParser<T> {
    fn default() -> Self {
        let (settings, table, cells) = Default::default();
        Self { settings, table, cells, item: PhantomData }
    }
}

impl<T: DeserializeOwned> Parser for CsvParser<T> {
    type Item = T;

    fn start(&mut self, path: &Path, text: &mut Text, options: &Options) -> Result<Frame> {
        if options.allow_empty && text.peek_filled_line()?.is_none() {
            return Ok(Frame::lines());
        }
        self.table = Table::find::<T>(&self.settings, path, text, &options.locale)?;
        let opening = self.table.header.as_ref().map(|(header, _)| format!("{header}\n"));
        Ok(Frame { opening: opening.unwrap_or_default(), ..Frame::lines() })
    }

    #[inline]
    fn next(&mut self, text: &mut Text, options: &Options, trail: &mut Trail) -> Next<T> {
        let Some(extent) = self.split_next(text, trail)? else { return Ok(None) };
        let row = text.take(extent, trail)?;
        if !self.table.names.is_empty() {
            if self.cells.len() != self.table.names.len() {
                self.check_width(row)?;
            }
            if extent.lines > u64::from(extent.next > extent.length) {
                self.check_joined_rows(row, &options.locale)?;
            }
        }
        match self.table.read(row, &self.cells, &options.locale) {
            Ok(item) => Ok(Some(item)),
            Err(mismatch) => Err(self.fault(mismatch, text)),
        }
    }
}

impl<T: DeserializeOwned> CsvParser<T> {
    /// Finds the cells of the next row that is not blank.
    #[inline]
    fn split_next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<Extent> {
        let dialect = self.table.dialect;
        loop {
            match dialect.split(text.rest(), text.ended(), &mut self.cells) {
                Split::Row(row) if !dialect.is_blank(&text.rest().as_bytes()[..row.length]) => {
                    return Ok(Some(row));
                }
                Split::Row(row) if row.next == 0 => return Ok(None),
                Split::Row(blank) => text.pass(blank),
                Split::Incomplete => text.extend()?,
                Split::StrayQuote(row) => {
                    text.take(row, trail)?;
                    let reason =
                        "text follows a closing quote. Double each quote inside a quoted value";
                    return Err(RecordError::Malformed(reason.into()).into());
                }
                // No rule may skip these: where the next row starts is anyone's guess.
                Split::Unclosed(lines) => {
                    let reason = "a quote opens a value here and is not closed. Close it, and \
                                  double each quote inside the value";
                    return Err(text.error_on(text.line + lines, reason).into());
                }
                Split::TooWide => {
                    return Err(text
                        .error(format_args!("the row has more than {MAX_FIELDS} fields"))
                        .into());
                }
            }
        }
    }

    /// A row may lack only the unnamed columns at the end of the header. Even an empty field too
    /// many is a fault, because an unquoted delimiter has then moved the values before it.
    #[cold]
    fn check_width(&self, row: &str) -> Result<(), RecordError> {
        let (count, names) = (self.cells.len(), &self.table.names);
        let advice = match names.get(count..) {
            Some(lacking) if lacking.iter().all(|name| name.trim().is_empty()) => return Ok(()),
            Some(_) => "",
            None => ". A value with the separator in it needs quotes",
        };
        let (columns, row) = (names.len(), excerpt(row));
        Err(RecordError::Malformed(format!(
            "the row {row:?} has {count} fields, and there are {columns} columns{advice}"
        )))
    }

    /// An unclosed quote and a later value like `12"` make valid CSV out of the rows between them.
    /// The sign is a first and a last line that are each an item, of a type that not any text fits.
    fn check_joined_rows(&self, row: &str, locale: &Locale) -> Result<(), RecordError> {
        let table = &self.table;
        let last = &row[memchr::memrchr2(b'\n', b'\r', row.as_bytes()).map_or(0, |end| end + 1)..];
        let delimiters = memchr::memchr_iter(table.dialect.delimiter, last.as_bytes()).count();
        let any_text =
            || vec!["x"; table.names.len()].join(&char::from(table.dialect.delimiter).to_string());
        let first_is_data = || {
            let first = row.split(['\n', '\r']).next().unwrap_or_default();
            let (before, after) = first.rsplit_once('"').unwrap_or_default();
            [format!("{first}\""), format!("{before}{after}")]
                .iter()
                .any(|line| table.is_data::<T>(line, locale))
        };
        if delimiters == 0
            || delimiters + 1 < table.names.len()
            || !table.is_data::<T>(last, locale)
            || !first_is_data()
            || table.is_data::<T>(&any_text(), locale)
        {
            return Ok(());
        }
        Err(RecordError::Malformed(format!(
            "a quote on this line is not closed until the row {:?}. Close it, and double each \
             quote inside the value",
            excerpt(last)
        )))
    }

    /// A fault of the columns would recur on every row, so it ends the step.
    #[cold]
    fn fault(&self, mismatch: Mismatch, text: &Text) -> Fault<RecordError> {
        let (reason, advice) = match &*mismatch.0 {
            Cause::Missing(field) => (
                format!("there is no column `{field}`"),
                ". Add it, or mark the field `#[serde(default)]`",
            ),
            Cause::Unknown(..) | Cause::Twice(_) => (format!("the column {mismatch}"), ""),
            _ => return Fault::Record(mismatch.into()),
        };
        let line = self.table.header.as_ref().map_or(1, |(_, line)| *line);
        let names = excerpt(&self.table.names.join(", "));
        Fault::Fatal(
            text.error_on(line, format_args!("{reason}. The columns are: {names}{advice}")),
        )
    }
}
