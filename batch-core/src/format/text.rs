//! A window on the text of one file, which knows its line and the hash of what it has passed.

use std::collections::VecDeque;
use std::fmt::{Display, Write};
use std::sync::Arc;

use encoding_rs::{Decoder, Encoding};
use xxhash_rust::xxh3::Xxh3Default;

use super::bytes::Bytes;
use super::{Source, Trail};
use crate::error::Fault;
use crate::model::Stop;
use crate::{Error, Frame, RecordError, Result};

/// An invalid byte stands in the window as `%E9`, which no format gives a meaning to. So its
/// record can still be told from the next, and be skipped.
const STAND_IN: usize = "%E9".len();

/// How far a record reaches from the start of the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Its own length.
    pub length: usize,
    /// Where the next one starts: after the line end, if it has one.
    pub next: usize,
    /// The line ends before `next`.
    pub lines: u64,
}

impl Extent {
    /// The whole of `text`.
    #[inline]
    pub fn of(text: &str) -> Self {
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
        Self { length: text.len(), next: text.len(), lines }
    }

    /// The first line of `text`, unless text that is still to come could belong to it.
    #[inline]
    pub fn of_line(text: &str, ended: bool) -> Option<Self> {
        let length = memchr::memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len());
        Self::to_line_end(text.as_bytes(), length, ended)
    }

    /// A line that ends at `length`, with LF, CRLF, CR or the end of the file.
    #[inline]
    pub fn to_line_end(text: &[u8], length: usize, ended: bool) -> Option<Self> {
        let next = match text[length..] {
            [b'\r', b'\n', ..] => length + 2,
            [] | [b'\r'] if !ended => return None,
            [] => length,
            _ => length + 1,
        };
        Some(Self { length, next, lines: u64::from(next > length) })
    }
}

/// A window on the text of one file, decompressed and decoded.
///
/// A [`Decoder`](super::Decoder) looks at the [`rest`](Self::rest), [extends](Self::extend) it until a
/// whole record is there, and [takes](Self::take) that. The window counts the lines, holds records to
/// the size limit, and hashes what it has passed for the checkpoint.
pub struct Text {
    bytes: Bytes,
    decoder: Decoder,
    buffer: String,
    /// Where the window starts in `buffer`.
    at: usize,
    /// The offset of `buffer` in the file's text.
    dropped: u64,
    ended: bool,
    hasher: Xxh3Default,
    /// How much of `buffer` is in `hasher`.
    hashed: usize,
    /// The offsets of the stand-ins that have not been passed.
    invalid: VecDeque<u64>,
    limit: usize,
    source: Arc<Source>,
    places_by_count: bool,
    pub(crate) line: u64,
    pub(crate) records: u64,
}

impl Text {
    /// A byte-order mark overrides `encoding`. No record may be longer than `limit`.
    pub(crate) fn new(
        name: String,
        bytes: Bytes,
        encoding: &'static Encoding,
        limit: usize,
    ) -> Self {
        let mut text = Self {
            bytes,
            decoder: encoding.new_decoder(),
            buffer: String::new(),
            at: 0,
            dropped: 0,
            ended: false,
            hasher: Xxh3Default::new(),
            hashed: 0,
            invalid: VecDeque::new(),
            limit,
            source: Arc::new(Source { name, unit: "line", frame: Frame::lines() }),
            places_by_count: false,
            line: 1,
            records: 0,
        };
        text.decode_block();
        text
    }

    /// Sets what goes around this file's raw records.
    pub(crate) fn set_frame(&mut self, frame: Frame) {
        // A line number is no help in a large document that is all on one line.
        let unit = if self.places_by_count { "item" } else { "line" };
        self.source = Arc::new(Source { name: self.source.name.clone(), unit, frame });
    }

    /// Numbers the records instead of the lines, if a long stretch ahead has no line break.
    pub fn count_items_if_unbroken(&mut self) {
        let ahead = self.rest().trim_end();
        self.places_by_count = ahead.len() > 4096 && !ahead.contains('\n');
    }

    /// The line that the window starts on.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// How many records have been taken, those before a restart included.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The file's path or URL.
    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// The text that has been decoded and not yet passed.
    #[inline]
    pub fn rest(&self) -> &str {
        &self.buffer[self.at..]
    }

    /// Whether `rest` reaches the end of the file.
    #[inline]
    pub fn ended(&self) -> bool {
        self.ended
    }

    /// How much text has been passed, in bytes of UTF-8.
    pub(crate) fn offset(&self) -> u64 {
        self.dropped + self.at as u64
    }

    /// The hash of the text that has been passed.
    pub(crate) fn hash(&mut self) -> u64 {
        self.hash_passed();
        self.hasher.digest()
    }

    /// About how many of the stored file's bytes have been passed.
    pub(crate) fn stored_bytes_passed(&self) -> f64 {
        let decoded = self.dropped + self.buffer.len() as u64;
        self.bytes.stored().position() as f64 * self.offset() as f64 / decoded.max(1) as f64
    }

    /// Makes `rest` longer, for a record that does not end in it, or finds the end of the file.
    #[cold]
    pub fn extend(&mut self) -> Result<()> {
        // A record of just the limit is still waiting for its CRLF.
        if self.rest().len() > self.limit.saturating_add(2) {
            return Err(self.too_long());
        }
        // Doubling keeps the rescans of a long record linear.
        let length = self.rest().len();
        self.fill_or_settle((length * 2).min(self.limit).max(length) + 1, |rest| {
            rest.len() > length
        })
    }

    /// Makes `rest` at least this long, if the file is.
    pub fn fill(&mut self, length: usize) -> Result<()> {
        self.fill_or_settle(length, |_| false)
    }

    /// Like `fill`, but does not wait for a stalled pipe once `rest` is `enough` to go on with.
    pub fn fill_or_settle(&mut self, length: usize, enough: impl Fn(&str) -> bool) -> Result<()> {
        self.hash_passed();
        self.buffer.drain(..self.at);
        self.dropped += self.at as u64;
        (self.at, self.hashed) = (0, 0);
        while !self.ended && self.buffer.len() < length {
            if enough(&self.buffer) && self.bytes.stored().has_stalled() {
                break;
            }
            self.bytes.next_block().map_err(|error| {
                Error::from(error).context(format_args!("{}, line {}", self.name(), self.line))
            })?;
            self.decode_block();
        }
        Ok(())
    }

    /// The next line, or `None` at the end of the file.
    #[inline]
    pub fn peek_line(&mut self) -> Result<Option<Extent>> {
        loop {
            match Extent::of_line(self.rest(), self.ended) {
                Some(line) => return Ok((line.next > 0).then_some(line)),
                None => self.extend()?,
            }
        }
    }

    /// The next line that has more than white space.
    #[inline(always)]
    pub fn peek_filled_line(&mut self) -> Result<Option<Extent>> {
        loop {
            match self.peek_line()? {
                Some(line)
                    if self.rest().as_bytes()[..line.length]
                        .iter()
                        .rev()
                        .all(u8::is_ascii_whitespace) =>
                {
                    self.pass(line)
                }
                line => return Ok(line),
            }
        }
    }

    /// Passes white space, and gives the byte after it.
    #[inline]
    pub fn peek_byte(&mut self) -> Result<Option<u8>> {
        loop {
            match self.buffer.as_bytes().get(self.at) {
                Some(&byte) if byte.is_ascii_whitespace() => {
                    self.line += u64::from(byte == b'\n');
                    self.at += 1;
                }
                None if !self.ended => self.extend()?,
                byte => return Ok(byte.copied()),
            }
        }
    }

    /// Passes text that is no record.
    #[inline]
    pub fn pass(&mut self, extent: Extent) {
        self.at += extent.next;
        self.line += extent.lines;
        while self.invalid.front().is_some_and(|&offset| offset < self.offset()) {
            self.invalid.pop_front();
        }
    }

    /// Passes a record, notes it on the trail, and gives its text. Invalid bytes make it a bad one.
    #[inline(always)]
    pub fn take(&mut self, record: Extent, trail: &mut Trail) -> Result<&str, Fault<RecordError>> {
        if record.length > self.limit {
            return Err(self.too_long().into());
        }
        self.records += 1;
        let place = if self.places_by_count { self.records } else { self.line };
        if !self.invalid.is_empty() {
            self.take_if_invalid(record, place, trail)?;
        }
        let text = &self.buffer[self.at..self.at + record.length];
        trail.note(&self.source, place, text.as_bytes());
        self.at += record.next;
        self.line += record.lines;
        Ok(text)
    }

    #[cold]
    fn take_if_invalid(
        &mut self,
        record: Extent,
        place: u64,
        trail: &mut Trail,
    ) -> Result<(), RecordError> {
        let Some(fault) = self.invalid_within(record.length) else { return Ok(()) };
        trail.note(&self.source, place, &self.original(record.length));
        self.pass(record);
        Err(RecordError::Malformed(fault))
    }

    /// Passes all text before `offset` without looking at it, and gives the last character passed.
    pub(crate) fn pass_to(&mut self, offset: u64, stop: &Stop) -> Result<Option<char>> {
        let mut last = None;
        loop {
            let wanted =
                usize::try_from(offset.saturating_sub(self.offset())).unwrap_or(usize::MAX);
            let length = self.rest().ceil_char_boundary(wanted);
            last = self.rest()[..length].chars().next_back().or(last);
            self.pass(Extent { length, next: length, lines: 0 });
            if self.offset() >= offset || self.ended {
                return Ok(last);
            }
            stop.check()?;
            self.fill(1)?;
        }
    }

    /// What is wrong, if the first `length` bytes of `rest` were not all valid.
    #[cold]
    pub fn invalid_within(&self, length: usize) -> Option<String> {
        let at = self.stand_ins(length).next()?;
        let before = &self.rest()[self.rest().floor_char_boundary(at.saturating_sub(20))..at];
        Some(format!(
            "the byte \\x{} after {before:?} is not valid {}. Save the file as UTF-8, or name its \
             encoding, as in `.encoding(\"windows-1252\")`",
            &self.rest()[at + 1..at + STAND_IN],
            self.decoder.encoding().name(),
        ))
    }

    /// An error at the start of the window.
    pub fn error(&self, message: impl Display) -> Error {
        self.error_on(self.line, message)
    }

    /// An error on this line.
    pub fn error_on(&self, line: u64, message: impl Display) -> Error {
        Error::new(format!("{}, line {line}: {message}", self.name()))
    }

    #[cold]
    fn too_long(&self) -> Error {
        self.error(format_args!(
            "the record that starts here is longer than the limit of {} bytes. Look for a quote, \
             bracket or tag that is not closed, or raise the limit with `.max_record_size(…)`",
            self.limit
        ))
    }

    /// The start of `rest`, with the invalid bytes put back.
    fn original(&self, length: usize) -> Vec<u8> {
        let (text, mut raw, mut from) = (self.rest(), Vec::new(), 0);
        for at in self.stand_ins(length) {
            raw.extend_from_slice(&text.as_bytes()[from..at]);
            from = at + STAND_IN;
            raw.extend(u8::from_str_radix(&text[at + 1..from], 16));
        }
        raw.extend_from_slice(&text.as_bytes()[from.min(length)..length]);
        raw
    }

    fn stand_ins(&self, length: usize) -> impl Iterator<Item = usize> {
        let places = self.invalid.iter().map(|offset| (offset - self.offset()) as usize);
        places.take_while(move |&at| at < length)
    }

    fn hash_passed(&mut self) {
        self.hasher.update(&self.buffer.as_bytes()[self.hashed..self.at]);
        self.hashed = self.at;
    }

    fn decode_block(&mut self) {
        self.ended = self.bytes.block().is_empty();
        self.bytes.decode(&mut self.decoder, &mut self.buffer, |byte, buffer| {
            self.invalid.push_back(self.dropped + buffer.len() as u64);
            // Writing to a `String` cannot fail.
            let _ = write!(buffer, "%{byte:02X}");
        });
    }
}
