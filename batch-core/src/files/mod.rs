//! File versions: a file is read as one version, and never removed unread.
//!
//! Each step notes the versions that it reads and publishes, and commits them with its checkpoint.
//! Restarts, repeated launches, moves, deletions and replacements are checked against those notes.

mod file;
mod fresh;
mod history;
mod input;
mod reader;
mod removal;
mod replacement;
mod stamp;
mod step;
mod tracker;

pub(crate) use crate::model::Checksum;
pub(crate) use file::{Cursor, FileRef, Found, Locator, no_such_file};
pub(crate) use history::{History, Stale, changed_input};
pub use input::InputFile;
pub(crate) use reader::ReaderFiles;
pub(crate) use removal::Removal;
pub(crate) use stamp::{ShortStamp, Stamp};
pub(crate) use step::StepFiles;
pub(crate) use tracker::{Tracker, keys_in};
