//! JSON Lines.

use serde::de::DeserializeOwned;

use super::item::Items;
use crate::format::{Decoder, Next, ReadOptions, Text, Trail};
use crate::record::{DataType, Schema};
use crate::{Frame, Result};

#[derive(Default)]
pub struct JsonLinesDecoder(Items);

impl<T: DeserializeOwned> Decoder<T> for JsonLinesDecoder {
    fn start(&mut self, text: &mut Text, options: &ReadOptions) -> Result<Frame> {
        self.0.locale = options.locale.clone();
        // Left to the rows, a whole array on one line would pass as one bad record.
        if let Some(line) = text.peek_filled_line()?
            && let Some(inside) = text.rest()[..line.length].trim().strip_prefix('[')
            && (inside.is_empty() || inside.trim_start().starts_with('{'))
            && matches!(
                Schema::of::<T>().data_type,
                DataType::Struct(_) | DataType::Map(_) | DataType::Enum(_)
            )
        {
            return Err(text.error(
                "this is one JSON array, not one value a line. Read it with `JsonArray`, which \
                 is what the extension .json stands for",
            ));
        }
        Ok(Frame::lines())
    }

    #[inline]
    fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<T> {
        let Some(line) = text.peek_filled_line()? else { return Ok(None) };
        let json = text.take(line, trail)?;
        self.0.read(json)
    }
}
