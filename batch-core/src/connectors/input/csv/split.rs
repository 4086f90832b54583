//! Finding the fields of one row.
//!
//! The `csv` crate copies every row, and takes the rest of the file as the value of an unclosed
//! quote. This finds values in place, and reports the quote.

use crate::connectors::input::text::Extent;
use crate::connectors::input::values::Cells;

/// Bounds the memory that a row of nothing but separators can take.
pub(super) const MAX_FIELDS: usize = 65_536;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    /// An ASCII character.
    pub delimiter: u8,
    /// Whether a space after the delimiter belongs to it.
    pub spaced: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Split {
    Row(Extent),
    /// A row in which text follows a closing quote.
    StrayQuote(Extent),
    /// The row may go on in text that is still to come.
    Incomplete,
    /// A quote, this many lines into the row, is not closed in a way that ends its field.
    Unclosed(u64),
    TooWide,
}

impl Dialect {
    /// Splits the row at the start of `text`. `ended` says that no more text will come.
    #[inline]
    pub fn split(self, text: &str, ended: bool, cells: &mut Cells) -> Split {
        let bytes = text.as_bytes();
        let (mut at, mut breaks, mut stray) = (0, 0, false);
        cells.clear();
        loop {
            if bytes.get(at) == Some(&b'"') {
                let Some(quoted) = Quoted::find(bytes, at + 1) else {
                    return if ended { Split::Unclosed(breaks) } else { Split::Incomplete };
                };
                quoted.push_to(cells, text, at + 1);
                at = self.field_end(bytes, quoted.end + 1);
                if bytes[quoted.end + 1..at].iter().any(|&byte| byte != b' ') {
                    // What seemed to close the quote opens a value in a later row.
                    if quoted.breaks > 0 {
                        return Split::Unclosed(breaks);
                    }
                    stray = true;
                }
                breaks += quoted.breaks;
            } else {
                let start = at;
                at = self.field_end(bytes, start);
                cells.push(start..at);
            }
            if bytes.get(at) != Some(&self.delimiter) {
                break;
            }
            if cells.len() == MAX_FIELDS {
                return Split::TooWide;
            }
            at += 1;
            if self.spaced && bytes.get(at) == Some(&b' ') {
                at += 1;
            }
        }
        let Some(mut row) = Extent::to_line_end(bytes, at, ended) else { return Split::Incomplete };
        row.lines += breaks;
        if stray { Split::StrayQuote(row) } else { Split::Row(row) }
    }

    /// The next delimiter or line end. Fields are short, so a word at a time beats `memchr`.
    #[inline(always)]
    fn field_end(self, bytes: &[u8], mut at: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        // Sets the top bit of the first byte that is less than `limit`, and of none before it.
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
        let ends_field = |byte: u8| byte == self.delimiter || byte == b'\n' || byte == b'\r';
        while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u64::from_le_bytes(*word);
            let delimiters = below(word ^ (ONES * u64::from(self.delimiter)), 1);
            let found = (delimiters | below(word, b'\r' + 1)) & (ONES << 7);
            if found == 0 {
                at += 8;
                continue;
            }
            at += found.trailing_zeros() as usize / 8;
            if ends_field(bytes[at]) {
                return at;
            }
            at += 1;
        }
        bytes[at..].iter().position(|&byte| ends_field(byte)).map_or(bytes.len(), |end| at + end)
    }

    /// Whether a row has nothing but delimiters and white space.
    #[inline]
    pub fn is_blank(self, row: &[u8]) -> bool {
        row.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }
}

/// The inside of a quoted value.
struct Quoted {
    /// The place of the closing quote.
    end: usize,
    has_doubled_quotes: bool,
    breaks: u64,
}

impl Quoted {
    #[inline]
    fn find(bytes: &[u8], mut at: usize) -> Option<Self> {
        let (mut has_doubled_quotes, mut breaks) = (false, 0);
        loop {
            at += memchr::memchr3(b'"', b'\n', b'\r', &bytes[at..])?;
            match bytes[at..] {
                [b'"', b'"', ..] => (has_doubled_quotes, at) = (true, at + 2),
                [b'"', ..] => return Some(Self { end: at, has_doubled_quotes, breaks }),
                [b'\r', b'\n', ..] => (breaks, at) = (breaks + 1, at + 2),
                _ => (breaks, at) = (breaks + 1, at + 1),
            }
        }
    }

    #[inline]
    fn push_to(&self, cells: &mut Cells, text: &str, start: usize) {
        if !self.has_doubled_quotes {
            return cells.push(start..self.end);
        }
        // Every second piece is the second quote of a pair.
        cells.push_made(text[start..self.end].split_inclusive('"').step_by(2));
    }
}
