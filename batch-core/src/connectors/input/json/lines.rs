//! JSON Lines.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::item::Items;
use crate::connectors::input::files::Files;
use crate::connectors::input::parser::{Next, Options, Parser};
use crate::connectors::input::text::Text;
use crate::item::Trail;
use crate::record::{DataType, Schema};
use crate::{Frame, Result};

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
pub struct JsonLines<T> {
    files: Files<JsonLinesParser<T>>,
}

file_reader!(JsonLines<T>, item = T);

pub(in crate::connectors::input) struct JsonLinesParser<T>(Items<T>);

impl<T> Default for JsonLinesParser<T> {
    fn default() -> Self {
        Self(Items::default())
    }
}

impl<T: DeserializeOwned> Parser for JsonLinesParser<T> {
    type Item = T;

    fn start(&mut self, _: &Path, text: &mut Text, _: &Options) -> Result<Frame> {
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
    fn next(&mut self, text: &mut Text, options: &Options, trail: &mut Trail) -> Next<T> {
        let Some(line) = text.peek_filled_line()? else { return Ok(None) };
        let json = text.take(line, trail)?;
        if self.0.is_plain(json, &options.locale)
            && let Ok(item) = serde_json::from_str(json)
        {
            return Ok(Some(item));
        }
        Ok(Some(self.0.read_with_care(json, &options.locale)?))
    }
}
