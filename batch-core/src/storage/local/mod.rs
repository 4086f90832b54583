//! The store for paths on a local or mounted disk.

mod disk;
mod file;
mod open_files;
mod removal;
mod staging;
mod watcher;

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::Path;

pub(crate) use self::disk::clock;
use self::disk::{if_found, resolve, sync_folder, version_of};
use self::file::LocalFile;
use self::staging::LocalStaging;
use super::{Caller, FileVersion, KeepReason, Location, Metadata, OpenFile, Staging, Storage};
use crate::Result;

/// Room on this machine for what need not outlive the process. It has no name.
pub(crate) type TemporaryFile = fs::File;

pub(crate) fn temporary_file() -> io::Result<TemporaryFile> {
    tempfile::tempfile()
}

pub(super) struct Local;

impl Storage for Local {
    fn metadata(&self, location: &Location) -> Result<Option<Metadata>> {
        Ok(metadata(location)?)
    }

    fn list(&self, folder: &Location, prefix: &str) -> Result<Vec<(OsString, Metadata)>> {
        let mut listed = Vec::new();
        for entry in if_found(Path::new(".").join(folder).read_dir())?.into_iter().flatten() {
            let name = entry?.file_name();
            if name.to_string_lossy().starts_with(prefix) {
                let found = metadata(&folder.join(&name)).unwrap_or(Some(Metadata::Broken));
                listed.extend(found.map(|found| (name, found)));
            }
        }
        Ok(listed)
    }

    fn open(&self, file: &Location) -> Result<Option<Box<dyn OpenFile>>> {
        Ok(LocalFile::open(file)?)
    }

    fn stage(&self, folder: &Location, caller: &Caller) -> Result<Box<dyn Staging>> {
        Ok(Box::new(LocalStaging::claim(folder, caller)?))
    }

    fn delete(
        &self,
        files: &[(&Location, &FileVersion)],
        caller: &Caller,
    ) -> Result<Vec<Option<KeepReason>>> {
        removal::delete(files, caller)
    }

    fn rename(
        &self,
        from: &Location,
        version: &FileVersion,
        to: &Location,
        caller: &Caller,
    ) -> Result<bool> {
        removal::rename(from, version, to, caller)
    }

    fn recover(&self, file: &Location, caller: &Caller) -> Result<Option<Location>> {
        Ok(removal::put_back(file, caller)?.map(Location::new))
    }

    fn sync_folder(&self, folder: &Location) -> Result<()> {
        let folder = Path::new(".").join(folder);
        if folder.is_dir() { sync_folder(&folder) } else { Ok(()) }
    }

    fn canonical(&self, location: &Location) -> Location {
        resolve(location).into()
    }

    fn writer_of(&self, file: &Location, version: &FileVersion) -> Option<u32> {
        open_files::writer_of(file, version)
    }
}

fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    Ok(match if_found(fs::metadata(path))? {
        Some(found) if found.is_file() => Some(Metadata::File(version_of(&found))),
        Some(found) if found.is_dir() => Some(Metadata::Folder),
        Some(_) => Some(Metadata::Stream),
        None => path.is_symlink().then_some(Metadata::Broken),
    })
}
