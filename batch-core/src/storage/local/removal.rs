//! Deleting and moving one version of a file.
//!
//! Checking and then deleting would take a file that arrives in between. So the file is first
//! renamed to where nothing can replace it, then checked, and put back if it is another.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::disk::{
    At, create_folders, folder_of, if_found, lock_folder, rename_to_free_name, version_of,
};
use super::open_files::Writers;
use crate::Result;
use crate::storage::{Caller, FileVersion, KeepReason, Location};

pub fn delete(
    files: &[(&Location, &FileVersion)],
    caller: &Caller,
) -> Result<Vec<Option<KeepReason>>> {
    let hidden = Vec::from_iter(files.iter().map(|(file, _)| set_aside(file, caller)));
    // Only now can nobody open them any more. One who has just done so may not have written yet.
    let writers = LazyCell::new(Writers::now);
    let finish = |(&(file, version), hidden): (&(&Location, _), io::Result<PathBuf>)| match hidden {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Some(KeepReason::Blocked)),
        hidden => delete_or_put_back(&hidden.at(file)?, file, version, &writers, caller),
    };
    // All are finished before any error is returned, so that none stays under its hidden name.
    Vec::from_iter(files.iter().zip(hidden).map(finish)).into_iter().collect()
}

fn set_aside(file: &Path, caller: &Caller) -> io::Result<PathBuf> {
    let hidden = hidden_path(file, caller);
    move_to(file, &hidden, caller).map(|()| hidden)
}

fn delete_or_put_back(
    hidden: &Path,
    file: &Path,
    version: &FileVersion,
    writers: &Writers,
    caller: &Caller,
) -> Result<Option<KeepReason>> {
    let reason = match writers.of(hidden) {
        Some(process) => KeepReason::OpenIn(process),
        None if is_other(hidden, version)? => KeepReason::OtherVersion,
        None => return if_found(fs::remove_file(hidden)).at(file).map(|_| None),
    };
    move_to(hidden, file, caller).at(hidden).map(|()| Some(reason))
}

/// Undoes what a crash has left of [`delete`]. Gives the hidden path if the name has been taken.
pub fn put_back(file: &Path, caller: &Caller) -> Result<Option<PathBuf>> {
    let hidden = hidden_path(file, caller);
    if hidden.symlink_metadata().is_err() {
        return Ok(None);
    }
    match move_to(&hidden, file, caller) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Some(hidden)),
        moved => moved.at(&hidden).map(|()| None),
    }
}

pub fn rename(from: &Path, version: &FileVersion, to: &Path, caller: &Caller) -> Result<bool> {
    // Renaming a link would leave a relative one pointing nowhere.
    if from.is_symlink() {
        return Ok(false);
    }
    create_folders(folder_of(to))?;
    File::open(from).and_then(|source| source.sync_all()).at(from)?;
    match move_to(from, to, caller) {
        Err(error)
            if matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::AlreadyExists) =>
        {
            Ok(false)
        }
        Ok(()) if is_other(to, version)? => move_to(to, from, caller).at(to).map(|()| false),
        moved => moved.at(to).map(|()| true),
    }
}

/// Not so for a link to a file that has just been deleted.
fn is_other(file: &Path, version: &FileVersion) -> Result<bool> {
    Ok(if_found(fs::metadata(file))
        .at(file)?
        .is_some_and(|now| !version_of(&now).has_tag_of(version)))
}

/// A file that is hidden already stays where it is, so that a crash cannot hide it twice over.
fn hidden_path(file: &Path, caller: &Caller) -> PathBuf {
    match file.file_name().unwrap_or_default() {
        name if Caller::is_hidden_name(name) => file.to_owned(),
        name => folder_of(file).join(caller.hidden_name(&name.to_string_lossy())),
    }
}

fn move_to(from: &Path, to: &Path, caller: &Caller) -> io::Result<()> {
    if from == to {
        Ok(())
    } else {
        rename_to_free_name(from, to, || lock_folder(folder_of(to), caller))
    }
}

#[cfg(test)]
mod tests;
