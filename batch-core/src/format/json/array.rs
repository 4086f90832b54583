//! A file that is one JSON array.

use serde::de::{DeserializeOwned, IgnoredAny};

use super::item::Items;
use crate::format::{Decoder, Extent, Next, ReadOptions, Text, Trail};
use crate::record::decode::json_reason;
use crate::record::excerpt;
use crate::{Error, Frame, Result};

#[derive(Default)]
pub struct JsonArrayDecoder(Items);

impl<T: DeserializeOwned> Decoder<T> for JsonArrayDecoder {
    fn start(&mut self, text: &mut Text, options: &ReadOptions) -> Result<Frame> {
        self.0.locale = options.locale.clone();
        match text.peek_byte()? {
            Some(b'[') => text.pass(Extent::of("[")),
            Some(b'{') => {
                return Err(text.error(
                    "this is an object, not an array. Read one object a line with `JsonLines`, \
                     which is what the extension .jsonl stands for",
                ));
            }
            Some(_) => return Err(unexpected(text, "`[`")),
            None => return Err(text.error("the file is empty. An array with no items is `[]`")),
        }
        text.count_items_if_unbroken();
        Ok(Frame { opening: "[\n".into(), separator: ",\n".into(), closing: "\n]\n".into() })
    }

    #[inline]
    fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<T> {
        if !reach_element(text)? {
            return Ok(None);
        }
        let mut values = serde_json::Deserializer::from_str(text.rest()).into_iter();
        if let Some(Ok(item)) = values.next()
            && let (json, after) = text.rest().split_at(values.byte_offset())
            && !after.is_empty()
            && self.0.is_plain::<T>(json)
        {
            text.take(Extent::of(json), trail)?;
            return Ok(Some(item));
        }
        let element = find_element(text)?;
        let json = text.take(element, trail)?;
        // It may only have been cut off by the end of the window.
        self.0.read(json)
    }

    fn reads_lines(&self) -> bool {
        false
    }
}

/// Passes the comma before the next element, or else the end of the array.
#[inline]
fn reach_element(text: &mut Text) -> Result<bool> {
    let mut next = text.peek_byte()?;
    if text.records > 0 && next != Some(b']') {
        if next != Some(b',') {
            return Err(unexpected(text, "`,` or `]`"));
        }
        text.pass(Extent { length: 1, next: 1, lines: 0 });
        next = text.peek_byte()?;
    }
    if next != Some(b']') {
        return Ok(true);
    }
    text.pass(Extent::of("]"));
    text.peek_byte()?.map_or(Ok(false), |_| Err(unexpected(text, "nothing after the array")))
}

/// Extends the window until it holds the whole element, and something after it.
#[cold]
fn find_element(text: &mut Text) -> Result<Extent> {
    loop {
        let rest = text.rest();
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) if values.byte_offset() < rest.len() => {
                return Ok(Extent::of(&rest[..values.byte_offset()]));
            }
            Some(Err(error)) if !error.is_eof() && !is_at_end(&error, rest) => {
                let line = text.line + error.line().saturating_sub(1) as u64;
                return Err(text.error_on(
                    line,
                    format_args!("this is not valid JSON: {}", json_reason(&error)),
                ));
            }
            _ if text.ended() => return Err(cut_short(text)),
            _ => text.extend()?,
        }
    }
}

/// serde_json calls a number that is cut off after its sign or point invalid, not incomplete.
fn is_at_end(error: &serde_json::Error, json: &str) -> bool {
    let last_line = json.rsplit('\n').next().unwrap_or_default();
    error.line() as u64 > Extent::of(json).lines && error.column() >= last_line.len()
}

#[cold]
fn unexpected(text: &Text, expected: &str) -> Error {
    match text.rest().lines().next() {
        Some(found) => {
            text.error(format_args!("expected {expected}, and found {:?}", excerpt(found)))
        }
        None => cut_short(text),
    }
}

fn cut_short(text: &Text) -> Error {
    text.error(
        "the file ends before the array does. It is cut short, or a quote or bracket is not closed",
    )
}
