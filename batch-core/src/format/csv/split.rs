//! Finding the fields of one row.
//!
//! The `csv` crate copies every row, and takes the rest of the file as the value of an unclosed
//! quote. This finds values in place, and reports the quote.

use crate::format::Extent;
use crate::record::decode::Cells;

/// Bounds the memory that a row of nothing but separators can take.
pub(super) const MAX_FIELDS: usize = 65_536;

#[derive(Clone, Copy, Debug)]
pub(super) struct Splitter {
    /// An ASCII character.
    pub delimiter: u8,
    /// Whether a space after the delimiter belongs to it.
    pub spaced: bool,
    /// Whether `""` is empty text and not a missing value, as in PostgreSQL. That holds only for a
    /// file that quotes no more than it has to.
    pub quotes_sparingly: bool,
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

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, spaced: false, quotes_sparingly: false }
    }

    /// Splits the row at the start of `text`. `ended` says that no more text will come.
    #[inline]
    pub fn split(self, text: &str, ended: bool, cells: &mut Cells) -> Split {
        let bytes = text.as_bytes();
        let mut marks = Marks::new(bytes, self.delimiter);
        let (mut start, mut breaks, mut stray) = (0, 0, false);
        // One comparison for each field stands for both of the rare cases.
        let checks_from = if self.spaced { 0 } else { MAX_FIELDS };
        cells.clear();
        let end = loop {
            let (mut at, mut mark) = marks.next();
            if mark == b'"' && at == start {
                let Some(quoted) = self.quoted(text, start + 1, &mut marks, cells) else {
                    return if ended { Split::Unclosed(breaks) } else { Split::Incomplete };
                };
                (at, mark) = marks.next_but_quote();
                if bytes[quoted.end + 1..at].iter().any(|&byte| byte != b' ') {
                    // What seemed to close the quote opens a value in a later row.
                    if quoted.breaks > 0 {
                        return Split::Unclosed(breaks);
                    }
                    stray = true;
                }
                breaks += quoted.breaks;
            } else {
                if mark == b'"' {
                    (at, mark) = marks.next_but_quote();
                }
                cells.push(start..at);
            }
            if mark != self.delimiter {
                break at;
            }
            start = at + 1;
            if cells.len() >= checks_from {
                if cells.len() == MAX_FIELDS {
                    return Split::TooWide;
                }
                start += usize::from(bytes.get(start) == Some(&b' '));
            }
        };
        let Some(mut row) = Extent::to_line_end(bytes, end, ended) else {
            return Split::Incomplete;
        };
        row.lines += breaks;
        if stray { Split::StrayQuote(row) } else { Split::Row(row) }
    }

    /// Adds the value that starts after an opening quote, if it has a closing one.
    #[inline(always)]
    fn quoted(
        self,
        text: &str,
        start: usize,
        marks: &mut Marks<'_>,
        cells: &mut Cells,
    ) -> Option<Quoted> {
        let bytes = text.as_bytes();
        let (mut piece, mut breaks) = (start, 0);
        let end = loop {
            let (at, _) = marks.next();
            match bytes[at..] {
                [] => return None,
                [b'"', b'"', ..] => {
                    cells.make(&text[piece..=at]);
                    piece = marks.next().0 + 1;
                }
                [b'"', ..] => break at,
                [b'\r', b'\n', ..] => {}
                [b'\r' | b'\n', ..] => breaks += 1,
                _ => {}
            }
        };
        if piece > start || (start == end && self.is_empty_text(bytes, end)) {
            cells.make(&text[piece..end]);
            cells.push_made();
        } else {
            cells.push(start..end);
        }
        Some(Quoted { end, breaks })
    }

    /// A first `""` with nothing after it only keeps the row from being blank.
    fn is_empty_text(self, bytes: &[u8], closing_quote: usize) -> bool {
        let after = bytes[closing_quote + 1..].iter().find(|&&byte| byte != self.delimiter);
        self.quotes_sparingly && (closing_quote > 1 || !matches!(after, None | Some(b'\r' | b'\n')))
    }

    /// Whether a row has nothing but delimiters and white space.
    #[inline]
    pub fn is_blank(self, row: &[u8]) -> bool {
        row.iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace())
    }
}

struct Quoted {
    /// The place of the closing quote.
    end: usize,
    breaks: u64,
}

/// The delimiters, quotes and line ends of a text. Fields are too short for a `memchr` each to pay.
struct Marks<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    /// Where the current block starts.
    block: usize,
    /// A bit for each mark in it that has not been given yet.
    bits: u64,
}

const BLOCK: usize = u64::BITS as usize;

impl<'a> Marks<'a> {
    #[inline(always)]
    fn new(bytes: &'a [u8], delimiter: u8) -> Self {
        Self { bytes, delimiter, block: 0, bits: marks_at_start(bytes, delimiter) }
    }

    /// The next mark and its place. The end of the text counts as a line feed.
    #[inline(always)]
    fn next(&mut self) -> (usize, u8) {
        while self.bits == 0 {
            self.block += BLOCK;
            let Some(rest) = self.bytes.get(self.block..) else { return (self.bytes.len(), b'\n') };
            self.bits = marks_at_start(rest, self.delimiter);
        }
        let at = self.block + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        (at, self.bytes[at])
    }

    #[inline(always)]
    fn next_but_quote(&mut self) -> (usize, u8) {
        loop {
            let (at, mark) = self.next();
            if mark != b'"' {
                return (at, mark);
            }
        }
    }
}

/// A bit for each mark in the first block of `bytes`.
#[inline(never)]
fn marks_at_start(bytes: &[u8], delimiter: u8) -> u64 {
    let is_mark =
        |byte: u8| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    let Some(block) = bytes.first_chunk::<BLOCK>() else {
        return bytes.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(is_mark(byte)));
    };
    // The compiler makes vector comparisons of this loop.
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(is_mark(byte));
    }
    // The product has the eight flags of a word in its top byte.
    let gather =
        |word: &[u8; 8]| u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, word| bits << 8 | gather(word))
}
