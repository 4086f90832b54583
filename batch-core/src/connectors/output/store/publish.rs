//! Giving the whole files their real names. It goes on from wherever a crash left it.

use std::collections::BTreeSet;
use std::fs;

use super::manifest::{self, Entry};
use super::{Shape, Store};
use crate::connectors::disk::{
    At, create_folders, folder_of, if_found, replace, sync_folder, take_turn,
};
use crate::connectors::signature::{sign, turn_among};
use crate::{Error, Result};

impl Store {
    /// On a restart after the last commit: each file is either still hidden or published.
    pub(super) fn verify_finished(&mut self) -> Result<()> {
        // Nothing is left to sync, and the folders may be gone.
        self.unsynced_folders.clear();
        let verify = |entry: &Entry| {
            let hidden = self.workspace.files().join(&entry.name);
            let path = if hidden.exists() { hidden } else { self.destination.path(&entry.name) };
            entry.extent.verify_whole(&path)
        };
        let manifest = self.workspace.manifest();
        if manifest.try_exists().at(&manifest)? {
            self.mark.manifest.verify_whole(&manifest)?;
            return manifest::entries(&manifest, self.mark.manifest)?
                .try_for_each(|entry| verify(&entry?));
        }
        // The manifest goes after the last file is published, so that file speaks for all.
        let Some(last) = &self.mark.last else { return Ok(()) };
        if self.workspace.files().join(&last.name).exists() {
            return Err(super::partial::damaged(&manifest, "deleted"));
        }
        verify(last)
    }

    pub(super) fn publish(&mut self) -> Result<()> {
        let manifest = self.workspace.manifest();
        if manifest.try_exists().at(&manifest)? {
            self.rename_all()?;
            fs::remove_file(&manifest).at(&manifest)?;
        } else if let Some(last) = &self.mark.last {
            last.extent.verify_whole(&self.destination.path(&last.name))?;
        }
        self.workspace.remove()
    }

    fn rename_all(&self) -> Result<()> {
        let _turn = match self.destination.shape {
            Shape::Appended | Shape::Numbered => take_turn(self.destination.folder()),
            Shape::Single | Shape::PerItem => turn_among(&self.lane, self.destination.folder()),
        };
        let (manifest, files) = (self.workspace.manifest(), self.workspace.files());
        let mut folders = BTreeSet::from([self.destination.folder().to_owned()]);
        for entry in manifest::entries(&manifest, self.mark.manifest)? {
            let entry = entry?;
            let (hidden, real) = (files.join(&entry.name), self.destination.path(&entry.name));
            if folders.insert(folder_of(&real).to_owned()) {
                create_folders(folder_of(&real))?;
            }
            if !hidden.try_exists().at(&hidden)? {
                entry.extent.verify_whole(&real)?;
                continue;
            }
            entry.extent.verify_length(&hidden)?;
            if self.destination.shape == Shape::Appended
                && self.destination.stamp()? != self.mark.appended_to
            {
                return Err(Error::changed(format!(
                    "{} has changed since this step began to append to it, and going on would undo \
                     that change. Append to it as it is now with `restart ID --rerun STEP`",
                    real.display()
                )));
            }
            if self.destination.shape != Shape::Appended {
                sign(&self.lane, &hidden, &real)?;
            }
            replace(&hidden, &real)?;
        }
        for surplus in self.destination.surplus(self.mark.files) {
            // By way of our own folder, which an owner that was replaced no longer has.
            let aside = self.workspace.spools().join("surplus");
            fs::metadata(self.workspace.spools()).at(&aside)?;
            if_found(fs::rename(&surplus, &aside)).at(&surplus)?;
        }
        folders.iter().try_for_each(|folder| sync_folder(folder))
    }
}
