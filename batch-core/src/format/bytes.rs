//! From a stored file to text: decompressing and decoding.

use std::io::{self, Read, Seek};

use encoding_rs::{Decoder, DecoderResult};

use super::compression::{Compression, Decompressed};
use crate::Result;

const BLOCK: usize = 64 * 1024;
/// The decoder can report an invalid sequence that began this far before the current block.
const HISTORY: usize = 8;

/// An open file, as its store holds it.
pub(crate) trait StoredBytes: Read + Seek + Send {
    /// How far into it reading has come.
    fn position(&self) -> u64;

    /// Whether this is a pipe whose writer has paused.
    fn has_stalled(&self) -> bool;
}

/// The bytes of one file, decompressed, a block at a time.
pub(crate) struct Bytes {
    content: Decompressed<Box<dyn StoredBytes>>,
    /// The end of the previous block, then the current one.
    block: Box<[u8]>,
    end: usize,
}

impl Bytes {
    /// Reads the first block.
    pub fn open(stored: Box<dyn StoredBytes>, compression: Compression) -> Result<Self> {
        let (content, block) = (compression.decompress(stored)?, vec![0; HISTORY + BLOCK].into());
        let mut bytes = Self { content, block, end: HISTORY };
        bytes.next_block()?;
        Ok(bytes)
    }

    /// The current block, which is empty at the end of the file.
    pub fn block(&self) -> &[u8] {
        &self.block[HISTORY..self.end]
    }

    pub fn stored(&self) -> &dyn StoredBytes {
        &**self.content.stored()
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
