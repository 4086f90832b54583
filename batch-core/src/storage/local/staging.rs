//! The hidden folder in which output grows, and how it passes from one owner to the next.
//!
//! The files are in `.orders.csv.batch-tmp-STEP/EPOCH/`. A new owner renames `EPOCH` to its own.
//! From then on no path of an earlier owner leads anywhere, so that one can neither create, remove
//! nor publish a file.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use super::disk::{
    At, create_folders, folder_of, if_found, lock_folder, rename_to_free_name, sync_folder,
    touched, version_of,
};
use super::file::LocalFile;
use crate::storage::{Caller, FileVersion, Location, OpenFile, StagedFile, Staging};
use crate::{Error, RecordError, Result};

pub struct LocalStaging {
    root: PathBuf,
    own: PathBuf,
    caller: Caller,
    unsynced_folders: BTreeSet<PathBuf>,
    /// Held from the first publication to the next sync.
    lock: Option<File>,
}

impl LocalStaging {
    pub fn claim(root: &Path, caller: &Caller) -> Result<Self> {
        let (root, caller, epoch) = (root.to_owned(), caller.clone(), caller.epoch);
        let own = root.join(epoch.to_string());
        let mut staging = Self { root, own, caller, unsynced_folders: BTreeSet::new(), lock: None };
        while let Some(latest) = staging.epochs()?.pop_last().filter(|&latest| latest != epoch) {
            if latest > epoch {
                return Err(Error::with_kind(
                    crate::ErrorKind::Replaced,
                    "another process has taken this output over",
                ));
            }
            let earlier = staging.root.join(latest.to_string());
            // Not found means that another owner was quicker: look again.
            if_found(fs::rename(&earlier, &staging.own)).at(&earlier)?;
            staging.unsynced_folders.insert(staging.root.clone());
        }
        Ok(staging)
    }

    fn epochs(&self) -> Result<BTreeSet<u64>> {
        let mut found = BTreeSet::new();
        for entry in if_found(fs::read_dir(&self.root)).at(&self.root)?.into_iter().flatten() {
            found.extend(entry.at(&self.root)?.file_name().to_string_lossy().parse::<u64>());
        }
        Ok(found)
    }

    fn create_file(&mut self, name: &str) -> io::Result<Box<dyn StagedFile>> {
        let mut folder = self.own.clone();
        // One level at a time, so that an owner that was replaced cannot make its folder again.
        for part in Path::new(name).parent().into_iter().flatten() {
            if !folder.join(part).is_dir() {
                fs::create_dir(folder.join(part))?;
                self.unsynced_folders.insert(folder.clone());
            }
            folder.push(part);
        }
        let file = LocalFile::create(&self.own.join(name))?;
        self.unsynced_folders.insert(folder);
        Ok(file)
    }

    /// A folder that is left empty would keep a file from taking its name.
    fn remove_if_empty(&mut self, folder: &Path) {
        if fs::remove_dir(folder).is_ok() {
            self.unsynced_folders.remove(folder);
        }
    }
}

impl Staging for LocalStaging {
    fn clear(&mut self) -> Result<i64> {
        if_found(fs::remove_dir_all(&self.own)).at(&self.own)?;
        create_folders(folder_of(&self.root))?;
        DirBuilder::new().mode(0o700).recursive(true).create(&self.own).at(&self.own)?;
        self.unsynced_folders = [folder_of(&self.root), &self.root].map(Path::to_owned).into();
        Ok(touched(&fs::metadata(&self.own).at(&self.own)?))
    }

    fn create(&mut self, name: &str) -> Result<Box<dyn StagedFile>> {
        self.create_file(name).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::NotADirectory => {
                RecordError::Duplicate(error.to_string()).into()
            }
            ErrorKind::InvalidFilename => RecordError::Refused(error.to_string()).into(),
            _ => error.into(),
        })
    }

    fn resume(&mut self, name: &str, length: u64) -> Result<Option<Box<dyn StagedFile>>> {
        LocalFile::resume(&self.own.join(name), length)
    }

    fn open(&self, name: &str) -> Result<Option<Box<dyn OpenFile>>> {
        let path = self.own.join(name);
        LocalFile::open(&path).at(&path)
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        let path = self.own.join(name);
        match if_found(fs::remove_file(&path)) {
            // NFS keeps a file that is still open under a name of its own, and will not remove it.
            Err(error) if error.kind() != ErrorKind::ResourceBusy => return Err(error).at(&path),
            _ => {}
        }
        let folders = path.ancestors().skip(1).take(name.matches('/').count());
        folders.for_each(|folder| self.remove_if_empty(folder));
        Ok(())
    }

    fn retain(&mut self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<()> {
        let path = self.own.join(folder);
        for entry in if_found(fs::read_dir(&path)).at(&path)?.into_iter().flatten() {
            let entry = entry.at(&path)?;
            let name = format!("{folder}/{}", entry.file_name().display());
            if entry.file_type().at(&path)?.is_dir() {
                self.retain(&name, keep)?;
            } else if !keep(&name) {
                self.remove(&name)?;
            }
        }
        self.remove_if_empty(&path);
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        self.lock = None;
        std::mem::take(&mut self.unsynced_folders).iter().rev().try_for_each(|it| sync_folder(it))
    }

    fn publish(
        &mut self,
        name: &str,
        to: &Location,
        replaces: Option<&FileVersion>,
    ) -> Result<Option<FileVersion>> {
        let source = self.own.join(name);
        let file = File::open(&source).at(&source)?;
        create_folders(folder_of(to))?;
        if self.lock.is_none() {
            self.lock = lock_folder(folder_of(&self.root), &self.caller)?;
        }
        let old = if_found(fs::metadata(to)).at(to)?;
        if old.as_ref().map(version_of).as_ref() != replaces {
            return Ok(None);
        }
        if let Some(old) = &old {
            inherit_access(&file, old).and_then(|()| file.sync_all()).at(to)?;
        }
        let is_free = old.is_none() && !to.is_symlink();
        match if is_free {
            rename_to_free_name(&source, to, || Ok(None))
        } else {
            fs::rename(&source, to)
        } {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
            renamed => {
                renamed.and_then(|()| file.metadata()).at(to).map(|it| Some(version_of(&it)))
            }
        }
    }

    fn discard(&mut self) -> Result<()> {
        self.lock = None;
        self.unsynced_folders.clear();
        for epoch in self.epochs()?.range(..=self.caller.epoch) {
            let folder = self.root.join(epoch.to_string());
            // On NFS a file that a frozen owner has open cannot go. That must not fail the step.
            if let Err(error) = if_found(fs::remove_dir_all(&folder)) {
                tracing::warn!("could not remove {}: {error}", folder.display());
            }
        }
        if fs::remove_dir(&self.root).is_ok() { sync_folder(folder_of(&self.root)) } else { Ok(()) }
    }

    fn is_taken_over(&self) -> bool {
        self.epochs().is_ok_and(|all| all.last() > Some(&self.caller.epoch))
    }
}

fn inherit_access(file: &File, old: &fs::Metadata) -> io::Result<()> {
    let new = file.metadata()?;
    let mut mode = old.mode() & 0o777;
    // Only root may give a file away. What the old group could do must not pass to another group.
    if (new.uid(), new.gid()) != (old.uid(), old.gid())
        && fchown(file, Some(old.uid()), Some(old.gid())).is_err()
        && fchown(file, None, Some(old.gid())).is_err()
    {
        mode = mode & !0o070 | (mode & 0o007) << 3;
    }
    // Some file systems give all files one mode, and refuse to set it.
    if new.mode() & 0o777 == mode {
        return Ok(());
    }
    file.set_permissions(fs::Permissions::from_mode(mode))
}
