//! The name of the reader for each format, and the options that only it has.

use std::path::Path;

use super::Input;
use crate::Result;
use crate::format::csv::{CsvDecoder, CsvHeader};
use crate::format::fixed_width::FixedWidthDecoder;
use crate::format::json::{JsonArrayDecoder, JsonLinesDecoder};
use crate::format::lines::LinesDecoder;
#[cfg(feature = "xml")]
use crate::format::xml::XmlDecoder;
use crate::format::{AnyDecoder, BinaryDecoder, Formats, ReadOptions};

/// Reads each file in the format that its extension names.
///
/// | extension | is read as |
/// | --- | --- |
/// | `.csv`, `.tsv` | [`Csv`], with a header |
/// | `.jsonl`, `.ndjson` | [`JsonLines`] |
/// | `.json` | [`JsonArray`] |
/// | `.xml` | `Xml`, one item per child of the root |
///
/// Each may be followed by `.gz` or `.zst`. A [plugin](crate::format) adds other extensions.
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
pub type FileReader<T> = Input<AnyDecoder, T>;

impl<T> FileReader<T> {
    /// Reads a CSV file with not even a header as no items. By default that fails the step, since it
    /// is also what a failed export leaves.
    #[must_use]
    pub fn allow_empty(mut self) -> Self {
        self.options.allow_empty = true;
        self
    }
}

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
pub type Csv<T> = Input<CsvDecoder, T>;

impl<T> Csv<T> {
    /// The ASCII character between fields, where the reader should not work it out.
    #[must_use]
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.decoder.settings.delimiter = Some(delimiter);
        self
    }

    /// Reads a CSV file with not even a header as no items. By default that fails the step, since it
    /// is also what a failed export leaves.
    #[must_use]
    pub fn allow_empty(mut self) -> Self {
        self.options.allow_empty = true;
        self
    }

    /// The file has no header: its columns are the item's fields, in order.
    #[must_use]
    pub fn no_header(mut self) -> Self {
        self.decoder.settings.header = CsvHeader::None;
        self
    }

    /// The file has no header, and these are the names of its columns. To replace a header that
    /// it has, add `.skip_lines(1)`.
    #[must_use]
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.decoder.settings.header =
            CsvHeader::Given(names.into_iter().map(Into::into).collect());
        self
    }
}

/// Reads lines by the layout that [`FixedLayout`](trait@crate::connectors::FixedLayout) declares: a struct, or an enum of record types.
///
/// ```
/// use batch_core::connectors::{FixedLayout, FixedWidth};
///
/// #[derive(serde::Deserialize, FixedLayout)]
/// struct Stock {
///     #[fixed(at = 1..=4)]
///     name: String,
///     #[fixed(at = 5..=8, pad = '0')]
///     quantity: u32,
/// }
///
/// let reader = FixedWidth::<Stock>::from("stock.txt");
/// ```
///
/// Padding is removed and blank lines are passed over. A line that ends before its last field, or
/// has text past its width, is a bad record. A layout in `bytes` counts them in the reader's
/// [`encoding`](Input::encoding).
///
/// A restart goes on after the last committed line, and refuses if the text before it has changed.
pub type FixedWidth<T> = Input<FixedWidthDecoder, T>;

/// Reads one JSON value a line. Blank lines are passed over.
///
/// ```
/// use batch_core::connectors::JsonLines;
///
/// #[derive(serde::Deserialize)]
/// struct Event {
///     id: u64,
///     tags: Vec<String>,
/// }
///
/// let reader = JsonLines::<Event>::from("events.jsonl");
/// ```
///
/// A restart goes on after the last committed line, and refuses if the text before it has changed.
pub type JsonLines<T> = Input<JsonLinesDecoder, T>;

/// Reads the elements of a JSON array, one at a time.
///
/// ```
/// use batch_core::connectors::JsonArray;
///
/// #[derive(serde::Deserialize)]
/// struct Trade {
///     isin: String,
///     quantity: u32,
/// }
///
/// let reader = JsonArray::<Trade>::from("trades.json");
/// ```
///
/// An element that does not fit the item is a bad record. Broken JSON fails the step, since the
/// next element cannot be found.
///
/// A restart goes on after the last committed element, and refuses if the text before it has
/// changed.
pub type JsonArray<T> = Input<JsonArrayDecoder, T>;

/// Reads each line as a `String`, without its line end. Empty lines are items too.
///
/// ```
/// use batch_core::connectors::Lines;
///
/// let reader = Lines::matching("logs/*.log.gz").encoding("windows-1252");
/// ```
///
/// A restart goes on after the last committed line, and refuses if the text before it has changed.
pub type Lines = Input<LinesDecoder, String>;

/// Reads one item from each child of the root, or from each element of a given name.
///
/// ```
/// use batch_core::connectors::Xml;
///
/// #[derive(serde::Deserialize)]
/// struct Customer {
///     id: u64,
///     name: String,
///     #[serde(default)]
///     phone: Vec<String>,
/// }
///
/// // <customer id="1"><name>Ana</name><phone>555</phone><phone>556</phone></customer>
/// let reader = Xml::<Customer>::from("export.xml").element("customer");
/// ```
///
/// A field is a child element or an attribute, a `Vec` is an element that repeats, and a field
/// renamed `$text` is the element's own text. An enum takes its variant from the element's name.
/// Namespace prefixes are ignored. Entities that a DTD declares are never expanded or fetched.
///
/// A restart goes on after the last committed element, and refuses if the text before it has
/// changed.
#[cfg(feature = "xml")]
pub type Xml<T> = Input<XmlDecoder, T>;

#[cfg(feature = "xml")]
impl<T> Xml<T> {
    /// Reads the elements of this name, at any depth, and passes over all others.
    #[must_use]
    pub fn element(mut self, name: &str) -> Self {
        self.decoder.element = name.rsplit(':').next().map(str::to_owned);
        self
    }
}

/// What a reader needs of its decoder, whatever the items are.
pub trait InputFormat: Default {
    /// The reader's public name.
    const NAME: &'static str;

    /// Gets ready for the text of a file of this name, or gives the decoder for its bytes.
    fn choose(&mut self, _: &Path, _: &Formats, _: &ReadOptions) -> Result<Option<BinaryDecoder>> {
        Ok(None)
    }
}

impl InputFormat for AnyDecoder {
    const NAME: &'static str = "FileReader";

    fn choose(
        &mut self,
        path: &Path,
        formats: &Formats,
        options: &ReadOptions,
    ) -> Result<Option<BinaryDecoder>> {
        self.turn_to(path, formats, options)
    }
}

impl InputFormat for CsvDecoder {
    const NAME: &'static str = "Csv";
}

impl InputFormat for FixedWidthDecoder {
    const NAME: &'static str = "FixedWidth";
}

impl InputFormat for JsonLinesDecoder {
    const NAME: &'static str = "JsonLines";
}

impl InputFormat for JsonArrayDecoder {
    const NAME: &'static str = "JsonArray";
}

impl InputFormat for LinesDecoder {
    const NAME: &'static str = "Lines";
}

#[cfg(feature = "xml")]
impl InputFormat for XmlDecoder {
    const NAME: &'static str = "Xml";
}
