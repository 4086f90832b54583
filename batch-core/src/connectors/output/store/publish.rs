//! Giving the whole files their real names. It goes on from wherever a crash left it.

use std::collections::{BTreeSet, HashMap};

use super::manifest::{self, MANIFEST, WholeFile};
use super::partial::{damaged, verify_start};
use super::{OutputMode, OutputPosition, PartialFile, StagedOutput, staged_name};
use crate::connectors::tasklets::{delete_versions, recover};
use crate::files::{Checksum, FileRef, Found};
use crate::item::Context;
use crate::model::{FileRole, FileVersion};
use crate::{Action, Error, Result};

impl StagedOutput {
    /// The last file is whole: checks them all, and notes them for the commit that says so.
    pub fn finish(&mut self, context: &Context<'_>) -> Result<()> {
        const NOTES_AT_ONCE: usize = 1000;
        // A network file system dates a file when its last byte arrives.
        self.manifest.iter_mut().chain(&mut self.unsynced_files).try_for_each(PartialFile::sync)?;
        let end_watch = |mut file: PartialFile| Some((file.location.clone(), file.end_watch()?));
        let unwatched: HashMap<_, _> =
            self.unsynced_files.drain(..).filter_map(end_watch).collect();
        let written = self.position().manifest;
        self.verify_staged(MANIFEST, written, written)?;
        for (count, entry) in (1..).zip(manifest::entries(&self.workspace, written)?) {
            let WholeFile { name, checksum } = entry?;
            self.refuse_input(&name)?;
            let staged = staged_name(&name);
            let start = *unwatched.get(&self.workspace.location(&staged)).unwrap_or(&checksum);
            let version = self.verify_staged(&staged, checksum, start)?;
            self.files.note(
                &self.destination.file(&name),
                self.role(),
                version.once_renamed(checksum.crc),
            );
            if count % NOTES_AT_ONCE == 0 {
                self.files.store(context.transaction()?)?;
            }
        }
        self.position.finished = true;
        Ok(())
    }

    fn role(&self) -> FileRole {
        if self.destination.mode == OutputMode::Appended {
            FileRole::Appended
        } else {
            FileRole::Published
        }
    }

    pub(super) fn refuse_input(&self, name: &str) -> Result<()> {
        let file = self.destination.file(name);
        if self.in_place || !self.files.is_input(&file) {
            return Ok(());
        }
        Err(Error::new(format!(
            "{} is this step's input as well as its output, so writing would destroy the input. \
             Give another output, or add `.in_place()` to the writer",
            file.location
        )))
    }

    fn is_staged(&self, name: &str) -> Result<bool> {
        Ok(self.workspace.open(name)?.is_some())
    }

    /// Fails unless the file is exactly `whole`, of which only `start` can have been changed.
    pub(super) fn verify_staged(
        &self,
        name: &str,
        whole: Checksum,
        start: Checksum,
    ) -> Result<FileVersion> {
        let location = &self.workspace.location(name);
        let mut content = self.workspace.open(name)?.ok_or_else(|| damaged(location, "deleted"))?;
        verify_start(&mut content, start, location, &self.workspace.caller.stop)?;
        let version = content.file.version()?;
        if version.size == whole.length { Ok(version) } else { Err(damaged(location, "changed")) }
    }

    fn verify_published(&self, WholeFile { name, checksum }: &WholeFile) -> Result<Found> {
        let file = self.destination.file(name);
        let found = file.find()?.ok_or_else(|| damaged(&file.location, "deleted"))?;
        if found.has(*checksum)? { Ok(found) } else { Err(damaged(&file.location, "changed")) }
    }

    /// On a restart after the last commit: each file is either still staged or published.
    pub(super) fn verify_finished(&self) -> Result<()> {
        if self.is_staged(MANIFEST)? {
            self.verify_staged(MANIFEST, self.position.manifest, self.position.manifest)?;
            return manifest::entries(&self.workspace, self.position.manifest)?.try_for_each(
                |entry| {
                    let entry = entry?;
                    match staged_name(&entry.name) {
                        name if self.is_staged(&name)? => {
                            self.verify_staged(&name, entry.checksum, entry.checksum).map(drop)
                        }
                        _ => self.verify_published(&entry).map(drop),
                    }
                },
            );
        }
        // The manifest goes after the last file is published, so that file speaks for all.
        let Some(last) = &self.position.last else { return Ok(()) };
        if self.is_staged(&staged_name(&last.name))? {
            return Err(damaged(&self.workspace.location(MANIFEST), "deleted"));
        }
        self.verify_published(last).map(drop)
    }

    pub(super) fn publish(&mut self) -> Result<()> {
        if self.is_staged(MANIFEST)? {
            let mut folders = BTreeSet::from([self.destination.folder.location.clone()]);
            for entry in manifest::entries(&self.workspace, self.position.manifest)? {
                let entry = entry?;
                self.publish_file(&entry)?;
                folders.extend(self.destination.file(&entry.name).location.parent());
            }
            self.workspace.staging.sync()?;
            if self.destination.mode == OutputMode::Numbered {
                self.remove_surplus()?;
            }
            folders.into_iter().try_for_each(|it| self.destination.folder.at(it).sync_folder())?;
            self.workspace.staging.remove(MANIFEST)?;
        } else if let Some(last) = &self.position.last {
            self.verify_published(last)?;
        }
        self.workspace.staging.discard()
    }

    fn publish_file(&mut self, entry: &WholeFile) -> Result<()> {
        let (name, target, role) =
            (staged_name(&entry.name), self.destination.file(&entry.name), self.role());
        let Some(staged) = self.workspace.open(&name)?.map(|it| it.file.version()).transpose()?
        else {
            let version = self.verify_published(entry)?.version;
            self.files.note(&target, role, version.once_renamed(entry.checksum.crc));
            return Ok(());
        };
        if staged.size != entry.checksum.length {
            return Err(damaged(&self.workspace.location(&name), "changed"));
        }
        let (files, position) = (&self.files, &self.position);
        let published = self.workspace.publish(&name, &target, |old| match old {
            _ if role == FileRole::Appended => check_append(old, position, &target),
            Some(old) => {
                files.check_replaceable(old, entry.checksum, position.began.unwrap_or(i64::MAX))
            }
            None => Ok(()),
        })?;
        // In some stores a file gets another tag with its name.
        if !published.has_tag_of(&staged) {
            files.note(&target, role, published.once_renamed(entry.checksum.crc));
        }
        Ok(())
    }

    /// Deletes the files with higher numbers that follow on from the output's.
    fn remove_surplus(&self) -> Result<()> {
        let (caller, mut surplus) = (&self.workspace.caller, Vec::new());
        for before in self.position.files.. {
            let file = self.destination.file(&self.destination.name(before));
            recover(&file, &self.files, caller)?;
            match file.find()? {
                None => break,
                Some(found) if self.files.is_from_this_job(&found)? => surplus.push(found),
                Some(_) => self.files.warn(format!(
                    "{} continues the numbering of the output, and is no part of it. It stays, since \
                     no run of this job is known to have written it",
                    file.location
                )),
            }
        }
        // What was found while the workspace was still ours is not the output of a later owner.
        self.verify_staged(MANIFEST, self.position.manifest, Checksum::default())?;
        // The highest first, so that a crash leaves no gap in the numbering.
        surplus.reverse();
        delete_versions(&surplus, &self.files, caller)
    }
}

fn check_append(old: Option<&Found>, position: &OutputPosition, target: &FileRef) -> Result<()> {
    match (old.filter(|old| old.version.size > 0), position.appended_to) {
        (None, None) => Ok(()),
        (Some(old), Some(before)) if before.is_of(old) => Ok(()),
        _ => Err(Error::changed(format!(
            "{} has changed since this step began to append to it, and going on would undo that change",
            target.location
        ))
        .suggest("append to it as it is now", [Action::RERUN])),
    }
}
