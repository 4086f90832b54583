//! A file's version in short, for a checkpoint.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Found;

/// Tells whether a file has been written to, or replaced, since.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Stamp {
    /// The length, and a digest of the tag.
    Digest(u64, u64),
    /// As release 0.1.0 stored it, for a local file.
    Dated { length: u64, modified: Duration },
}

impl Stamp {
    pub(crate) fn of(found: &Found) -> Self {
        Self::Digest(found.version.size, digest(found))
    }

    pub(crate) fn length(self) -> u64 {
        let (Self::Digest(length, _) | Self::Dated { length, .. }) = self;
        length
    }

    pub(crate) fn is_of(self, found: &Found) -> bool {
        self.length() == found.version.size
            && match self {
                Self::Digest(_, known) => known == digest(found),
                Self::Dated { modified, .. } => {
                    found.version.tag.starts_with(&format!("{:x} ", modified.as_nanos()))
                }
            }
    }
}

/// A stamp as one number, which keeps the state of a step with 100,000 files small.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ShortStamp {
    Digest(u64),
    /// As release 0.1.0 stored it.
    Whole(Stamp),
}

impl ShortStamp {
    pub(crate) fn of(found: &Found) -> Self {
        Self::Digest(digest(found) ^ found.version.size)
    }

    pub(crate) fn is_of(self, found: &Found) -> bool {
        match self {
            Self::Digest(known) => known == digest(found) ^ found.version.size,
            Self::Whole(stamp) => stamp.is_of(found),
        }
    }
}

fn digest(found: &Found) -> u64 {
    xxhash_rust::xxh3::xxh3_64(found.version.tag.as_bytes())
}
