//! The decoder and the encoder for whichever format a file's name says.
//!
//! For each item, a built-in format is reached by a `match`, which the compiler can inline.

use std::fmt;
use std::io::Write;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::compression::is_compressed;
use super::csv::{CsvDecoder, CsvFormat};
use super::json::{JsonArrayDecoder, JsonArrayFormat, JsonLinesDecoder, JsonLinesFormat};
use super::registry::PluginDecoder;
use super::row_reader::RowReader;
use super::rows::RowEncoder;
#[cfg(feature = "xml")]
use super::xml::{XmlDecoder, XmlFormat};
use super::{
    BinaryDecoder, BuiltIn, Decoder, Encoder, Formats, Framing, Next, ReadOptions, Spool, Text,
    TextStyle, Trail, Written,
};
use crate::error::Fault;
use crate::record::Row;
use crate::{Error, Frame, Result};

/// Evaluates `$call` on whichever variant `$any` is. `$plugin` is for a plugin's.
macro_rules! dispatch {
    ($any:expr, $enum:ident, $it:ident => $call:expr, $other:pat => $plugin:expr) => {
        match $any {
            $enum::Csv($it) => $call,
            $enum::JsonLines($it) => $call,
            $enum::JsonArray($it) => $call,
            #[cfg(feature = "xml")]
            $enum::Xml($it) => $call,
            $other => $plugin,
        }
    };
}

pub struct AnyDecoder(ChosenDecoder);

enum ChosenDecoder {
    Csv(CsvDecoder),
    JsonLines(JsonLinesDecoder),
    JsonArray(JsonArrayDecoder),
    #[cfg(feature = "xml")]
    Xml(XmlDecoder),
    Plugin(Box<dyn Decoder<Row>>, Box<RowReader>),
}

impl Default for AnyDecoder {
    fn default() -> Self {
        Self(ChosenDecoder::Csv(CsvDecoder::default()))
    }
}

impl AnyDecoder {
    /// Becomes the decoder for this file's text, or gives the one for its bytes.
    pub(crate) fn turn_to(
        &mut self,
        path: &Path,
        formats: &Formats,
        options: &ReadOptions,
    ) -> Result<Option<BinaryDecoder>> {
        let plugin = formats.find(path).and_then(|format| format.decoder.as_ref());
        self.0 = match (plugin.map(|make| make()), BuiltIn::of(path)) {
            (Some(PluginDecoder::Binary(_)), _) if is_compressed(path) => {
                let problem = ".gz and .zst need a format that is text. Decompress the file first";
                return Err(Error::new(problem).context(path.display()));
            }
            (Some(PluginDecoder::Binary(decoder)), _) => return Ok(Some(decoder)),
            (Some(PluginDecoder::Text(decoder)), _) => {
                let rows = RowReader::new(options, true, decoder.is_sparse());
                ChosenDecoder::Plugin(decoder, Box::new(rows))
            }
            (_, Some(BuiltIn::Csv | BuiltIn::Tsv)) => ChosenDecoder::Csv(Default::default()),
            (_, Some(BuiltIn::JsonLines)) => ChosenDecoder::JsonLines(Default::default()),
            (_, Some(BuiltIn::Json)) => ChosenDecoder::JsonArray(Default::default()),
            #[cfg(feature = "xml")]
            (_, Some(BuiltIn::Xml)) => ChosenDecoder::Xml(Default::default()),
            _ => return Err(formats.refusal(path, "read")),
        };
        Ok(None)
    }
}

/// Calls a method that is the same for items and for rows.
macro_rules! decoder {
    ($any:expr, $method:ident($($argument:expr),*)) => {
        dispatch!($any, ChosenDecoder, it => Decoder::<T>::$method(it, $($argument),*),
            ChosenDecoder::Plugin(it, _) => it.$method($($argument),*))
    };
}

impl<T: DeserializeOwned> Decoder<T> for AnyDecoder {
    fn start(&mut self, text: &mut Text, options: &ReadOptions) -> Result<Frame> {
        decoder!(&mut self.0, start(text, options))
    }

    #[inline]
    fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<T> {
        dispatch!(&mut self.0, ChosenDecoder, it => it.next(text, trail),
            ChosenDecoder::Plugin(it, rows) => next_from_row(&mut **it, rows, text, trail))
    }

    fn position(&self) -> Value {
        decoder!(&self.0, position())
    }

    fn resume(&mut self, text: &mut Text, position: Value) -> Result<()> {
        decoder!(&mut self.0, resume(text, position))
    }

    fn declared_encoding(&self, start: &[u8]) -> Option<String> {
        decoder!(&self.0, declared_encoding(start))
    }

    fn reads_lines(&self) -> bool {
        decoder!(&self.0, reads_lines())
    }
}

#[inline(never)]
fn next_from_row<T: DeserializeOwned>(
    decoder: &mut dyn Decoder<Row>,
    rows: &mut RowReader,
    text: &mut Text,
    trail: &mut Trail,
) -> Next<T> {
    let before = text.records;
    let next = decoder.next(text, trail);
    // A restart goes by this count.
    if matches!(next, Ok(Some(_)) | Err(Fault::Record(_))) && text.records != before + 1 {
        return Err(text.error("the decoder must `take` each record, once").into());
    }
    let Some(row) = next? else {
        return match text.peek_byte()? {
            None => Ok(None),
            Some(_) => Err(text.error("the decoder has ended, but the file goes on").into()),
        };
    };
    let item = rows.read(&row);
    decoder.recycle(row);
    item.map(Some).map_err(|fault| match fault {
        Fault::Fatal(error) => Fault::Fatal(error.context(text.name())),
        fault => fault,
    })
}

/// The format of [`FileWriter`](crate::connectors::FileWriter).
#[derive(Clone)]
pub struct ByExtension {
    chosen: ChosenEncoder,
    pub(crate) formats: Formats,
    #[cfg(feature = "xml")]
    pub(crate) xml: XmlFormat,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a writer has only one")]
enum ChosenEncoder {
    Csv(CsvFormat),
    JsonLines(JsonLinesFormat),
    JsonArray(JsonArrayFormat),
    #[cfg(feature = "xml")]
    Xml(XmlFormat),
    Plugin(RowEncoder),
}

impl Default for ByExtension {
    fn default() -> Self {
        Self {
            chosen: ChosenEncoder::JsonLines(JsonLinesFormat),
            formats: Formats::default(),
            #[cfg(feature = "xml")]
            xml: XmlFormat::default(),
        }
    }
}

impl fmt::Debug for ByExtension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ByExtension").finish_non_exhaustive()
    }
}

macro_rules! encoder {
    ($any:expr, $method:ident($($argument:expr),*)) => {
        dispatch!($any, ChosenEncoder, it => Encoder::<T>::$method(it, $($argument),*),
            ChosenEncoder::Plugin(it) => it.encoder.$method($($argument),*))
    };
}

impl<T: Serialize> Encoder<T> for ByExtension {
    fn prepare(&mut self, path: &Path) -> Result<()> {
        let plugin = self.formats.find(path).and_then(|format| format.encoder.clone());
        self.chosen = match (plugin, BuiltIn::of(path)) {
            (Some(encoder), _) => ChosenEncoder::Plugin(encoder),
            (_, Some(BuiltIn::Csv | BuiltIn::Tsv)) => ChosenEncoder::Csv(Default::default()),
            (_, Some(BuiltIn::JsonLines)) => ChosenEncoder::JsonLines(JsonLinesFormat),
            (_, Some(BuiltIn::Json)) => ChosenEncoder::JsonArray(JsonArrayFormat),
            #[cfg(feature = "xml")]
            (_, Some(BuiltIn::Xml)) => ChosenEncoder::Xml(self.xml.clone()),
            _ => return Err(self.formats.refusal(path, "written")),
        };
        encoder!(&mut self.chosen, prepare(path))
    }

    fn framing(&self) -> Framing {
        encoder!(&self.chosen, framing())
    }

    fn wants_byte_order_mark(&self) -> bool {
        encoder!(&self.chosen, wants_byte_order_mark())
    }

    fn opening(
        &mut self,
        first: Option<&T>,
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written<Vec<String>> {
        dispatch!(&mut self.chosen, ChosenEncoder, it => it.opening(first, style, out),
        ChosenEncoder::Plugin(it) => {
            let Some(item) = first else { return it.encoder.opening(None, style, out) };
            let (encoder, row) = it.with_row(item)?;
            encoder.opening(Some(row), style, out)
        })
    }

    #[inline]
    fn item(
        &mut self,
        item: &T,
        is_first: bool,
        state: &[String],
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written {
        dispatch!(&mut self.chosen, ChosenEncoder, it => it.item(item, is_first, state, style, out),
        ChosenEncoder::Plugin(it) => {
            let (encoder, row) = it.with_row(item)?;
            encoder.item(row, is_first, state, style, out)
        })
    }

    fn closing(&self, items: u64, state: &[String], style: TextStyle, out: &mut Vec<u8>) {
        encoder!(&self.chosen, closing(items, state, style, out));
    }

    fn assemble(
        &self,
        spool: &mut dyn Spool,
        state: &[String],
        file: &mut (dyn Write + Send),
    ) -> Result<()> {
        encoder!(&self.chosen, assemble(spool, state, file))
    }
}
