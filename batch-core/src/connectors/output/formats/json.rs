use serde::Serialize;

use super::json_serializer::append_json;
use super::{Encode, Format, LineFormat, Memory, Style, TextFormat, Written};
use crate::connectors::output::Output;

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

/// The format of [`JsonLinesWriter`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JsonLinesFormat;

impl TextFormat for JsonLinesFormat {}
impl LineFormat for JsonLinesFormat {}

impl Format for JsonLinesFormat {
    const NAME: &'static str = "JsonLinesWriter";
}

impl<T: Serialize> Encode<T> for JsonLinesFormat {
    #[inline]
    fn item(
        &mut self,
        item: &T,
        _: bool,
        _: &[String],
        style: Style,
        out: &mut Vec<u8>,
    ) -> Written {
        append_json(item, out)?;
        style.end_line(out);
        Ok(())
    }
}

/// The format of [`JsonArrayWriter`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JsonArrayFormat;

impl TextFormat for JsonArrayFormat {}

impl Format for JsonArrayFormat {
    const NAME: &'static str = "JsonArrayWriter";

    fn closing(&self, items: u64, _: &[String], style: Style, out: &mut Vec<u8>) {
        if items > 0 {
            style.end_line(out);
        }
        out.push(b']');
        style.end_line(out);
    }
}

impl<T: Serialize> Encode<T> for JsonArrayFormat {
    fn opening(&mut self, _: Option<&T>, _: Style, out: &mut Vec<u8>) -> Written<Memory> {
        out.push(b'[');
        Ok(Memory::default())
    }

    #[inline]
    fn item(
        &mut self,
        item: &T,
        is_first: bool,
        _: &[String],
        style: Style,
        out: &mut Vec<u8>,
    ) -> Written {
        if !is_first {
            out.push(b',');
        }
        style.end_line(out);
        Ok(append_json(item, out)?)
    }
}
