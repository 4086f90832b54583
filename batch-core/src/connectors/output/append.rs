//! Starts a file with what the file that it will replace holds.

use std::io::Read;
use std::path::Path;

use super::store::PartialFile;
use crate::format::{BYTE_ORDER_MARK, TextStyle};
use crate::{Error, Result};

/// Copies the text that is appended to, and ends its last line. Says whether there was any.
pub(super) fn keep_existing(
    mut existing: impl Read,
    column_names: &[u8],
    style: TextStyle,
    text: &mut PartialFile,
    path: &Path,
) -> Result<bool> {
    const PIECE: u64 = 1 << 20;
    let encode = |text| style.encode(text).unwrap_or_default();
    let (line_feed, line_end) = (encode("\n"), encode(style.line_end()));
    let named = |error| Error::from(error).context(path.display());
    let mut next =
        |piece: &mut Vec<u8>| (&mut existing).take(PIECE).read_to_end(piece).map_err(named);
    let mut piece = Vec::new();
    next(&mut piece)?;
    let mark = encode(BYTE_ORDER_MARK);
    let content = piece.strip_prefix(&*mark).unwrap_or(&piece);
    // CSV with no items is a blank header line.
    if content.is_empty() || (!column_names.is_empty() && *content == *line_end) {
        return Ok(false);
    }
    if let Some(names) = column_names.strip_suffix(&*line_end).filter(|names| !names.is_empty()) {
        let carriage_return = encode("\r");
        let is_line = |at: usize| {
            let (before, after) = (&piece[..at], &piece[at + names.len()..]);
            (before.is_empty() || *before == *mark || before.ends_with(&line_feed))
                && (after.is_empty()
                    || after.starts_with(&line_feed)
                    || after.starts_with(&carriage_return))
        };
        if !memchr::memmem::find_iter(&piece, names).any(is_line) {
            return Err(Error::new(format!(
                "{}: cannot append, because the file lacks the header line {:?}. Write the same \
                 columns with the same delimiter and encoding, or use `no_header`",
                path.display(),
                String::from_utf8_lossy(names)
            )));
        }
    }
    let mut is_ended = false;
    while !piece.is_empty() {
        is_ended = piece.ends_with(&line_feed);
        text.buffer.append(&mut piece);
        text.write_if_full()?;
        next(&mut piece)?;
    }
    if !is_ended {
        text.buffer.extend_from_slice(&line_end);
    }
    Ok(true)
}
