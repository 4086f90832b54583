//! From a path to text: opening, decompressing and decoding.

use std::io::{self, Read};
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::Result;
use crate::connectors::format::{Compression, Decompressed};
use crate::files::{FileRef, InputFile, StepFiles};

const BLOCK: usize = 64 * 1024;
/// The decoder can report an invalid sequence that began this far before the current block.
const HISTORY: usize = 8;

/// The bytes of one file, decompressed, a block at a time.
pub(super) struct Bytes {
    content: Decompressed<InputFile>,
    /// The end of the previous block, then the current one.
    block: Box<[u8]>,
    end: usize,
}

impl Bytes {
    /// Opens the file and reads its first block.
    pub fn open(file: &FileRef, step: &Arc<StepFiles>) -> Result<Self> {
        let compression = Compression::of(&file.location)?;
        let stored = InputFile::open(file, compression == Compression::None, step)?;
        let (content, block) = (compression.decompress(stored)?, vec![0; HISTORY + BLOCK].into());
        let mut bytes = Self { content, block, end: HISTORY };
        bytes.next_block().map_err(|error| crate::Error::from(error).context(&file.location))?;
        Ok(bytes)
    }

    /// The current block, which is empty at the end of the file.
    pub fn block(&self) -> &[u8] {
        &self.block[HISTORY..self.end]
    }

    /// How far into the stored file, before decompression, reading has come.
    pub fn position(&self) -> u64 {
        self.content.stored().position()
    }

    /// Whether this is a pipe whose writer has paused.
    pub fn has_stalled(&self) -> bool {
        self.content.stored().has_stalled()
    }

    pub fn next_block(&mut self) -> io::Result<()> {
        self.block.copy_within(self.end - HISTORY..self.end, 0);
        self.end = HISTORY;
        self.end += loop {
            match self.content.read(&mut self.block[HISTORY..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    let message =
                        format!("the compressed file is cut short ({error}). Fetch it again");
                    return Err(io::Error::other(message));
                }
                length => break length?,
            }
        };
        Ok(())
    }

    /// Appends the current block to `text`, leaving each invalid byte to `invalid`.
    pub fn decode(
        &self,
        decoder: &mut Decoder,
        text: &mut String,
        mut invalid: impl FnMut(u8, &mut String),
    ) {
        let (mut at, last) = (HISTORY, self.block().is_empty());
        let mut piece = String::new();
        loop {
            let input = &self.block[at..self.end];
            // Each call touches all of the spare capacity, so what follows an invalid byte goes in pieces.
            let (result, read) = if piece.capacity() == 0 {
                text.reserve(input.len() + 16);
                decoder.decode_to_string_without_replacement(input, text, last)
            } else {
                piece.clear();
                let outcome = decoder.decode_to_string_without_replacement(input, &mut piece, last);
                text.push_str(&piece);
                outcome
            };
            at += read;
            match result {
                DecoderResult::InputEmpty => return,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(length, after) => {
                    piece.reserve(256);
                    let end = at - usize::from(after);
                    for &byte in &self.block[end - usize::from(length)..end] {
                        invalid(byte, text);
                    }
                }
            }
        }
    }
}

/// The encoding that a label such as `windows-1252` names.
pub(super) fn encoding_named(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        crate::Error::new(format!(
            "`{label}` is not a known encoding. Use a label such as `utf-8`, `windows-1252`, \
             `utf-16le` or `shift_jis`"
        ))
    })
}
