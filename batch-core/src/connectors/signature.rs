//! Keeps steps that run side by side from replacing each other's files.
//!
//! Such a step signs a file with its lane, in an extended attribute. That is on the file itself, so
//! it holds across restarts and machines, and nothing is left to clear away.

use std::fs::File;
use std::path::Path;

use super::disk::{At, is_same_content, take_turn};
use crate::item::Lane;
use crate::{Error, Result};

/// Keeps the steps beside this one, if there are any, from publishing between a check and a rename.
pub(super) fn turn_among(lane: &Lane, folder: &Path) -> Option<File> {
    if lane.as_str().is_empty() { None } else { take_turn(folder) }
}

/// Signs `source`, unless renaming it to `target` would lose the output of a step beside this one.
pub(super) fn sign(lane: &Lane, source: &Path, target: &Path) -> Result<()> {
    if lane.as_str().is_empty() {
        return Ok(());
    }
    if attribute::get(target).is_some_and(|other| lane.is_beside(&other))
        && !is_same_content(source, target).at(target)?
    {
        return Err(Error::new(format!(
            "{} was written by another branch of this `partition` or `split`, and replacing it \
                 would lose that output. Move it away and restart, and give each branch names of its own",
            target.display()
        )));
    }
    attribute::set(source, lane.as_str());
    Ok(())
}

/// A file system that has no extended attributes must still take output, so errors are ignored.
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod attribute {
    use std::path::Path;

    use rustix::fs::{XattrFlags, getxattr, setxattr};

    const NAME: &str = "user.batch.lane";

    pub fn get(file: &Path) -> Option<String> {
        let mut value = [0; 1024];
        let length = getxattr(file, NAME, &mut value).ok()?;
        String::from_utf8(value[..length].to_vec()).ok()
    }

    pub fn set(file: &Path, value: &str) {
        let _ = setxattr(file, NAME, value.as_bytes(), XattrFlags::empty());
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod attribute {
    use std::path::Path;

    pub fn get(_file: &Path) -> Option<String> {
        None
    }

    pub fn set(_file: &Path, _value: &str) {}
}
