//! Which format serves which extension.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use super::compression::is_compressed;
use super::rows::RowEncoder;
use super::{Binary, BinaryDecoder, Decoder, Encoder};
use crate::Error;
use crate::record::Row;

/// How the files of an extension are read and written. It may have only one of the two.
///
/// A field takes every spelling of its name and, from text, of its value. The values of a binary
/// file must fit as [`Row::decode`] says, unless the reader has a date format or a decimal mark.
#[derive(Clone, Default)]
#[must_use]
pub struct Format {
    pub(super) decoder: Option<Arc<dyn Fn() -> PluginDecoder + Send + Sync>>,
    pub(super) encoder: Option<RowEncoder>,
}

pub(super) enum PluginDecoder {
    Text(Box<dyn Decoder<Row>>),
    Binary(BinaryDecoder),
}

impl Format {
    /// A format that can do nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads each file as text, with a new decoder.
    pub fn text_decoder<D: Decoder<Row> + 'static>(
        self,
        make: impl Fn() -> D + Send + Sync + 'static,
    ) -> Self {
        Self { decoder: Some(Arc::new(move || PluginDecoder::Text(Box::new(make())))), ..self }
    }

    /// Reads each file as bytes, with a new decoder.
    pub fn binary_decoder<D: Decoder<Row, Binary> + 'static>(
        self,
        make: impl Fn() -> D + Send + Sync + 'static,
    ) -> Self {
        Self { decoder: Some(Arc::new(move || PluginDecoder::Binary(Box::new(make())))), ..self }
    }

    /// Writes with clones of this encoder.
    pub fn encoder(self, encoder: impl Encoder<Row> + Clone + Sync + 'static) -> Self {
        Self { encoder: Some(RowEncoder::new(encoder)), ..self }
    }
}

/// The formats of the plugins, by their extensions. They go before the built-in ones.
#[derive(Clone, Default)]
pub struct Formats(BTreeMap<String, Format>);

impl std::fmt::Debug for Formats {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl Formats {
    pub(crate) fn add(&mut self, extension: &str, format: Format) {
        self.0.insert(extension.trim_start_matches('.').to_ascii_lowercase(), format);
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(super) fn find(&self, path: &Path) -> Option<&Format> {
        self.0.get(&format_extension(path))
    }

    pub(super) fn is_binary(&self, path: &Path) -> bool {
        let decoder = self.find(path).and_then(|format| format.decoder.as_ref());
        decoder.is_some_and(|make| matches!(make(), PluginDecoder::Binary(_)))
    }

    /// Why this file cannot be `read` or `written`.
    pub(super) fn refusal(&self, path: &Path, done: &str) -> Error {
        let problem = if self.find(path).is_some() {
            format!("this format cannot be {done}. Use another extension")
        } else if BuiltIn::of(path) == Some(BuiltIn::Xml) {
            return needs_feature(path, "xml");
        } else {
            format!(
                "the extension names no format. Use {}.csv, .tsv, .jsonl, .ndjson, .json or .xml, \
                 text with or without .gz or .zst, or add a plugin for it with `App::plugin`",
                String::from_iter(self.0.keys().map(|served| format!(".{served}, ")))
            )
        };
        Error::new(problem).context(path.display())
    }
}

/// A format whose items need not pass through a `Row`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BuiltIn {
    Csv,
    Tsv,
    JsonLines,
    Json,
    Xml,
}

impl BuiltIn {
    pub fn of(path: &Path) -> Option<Self> {
        match format_extension(path).as_str() {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "json" => Some(Self::Json),
            "xml" => Some(Self::Xml),
            _ => None,
        }
    }
}

/// `csv` for `orders.csv`, and for `orders.csv.gz`.
fn format_extension(path: &Path) -> String {
    if is_compressed(path) { extension(&path.with_extension("")) } else { extension(path) }
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().and_then(OsStr::to_str).unwrap_or_default().to_ascii_lowercase()
}

pub(super) fn needs_feature(path: &Path, feature: &str) -> Error {
    Error::new(format!(
        "{}: this program was built without {feature}. Add `features = [\"{feature}\"]` to \
         batch-core in Cargo.toml",
        path.display()
    ))
}
