//! The formats that an [`Output`] can have: the name of each one's writer, and the options that only
//! it has.

use serde::Serialize;

pub(super) use self::sealed::{Format, Margin};
use super::Output;
pub use crate::format::any::ByExtension;
pub use crate::format::csv::CsvFormat;
use crate::format::csv::CsvHeader;
pub use crate::format::fixed_width::FixedWidthFormat;
use crate::format::fixed_width::layout::FixedLayout;
pub use crate::format::json::{JsonArrayFormat, JsonLinesFormat};
pub use crate::format::lines::LinesFormat;
pub use crate::format::rejects::RejectsFormat;
#[cfg(feature = "xml")]
pub use crate::format::xml::XmlFormat;
use crate::format::{Encoder, Formats, TextStyle, Written};
use crate::model::SkippedRecord;

/// A format whose encoding and line ends can be chosen.
pub trait TextFormat: Format {}

/// A format with one record a line, which can have a header and a footer, and be appended to.
pub trait LineFormat: Format {}

/// Writes the format that the file's extension names: `.csv`, `.tsv`, `.jsonl`, `.ndjson`, `.json`
/// or `.xml`, each with or without `.gz` or `.zst`. A [plugin](crate::format) adds others.
///
/// See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::FileWriter;
///
/// let writer: FileWriter<serde_json::Value> = FileWriter::to("orders.jsonl");
/// ```
pub type FileWriter<'a, T> = Output<'a, ByExtension, T>;

#[cfg(feature = "xml")]
impl<T> FileWriter<'_, T> {
    /// Names the root and the element of each item, should the file be XML.
    pub fn xml_names(mut self, root: impl Into<String>, element: impl Into<String>) -> Self {
        self.format.xml = XmlFormat { root: root.into(), element: element.into() };
        self
    }
}

impl Format for ByExtension {
    const NAME: &'static str = "FileWriter";

    fn serve(&mut self, formats: &Formats) {
        self.formats = formats.clone();
    }
}
impl TextFormat for ByExtension {}
impl LineFormat for ByExtension {}

/// Writes CSV, or other delimited text. The header has the names of the item's fields.
///
/// Values are quoted where they need it. `None` is an empty field. The variant of an enum is its
/// first field, and there is then no header. With no items the header is a blank line, unless the
/// [`columns`](Self::columns) are given. See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::CsvWriter;
///
/// #[derive(serde::Serialize)]
/// struct Order { id: u32, customer: String }
///
/// let writer: CsvWriter<Order> = CsvWriter::to("orders.csv").delimiter(';');
/// ```
pub type CsvWriter<'a, T> = Output<'a, CsvFormat, T>;

impl<T> CsvWriter<'_, T> {
    /// Separates fields with this ASCII character. The default is a comma, or a tab for `.tsv`.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.format.chosen_delimiter = Some(delimiter);
        self
    }

    /// Leaves out the line with the names of the columns. Structs may then differ in their fields.
    pub fn no_header(mut self) -> Self {
        self.format.header = CsvHeader::None;
        self
    }

    /// Puts these names in the header, one for each of the item's fields, in their order.
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.format.header = CsvHeader::Given(names.into_iter().map(Into::into).collect());
        self
    }

    /// Writes for people who open the file in a spreadsheet, not for programs.
    ///
    /// Text that would be run as a formula, such as `=1+1`, gets an apostrophe in front. All text is
    /// quoted, and a byte-order mark says that the file is UTF-8.
    pub fn spreadsheet(mut self) -> Self {
        self.format.spreadsheet = true;
        self
    }
}

impl Format for CsvFormat {
    const NAME: &'static str = "CsvWriter";
}
impl TextFormat for CsvFormat {}
impl LineFormat for CsvFormat {}

/// Writes each item as one line of JSON. NaN and infinity are that record's error.
///
/// See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::JsonLinesWriter;
///
/// let writer: JsonLinesWriter<(u32, String)> = JsonLinesWriter::to("orders.jsonl");
/// ```
pub type JsonLinesWriter<'a, T> = Output<'a, JsonLinesFormat, T>;

impl Format for JsonLinesFormat {
    const NAME: &'static str = "JsonLinesWriter";
}
impl TextFormat for JsonLinesFormat {}
impl LineFormat for JsonLinesFormat {}

/// Writes one JSON array, an item a line. NaN and infinity are that record's error.
///
/// With no items the file holds `[]`. See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::JsonArrayWriter;
///
/// let writer: JsonArrayWriter<(u32, String)> = JsonArrayWriter::to("orders.json");
/// ```
pub type JsonArrayWriter<'a, T> = Output<'a, JsonArrayFormat, T>;

impl Format for JsonArrayFormat {
    const NAME: &'static str = "JsonArrayWriter";
}
impl TextFormat for JsonArrayFormat {}

/// Writes an XML document with one element for each item, on a line of its own.
///
/// A field is a child element; `#[serde(rename = "@id")]` makes it an attribute, and
/// `#[serde(rename = "$text")]` the element's text. A control character, which XML cannot hold, is
/// that record's error. With no items the root is empty. See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::XmlWriter;
///
/// #[derive(serde::Serialize)]
/// struct Customer { name: String }
///
/// let writer: XmlWriter<Customer> =
///     XmlWriter::to("customers.xml").root("customers").element("customer");
/// ```
#[cfg(feature = "xml")]
pub type XmlWriter<'a, T> = Output<'a, XmlFormat, T>;

#[cfg(feature = "xml")]
impl<T> XmlWriter<'_, T> {
    /// Names the root element. The default is `items`.
    pub fn root(mut self, name: impl Into<String>) -> Self {
        self.format.root = name.into();
        self
    }

    /// Names the element of each item. The default is `item`.
    pub fn element(mut self, name: impl Into<String>) -> Self {
        self.format.element = name.into();
        self
    }
}

#[cfg(feature = "xml")]
impl Format for XmlFormat {
    const NAME: &'static str = "XmlWriter";
}
#[cfg(feature = "xml")]
impl TextFormat for XmlFormat {}

/// Writes lines of fixed width, in the layout that [`FixedLayout`] declares on the item.
///
/// A value that is too long, has more decimals than its field, or would lose characters to the
/// padding when read back, is that record's error. See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::{FixedLayout, FixedWidthWriter};
///
/// #[derive(serde::Serialize, FixedLayout)]
/// struct Payment {
///     #[fixed(at = 1..=10)]
///     account: String,
///     #[fixed(at = 11..=18, pad = '0')]
///     cents: i64,
/// }
///
/// let writer: FixedWidthWriter<Payment> = FixedWidthWriter::to("payments.txt");
/// ```
pub type FixedWidthWriter<'a, T> = Output<'a, FixedWidthFormat, T>;

impl Format for FixedWidthFormat {
    const NAME: &'static str = "FixedWidthWriter";
}
impl TextFormat for FixedWidthFormat {}
impl LineFormat for FixedWidthFormat {}

/// Writes each item's `Display` text as one line. A line break in it is that record's error.
///
/// See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::LinesWriter;
///
/// let writer: LinesWriter<String> = LinesWriter::to("words.txt");
/// ```
pub type LinesWriter<'a, T> = Output<'a, LinesFormat, T>;

impl<T> LinesWriter<'_, T> {
    /// Lets an item have several lines, as a letter or a statement does.
    pub fn multiline(mut self) -> Self {
        self.format.multiline = true;
        self
    }
}

impl Format for LinesFormat {
    const NAME: &'static str = "LinesWriter";
}
impl TextFormat for LinesFormat {}
impl LineFormat for LinesFormat {}

/// Writes skipped records as they were in the input, ready to be mended and fed back.
///
/// The file has the input's header line, brackets or root element, so give it the input's
/// extension, or `.jsonl` for a binary one. See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::RejectsWriter;
///
/// let writer = RejectsWriter::to("rejects.csv");
/// ```
pub type RejectsWriter<'a> = Output<'a, RejectsFormat, SkippedRecord>;

impl Format for RejectsFormat {
    const NAME: &'static str = "RejectsWriter";

    fn serve(&mut self, formats: &Formats) {
        self.formats = formats.clone();
    }
}

mod sealed {
    use crate::format::{Formats, TextStyle, Written};

    /// What a writer needs of its encoder, whatever the items are.
    pub trait Format: Clone + Default + Send + 'static {
        /// The writer's public name.
        const NAME: &'static str;

        /// Hears which formats the plugins serve.
        fn serve(&mut self, _formats: &Formats) {}
    }

    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a header or a footer of this writer",
        note = "give a `String` or a `&str`; `FixedWidthWriter` also takes a record that derives `FixedLayout` and `Serialize`"
    )]
    pub trait Margin<F> {
        fn write(&self, style: TextStyle, out: &mut Vec<u8>) -> Written;
    }
}

impl<F> Margin<F> for &str {
    fn write(&self, style: TextStyle, out: &mut Vec<u8>) -> Written {
        style.append_lines(self, out);
        Ok(())
    }
}

impl<F> Margin<F> for String {
    fn write(&self, style: TextStyle, out: &mut Vec<u8>) -> Written {
        Margin::<F>::write(&self.as_str(), style, out)
    }
}

impl<R: Serialize + FixedLayout> Margin<FixedWidthFormat> for R {
    fn write(&self, style: TextStyle, out: &mut Vec<u8>) -> Written {
        FixedWidthFormat::default().item(self, true, &[], style, out)
    }
}
