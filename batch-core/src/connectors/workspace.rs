//! The hidden folder in which output grows, and how it passes from one owner to the next.
//!
//! ```text
//! .orders.csv.batch-tmp-STEP/EPOCH/files/     the output, under its real names
//!                                 /spools/    text that is not compressed yet
//!                                 /manifest   the files that are whole
//! ```
//!
//! A new owner renames `EPOCH` to its own. From then on no path of an earlier owner leads anywhere,
//! so that one can neither create, remove nor publish a file.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::connectors::disk::{
    At, create_folders, create_private_folder, folder_of, if_found, replace, sync_folder,
    take_turn, temporary_path,
};
use crate::files::{Found, LocalFile, version_of};
use crate::item::{Context, Scope};
use crate::model::FileRole;
use crate::threads::locked;
use crate::{Error, ErrorKind, Result};

/// Two writers of one step have the same epoch, so only this tells that they aim at one path.
static IN_USE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub struct Workspace {
    own: PathBuf,
}

impl Workspace {
    /// Takes over whatever an earlier owner left in `folder` under `name`, and clears away what
    /// instances that were given up left.
    pub fn claim(folder: &Path, name: &str, context: &Context<'_>) -> Result<Self> {
        for &step_id in context.abandoned_step_ids() {
            discard(&temporary_path(folder, name, step_id));
        }
        let (root, epoch) = (&temporary_path(folder, name, context.step_id()), context.epoch());
        let own = root.join(epoch.to_string());
        if !locked(&IN_USE).insert(own.clone()) {
            return Err(Error::new("two writers of this step have this path. Give each its own"));
        }
        let workspace = Self { own };
        while let Some(latest) = epochs(root)?.pop_last().filter(|&latest| latest != epoch) {
            if latest > epoch {
                return Err(replaced());
            }
            let earlier = root.join(latest.to_string());
            // Not found means that another owner was quicker: look again.
            if_found(fs::rename(&earlier, &workspace.own)).at(&earlier)?;
        }
        Ok(workspace)
    }

    /// Lends an empty hidden folder inside `folder` to work that starts over after a crash.
    pub fn with_scratch<R>(
        folder: &Path,
        name: &str,
        context: &Context<'_>,
        work: impl FnOnce(&Scratch<'_>) -> Result<R>,
    ) -> Result<R> {
        let workspace = Self::claim(folder, name, context)?;
        let outcome = workspace.clear().and_then(|began| {
            work(&Scratch { folder: workspace.files(), parent: folder, began, context })
        });
        let outcome = outcome.map_err(|error| workspace.explain(error));
        let removed = workspace.remove();
        outcome.and_then(|result| removed.map(|()| result))
    }

    /// Leaves it there and empty, and gives the time by its file system's clock.
    pub fn clear(&self) -> Result<i64> {
        if_found(fs::remove_dir_all(&self.own)).at(&self.own)?;
        create_private_folder(&self.own)?;
        [self.files(), self.spools()].iter().try_for_each(|new| fs::create_dir(new).at(new))?;
        let made = fs::metadata(&self.own).at(&self.own)?;
        Ok(version_of(&made).touched.unwrap_or(i64::MAX))
    }

    /// The folders whose entries lead to `files`, `spools` and the manifest.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.own.ancestors().take(3).map(Path::to_owned)
    }

    pub fn files(&self) -> PathBuf {
        self.own.join("files")
    }

    pub fn spools(&self) -> PathBuf {
        self.own.join("spools")
    }

    pub fn manifest(&self) -> PathBuf {
        self.own.join("manifest")
    }

    /// Removes it, once everything is published. A later owner's folder is left alone.
    pub fn remove(&self) -> Result<()> {
        let root = folder_of(&self.own);
        let own = epoch_of(&self.own);
        for earlier in epochs(root)?.into_iter().filter(|&epoch| Some(epoch) <= own) {
            discard(&root.join(earlier.to_string()));
        }
        if fs::remove_dir(root).is_ok() { sync_folder(folder_of(root)) } else { Ok(()) }
    }

    /// Says so if the real cause of `error` is that a later owner has taken the folder.
    pub fn explain(&self, error: Error) -> Error {
        let latest = epochs(folder_of(&self.own)).ok().and_then(|mut all| all.pop_last());
        if latest > epoch_of(&self.own) { replaced() } else { error }
    }
}

/// A hidden folder in which a stock step makes its files.
pub struct Scratch<'a> {
    pub folder: PathBuf,
    parent: &'a Path,
    began: i64,
    context: &'a Context<'a>,
}

impl Scratch<'_> {
    /// Renames each synced file to its target, or none if one would replace what must stay.
    pub fn publish(&self, files: &[(PathBuf, &Path)]) -> Result<()> {
        let Scope { files: step, stop, .. } = self.context.scope;
        let version = |(source, _): &(PathBuf, _)| {
            let gone = || Error::new(format!("{} was deleted", source.display()));
            let found = Found::at(source)?.ok_or_else(gone)?;
            Ok(found.once_renamed(found.checksum(stop)?))
        };
        let versions = files.iter().map(version).collect::<Result<Vec<_>>>()?;
        let folders: BTreeSet<_> = files.iter().map(|(_, target)| folder_of(target)).collect();
        folders.iter().copied().try_for_each(create_folders)?;
        let _turn = take_turn(self.parent, stop)?;
        for ((_, target), version) in files.iter().zip(&versions) {
            step.check_replaceable(target, version, self.began)?;
        }
        for ((source, target), version) in files.iter().zip(versions) {
            replace(source, target)?;
            step.note(&LocalFile::at(target), FileRole::Published, version);
        }
        folders.into_iter().try_for_each(sync_folder)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        locked(&IN_USE).remove(&self.own);
    }
}

/// On NFS a file that a frozen owner has open cannot go. That must not fail the step.
fn discard(folder: &Path) {
    if let Err(error) = if_found(fs::remove_dir_all(folder)) {
        tracing::warn!("could not remove {}: {error}", folder.display());
    }
}

fn epochs(root: &Path) -> Result<BTreeSet<u64>> {
    let mut found = BTreeSet::new();
    for entry in if_found(fs::read_dir(root)).at(root)?.into_iter().flatten() {
        found.extend(epoch_of(&entry.at(root)?.path()));
    }
    Ok(found)
}

fn epoch_of(folder: &Path) -> Option<u64> {
    folder.file_name()?.to_str()?.parse().ok()
}

fn replaced() -> Error {
    Error::with_kind(ErrorKind::Replaced, "another process has taken this output over")
}
