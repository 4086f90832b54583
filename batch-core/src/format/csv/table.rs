//! Working out, from the top of a file and the item type, its delimiter and its header.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::CsvHeader;
use super::split::{Split, Splitter};
use crate::format::columns::map_columns;
use crate::format::{BuiltIn, Extent, Text};
use crate::record::decode::{Cells, Locale, Mapping, TextRow};
use crate::record::{DataType, Mismatch, Names, Schema, excerpt, find_name};
use crate::{Error, Result};

/// How many lines are searched for the header, or sampled where there is none.
const TOP_LINES: usize = 100;
const TOP_BYTES: usize = 60_000;

/// What the user said about the file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub delimiter: Option<char>,
    pub header: CsvHeader,
}

/// How the rows of one file are read.
pub(super) struct Table {
    pub splitter: Splitter,
    /// Empty if the columns have none.
    pub names: Vec<String>,
    pub mapping: Mapping,
    /// The header as it stands in the file, and its line.
    pub header: Option<(String, u64)>,
}

impl Default for Table {
    fn default() -> Self {
        let splitter = Splitter::new(b',');
        Self { splitter, names: Vec::new(), mapping: Mapping::InOrder { spare: 0 }, header: None }
    }
}

/// A row near the top, as one splitter reads it.
struct Candidate {
    /// What lies above it.
    above: Extent,
    extent: Extent,
    splitter: Splitter,
    values: Vec<String>,
}

impl Table {
    /// Leaves the text at the first row of data.
    pub fn find<T: DeserializeOwned>(
        settings: &Settings,
        text: &mut Text,
        locale: &Locale,
    ) -> Result<Self> {
        let delimiters = delimiters(settings, text)?;
        text.fill_or_settle(TOP_BYTES, |top| top.lines().nth(TOP_LINES).is_some())?;
        let schema = Schema::of::<T>();
        match (&settings.header, &schema.data_type) {
            (_, DataType::Enum(_)) => Ok(Self::unnamed(text, &delimiters, None, schema.names)),
            (CsvHeader::None, _) => Ok(Self::unnamed(text, &delimiters, width(&schema), &[])),
            (CsvHeader::Given(names), _) => {
                let mut table = Self::unnamed(text, &delimiters, Some(names.len()), &[]);
                let Mapping::InOrder { spare } = table.mapping else { return Ok(table) };
                table.names = names.iter().cloned().chain(vec![String::new(); spare]).collect();
                table.mapping =
                    map_columns(&schema, &table.names).map_err(|reason| text.error(reason))?;
                Ok(table)
            }
            // What `CsvWriter` writes for no items: a header with no names, and no rows.
            (CsvHeader::FieldNames, _) if matches!(text.rest(), "\n" | "\r\n") => {
                Ok(Self::default())
            }
            (CsvHeader::FieldNames, _) => {
                Self::with_header::<T>(text, &delimiters, &schema, locale)
            }
        }
    }

    #[inline(always)]
    pub fn read<T: DeserializeOwned>(
        &self,
        text: &str,
        cells: &Cells,
        locale: &Locale,
    ) -> Result<T, Mismatch> {
        TextRow { text, cells, names: &self.names, mapping: &self.mapping, locale }.read()
    }

    /// Whether a line that is not taken as a row would make an item if it were.
    pub fn is_data<T: DeserializeOwned>(&self, line: &str, locale: &Locale) -> bool {
        let mut cells = Cells::default();
        matches!(self.splitter.split(line, true, &mut cells), Split::Row(_))
            && cells.len() == self.names.len()
            && cells.iter(line).filter(|value| !value.trim().is_empty()).count() * 2 > cells.len()
            && self.read::<T>(line, &cells, locale).is_ok()
    }

    fn with_header<T: DeserializeOwned>(
        text: &mut Text,
        delimiters: &[u8],
        schema: &Schema,
        locale: &Locale,
    ) -> Result<Self> {
        let header = find_header(text, delimiters, schema.names)?;
        let line = text.line + header.above.lines;
        // Its names would be found all the same, and every value would be full of NULs.
        if header.values.iter().any(|name| name.contains('\0')) {
            return Err(text.error_on(line, "the header has NULs in it, like UTF-16 with no byte-order mark. Name the encoding, as \
                 in `.encoding(\"utf-16le\")`"));
        }
        let mapping =
            map_columns(schema, &header.values).map_err(|reason| text.error_on(line, reason))?;
        let raw = text.rest()[header.above.next..][..header.extent.length].to_owned();
        let splitter = Splitter { quotes_sparingly: !raw.starts_with('"'), ..header.splitter };
        let table = Self { splitter, names: header.values, mapping, header: Some((raw, line)) };
        let above = &text.rest()[..header.above.next];
        if above.split(['\n', '\r']).any(|row| table.is_data::<T>(row, locale)) {
            return Err(text.error_on(
                line,
                "there are rows above this header that look like data. Move the header to the \
                 top, or pass over them with `.skip_lines(…)`",
            ));
        }
        text.pass(header.above);
        if let Some(fault) = text.invalid_within(header.extent.length) {
            return Err(text.error(fault));
        }
        text.pass(header.extent);
        Ok(table)
    }

    /// Takes the delimiter under which most of the first rows have the item's shape.
    fn unnamed(text: &Text, delimiters: &[u8], width: Option<usize>, variants: Names) -> Self {
        let has_spare = |row: &Candidate| {
            width.is_some_and(
                |width| matches!(row.values.get(width..), Some([last]) if last.trim().is_empty()),
            )
        };
        let fits = |row: &&Candidate| match (variants, width) {
            ([_, ..], _) => row.values.len() > 1 && find_name(variants, &row.values[0]).is_some(),
            // Any delimiter that the file does not have would fit one column.
            (_, Some(1)) => false,
            (_, Some(width)) => row.values.len() == width || has_spare(row),
            (_, None) => row.values.len() > 1,
        };
        let samples =
            delimiters.iter().map(|&delimiter| top_rows(text, delimiter).collect::<Vec<_>>());
        let sample =
            samples.rev().max_by_key(|rows| rows.iter().filter(fits).count()).unwrap_or_default();
        let Some(first) = sample.first() else { return Self::default() };
        // With no header to show the style, a space before every value could be part of the text.
        // Before a number it is not.
        let spaced = sample.iter().all(|row| row.splitter.spaced)
            && first.values.iter().skip(1).any(|value| value.parse::<f64>().is_ok());
        let spare = usize::from(sample.iter().all(has_spare));
        let splitter = Splitter { spaced, ..first.splitter };
        Self { splitter, mapping: Mapping::InOrder { spare }, ..Self::default() }
    }
}

/// How many columns an item takes, if its type says.
fn width(schema: &Schema) -> Option<usize> {
    match schema.data_type {
        DataType::Struct(_) => Some(schema.names.len()),
        DataType::Tuple(length) => Some(length),
        DataType::List(_) | DataType::Map(_) | DataType::Any | DataType::Unknown => None,
        _ => Some(1),
    }
}

/// The delimiters to try, the likeliest first. Passes the `sep=;` line that Excel understands.
fn delimiters(settings: &Settings, text: &mut Text) -> Result<Vec<u8>> {
    let mut declared = None;
    if let Some(line) = text.peek_line()?
        && let [b's', b'e', b'p', b'=', delimiter] = text.rest().as_bytes()[..line.length]
    {
        declared = Some(char::from(delimiter));
        text.pass(line);
    }
    match settings.delimiter.or(declared) {
        Some(delimiter) if delimiter.is_ascii() && !"\"\r\n".contains(delimiter) => {
            Ok(vec![delimiter as u8])
        }
        Some(delimiter) => Err(Error::new(format!(
            "{}: {delimiter:?} cannot be the delimiter. Use an ASCII character other than a quote \
             or a line end",
            text.name()
        ))),
        None if BuiltIn::of(Path::new(text.name())) == Some(BuiltIn::Tsv) => Ok(b"\t,;|".into()),
        None => Ok(b",;\t|".into()),
    }
}

/// The first row with the most field names in it or, for an item without any, the first row.
fn find_header(text: &mut Text, delimiters: &[u8], fields: Names) -> Result<Candidate> {
    let Some(line) = text.peek_filled_line()? else {
        return Err(Error::new(format!(
            "{}: the file is empty. It needs at least a header, or \
             `.allow_empty()` on the reader",
            text.name()
        )));
    };
    let known = |row: &Candidate| {
        let found = row.values.iter().filter_map(|name| find_name(fields, name.trim()));
        found.collect::<std::collections::BTreeSet<_>>().len()
    };
    let mut best: Option<((usize, usize), Candidate)> = None;
    for &delimiter in delimiters {
        for row in top_rows(text, delimiter) {
            let score = (known(&row), row.values.len());
            let wins = best.as_ref().is_none_or(|(other_score, other)| {
                let (place, other_place) = (row.above.next, other.above.next);
                (score.0, other_place, score.1) > (other_score.0, place, other_score.1)
            });
            if wins {
                best = Some((score, row));
            }
            if score.0 == fields.len() {
                break;
            }
        }
        if fields.len() > 1
            && best
                .as_ref()
                .is_some_and(|(score, row)| score.0 == fields.len() && row.above.next == 0)
        {
            break;
        }
    }
    match best {
        Some(((known, _), row)) if known > 0 || (fields.is_empty() && row.above.next == 0) => {
            Ok(row)
        }
        _ if fields.is_empty() => {
            Err(text.error("the header has a quote that is not closed, or too many columns"))
        }
        _ => Err(text.error(text.invalid_within(line.length).unwrap_or_else(|| {
            format!(
                "found no header with the columns {}. The file starts with {:?}. If it has no \
                 header, call `.no_header()` or `.columns(…)` on the reader; if it has an unusual \
                 delimiter or encoding, `.delimiter(…)` or `.encoding(…)`",
                fields.join(", "),
                excerpt(&text.rest()[..line.length]),
            )
        }))),
    }
}

/// The rows at the top that are not blank. A title may have any quotes: such a line is left out.
fn top_rows(text: &Text, delimiter: u8) -> impl Iterator<Item = Candidate> {
    let mut above = Extent { length: 0, next: 0, lines: 0 };
    let mut cells = Cells::default();
    let rows = std::iter::from_fn(move || {
        let rest = &text.rest()[above.next..];
        let line = Extent::of_line(rest, text.ended()).filter(|line| line.next > 0)?;
        let row = [true, false].into_iter().find_map(|spaced| {
            let splitter = Splitter { spaced, ..Splitter::new(delimiter) };
            let Split::Row(extent) = splitter.split(rest, text.ended(), &mut cells) else {
                return None;
            };
            let row = &rest.as_bytes()[..extent.length];
            let before =
                |next: u8| row.windows(2).filter(|pair| *pair == [delimiter, next]).count();
            let (spaces, quotes) = (before(b' '), before(b'"'));
            let is_spaced = spaces > 0 && spaces + quotes + 1 >= cells.len();
            let values = || cells.iter(rest).map(str::to_owned).collect();
            ((is_spaced || !spaced) && !splitter.is_blank(row)).then(|| Candidate {
                above,
                extent,
                splitter,
                values: values(),
            })
        });
        let passed = row.as_ref().map_or(line, |row| row.extent);
        (above.next, above.lines) = (above.next + passed.next, above.lines + passed.lines);
        Some(row)
    });
    rows.take(TOP_LINES).flatten()
}
