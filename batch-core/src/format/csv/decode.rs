//! From rows to items.

use serde::de::DeserializeOwned;

use super::split::{MAX_FIELDS, Split};
use super::table::{Settings, Table};
use crate::error::Fault;
use crate::format::columns::columns_problem;
use crate::format::{Decoder, Extent, Next, ReadOptions, Text, Trail};
use crate::record::decode::{Cells, Locale};
use crate::record::{Mismatch, excerpt};
use crate::{Frame, RecordError, Result};

#[derive(Default)]
pub struct CsvDecoder {
    pub(crate) settings: Settings,
    table: Table,
    cells: Cells,
    locale: Locale,
}

impl<T: DeserializeOwned> Decoder<T> for CsvDecoder {
    fn start(&mut self, text: &mut Text, options: &ReadOptions) -> Result<Frame> {
        self.locale = options.locale.clone();
        if options.allow_empty && text.peek_filled_line()?.is_none() {
            return Ok(Frame::lines());
        }
        self.table = Table::find::<T>(&self.settings, text, &options.locale)?;
        let opening = self.table.header.as_ref().map(|(header, _)| format!("{header}\n"));
        Ok(Frame { opening: opening.unwrap_or_default(), ..Frame::lines() })
    }

    #[inline]
    fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<T> {
        let Some(extent) = self.split_next(text, trail)? else { return Ok(None) };
        let row = text.take(extent, trail)?;
        if !self.table.names.is_empty() {
            if self.cells.len() != self.table.names.len() {
                self.check_width(row)?;
            }
            if extent.lines > u64::from(extent.next > extent.length) {
                self.check_joined_rows::<T>(row)?;
            }
        }
        match self.table.read(row, &self.cells, &self.locale) {
            Ok(item) => Ok(Some(item)),
            Err(mismatch) => Err(self.fault(mismatch, text)),
        }
    }
}

impl CsvDecoder {
    /// Finds the cells of the next row that is not blank.
    #[inline]
    fn split_next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<Extent> {
        let splitter = self.table.splitter;
        loop {
            match splitter.split(text.rest(), text.ended(), &mut self.cells) {
                Split::Row(row) if !splitter.is_blank(&text.rest().as_bytes()[..row.length]) => {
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
    fn check_joined_rows<T: DeserializeOwned>(&self, row: &str) -> Result<(), RecordError> {
        let Self { table, locale, .. } = self;
        let last = &row[memchr::memrchr2(b'\n', b'\r', row.as_bytes()).map_or(0, |end| end + 1)..];
        let delimiters = memchr::memchr_iter(table.splitter.delimiter, last.as_bytes()).count();
        let any_text =
            || vec!["x"; table.names.len()].join(&char::from(table.splitter.delimiter).to_string());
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
        let line = self.table.header.as_ref().map_or(1, |(_, line)| *line);
        match columns_problem(&mismatch, &self.table.names) {
            Some(problem) => Fault::Fatal(text.error_on(line, problem)),
            None => Fault::Record(mismatch.into()),
        }
    }
}
