//! Items turned into their text ahead of the write, on the reader's thread.

use std::ops::Range;

use super::formats::{Encode, Memory, Style};
use crate::item::{Prepared, Preparer};

/// The text of items, none of which is the first in its file.
#[derive(Default)]
pub(super) struct Encoded {
    /// What the text takes the file's first item to have decided.
    pub memory: Memory,
    text: Vec<u8>,
    starts: Vec<usize>,
}

impl Encoded {
    pub fn text_of(&self, items: Range<usize>) -> &[u8] {
        &self.text[self.starts[items.start]..self.starts[items.end]]
    }
}

/// Gives up on a batch with a bad item in it, which the write itself then finds.
pub(super) fn preparer<F: Encode<T>, T: 'static>(mut format: F, style: Style) -> Preparer<T> {
    Box::new(move |items, spent: Option<Prepared>| {
        let mut encoded: Box<Encoded> =
            spent.and_then(|spent| spent.downcast().ok()).unwrap_or_default();
        let Encoded { memory, text, starts } = &mut *encoded;
        *memory = format.opening(Some(items.first()?), style, text).ok()?;
        text.clear();
        starts.clear();
        for item in items {
            let start = text.len();
            starts.push(start);
            format.item(item, false, memory, style, text).ok()?;
            style.charset.convert(text, start).ok()?;
        }
        starts.push(text.len());
        Some(encoded)
    })
}
