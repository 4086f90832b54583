//! The hidden place in which a step's files grow, and the one way by which they are published.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::io::Read;
use std::sync::{Arc, Mutex};

use crate::files::{Checksum, Cursor, FileRef, Found, StepFiles};
use crate::item::Context;
use crate::model::{FileRole, FileVersion};
use crate::storage::{Caller, Location, StagedFile, Staging};
use crate::threads::locked;
use crate::{Error, ErrorKind, Result};

/// Two writers of one step have the same epoch, so only this tells that they aim at one path.
static IN_USE: Mutex<BTreeSet<Location>> = Mutex::new(BTreeSet::new());

pub struct Workspace {
    pub staging: Box<dyn Staging>,
    pub caller: Caller,
    own: InUse,
}

struct InUse(Location);

impl Drop for InUse {
    fn drop(&mut self) {
        locked(&IN_USE).remove(&self.0);
    }
}

impl Workspace {
    /// Takes over whatever an earlier owner left in `folder` under `name`, and clears away what
    /// instances that were given up left.
    pub fn claim(folder: &FileRef, name: &str, context: &Context<'_>) -> Result<Self> {
        let (storage, caller) = (&folder.storage, context.caller());
        let root = |caller: &Caller| folder.location.join(caller.hidden_name(name));
        for &step_id in context.abandoned_step_ids() {
            let last = Caller { step_id, epoch: u64::MAX, ..caller.clone() };
            match storage.stage(&root(&last), &last).and_then(|mut it| it.discard()) {
                Err(error) if error.kind() == ErrorKind::Transient => return Err(error),
                Err(error) => tracing::warn!("could not remove {}: {error}", root(&last)),
                Ok(()) => {}
            }
        }
        let own = root(&caller).join(caller.epoch.to_string());
        if !locked(&IN_USE).insert(own.clone()) {
            return Err(Error::new("two writers of this step have this path. Give each its own"));
        }
        Ok(Self { own: InUse(own), staging: storage.stage(&root(&caller), &caller)?, caller })
    }

    /// Where a local file of this name is, and what any other is called in a message.
    pub fn location(&self, name: &str) -> Location {
        self.own.0.join(name)
    }

    pub fn create(&mut self, name: &str) -> Result<Box<dyn StagedFile>> {
        self.staging.create(name).map_err(|error| error.context(self.location(name)))
    }

    pub fn open(&self, name: &str) -> Result<Option<Cursor>> {
        self.staging.open(name)?.map(|file| Cursor::of_whole(file, &self.own.0)).transpose()
    }

    /// Gives a synced file its name, in place of the very version that `check` has allowed.
    pub fn publish(
        &mut self,
        name: &str,
        target: &FileRef,
        check: impl Fn(Option<&Found>) -> Result<()>,
    ) -> Result<FileVersion> {
        const TRIES: u32 = 100;
        for _ in 0..TRIES {
            let old = target.find_ordinary()?;
            check(old.as_ref())?;
            let replaces = old.as_ref().map(|old| &old.version);
            if let Some(version) = self.staging.publish(name, &target.location, replaces)? {
                return Ok(version);
            }
        }
        Err(Error::new(format!("{} keeps changing. Stop whatever else writes it", target.location)))
    }

    /// Says so if the real cause of `error` is that a later owner has taken the files.
    pub fn explain(&self, error: Error) -> Error {
        match self.staging.is_taken_over() {
            true => {
                Error::with_kind(ErrorKind::Replaced, "another process has taken this output over")
            }
            false => error,
        }
    }
}

/// A workspace for a stock step, which starts over after a crash.
pub struct Scratch {
    pub workspace: Workspace,
    began: i64,
    step: Arc<StepFiles>,
}

impl Scratch {
    /// Lends an empty one inside `folder`.
    pub fn with<R>(
        folder: &FileRef,
        name: &str,
        context: &Context<'_>,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        let mut workspace = Workspace::claim(folder, name, context)?;
        let began = workspace.staging.clear()?;
        let mut scratch = Self { workspace, began, step: context.scope.files.clone() };
        let outcome = work(&mut scratch).map_err(|error| scratch.workspace.explain(error));
        let removed = scratch.workspace.staging.discard();
        outcome.and_then(|result| removed.map(|()| result))
    }

    /// Makes a file of all that `content` has, and syncs it.
    pub fn add(
        &mut self,
        name: &str,
        content: impl Read,
    ) -> Result<(Box<dyn StagedFile>, Checksum)> {
        let mut file = self.workspace.create(name)?;
        let checksum =
            Checksum::of_each(content, &self.workspace.caller.stop, |it| file.append(it))?;
        file.sync().map(|()| (file, checksum))
    }

    /// Publishes each synced file, or none if one would replace what must stay.
    pub fn publish(&mut self, files: &[(String, Checksum, FileRef)]) -> Result<()> {
        let check = |old: Option<&Found>, new| {
            old.map_or(Ok(()), |old| self.step.check_replaceable(old, new, self.began))
        };
        files
            .iter()
            .try_for_each(|(_, new, target)| check(target.find_ordinary()?.as_ref(), *new))?;
        for (name, new, target) in files {
            let version = self.workspace.publish(name, target, |old| check(old, *new))?;
            self.step.note(target, FileRole::Published, version.once_renamed(new.crc));
        }
        sync_folders_of(files.iter().map(|(_, _, target)| target))
    }
}

/// Makes it durable that these files have come or gone.
pub fn sync_folders_of(files: impl IntoIterator<Item = impl Borrow<FileRef>>) -> Result<()> {
    let mut synced = BTreeSet::new();
    let folders = files.into_iter().map(|file| file.borrow().folder());
    folders.filter(|it| synced.insert(it.location.clone())).try_for_each(|it| it.sync_folder())
}
