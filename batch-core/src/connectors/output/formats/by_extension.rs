use std::path::Path;

use serde::Serialize;

use super::{
    CsvFormat, Encode, Format, JsonArrayFormat, JsonLinesFormat, LineFormat, Memory, Style,
    TextFormat, Written,
};
use crate::Result;
use crate::connectors::format::Format as Named;
use crate::connectors::output::Output;

/// Writes the format that the file's extension names: `.csv`, `.tsv`, `.jsonl`, `.ndjson`, `.json`
/// or `.xml`, each with or without `.gz` or `.zst`.
///
/// See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::FileWriter;
///
/// let writer: FileWriter<serde_json::Value> = FileWriter::to("orders.jsonl");
/// ```
pub type FileWriter<'a, T> = Output<'a, ByExtension, T>;

/// The format of [`FileWriter`].
#[derive(Clone, Debug, Default)]
pub struct ByExtension {
    chosen: Option<Named>,
    csv: CsvFormat,
    json_lines: JsonLinesFormat,
    json_array: JsonArrayFormat,
    #[cfg(feature = "xml")]
    xml: super::XmlFormat,
}

/// Evaluates `$call` with `$format` bound to the chosen format.
macro_rules! chosen {
    ($self:ident, $format:pat => $call:expr) => {
        match *$self {
            Self { chosen: None | Some(Named::Csv | Named::Tsv), csv: $format, .. } => $call,
            Self { chosen: Some(Named::JsonLines), json_lines: $format, .. } => $call,
            Self { chosen: Some(Named::Json), json_array: $format, .. } => $call,
            #[cfg(feature = "xml")]
            Self { chosen: Some(Named::Xml), xml: $format, .. } => $call,
        }
    };
}

#[cfg(feature = "xml")]
impl<T> FileWriter<'_, T> {
    /// Names the root and the element of each item, should the file be XML.
    pub fn xml_names(mut self, root: impl Into<String>, element: impl Into<String>) -> Self {
        self.format.xml = super::XmlFormat { root: root.into(), element: element.into() };
        self
    }
}

impl TextFormat for ByExtension {}
impl LineFormat for ByExtension {}

impl Format for ByExtension {
    const NAME: &'static str = "FileWriter";

    fn prepare(&mut self, path: &Path) -> Result<()> {
        self.chosen = Some(Named::of(path)?);
        chosen!(self, ref mut format => format.prepare(path))
    }

    fn is_lines(&self) -> bool {
        matches!(self.chosen, None | Some(Named::Csv | Named::Tsv | Named::JsonLines))
    }

    fn closing(&self, items: u64, memory: &[String], style: Style, out: &mut Vec<u8>) {
        chosen!(self, ref format => format.closing(items, memory, style, out));
    }
}

impl<T: Serialize> Encode<T> for ByExtension {
    fn opening(&mut self, first: Option<&T>, style: Style, out: &mut Vec<u8>) -> Written<Memory> {
        chosen!(self, ref mut format => format.opening(first, style, out))
    }

    #[inline]
    fn item(
        &mut self,
        item: &T,
        is_first: bool,
        memory: &[String],
        style: Style,
        out: &mut Vec<u8>,
    ) -> Written {
        chosen!(self, ref mut format => format.item(item, is_first, memory, style, out))
    }
}
