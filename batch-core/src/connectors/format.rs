//! What a file's extension says about its content.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, Result};

/// A file format that an extension names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Csv,
    Tsv,
    JsonLines,
    Json,
    #[cfg(feature = "xml")]
    Xml,
}

impl Format {
    /// The format of `orders.csv`, and of `orders.csv.gz`.
    pub fn of(path: &Path) -> Result<Self> {
        let plain = if is_compressed(path) { &path.with_extension("") } else { path };
        match extension(plain).as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "json" => Ok(Self::Json),
            #[cfg(feature = "xml")]
            "xml" => Ok(Self::Xml),
            #[cfg(not(feature = "xml"))]
            "xml" => Err(needs_feature(path, "xml")),
            _ => Err(Error::new(format!(
                "{}: the extension names no format. Use .csv, .tsv, .jsonl, .ndjson, .json or \
                 .xml, each with or without .gz or .zst",
                path.display()
            ))),
        }
    }
}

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

fn extension(path: &Path) -> String {
    path.extension().and_then(OsStr::to_str).unwrap_or_default().to_ascii_lowercase()
}

#[cfg(not(all(feature = "gzip", feature = "xml", feature = "zstd")))]
fn needs_feature(path: &Path, feature: &str) -> Error {
    Error::new(format!(
        "{}: this program was built without {feature}. Add `features = [\"{feature}\"]` to \
         batch-core in Cargo.toml",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_found_under_compression_in_any_letter_case() {
        assert_eq!(Format::of(Path::new("a.b/Orders.CSV.Gz")).unwrap(), Format::Csv);
        assert_eq!(Format::of(Path::new("orders.2027.ndjson")).unwrap(), Format::JsonLines);
    }

    #[test]
    fn an_unknown_extension_is_an_error_that_lists_the_known_ones() {
        for name in ["orders", "orders.gz", "orders.csv.bak"] {
            let message = Format::of(Path::new(name)).unwrap_err().to_string();
            assert!(message.starts_with(name) && message.contains(".jsonl"), "{message}");
        }
    }
}
