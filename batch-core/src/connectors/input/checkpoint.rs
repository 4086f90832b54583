//! The place of a file reader, and the proof of what came before it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The place of a file reader, with hashes of the text before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileCheckpoint {
    #[serde(default, skip_serializing_if = "Earlier::is_empty")]
    pub(super) earlier: Earlier,
    pub(super) file: Arc<str>,
    /// In bytes of the decompressed text as UTF-8, which is also what `hash` covers. The hash of a
    /// binary file covers all of it.
    pub(super) offset: u64,
    pub(super) hash: u64,
    pub(super) line: u64,
    pub(super) records: u64,
    /// Whether the end of the file was reached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) whole: bool,
    /// The decoder's own.
    #[serde(rename = "nesting", default, skip_serializing_if = "Value::is_null")]
    pub(super) position: Value,
}

/// The files before the current one, in a size that does not grow past a bound.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Earlier {
    pub count: usize,
    /// Of all their contents, in order.
    pub hash: u64,
    /// Of all their paths, in order.
    #[serde(default)]
    names: u64,
    /// A few digits of the hash of each of the first files. They only serve to name a changed one.
    marks: Arc<str>,
}

const MARK: usize = 4;
const MARKED_FILES: usize = 250;

impl Earlier {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn push(&mut self, name: &str, hash: u64) {
        self.names = xxh3_64_with_seed(name.as_bytes(), self.names);
        self.count += 1;
        self.hash = xxh3_64_with_seed(&hash.to_le_bytes(), self.hash);
        if self.count <= MARKED_FILES {
            self.marks = format!("{}{:0MARK$x}", self.marks, hash as u16).into();
        }
    }

    /// Whether these are the files of `other`, by their paths or by their contents.
    pub fn are(&self, other: &Self) -> bool {
        self.names == other.names || self.hash == other.hash
    }

    /// Whether these could be the first files of `all`.
    pub fn could_start(&self, all: &Self) -> bool {
        all.marks.starts_with(&*self.marks)
    }
}
