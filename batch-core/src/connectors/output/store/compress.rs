//! Compression in blocks of a fixed size.
//!
//! Each block is compressed with no memory of the one before. So a restart can go on after any
//! block, and the file's bytes do not depend on when the commits happened.

use std::fs::File;
use std::io::{self, Read};

use super::partial::Extent;
use crate::connectors::format::Compression;

pub const BLOCK: u64 = 1 << 20;

/// Appends `block` to `packed`. `text` covers all blocks so far, this one included.
#[cfg_attr(not(feature = "gzip"), allow(unused_variables))]
pub fn pack(
    compression: Compression,
    block: &[u8],
    text: Extent,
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
fn gzip(block: &[u8], text: Extent, is_last: bool, packed: &mut Vec<u8>) -> io::Result<()> {
    use std::io::Write;

    /// Deflate; no name, no time, no operating system.
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
    if text.length == block.len() as u64 {
        packed.extend(HEADER);
    }
    let mut encoder =
        flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(block)?;
    if is_last {
        packed.extend(encoder.finish()?);
        packed.extend(text.crc.to_le_bytes());
        packed.extend((text.length as u32).to_le_bytes());
    } else {
        // A flush ends on a whole byte and leaves the stream open for the next block.
        encoder.flush()?;
        packed.extend_from_slice(encoder.get_ref());
    }
    Ok(())
}

/// The text of a file that is appended to.
pub fn unpack(compression: Compression, file: File) -> io::Result<Box<dyn Read>> {
    Ok(match compression {
        Compression::None => Box::new(file),
        #[cfg(feature = "gzip")]
        Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(file)),
        #[cfg(feature = "zstd")]
        Compression::Zstd => Box::new(zstd::Decoder::new(file)?),
    })
}
