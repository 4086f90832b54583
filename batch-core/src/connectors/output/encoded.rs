//! Items turned into their text ahead of the write, on the reader's thread.

use std::ops::Range;

use crate::format::{Encoder, TextStyle};
use crate::item::{Prepared, Preparer};

/// The text of items, none of which is the first in its file.
#[derive(Default)]
pub(super) struct Encoded {
    /// What the text takes the file's first item to have decided.
    pub state: Vec<String>,
    text: Vec<u8>,
    starts: Vec<usize>,
}

impl Encoded {
    pub fn text_of(&self, items: Range<usize>) -> &[u8] {
        &self.text[self.starts[items.start]..self.starts[items.end]]
    }
}

/// Gives up on a batch with a bad item in it, which the write itself then finds.
pub(super) fn preparer<F: Encoder<T> + 'static, T: 'static>(
    mut format: F,
    style: TextStyle,
) -> Preparer<T> {
    // The text's memory was last read by the writer's core. Small stores would each wait for it, so
    // the items are formatted here first, and moved in pieces.
    const PIECE: usize = 16 << 10;
    let mut piece = Vec::new();
    Box::new(move |items, spent: Option<Prepared>| {
        let mut encoded: Box<Encoded> =
            spent.and_then(|spent| spent.downcast().ok()).unwrap_or_default();
        let Encoded { state, text, starts } = &mut *encoded;
        *state = format.opening(Some(items.first()?), style, &mut piece).ok()?;
        piece.clear();
        text.clear();
        starts.clear();
        for item in items {
            let start = piece.len();
            starts.push(text.len() + start);
            format.item(item, false, state, style, &mut piece).ok()?;
            style.convert(&mut piece, start).ok()?;
            if piece.len() >= PIECE {
                text.append(&mut piece);
            }
        }
        text.append(&mut piece);
        starts.push(text.len());
        Some(encoded)
    })
}
