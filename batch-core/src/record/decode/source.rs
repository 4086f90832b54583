//! The two kinds of row: a line of a text file, and typed values.

use std::hint::cold_path;
use std::ops::Range;

use serde::de::DeserializeOwned;

use super::Locale;
use super::cell::Cell;
use super::row::RowSource;
use crate::record::walk::Done;
use crate::record::{Value, Values};

/// Where the values of a row are. Kept from row to row, so that reading allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Cells {
    spans: Vec<Span>,
    /// The values that are not in the row as they stand, such as those with doubled quotes.
    made: String,
    /// Where the value being made starts.
    made_before: usize,
}

#[derive(Debug)]
struct Span {
    range: Range<usize>,
    is_made: bool,
}

impl Cells {
    #[inline]
    pub fn clear(&mut self) {
        self.spans.clear();
        self.made.clear();
        self.made_before = 0;
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Adds a value that is a part of the row's text.
    #[inline]
    pub fn push(&mut self, range: Range<usize>) {
        self.spans.push(Span { range, is_made: false });
    }

    /// Adds a piece to a value that is not in the row as it stands.
    #[inline]
    pub fn make(&mut self, piece: &str) {
        self.made.push_str(piece);
    }

    /// Adds the value that the pieces make. An empty one is empty text, not a missing value.
    #[inline]
    pub fn push_made(&mut self) {
        self.spans.push(Span { range: self.made_before..self.made.len(), is_made: true });
        self.made_before = self.made.len();
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, row: &'a str, column: usize) -> Option<&'a str> {
        let span = self.spans.get(column)?;
        if span.is_made { &self.made } else { row }.get(span.range.clone())
    }

    pub fn iter<'a>(&'a self, row: &'a str) -> impl Iterator<Item = &'a str> {
        (0..self.len()).filter_map(move |column| self.get(row, column))
    }
}

/// Which column goes to which field. Worked out once for a file.
#[derive(Debug)]
pub(crate) enum Mapping {
    /// The columns are the fields, in order, and then up to `spare` empty ones. An enum takes its
    /// variant from the first column.
    InOrder { spare: usize },
    /// The columns are the fields of a struct, or of this variant.
    Fixed { variant: u32 },
    /// For each of a struct's fields, its column, or else its name.
    Columns(Vec<Result<usize, &'static str>>),
    /// The keys of a map, and their columns.
    Keyed(Vec<(String, usize)>),
}

#[derive(Clone, Copy)]
pub(crate) struct TextRow<'a> {
    pub text: &'a str,
    pub cells: &'a Cells,
    /// The file's names for its columns, if it has any.
    pub names: &'a [String],
    pub mapping: &'a Mapping,
    pub locale: &'a Locale,
}

impl TextRow<'_> {
    #[inline(always)]
    pub fn read<T: DeserializeOwned>(&self) -> Done<T> {
        self.item()
    }
}

impl<'a> RowSource for TextRow<'a> {
    type Content = &'a str;

    #[inline(always)]
    fn len(&self) -> usize {
        self.cells.len()
    }

    fn names(&self) -> &[String] {
        self.names
    }

    #[inline(always)]
    fn mapping(&self) -> Option<&Mapping> {
        Some(self.mapping)
    }

    #[inline(always)]
    fn cell(&self, column: usize) -> Cell<'_, &'a str> {
        let (text, is_present) = match self.cells.spans.get(column) {
            Some(Span { range, is_made: false }) => (&self.text[range.clone()], false),
            Some(Span { range, is_made: true }) => (&self.cells.made[range.clone()], true),
            None => {
                cold_path();
                ("", false)
            }
        };
        Cell { is_present, ..Cell::new(text, self.locale) }
    }
}

struct TypedRow<'a> {
    names: &'a [String],
    values: &'a Values,
    first: usize,
}

/// Makes an item of the values from `first` on, one for each name.
#[inline]
pub fn decode<T: DeserializeOwned>(names: &[String], values: &Values, first: usize) -> Done<T> {
    TypedRow { names, values, first }.item()
}

impl<'a> RowSource for TypedRow<'a> {
    type Content = Value<'a>;

    #[inline(always)]
    fn len(&self) -> usize {
        self.names.len()
    }

    #[inline(always)]
    fn names(&self) -> &[String] {
        self.names
    }

    fn mapping(&self) -> Option<&Mapping> {
        None
    }

    #[inline(always)]
    fn cell(&self, column: usize) -> Cell<'_, Value<'a>> {
        Cell::typed(self.values.get(self.first + column))
    }
}
