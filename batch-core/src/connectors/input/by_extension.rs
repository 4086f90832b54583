//! The reader for whichever format a file's name says.

use std::path::Path;

use encoding_rs::Encoding;
use serde::de::DeserializeOwned;

use super::csv::CsvParser;
use super::files::Files;
use super::json::{JsonArrayParser, JsonLinesParser};
use super::parser::{Next, Options, Parser};
use super::text::Text;
#[cfg(feature = "xml")]
use super::xml::XmlParser;
use crate::connectors::format::Format;
use crate::item::Trail;
use crate::{Frame, Result};

/// Reads each file in the format that its extension names.
///
/// | extension | is read as |
/// | --- | --- |
/// | `.csv`, `.tsv` | [`Csv`](super::Csv), with a header |
/// | `.jsonl`, `.ndjson` | [`JsonLines`](super::JsonLines) |
/// | `.json` | [`JsonArray`](super::JsonArray) |
/// | `.xml` | `Xml`, one item per child of the root |
///
/// Each may be followed by `.gz` or `.zst`.
///
/// ```
/// use batch_core::connectors::FileReader;
///
/// #[derive(serde::Deserialize)]
/// struct Order {
///     id: u64,
/// }
///
/// let reader = FileReader::<Order>::from("orders.jsonl.gz");
/// ```
///
/// A restart goes on after the last committed record, and refuses if the text before it has changed.
pub struct FileReader<T> {
    files: Files<AnyParser<T>>,
}

file_reader!(FileReader<T>, item = T);

impl<T> FileReader<T> {
    /// Reads a CSV file with not even a header as no items. By default that fails the step, since it
    /// is also what a failed export leaves.
    #[must_use]
    pub fn allow_empty(mut self) -> Self {
        self.files.options.allow_empty = true;
        self
    }
}

enum AnyParser<T> {
    Csv(CsvParser<T>),
    JsonLines(JsonLinesParser<T>),
    JsonArray(JsonArrayParser<T>),
    #[cfg(feature = "xml")]
    Xml(XmlParser<T>),
}

macro_rules! with_parser {
    ($any:expr, $parser:ident => $call:expr) => {
        match $any {
            AnyParser::Csv($parser) => $call,
            AnyParser::JsonLines($parser) => $call,
            AnyParser::JsonArray($parser) => $call,
            #[cfg(feature = "xml")]
            AnyParser::Xml($parser) => $call,
        }
    };
}

impl<T> Default for AnyParser<T> {
    fn default() -> Self {
        Self::Csv(CsvParser::default())
    }
}

impl<T: DeserializeOwned> AnyParser<T> {
    fn of(path: &Path) -> Result<Self> {
        Ok(match Format::of(path)? {
            Format::Csv | Format::Tsv => Self::Csv(CsvParser::default()),
            Format::JsonLines => Self::JsonLines(JsonLinesParser::default()),
            Format::Json => Self::JsonArray(JsonArrayParser::default()),
            #[cfg(feature = "xml")]
            Format::Xml => Self::Xml(XmlParser::default()),
        })
    }
}

impl<T: DeserializeOwned> Parser for AnyParser<T> {
    type Item = T;

    fn accepts(path: &Path) -> Result<()> {
        Format::of(path).map(drop)
    }

    fn declared_encoding(&self, path: &Path, start: &[u8]) -> Result<Option<&'static Encoding>> {
        with_parser!(Self::of(path)?, parser => parser.declared_encoding(path, start))
    }

    fn start(&mut self, path: &Path, text: &mut Text, options: &Options) -> Result<Frame> {
        *self = Self::of(path)?;
        with_parser!(self, parser => parser.start(path, text, options))
    }

    #[inline]
    fn next(&mut self, text: &mut Text, options: &Options, trail: &mut Trail) -> Next<T> {
        with_parser!(self, parser => parser.next(text, options, trail))
    }

    fn reads_lines(&self) -> bool {
        with_parser!(self, parser => parser.reads_lines())
    }

    fn nesting(&self) -> Vec<String> {
        with_parser!(self, parser => parser.nesting())
    }

    fn resume(&mut self, nesting: Vec<String>) {
        with_parser!(self, parser => parser.resume(nesting));
    }
}
