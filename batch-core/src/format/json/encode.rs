use serde::Serialize;

use super::serializer::append_json;
use crate::format::{Encoder, Framing, TextStyle, Written};

/// The format of [`JsonLinesWriter`](crate::connectors::JsonLinesWriter).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JsonLinesFormat;

impl<T: Serialize> Encoder<T> for JsonLinesFormat {
    fn framing(&self) -> Framing {
        Framing::Lines
    }

    #[inline]
    fn item(
        &mut self,
        item: &T,
        _: bool,
        _: &[String],
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written {
        append_json(item, out)?;
        style.end_line(out);
        Ok(())
    }
}

/// The format of [`JsonArrayWriter`](crate::connectors::JsonArrayWriter).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JsonArrayFormat;

impl<T: Serialize> Encoder<T> for JsonArrayFormat {
    fn closing(&self, items: u64, _: &[String], style: TextStyle, out: &mut Vec<u8>) {
        if items > 0 {
            style.end_line(out);
        }
        out.push(b']');
        style.end_line(out);
    }

    fn opening(&mut self, _: Option<&T>, _: TextStyle, out: &mut Vec<u8>) -> Written<Vec<String>> {
        out.push(b'[');
        Ok(Vec::new())
    }

    #[inline]
    fn item(
        &mut self,
        item: &T,
        is_first: bool,
        _: &[String],
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written {
        if !is_first {
            out.push(b',');
        }
        style.end_line(out);
        Ok(append_json(item, out)?)
    }
}
