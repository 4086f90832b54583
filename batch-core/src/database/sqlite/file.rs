//! Guards against the ways in which SQLite loses commits without a word, all of which come from its
//! finding a file's log and locks by the file's name.
//!
//! Nothing here opens the file: closing it would drop the locks of every connection of the process.

use std::path::Path;

use super::beside;
use crate::{Error, Result};

/// Tells a file from any other that takes its name, for as long as it is open.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FileId(u64, u64);

impl FileId {
    #[cfg(unix)]
    pub fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        path.metadata().ok().map(|metadata| Self(metadata.dev(), metadata.ino()))
    }

    /// Elsewhere, an open database can be neither deleted nor renamed.
    #[cfg(not(unix))]
    pub fn of(_: &Path) -> Option<Self> {
        None
    }

    pub fn check_is_at(self, path: &Path) -> Result<()> {
        if Self::of(path) == Some(self) {
            return Ok(());
        }
        Err(Error::new(format!(
            "{} was deleted, moved or replaced while it was in use, and what was written to it went \
             with it. Put it back if you can, and run the job again",
            path.display()
        )))
    }
}

/// Refuses a file that has several names, unless this is the one that it is being used by.
pub(super) fn check_has_one_name(path: &Path) -> Result<()> {
    #[cfg(unix)]
    let names = path.metadata().map_or(1, |file| match file.is_file() {
        true => std::os::unix::fs::MetadataExt::nlink(&file),
        false => 1,
    });
    #[cfg(not(unix))]
    let names = 1;
    if names == 1 || beside(path, "-wal").metadata().is_ok_and(|log| log.len() > 0) {
        return Ok(());
    }
    Err(Error::new(format!(
        "{} is one of {names} hard links to a file, and SQLite corrupts a database that is used by \
         two names. Remove the other links, or make them copies or symbolic links",
        path.display()
    )))
}

/// Refuses a network file system, where the hosts would not see each other's log.
pub(super) fn check_is_local(path: &Path) -> Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(Ok(system)) = path.parent().map(rustix::fs::statfs)
        && let Some(name) = network_file_system(system.f_type as u32)
    {
        return Err(Error::new(format!(
            "{} is on a network file system ({name}), where SQLite's locks and log do not work. Give \
             a path on a local disk, or use PostgreSQL",
            path.display()
        )));
    }
    Ok(())
}

/// By the numbers in `linux/magic.h`.
#[cfg(target_os = "linux")]
fn network_file_system(magic: u32) -> Option<&'static str> {
    match magic {
        0x6969 => Some("NFS"),
        0x517B | 0xFF53_4D42 | 0xFE53_4D42 => Some("SMB"),
        0x00C3_6400 => Some("Ceph"),
        0x5346_414F | 0x6B41_4653 => Some("AFS"),
        _ => None,
    }
}
