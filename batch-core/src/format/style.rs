//! The encoding and the line ends of a file.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Error, RecordError, Result};

pub(crate) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The encoding and the line ends that the user has asked for.
#[derive(Clone, Copy, Debug)]
pub struct TextStyle {
    pub(crate) encoding: &'static Encoding,
    name: &'static str,
    /// The library takes ASCII and ISO-8859-1 for Windows-1252, which has more characters.
    last: char,
    crlf: bool,
}

impl Default for TextStyle {
    fn default() -> Self {
        Self { encoding: UTF_8, name: "UTF-8", last: char::MAX, crlf: false }
    }
}

impl TextStyle {
    pub(crate) fn new(encoding: Option<&str>, crlf: bool) -> Result<Self> {
        let Some(label) = encoding else { return Ok(Self { crlf, ..Self::default() }) };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::new(format!(
                "no encoding is named `{label}`. Use a name such as \"windows-1252\", \
                 \"shift_jis\" or \"utf-16le\""
            ))
        })?;
        let label = label.to_ascii_lowercase();
        let (name, last) = if encoding == UTF_16LE || encoding == UTF_16BE {
            ("UTF-16", char::MAX)
        } else if encoding != WINDOWS_1252 || label.contains("1252") {
            (encoding.name(), char::MAX)
        } else if label.contains("ascii") || label.contains("x3.4") {
            ("US-ASCII", '\x7f')
        } else {
            ("ISO-8859-1", '\u{ff}')
        };
        Ok(Self { encoding, name, last, crlf })
    }

    /// What ends a line.
    pub fn line_end(self) -> &'static str {
        if self.crlf { "\r\n" } else { "\n" }
    }

    /// Appends the end of a line.
    #[inline]
    pub fn end_line(self, out: &mut Vec<u8>) {
        if self.crlf {
            out.push(b'\r');
        }
        out.push(b'\n');
    }

    pub(crate) fn append_lines(self, text: &str, out: &mut Vec<u8>) {
        for line in text.lines() {
            out.extend_from_slice(line.as_bytes());
            self.end_line(out);
        }
    }

    /// The name of the encoding, for a format that declares it.
    pub fn encoding_name(self) -> &'static str {
        self.name
    }

    #[inline]
    pub(crate) fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    pub(crate) fn is_utf16(self) -> bool {
        self.encoding == UTF_16LE || self.encoding == UTF_16BE
    }

    /// Turns `bytes[start..]` from UTF-8 into this encoding.
    #[inline]
    pub(crate) fn convert(self, bytes: &mut Vec<u8>, start: usize) -> Result<(), RecordError> {
        if self.is_utf8() { Ok(()) } else { self.convert_slowly(bytes, start) }
    }

    fn convert_slowly(self, bytes: &mut Vec<u8>, start: usize) -> Result<(), RecordError> {
        if self.encoding.is_ascii_compatible() && bytes[start..].is_ascii() {
            return Ok(());
        }
        let text = String::from_utf8(bytes.split_off(start))
            .map_err(|error| RecordError::Malformed(error.to_string()))?;
        bytes.extend_from_slice(&self.encode(&text)?);
        Ok(())
    }

    /// The bytes that a text will have in the file, for a format that counts them.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, RecordError> {
        self.try_encode(text).ok_or_else(|| {
            let is_missing = |c: &char| self.try_encode(c.encode_utf8(&mut [0; 4])).is_none();
            let missing = text.chars().find(is_missing).unwrap_or(char::REPLACEMENT_CHARACTER);
            RecordError::Refused(format!(
                "{} has no character {missing:?} (U+{:04X}). Replace it, or write UTF-8",
                self.name, missing as u32
            ))
        })
    }

    fn try_encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        if self.is_utf8() {
            return Some(text.as_bytes().into());
        }
        // The library only decodes UTF-16.
        if self.is_utf16() {
            let bytes = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Some(text.encode_utf16().flat_map(bytes).collect());
        }
        // Reading it back also catches look-alikes: Shift_JIS writes a yen sign as a backslash.
        let bytes = self.encoding.encode(text).0;
        let is_exact = self.encoding.decode_without_bom_handling(&bytes).0 == text;
        (is_exact && text.chars().all(|c| c <= self.last)).then_some(bytes)
    }
}
