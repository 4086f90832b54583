//! Finding, moving and deleting files.
//!
//! Moving and deleting take two rounds. The first commits what the files look like, so that after a
//! crash the second can tell its own work from a new file that has arrived under the same name.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::connectors::disk::{
    At, Stamp, create_folders, folder_of, if_found, is_same_content, sync_folder, take_turn,
};
use crate::connectors::pattern::matching_files;
use crate::connectors::workspace::Workspace;
use crate::item::Context;
use crate::{Error, Repeat, Result, step};

/// Lists the files that match a pattern such as `in/*.csv`, sorted. It fails if there is none.
///
/// The list is stored, so a restart works on the same files even if more have arrived.
#[step]
pub fn find_files(pattern: &Path) -> Result<Vec<PathBuf>> {
    let storable = |file: &PathBuf| match std::path::absolute(file).at(file)? {
        file if file.to_str().is_some() => Ok(file),
        file => Err(Error::new(format!("{file:?} matches, but its name is not UTF-8. Rename it"))),
    };
    matching_files(pattern)?.iter().map(storable).collect()
}

/// Deletes these files. One that is already gone is passed over.
///
/// A restart leaves alone a file that has been written, or has arrived, since the step began.
#[step]
pub fn delete_files(files: &[PathBuf], #[state] seen: &mut Vec<Option<Stamp>>) -> Result<Repeat> {
    if seen.len() != files.len() {
        *seen = files.iter().map(|file| Stamp::of(file)).collect::<Result<_>>()?;
        return Ok(Repeat::Again);
    }
    for (file, seen) in files.iter().zip(seen) {
        match Stamp::of(file)? {
            None => {}
            now if now == *seen => drop(if_found(fs::remove_file(file)).at(file)?),
            Some(_) => tracing::warn!("{} is new since this step began, and stays", file.display()),
        }
    }
    let folders: BTreeSet<_> = files.iter().map(|file| folder_of(file)).collect();
    folders.into_iter().filter(|folder| folder.is_dir()).try_for_each(sync_folder)?;
    Ok(Repeat::Done(()))
}

/// Moves a file into a folder, also on another file system, and gives its new path.
///
/// Missing folders are created. The step fails rather than replace a file with other content.
#[step]
pub fn move_file(
    file: &Path,
    folder: &Path,
    #[state] seen: &mut Option<Stamp>,
    context: &Context<'_>,
) -> Result<Repeat<PathBuf>> {
    let looks_like_file = folder.extension().is_some() && folder.extension() == file.extension();
    if !folder.is_dir() && (folder.exists() || looks_like_file) {
        return Err(Error::new(format!(
            "{} is not a folder. To give a file another name, use `rename_file`",
            folder.display()
        )));
    }
    rename_file(file, &folder.join(file.file_name().unwrap_or_default()), seen, context)
}

/// Like [`move_file()`], but `to` is the file's whole new path.
#[step]
pub fn rename_file(
    from: &Path,
    to: &Path,
    #[state] seen: &mut Option<Stamp>,
    context: &Context<'_>,
) -> Result<Repeat<PathBuf>> {
    let (source, target) = (Stamp::of(from)?, Stamp::of(to)?);
    let has_arrived = seen.zip(target).is_some_and(|(seen, target)| seen.length == target.length);
    let is_done = (has_arrived && source != *seen)
        || (source.is_some() && target.is_some() && is_same_place(from, to)?);
    if !is_done {
        if source.is_none() {
            return Err(Error::new(format!(
                "cannot move {}: there is no such file",
                from.display()
            )));
        }
        if target.is_some() && !is_same_content(from, to).at(to)? {
            return Err(Error::new(format!(
                "cannot move {}: {} exists, with other content. Delete that, or choose another name",
                from.display(),
                to.display()
            )));
        }
        if *seen != source {
            *seen = source;
            return Ok(Repeat::Again);
        }
        carry(from, to, target.is_some(), context)?;
    }
    [to, from].into_iter().try_for_each(|file| sync_folder(folder_of(file)))?;
    Ok(Repeat::Done(to.to_owned()))
}

/// Unless `has_twin`, a file of the same content, nothing that comes to be at `to` is replaced.
fn carry(from: &Path, to: &Path, has_twin: bool, context: &Context<'_>) -> Result<()> {
    create_folders(folder_of(to))?;
    let mut source = File::open(from).at(from)?;
    // Renaming a link would leave a relative one pointing nowhere.
    if !from.is_symlink() && !has_twin {
        source.sync_all().at(from)?;
        match rename_to_free_name(from, to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            renamed => return renamed.at(to),
        }
    }
    Workspace::with_scratch(folder_of(to), "move", context, |scratch| {
        let path = scratch.join("copy");
        let mut copy = || {
            let (mut copy, metadata) = (File::create_new(&path)?, source.metadata()?);
            io::copy(&mut source, &mut copy)?;
            // Not every file system keeps these.
            let _ = copy.set_permissions(metadata.permissions());
            let _ = metadata.modified().and_then(|time| copy.set_modified(time));
            copy.sync_all()?;
            if has_twin { fs::rename(&path, to) } else { rename_to_free_name(&path, to) }
        };
        copy().at(to)
    })?;
    sync_folder(folder_of(to))?;
    fs::remove_file(from).at(from)
}

fn is_same_place(one: &Path, other: &Path) -> Result<bool> {
    Ok(one.canonicalize().at(one)? == other.canonicalize().at(other)?)
}

fn rename_to_free_name(from: &Path, to: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        use rustix::io::Errno;

        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // NFS, for one, cannot check and rename at once.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            renamed => return Ok(renamed?),
        }
    }
    let _turn = take_turn(folder_of(to));
    match if_found(to.symlink_metadata())? {
        Some(_) => Err(ErrorKind::AlreadyExists.into()),
        None => fs::rename(from, to),
    }
}
