//! Plain lines.

use std::fmt::Display;

use super::encoder::append_display;
use super::{Decoder, Encoder, Framing, Next, Text, TextStyle, Trail, Written};
use crate::RecordError;

#[derive(Default)]
pub struct LinesDecoder;

impl Decoder<String> for LinesDecoder {
    #[inline]
    fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<String> {
        let Some(line) = text.peek_line()? else { return Ok(None) };
        Ok(Some(text.take(line, trail)?.to_owned()))
    }
}

/// The format of [`LinesWriter`](crate::connectors::LinesWriter).
#[derive(Clone, Debug, Default)]
pub struct LinesFormat {
    pub(crate) multiline: bool,
}

impl<T: Display> Encoder<T> for LinesFormat {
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
        let start = out.len();
        append_display(item, out)?;
        if memchr::memchr2(b'\n', b'\r', &out[start..]).is_none() {
            style.end_line(out);
            return Ok(());
        }
        let text = String::from_utf8_lossy(&out.split_off(start)).into_owned();
        if self.multiline {
            style.append_lines(&text, out);
            return Ok(());
        }
        Err(RecordError::Refused(format!(
            "{text:?} has a line break, so it would read back as several items. Remove the break, \
             or use `multiline`"
        ))
        .into())
    }
}
