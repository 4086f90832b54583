//! File versions: a file is read as one version, and never removed unread.
//!
//! Each step notes the versions that it reads and publishes, and commits them with its checkpoint.
//! Restarts, repeated launches, moves, deletions and replacements are checked against those notes.

mod fresh;
mod history;
mod input;
mod local;
mod open_files;
mod reader;
mod removal;
mod replacement;
mod step;
mod watch;

pub(crate) use history::{History, Stale, changed_input};
pub(crate) use input::InputFile;
pub(crate) use local::{Found, LocalFile, checksum_of, is_sqlite_in_use, resolve, version_of};
pub(crate) use open_files::Writers;
pub(crate) use reader::ReaderFiles;
pub(crate) use removal::{Keep, Removal};
pub(crate) use step::StepFiles;
pub(crate) use watch::{Watch, keys_in};
