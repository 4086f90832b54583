//! Finding, moving and deleting files.
//!
//! Moving and deleting take two rounds. The first commits what the files look like, so that after a
//! crash the second can tell its own work from a new file that has arrived under the same name.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::connectors::pattern::matching_files;
use crate::connectors::workspace::{Scratch, sync_folders_of};
use crate::files::{FileRef, Found, Removal, ShortStamp, Stamp, StepFiles};
use crate::item::Context;
use crate::repository::FILE_PAGE;
use crate::storage::{Caller, FileVersion, KeepReason, Location, Metadata};
use crate::{Error, Repeat, Result, step};

/// Lists the files that match a pattern such as `in/*.csv`, sorted. It fails if there is none.
///
/// The list is stored, so a restart works on the same files even if more have arrived.
#[step]
pub fn find_files(pattern: &Path) -> Result<Vec<PathBuf>> {
    let storable = |found: &Found| match PathBuf::from(found.file.location.absolute()?) {
        file if file.to_str().is_some() => Ok(file),
        file => Err(Error::new(format!("{file:?} matches, but its name is not UTF-8. Rename it"))),
    };
    let pattern = StepFiles::locator_of_this_thread().file(pattern)?;
    matching_files(&pattern)?.iter().map(storable).collect()
}

/// Deletes these files. One that is already gone is passed over.
///
/// A file stays, with a warning, if it is not the version that the job has read, or is still being
/// written. Nothing is deleted if an output of an earlier step is lost.
#[step]
pub fn delete_files(
    files: &[Location],
    #[state] seen: &mut Vec<Option<ShortStamp>>,
    context: &Context<'_>,
) -> Result<Repeat> {
    let (step, caller) = (&context.scope.files, &context.caller());
    if seen.len() != files.len() {
        let stamp =
            |file| Ok(step.locator.file(file)?.find_ordinary()?.as_ref().map(ShortStamp::of));
        *seen = files.iter().map(stamp).collect::<Result<_>>()?;
        return Ok(Repeat::Again);
    }
    step.check_outputs()?;
    for (files, seen) in files.chunks(FILE_PAGE).zip(seen.chunks(FILE_PAGE)) {
        context.check_stop()?;
        let files = files.iter().map(|file| step.locator.file(file)).collect::<Result<Vec<_>>>()?;
        let (mut present, mut done_with) = (Vec::new(), Vec::new());
        for (file, seen) in files.iter().zip(seen) {
            recover(file, step, caller)?;
            match file.find_ordinary()? {
                Some(found) if seen.is_some_and(|seen| seen.is_of(&found)) => present.push(found),
                Some(_) => report(file, "deleted", KeepReason::OtherVersion, step),
                // A link that leads nowhere has no version.
                None if file.stat()?.is_some() => {
                    done_with.push(file.found(FileVersion::default()))
                }
                None => {}
            }
        }
        let reasons = step.reasons_to_keep(&present, Removal::Loss)?;
        for (found, reason) in present.into_iter().zip(reasons) {
            match reason {
                Some(reason) => report(&found.file, "deleted", reason, step),
                None => done_with.push(found),
            }
        }
        delete_versions(&done_with, step, caller)?;
    }
    sync_folders_of(files.iter().flat_map(|file| step.locator.file(file))).map(Repeat::Done)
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
    let target = context.scope.files.locator.file(folder)?;
    if target.stat()?.map_or(looks_like_file, |found| found != Metadata::Folder) {
        return Err(Error::new(format!(
            "{} is not a folder. To give a file another name, use `rename_file`",
            target.location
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
    let step = &context.scope.files;
    let (from, to) = (&step.locator.file(from)?, &step.locator.file(to)?);
    recover(from, step, &context.caller())?;
    let (source, target) = (from.find_ordinary()?, to.find_ordinary()?);
    let is_as_seen = seen.zip(source.as_ref()).is_some_and(|(seen, source)| seen.is_of(source));
    let is_done = target.as_ref().is_some_and(|target| {
        let has_arrived = seen.is_some_and(|seen| seen.length() == target.version.size);
        has_arrived && !is_as_seen || from.canonical().location == to.canonical().location
    });
    if !is_done {
        let source = source.ok_or_else(|| cannot_move(from, "there is no such file"))?;
        let mut reason = step.reasons_to_keep(std::slice::from_ref(&source), Removal::Move)?[0];
        if reason.is_none() {
            check_is_twin(target.as_ref(), &source)?;
            if !is_as_seen {
                *seen = Some(Stamp::of(&source));
                return Ok(Repeat::Again);
            }
            if target.is_none() || !is_alias(from, to, context)? {
                reason = (!carry(&source, to, context)?).then_some(KeepReason::OtherVersion);
            }
        }
        if let Some(reason) = reason {
            report(from, "moved", reason, step);
            return Ok(Repeat::Done(from.location.to_path_buf()));
        }
    }
    step.note_move(from, to)?;
    sync_folders_of([to, from])?;
    Ok(Repeat::Done(to.location.to_path_buf()))
}

fn cannot_move(file: &FileRef, why: &str) -> Error {
    Error::new(format!("cannot move {}: {why}", file.location))
}

fn report(file: &FileRef, verb: &str, reason: KeepReason, step: &StepFiles) {
    step.warn(format!("{} was not {verb}: {reason}", file.location));
}

/// A move replaces only a file of the same content.
fn check_is_twin(target: Option<&Found>, source: &Found) -> Result<()> {
    match target {
        Some(target) if !is_same_content(target, source)? => {
            let why = "exists, with other content. Delete that, or choose another name";
            Err(cannot_move(&source.file, &format!("{} {why}", target.file.location)))
        }
        _ => Ok(()),
    }
}

/// A CRC cannot tell: it is the same for all files of one size that end in their own CRC.
fn is_same_content(one: &Found, other: &Found) -> Result<bool> {
    if one.version.size != other.version.size {
        return Ok(false);
    }
    let open = |found: &Found| found.file.open().map(|it| BufReader::with_capacity(64 << 10, it));
    let (mut left, mut right) = (open(one)?, open(other)?);
    loop {
        let blocks = (left.fill_buf()?, right.fill_buf()?);
        let length = blocks.0.len().min(blocks.1.len());
        if length == 0 || blocks.0[..length] != blocks.1[..length] {
            return Ok(blocks.0 == blocks.1);
        }
        left.consume(length);
        right.consume(length);
    }
}

/// Whether the two are one file under two schemes or hosts, which a move by copying would delete.
/// No version tells that from a copy, so this looks whether a file put beside one is beside the other.
fn is_alias(from: &FileRef, to: &FileRef, context: &Context<'_>) -> Result<bool> {
    if from.location.scheme().or(to.location.scheme()).is_none()
        || from.location.file_name() != to.location.file_name()
    {
        return Ok(false);
    }
    let caller = &context.caller();
    let [probe, echo] = [to, from].map(|file| file.folder().join(caller.hidden_name("probe")));
    Scratch::with(&to.folder(), "move", context, |scratch| {
        scratch.add("probe", io::empty())?;
        let version = scratch.workspace.publish("probe", &probe, |_| Ok(()))?;
        let found = echo.find();
        probe.storage.delete(&[(&probe.location, &version)], caller)?;
        Ok(found?.is_some())
    })
}

/// Renames this version, or else copies and deletes it. `false` if the file is by now another.
fn carry(source: &Found, to: &FileRef, context: &Context<'_>) -> Result<bool> {
    let (from, version, caller) = (&source.file, &source.version, &context.caller());
    let is_same_store = from.location.scheme() == to.location.scheme();
    if is_same_store && from.storage.rename(&from.location, version, &to.location, caller)? {
        return Ok(true);
    }
    let is_copied = Scratch::with(&to.folder(), "move", context, |scratch| {
        let mut content = from.open()?;
        let (mut copy, _) = scratch.add("copy", &mut content)?;
        if !content.file.version()?.has_tag_of(version) {
            return Ok(false);
        }
        if is_same_store {
            copy.copy_attributes(&from.location)?;
        }
        drop(copy);
        scratch.workspace.publish("copy", to, |old| check_is_twin(old, source)).map(|_| true)
    })?;
    if is_copied {
        to.folder().sync_folder()?;
        // What was read has arrived, whatever has come in its place since.
        let reasons = from.storage.delete(&[(&from.location, version)], caller)?;
        for reason in reasons.into_iter().flatten().filter(|&it| it != KeepReason::OtherVersion) {
            report(from, "deleted after it was copied", reason, &context.scope.files);
        }
    }
    Ok(is_copied)
}

/// Deletes each file that is still as it was found, and warns of the others.
pub(crate) fn delete_versions(files: &[Found], step: &StepFiles, caller: &Caller) -> Result<()> {
    for alike in
        files.chunk_by(|one, next| one.file.location.scheme() == next.file.location.scheme())
    {
        let versions = Vec::from_iter(alike.iter().map(|it| (&it.file.location, &it.version)));
        for (found, reason) in alike.iter().zip(alike[0].file.storage.delete(&versions, caller)?) {
            reason.inspect(|&reason| report(&found.file, "deleted", reason, step));
        }
    }
    Ok(())
}

/// Undoes what a crash has left of a deletion, or finishes it if another file has taken the name.
pub(crate) fn recover(file: &FileRef, step: &StepFiles, caller: &Caller) -> Result<()> {
    let Some(hidden) = file.storage.recover(&file.location, caller)? else { return Ok(()) };
    let Some(found) = file.at(hidden).with_key(file.key().to_owned()).find()? else {
        return Ok(());
    };
    let (hidden, version) = (&found.file.location, &found.version);
    if step.reasons_to_keep(std::slice::from_ref(&found), Removal::Loss)? != [None]
        || file.storage.delete(&[(hidden, version)], caller)? != [None]
    {
        step.warn(format!("a version of {} that was not read is now {hidden}", file.location));
    }
    Ok(())
}
