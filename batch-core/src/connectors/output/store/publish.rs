//! Giving the whole files their real names. It goes on from wherever a crash left it.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use super::manifest::{self, Entry};
use super::partial::damaged;
use super::{Partial, Shape, Store};
use crate::connectors::disk::{
    At, create_folders, folder_of, if_found, replace, sync_folder, take_turn,
};
use crate::files::{Found, LocalFile};
use crate::item::Context;
use crate::model::{FileRole, FileVersion};
use crate::{Action, Error, Result};

impl Store {
    /// The last file is whole: checks them all, and notes them for the commit that says so.
    pub fn finish(&mut self, context: &Context<'_>) -> Result<()> {
        const NOTES_AT_ONCE: usize = 1000;
        self.manifest.as_mut().map_or(Ok(()), Partial::write_out)?;
        let (manifest, written) = (self.workspace.manifest(), self.mark().manifest);
        let mut unwatched = HashMap::new();
        for file in &mut self.unsynced_files {
            if let Some((sentry, start)) = file.dismiss_sentry() {
                unwatched.insert(file.path().to_owned(), start);
                self.sentries.push(sentry);
            }
        }
        written.verify_whole(&manifest, &self.stop)?;
        for entry in manifest::entries(&manifest, written)? {
            let Entry { name, extent } = entry?;
            self.refuse_input(&name)?;
            let hidden = self.workspace.files().join(name);
            extent.verify_with(*unwatched.get(&hidden).unwrap_or(&extent), &hidden, &self.stop)?;
        }
        // A network file system dates a file when its last byte arrives.
        self.sync_whole_files()?;
        let is_appended = self.destination.shape == Shape::Appended;
        let role = if is_appended { FileRole::Appended } else { FileRole::Published };
        for (count, entry) in (1..).zip(manifest::entries(&manifest, written)?) {
            let entry = entry?;
            let real = LocalFile::at(&self.destination.path(&entry.name));
            self.files.note(&real, role, self.hidden_version(&entry)?);
            if count % NOTES_AT_ONCE == 0 {
                self.files.store(context.transaction()?)?;
            }
        }
        self.mark.finished = true;
        Ok(())
    }

    pub(super) fn refuse_input(&self, name: &str) -> Result<()> {
        let path = self.destination.path(name);
        if self.in_place || !self.files.is_input(&path) {
            return Ok(());
        }
        Err(Error::new(format!(
            "{} is this step's input as well as its output, so writing would destroy the input. \
             Give another output, or add `.in_place()` to the writer",
            path.display()
        )))
    }

    fn hidden_version(&self, entry: &Entry) -> Result<FileVersion> {
        let hidden = self.workspace.files().join(&entry.name);
        let found = Found::at(&hidden)?.ok_or_else(|| damaged(&hidden, "deleted"))?;
        Ok(found.once_renamed(entry.extent.crc))
    }

    /// On a restart after the last commit: each file is either still hidden or published.
    pub(super) fn verify_finished(&mut self) -> Result<()> {
        // Nothing is left to sync, and the folders may be gone.
        self.unsynced_folders.clear();
        let verify = |entry: &Entry| {
            let hidden = self.workspace.files().join(&entry.name);
            let path = if hidden.exists() { hidden } else { self.destination.path(&entry.name) };
            entry.extent.verify_whole(&path, &self.stop)
        };
        let manifest = self.workspace.manifest();
        if manifest.try_exists().at(&manifest)? {
            self.mark.manifest.verify_whole(&manifest, &self.stop)?;
            return manifest::entries(&manifest, self.mark.manifest)?
                .try_for_each(|entry| verify(&entry?));
        }
        // The manifest goes after the last file is published, so that file speaks for all.
        let Some(last) = &self.mark.last else { return Ok(()) };
        if self.workspace.files().join(&last.name).exists() {
            return Err(damaged(&manifest, "deleted"));
        }
        verify(last)
    }

    pub(super) fn publish(&mut self) -> Result<()> {
        let manifest = self.workspace.manifest();
        if manifest.try_exists().at(&manifest)? {
            self.rename_all()?;
            fs::remove_file(&manifest).at(&manifest)?;
        } else if let Some(last) = &self.mark.last {
            last.extent.verify_whole(&self.destination.path(&last.name), &self.stop)?;
        }
        self.workspace.remove()
    }

    fn rename_all(&self) -> Result<()> {
        let _turn = take_turn(self.destination.folder(), &self.stop)?;
        let (manifest, files) = (self.workspace.manifest(), self.workspace.files());
        let mut folders = BTreeSet::from([self.destination.folder().to_owned()]);
        for entry in manifest::entries(&manifest, self.mark.manifest)? {
            let entry = entry?;
            let (hidden, real) = (files.join(&entry.name), self.destination.path(&entry.name));
            if folders.insert(folder_of(&real).to_owned()) {
                create_folders(folder_of(&real))?;
            }
            if !hidden.try_exists().at(&hidden)? {
                entry.extent.verify_whole(&real, &self.stop)?;
                continue;
            }
            entry.extent.verify_length(&hidden)?;
            if self.destination.shape == Shape::Appended
                && self.destination.stamp()? != self.mark.appended_to
            {
                return Err(Error::changed(format!(
                    "{} has changed since this step began to append to it, and going on would undo \
                     that change",
                    real.display()
                ))
                .suggest("append to it as it is now", [Action::RERUN]));
            }
            if self.destination.shape != Shape::Appended {
                let began = self.mark.began.unwrap_or(i64::MAX);
                self.files.check_replaceable(&real, &self.hidden_version(&entry)?, began)?;
            }
            replace(&hidden, &real)?;
        }
        for surplus in self.destination.surplus(self.mark.files) {
            if !self.files.is_from_this_job(&surplus)? {
                self.files.warn(format!(
                    "{} continues the numbering of the output, and is no part of it. It stays, since \
                     no run of this job is known to have written it",
                    surplus.display()
                ));
                continue;
            }
            // By way of our own folder, which an owner that was replaced no longer has.
            let aside = self.workspace.spools().join("surplus");
            fs::metadata(self.workspace.spools()).at(&aside)?;
            if_found(fs::rename(&surplus, &aside)).at(&surplus)?;
        }
        folders.iter().try_for_each(|folder| sync_folder(folder))
    }
}
