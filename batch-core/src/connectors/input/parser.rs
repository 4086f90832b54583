//! What each format adds to the layer that all of them share.

use std::path::Path;

use encoding_rs::Encoding;

use super::text::Text;
use crate::item::{Fault, Trail};
use crate::record::decode::Locale;
use crate::{Frame, RecordError, Result};

/// The next item, the end of the file, or a fault.
pub(super) type Next<T> = Result<Option<T>, Fault<RecordError>>;

/// The options that every file reader has.
#[derive(Clone, Debug)]
pub(super) struct Options {
    pub encoding: Option<String>,
    pub max_record_size: usize,
    pub skip_lines: usize,
    pub allow_empty: bool,
    pub locale: Locale,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            encoding: None,
            max_record_size: 8 << 20,
            skip_lines: 0,
            allow_empty: false,
            locale: Locale::default(),
        }
    }
}

/// Finds the records in a file's text and makes items of them.
pub(super) trait Parser: Send {
    type Item;

    /// Refuses a file by its name, before any file is read.
    fn accepts(_path: &Path) -> Result<()> {
        Ok(())
    }

    /// The encoding that a file which starts with these bytes says it has.
    fn declared_encoding(&self, _path: &Path, _start: &[u8]) -> Result<Option<&'static Encoding>> {
        Ok(None)
    }

    /// Begins a file: passes what comes before its records, and says what goes around raw ones.
    fn start(&mut self, path: &Path, text: &mut Text, options: &Options) -> Result<Frame>;

    /// Takes the next record from the text.
    fn next(&mut self, text: &mut Text, options: &Options, trail: &mut Trail) -> Next<Self::Item>;

    /// Whether only a line end closes a record, so that text added to a last line changes it.
    fn reads_lines(&self) -> bool {
        true
    }

    /// The elements that are open after the last record.
    fn nesting(&self) -> Vec<String> {
        Vec::new()
    }

    /// Called after `start` on a restart, once the text has moved to just after a record.
    fn resume(&mut self, _nesting: Vec<String>) {}
}
