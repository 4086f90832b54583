//! From a path to text: opening, decompressing and decoding.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::pipe::{self, Interrupt, Pipe};
use crate::Result;
use crate::connectors::format::Compression;
use crate::files::{InputFile, LocalFile, StepFiles};

const BLOCK: usize = 64 * 1024;
/// The decoder can report an invalid sequence that began this far before the current block.
const HISTORY: usize = 8;

/// The bytes of one file, decompressed, a block at a time.
pub(super) struct Bytes {
    content: Box<dyn Read + Send>,
    /// Shares its position with `content`.
    file: File,
    is_pipe: bool,
    position: u64,
    /// The end of the previous block, then the current one.
    block: Box<[u8]>,
    end: usize,
}

impl Bytes {
    /// Opens the file and reads its first block.
    pub fn open(path: &Path, interrupt: &Interrupt, step: &Arc<StepFiles>) -> Result<Self> {
        let compression = Compression::of(path)?;
        Self::open_as(path, compression, interrupt, step)
            .map_err(|error| crate::Error::from(error).context(path.display()))
    }

    fn open_as(
        path: &Path,
        compression: Compression,
        interrupt: &Interrupt,
        step: &Arc<StepFiles>,
    ) -> io::Result<Self> {
        let file = pipe::open(path)?;
        let is_pipe = !file.metadata()?.is_file();
        let stored: Box<dyn Read + Send> = match is_pipe {
            true => Box::new(Pipe::new(file.try_clone()?, interrupt)),
            false => {
                let (name, is_text) = (LocalFile::at(path), compression == Compression::None);
                Box::new(InputFile::new(file.try_clone()?, name, is_text, step.clone())?)
            }
        };
        let content: Box<dyn Read + Send> = match compression {
            Compression::None => stored,
            #[cfg(feature = "gzip")]
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(stored)),
            #[cfg(feature = "zstd")]
            Compression::Zstd => Box::new(zstd::Decoder::new(stored)?),
        };
        let block = vec![0; HISTORY + BLOCK].into();
        let mut bytes = Self { content, file, is_pipe, position: 0, block, end: HISTORY };
        bytes.next_block()?;
        Ok(bytes)
    }

    /// The current block, which is empty at the end of the file.
    pub fn block(&self) -> &[u8] {
        &self.block[HISTORY..self.end]
    }

    /// How far into the stored file, before decompression, reading has come.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Whether this is a pipe whose writer has paused.
    pub fn has_stalled(&self) -> bool {
        self.is_pipe && pipe::is_silent(&self.file).unwrap_or(false)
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
        // A pipe has no position, and so no progress.
        self.position = self.file.stream_position().unwrap_or_default();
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
