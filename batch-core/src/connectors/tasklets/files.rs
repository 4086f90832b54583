//! Finding, moving and deleting files.
//!
//! Moving and deleting take two rounds. The first commits what the files look like, so that after a
//! crash the second can tell its own work from a new file that has arrived under the same name.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::connectors::disk::{
    At, Stamp, create_folders, folder_of, if_found, is_same_content, sync_folder, take_turn,
    temporary_path,
};
use crate::connectors::pattern::matching_files;
use crate::connectors::workspace::Workspace;
use crate::files::{Found, Keep, LocalFile, Removal, Writers};
use crate::item::Context;
use crate::repository::FILE_PAGE;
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

/// What a file looked like when [`delete_files()`] began.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Seen {
    /// Keeps the state of a step with 100,000 files small.
    Digest(u64),
    /// As release 0.1.0 stored it.
    Stamp(Option<Stamp>),
}

impl Seen {
    fn of(file: &Path) -> Result<Self> {
        Ok(Self::Digest(Self::Stamp(Stamp::of(file)?).digest()))
    }

    fn digest(self) -> u64 {
        match self {
            Self::Digest(digest) => digest,
            Self::Stamp(stamp) => stamp.map_or(0, Stamp::digest),
        }
    }
}

/// Deletes these files. One that is already gone is passed over.
///
/// A file stays, with a warning, if it is not the version that the job has read, or is still being
/// written. Nothing is deleted if an output of an earlier step is lost.
#[step]
pub fn delete_files(
    files: &[PathBuf],
    #[state] seen: &mut Vec<Seen>,
    context: &Context<'_>,
) -> Result<Repeat> {
    if seen.len() != files.len() {
        *seen = files.iter().map(|file| Seen::of(file)).collect::<Result<_>>()?;
        return Ok(Repeat::Again);
    }
    let step = &context.scope.files;
    step.check_outputs()?;
    for (files, seen) in files.chunks(FILE_PAGE).zip(seen.chunks(FILE_PAGE)) {
        context.check_stop()?;
        let mut present = Vec::new();
        for (file, seen) in files.iter().zip(seen) {
            put_back(file, context)?;
            let Some(found) = Found::at(file)? else {
                // A pipe and a link that leads nowhere have no version. A folder is an error.
                if file.symlink_metadata().is_ok_and(|other| !other.is_file()) {
                    fs::remove_file(file).at(file)?;
                }
                continue;
            };
            match Seen::of(file)?.digest() == seen.digest() {
                true => present.push((LocalFile::at(file), found)),
                false => report(file, "deleted", Keep::OtherVersion, context),
            }
        }
        let mut done_with = Vec::new();
        for ((file, found), keep) in
            present.iter().zip(step.reasons_to_keep(&present, Removal::Loss)?)
        {
            match keep {
                Some(keep) => report(&file.path, "deleted", keep, context),
                None => done_with.push((&*file.path, found)),
            }
        }
        for (file, keep) in remove(&done_with, context)? {
            report(&file, "deleted", keep, context);
        }
    }
    let folders: BTreeSet<_> = files.iter().map(|file| folder_of(file)).collect();
    folders.into_iter().filter(|folder| folder.is_dir()).try_for_each(sync_folder)?;
    Ok(Repeat::Done(()))
}

/// Moves a file into a folder, also on another file system, and gives its new path.
///
/// Missing folders are created. The step fails rather than replace a file with other content. A file
/// that is not the version that the job has read stays, with a warning, and its old path is given.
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
    put_back(from, context)?;
    let (source, target) = (Stamp::of(from)?, Stamp::of(to)?);
    let has_arrived = seen.zip(target).is_some_and(|(seen, target)| seen.length == target.length);
    let is_done = (has_arrived && source != *seen)
        || (source.is_some() && target.is_some() && is_same_place(from, to)?);
    let step = &context.scope.files;
    if !is_done {
        let cannot_move = |why| Error::new(format!("cannot move {}: {why}", from.display()));
        let found = Found::at(from)?.ok_or_else(|| cannot_move("there is no such file".into()))?;
        let present = [(LocalFile::at(from), found)];
        let mut keep = step.reasons_to_keep(&present, Removal::Move)?.pop().flatten();
        if keep.is_none() {
            if target.is_some() && !is_same_content(from, to).at(to)? {
                return Err(cannot_move(format!(
                    "{} exists, with other content. Delete that, or choose another name",
                    to.display()
                )));
            }
            if *seen != source {
                *seen = source;
                return Ok(Repeat::Again);
            }
            keep = carry(from, &present[0].1, to, target.is_some(), context)?;
        }
        if let Some(keep) = keep {
            report(from, "moved", keep, context);
            return Ok(Repeat::Done(from.to_owned()));
        }
    }
    step.note_move(&LocalFile::at(from), &LocalFile::at(to))?;
    [to, from].into_iter().try_for_each(|file| sync_folder(folder_of(file)))?;
    Ok(Repeat::Done(to.to_owned()))
}

fn report(file: &Path, verb: &str, keep: Keep, context: &Context<'_>) {
    context.scope.files.warn(format!("{} was not {verb}: {keep}", file.display()));
}

/// Unless `has_twin`, a file of the same content, nothing that comes to be at `to` is replaced.
fn carry(
    from: &Path,
    found: &Found,
    to: &Path,
    has_twin: bool,
    context: &Context<'_>,
) -> Result<Option<Keep>> {
    create_folders(folder_of(to))?;
    let mut source = File::open(from).at(from)?;
    // Renaming a link would leave a relative one pointing nowhere.
    if !from.is_symlink() && !has_twin {
        source.sync_all().at(from)?;
        match rename_to_free_name(from, to, context) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            renamed => {
                return renamed.at(to).and_then(|()| undo_if_other(from, to, found, context));
            }
        }
    }
    let is_copied = Workspace::with_scratch(folder_of(to), "move", context, |scratch| {
        let path = scratch.folder.join("copy");
        let mut copy = || {
            let (mut copy, metadata) = (File::create_new(&path)?, source.metadata()?);
            io::copy(&mut source, &mut copy)?;
            if !found.is_tagged_as(&source.metadata()?) {
                return Ok(false);
            }
            // Not every file system keeps these.
            let _ = copy.set_permissions(metadata.permissions());
            let _ = metadata.modified().and_then(|time| copy.set_modified(time));
            copy.sync_all()?;
            if has_twin { fs::rename(&path, to) } else { rename_to_free_name(&path, to, context) }
                .map(|()| true)
        };
        copy().at(to)
    })?;
    if !is_copied {
        return Ok(Some(Keep::OtherVersion));
    }
    sync_folder(folder_of(to))?;
    // What was read has arrived, whatever has come in its place since.
    if let Some((_, keep @ (Keep::OpenIn(_) | Keep::Blocked))) =
        remove(&[(from, found)], context)?.pop()
    {
        report(from, "deleted after it was copied", keep, context);
    }
    Ok(None)
}

/// Deletes each file that is still the one that was found, and returns those that stay.
///
/// Checking and then deleting would take a file that arrives in between. So it is first renamed to
/// where nothing can replace it.
fn remove(files: &[(&Path, &Found)], context: &Context<'_>) -> Result<Vec<(PathBuf, Keep)>> {
    let (mut set_aside, mut kept) = (Vec::new(), Vec::new());
    let mut outcome = files.iter().try_for_each(|&(file, found)| {
        let aside = aside(file, context);
        match rename_to_free_name(file, &aside, context) {
            Ok(()) => set_aside.push((file, aside, found)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                kept.push((file.to_owned(), Keep::Blocked));
            }
            Err(error) => return Err(error).at(file),
        }
        Ok(())
    });
    // Only now can nobody open them any more. One who has just done so may not have written yet.
    let writers = if set_aside.is_empty() { Writers::default() } else { Writers::now() };
    // An error must not leave the other files under their hidden names.
    for (file, aside, found) in set_aside {
        let keep = match writers.of(&aside) {
            Some(process) => rename_to_free_name(&aside, file, context)
                .at(&aside)
                .map(|()| Some(Keep::OpenIn(process))),
            None => undo_if_other(file, &aside, found, context),
        };
        outcome = outcome.and(keep.and_then(|keep| {
            kept.extend(keep.map(|keep| (file.to_owned(), keep)));
            if keep.is_none() { fs::remove_file(&aside).at(file) } else { Ok(()) }
        }));
    }
    outcome.map(|()| kept)
}

/// Undoes a rename that has taken another file than the one that was found.
fn undo_if_other(
    from: &Path,
    to: &Path,
    found: &Found,
    context: &Context<'_>,
) -> Result<Option<Keep>> {
    // It may be a link to a file that has just been deleted.
    if if_found(fs::metadata(to)).at(to)?.is_none_or(|now| found.is_tagged_as(&now)) {
        return Ok(None);
    }
    rename_to_free_name(to, from, context).at(to).map(|()| Some(Keep::OtherVersion))
}

/// Undoes what a crash has left of [`remove`].
fn put_back(file: &Path, context: &Context<'_>) -> Result<()> {
    let aside = aside(file, context);
    if aside.symlink_metadata().is_err() {
        return Ok(());
    }
    match rename_to_free_name(&aside, file, context) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let step = &context.scope.files;
            let is_open = Writers::now().of(&aside).is_some();
            let Some(found) = Found::at(&aside)? else { return Ok(()) };
            let present = [(LocalFile::at(file), found)];
            if !is_open && step.reasons_to_keep(&present, Removal::Loss)?[0].is_none() {
                return fs::remove_file(&aside).at(&aside);
            }
            step.warn(format!(
                "a version of {} that was not read is now {}",
                file.display(),
                aside.display()
            ));
            Ok(())
        }
        renamed => renamed.at(&aside),
    }
}

fn aside(file: &Path, context: &Context<'_>) -> PathBuf {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    temporary_path(folder_of(file), &name, context.step_id())
}

fn is_same_place(one: &Path, other: &Path) -> Result<bool> {
    Ok(one.canonicalize().at(one)? == other.canonicalize().at(other)?)
}

fn rename_to_free_name(from: &Path, to: &Path, context: &Context<'_>) -> io::Result<()> {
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
    let _turn = take_turn(folder_of(to), &context.scope.stop).map_err(io::Error::other)?;
    match if_found(to.symlink_metadata())? {
        Some(_) => Err(ErrorKind::AlreadyExists.into()),
        None => fs::rename(from, to),
    }
}
