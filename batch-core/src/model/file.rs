//! What an instance remembers of the files that it touches.

use serde::{Deserialize, Serialize};

/// Stands in a tag before the number of the file.
const FILE_NUMBER: &str = " #";

/// One version of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileVersion {
    /// In bytes.
    pub size: u64,
    /// Text that changes whenever the content does, such as an ETag.
    pub tag: String,
    /// When it last changed in any way or took its name, in nanoseconds since 1970 by its store's
    /// clock. It shows a write that put the tag back.
    pub touched: Option<i64>,
    /// The CRC-32 of the stored bytes, once all of them have been read or written. It tells a file
    /// that was only copied or touched from one with other content.
    pub(crate) checksum: Option<u32>,
}

impl FileVersion {
    /// See the fields.
    pub fn new(size: u64, tag: impl Into<String>, touched: i64) -> Self {
        Self { size, tag: tag.into(), touched: Some(touched), checksum: None }
    }

    /// Adds to the tag a number, such as an inode's, that stays when the file is changed in place.
    #[must_use]
    pub fn in_file(self, number: u64) -> Self {
        Self { tag: format!("{}{FILE_NUMBER}{number:x}", self.tag), ..self }
    }

    /// Whether the two have the same size and tag.
    pub fn has_tag_of(&self, other: &Self) -> bool {
        self.size == other.size && self.tag == other.tag
    }

    /// Whether it is the file that `earlier` was of, and not another that has taken its name.
    pub(crate) fn is_in_file_of(&self, earlier: &Self) -> bool {
        let numbers = self.tag.rsplit_once(FILE_NUMBER).zip(earlier.tag.rsplit_once(FILE_NUMBER));
        numbers.is_some_and(|((_, number), (_, earlier))| number == earlier)
    }

    /// What it will be under another name, given its checksum.
    pub(crate) fn once_renamed(self, checksum: u32) -> Self {
        Self { touched: None, checksum: Some(checksum), ..self }
    }

    pub(crate) fn is_untouched_since(&self, earlier: &Self) -> bool {
        self.has_tag_of(earlier) && self.touched == earlier.touched
    }
}

/// What a step had to do with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum FileRole {
    /// A tasklet's result names it, and it was there before the tasklet.
    Listed,
    /// The step's arguments name it. See also [`FileNote::is_presumed_read`].
    Given,
    /// A tasklet's arguments name this folder.
    GivenFolder,
    /// The step read it to its end.
    Read,
    /// A writer or a stock step gave it its name.
    Published,
    /// The same, for a file that others may append to as well.
    Appended,
    /// It came or changed while a tasklet ran that could have done that.
    Made,
    /// It went while such a tasklet ran.
    Removed,
    /// It is not what the step had read or published, and the operator had the job go on.
    Accepted,
}

impl FileRole {
    pub fn is_output(self) -> bool {
        matches!(self, Self::Published | Self::Appended)
    }

    pub fn changes_file(self) -> bool {
        self.is_output() || matches!(self, Self::Made | Self::Removed)
    }
}

/// That a step had to do with one version of one file.
#[derive(Clone, Debug)]
pub(crate) struct FileNote {
    pub role: FileRole,
    /// The same for every spelling of the file's path.
    pub key: String,
    /// The URL or absolute path, with any links in it as they were given.
    pub path: String,
    pub version: FileVersion,
}

impl FileNote {
    /// A tasklet was given this file and left it as it was, so it may have read it with its own code.
    pub fn is_presumed_read(&self) -> bool {
        self.role == FileRole::Given && self.version.checksum.is_some()
    }
}
