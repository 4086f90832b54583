//! Compression in blocks of a fixed size.
//!
//! Each block is compressed with no memory of the one before. So a restart can go on after any
//! block, and the file's bytes do not depend on when the commits happened.

use std::io::{self, Read};
use std::path::Path;

use super::registry::extension;
#[cfg(not(all(feature = "gzip", feature = "zstd")))]
use super::registry::needs_feature;
use crate::Result;
use crate::model::Checksum;

pub(crate) const BLOCK: u64 = 1 << 20;

/// How a file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    #[cfg(feature = "gzip")]
    Gzip,
    #[cfg(feature = "zstd")]
    Zstd,
}

impl Compression {
    pub fn of(path: &Path) -> Result<Self> {
        match extension(path).as_str() {
            #[cfg(feature = "gzip")]
            "gz" => Ok(Self::Gzip),
            #[cfg(not(feature = "gzip"))]
            "gz" => Err(needs_feature(path, "gzip")),
            #[cfg(feature = "zstd")]
            "zst" => Ok(Self::Zstd),
            #[cfg(not(feature = "zstd"))]
            "zst" => Err(needs_feature(path, "zstd")),
            _ => Ok(Self::None),
        }
    }

    pub fn decompress<R: Read>(self, stored: R) -> io::Result<Decompressed<R>> {
        Ok(match self {
            Self::None => Decompressed::Plain(stored),
            #[cfg(feature = "gzip")]
            Self::Gzip => Decompressed::Gzip(Box::new(flate2::read::MultiGzDecoder::new(stored))),
            #[cfg(feature = "zstd")]
            Self::Zstd => Decompressed::Zstd(zstd::Decoder::new(stored)?),
        })
    }
}

/// The content of a file that may be compressed.
pub(crate) enum Decompressed<R> {
    Plain(R),
    #[cfg(feature = "gzip")]
    Gzip(Box<flate2::read::MultiGzDecoder<R>>),
    #[cfg(feature = "zstd")]
    Zstd(zstd::Decoder<'static, io::BufReader<R>>),
}

impl<R: Read> Decompressed<R> {
    pub fn stored(&self) -> &R {
        match self {
            Self::Plain(stored) => stored,
            #[cfg(feature = "gzip")]
            Self::Gzip(decoder) => decoder.get_ref(),
            #[cfg(feature = "zstd")]
            Self::Zstd(decoder) => decoder.get_ref().get_ref(),
        }
    }
}

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(stored) => stored.read(buffer),
            #[cfg(feature = "gzip")]
            Self::Gzip(decoder) => decoder.read(buffer),
            #[cfg(feature = "zstd")]
            Self::Zstd(decoder) => decoder.read(buffer),
        }
    }
}

/// Whether the last extension names a compression, and so the one before it the format.
pub(crate) fn is_compressed(path: &Path) -> bool {
    matches!(extension(path).as_str(), "gz" | "zst")
}

/// Appends `block` to `packed`. `text` covers all blocks so far, this one included.
#[cfg_attr(not(feature = "gzip"), allow(unused_variables))]
pub(crate) fn pack(
    compression: Compression,
    block: &[u8],
    text: Checksum,
    is_last: bool,
    packed: &mut Vec<u8>,
) -> io::Result<()> {
    match compression {
        Compression::None => packed.extend_from_slice(block),
        #[cfg(feature = "gzip")]
        Compression::Gzip => gzip(block, text, is_last, packed)?,
        #[cfg(feature = "zstd")]
        Compression::Zstd => {
            let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
            compressor.include_checksum(true)?;
            packed.extend(compressor.compress(block)?);
        }
    }
    Ok(())
}

/// The blocks make one gzip member (RFC 1952), because many readers stop after the first.
#[cfg(feature = "gzip")]
fn gzip(block: &[u8], text: Checksum, is_last: bool, packed: &mut Vec<u8>) -> io::Result<()> {
    use flate2::{Compress, FlushCompress, Status};

    /// Deflate; no name, no time, no operating system.
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
    if text.length == block.len() as u64 {
        packed.extend(HEADER);
    }
    // A sync flush ends on a whole byte and leaves the stream open for the next block. It must be
    // asked for again until there is room to spare, which `DeflateEncoder::flush` does not do.
    let flush = if is_last { FlushCompress::Finish } else { FlushCompress::Sync };
    let mut deflate = Compress::new(flate2::Compression::default(), false);
    loop {
        // Always the same room, so that the bytes cannot depend on what `packed` held before.
        let mut room = Vec::with_capacity(2 * block.len() + 1024);
        let status =
            deflate.compress_vec(&block[deflate.total_in() as usize..], &mut room, flush)?;
        packed.extend_from_slice(&room);
        let is_flushed = deflate.total_in() == block.len() as u64 && room.len() < room.capacity();
        if status == Status::StreamEnd || (is_flushed && !is_last) {
            break;
        }
    }
    if is_last {
        packed.extend(text.crc.to_le_bytes());
        packed.extend((text.length as u32).to_le_bytes());
    }
    Ok(())
}

#[cfg(all(test, feature = "gzip"))]
mod tests {
    use std::io::Read;

    use super::*;

    /// Where a block's compressed end falls in an output buffer must not matter.
    #[test]
    fn blocks_of_any_compressed_size_make_one_valid_gzip_file() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut text, mut checksum, mut packed) = (Vec::new(), Checksum::default(), Vec::new());
        for size in (10_000..=130_000).step_by(10_000) {
            let block: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(size).collect();
            checksum.extend(&block);
            pack(Compression::Gzip, &block, checksum, size == 130_000, &mut packed).unwrap();
            text.extend(block);
        }
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
        assert!(unpacked == text);
    }
}
