//! What a running step offers to its reader, processors and writer.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::key::KeyUse;
use super::{BranchPath, ItemKey};
use crate::database::{Database, Transaction};
use crate::files::{FileRef, History, InputFile, StepFiles};
use crate::model::Stop;
use crate::storage::{Caller, Location};
use crate::{Error, Plugin, Result};

/// What the `App` provides to every step.
#[derive(Clone, Default)]
pub(crate) struct Services {
    pub resources: HashMap<TypeId, Arc<dyn Any + Send + Sync>>,
    pub databases: HashMap<String, Database>,
    /// Stands in for every name in a test, which must never reach what the environment names.
    pub test_database: Option<Database>,
    pub plugins: Plugin,
}

impl Services {
    pub fn database(&self, name: &str) -> Result<Database> {
        if let Some(throwaway) = &self.test_database {
            return Ok(self.databases.get(name).unwrap_or(throwaway).clone());
        }
        let variable = format!("BATCH_DATABASE_{}", name.to_uppercase().replace('-', "_"));
        match (std::env::var(&variable), self.databases.get(name)) {
            (Ok(location), _) => self.plugins.databases.open(&location),
            (_, Some(database)) => Ok(database.clone()),
            _ => Err(Error::new(format!(
                "no database is named `{name}`. Set {variable}, or call `App::named_database`"
            ))),
        }
    }
}

pub(crate) fn missing_resource(type_name: &str) -> Error {
    Error::new(format!("no resource of type `{type_name}`. Give one to `App::resource`"))
}

/// The part of a [`Context`] that stays the same throughout a step, and that its threads share.
#[derive(Clone)]
pub(crate) struct Scope {
    pub services: Arc<Services>,
    pub database: Database,
    pub repository: Option<Database>,
    pub instance: String,
    /// See [`Context::step_id`].
    pub step_id: u128,
    /// See [`Context::abandoned_step_ids`].
    pub abandoned_step_ids: Vec<u128>,
    pub branch_path: BranchPath,
    /// See [`Context::epoch`]: the epoch of the step's claim.
    pub epoch: u64,
    pub stop: Stop,
    /// Requested when this attempt has failed, while its reader may still be waiting for input.
    pub stop_reading: Stop,
    pub accepts_changes: bool,
    /// What the instance has done with files. A remote worker cannot know.
    pub file_history: Option<Arc<History>>,
    /// The files of this attempt.
    pub files: Arc<StepFiles>,
    /// The launcher's working directory, on a remote worker that has another.
    pub launcher_folder: Option<String>,
    /// See [`Context::input_comes_once`].
    pub input_comes_once: Arc<AtomicBool>,
    pub keys: Arc<KeyUse>,
}

impl Scope {
    /// A scope outside any job, for trying a connector alone.
    pub fn detached(database: Database) -> Self {
        Self {
            services: Arc::default(),
            database,
            repository: None,
            instance: String::new(),
            step_id: 0,
            abandoned_step_ids: Vec::new(),
            branch_path: BranchPath::default(),
            epoch: 0,
            stop: Stop::default(),
            stop_reading: Stop::default(),
            accepts_changes: false,
            file_history: None,
            files: Arc::default(),
            launcher_folder: None,
            input_comes_once: Arc::default(),
            keys: Arc::default(),
        }
    }

    /// Whether the step can go back to its checkpoint by opening its reader anew.
    pub fn can_reopen_input(&self) -> bool {
        !self.input_comes_once.load(Ordering::Relaxed)
    }

    pub fn context<'a>(&'a self, transaction: Option<&'a Transaction>) -> Context<'a> {
        Context { scope: self, transaction, first_record: 0, origins: &[], may_be_undone: false }
    }
}

/// The record that an item was made from, counted within its batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub record: u32,
    /// Tells apart the items that a `flat` processor made of one record.
    pub part: u64,
}

/// What a running step offers: its transaction, resources and databases, and word of a stop.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub(crate) scope: &'a Scope,
    pub(crate) transaction: Option<&'a Transaction>,
    pub(crate) first_record: u64,
    pub(crate) origins: &'a [Origin],
    pub(crate) may_be_undone: bool,
}

impl<'a> Context<'a> {
    /// The transaction that the checkpoint will commit in. A stage that runs ahead has none.
    pub fn transaction(&self) -> Result<&'a Transaction> {
        self.transaction.ok_or_else(|| {
            Error::new(
                "a stage that runs ahead or concurrently cannot use the transaction. Declare \
                 `Effects::Transaction`, or, in a reader whose records are grouped, use a connection of its own",
            )
        })
    }

    /// The resource of this type that the `App` was given.
    pub fn resource<R: 'static>(&self) -> Result<&'a R> {
        let found = self.scope.services.resources.get(&TypeId::of::<R>());
        found
            .and_then(|resource| resource.downcast_ref())
            .ok_or_else(|| missing_resource(type_name::<R>()))
    }

    /// The step's database.
    pub fn database(&self) -> &'a Database {
        &self.scope.database
    }

    /// A database that the `App` or the environment names.
    pub fn named_database(&self, name: &str) -> Result<Database> {
        Ok(self.cancellable(&self.scope.services.database(name)?))
    }

    /// The same database, on which a stop of this step cancels every statement and every wait.
    pub(crate) fn cancellable(&self, database: &Database) -> Database {
        database.stopped_by(&self.scope.stop)
    }

    /// The key of the item being processed (index 0), or of `items[index]` in a write.
    pub fn item_key(&self, index: usize) -> ItemKey {
        self.scope.keys.note_use();
        let origin = self.origins.get(index).copied().unwrap_or(Origin { record: 0, part: 0 });
        ItemKey {
            step: self.scope.step_id,
            record: self.first_record + u64::from(origin.record),
            part: origin.part,
        }
    }

    /// Whether this write follows a call of `savepoint`, and is to be rolled back if it fails.
    pub fn may_be_undone(&self) -> bool {
        self.may_be_undone
    }

    /// The context for a write of `items[start..]`, for a writer that passes items on to another.
    #[must_use]
    pub fn from_item(&self, start: usize) -> Self {
        Self { origins: self.origins.get(start..).unwrap_or_default(), ..*self }
    }

    /// Identifies this step of this instance. A restart keeps it; `--new` and `--rerun` change it.
    ///
    /// `--rerun` changes only the low 32 bits, so a writer can find what the run before it left.
    pub fn step_id(&self) -> u128 {
        self.scope.step_id
    }

    /// The ids of this step in the latest instances that `abandon` or `--new` gave up for this one.
    /// They never run again, so a writer can clear away what they left unfinished.
    pub fn abandoned_step_ids(&self) -> &'a [u128] {
        &self.scope.abandoned_step_ids
    }

    /// Where the step is among those that run side by side.
    pub fn branch_path(&self) -> &'a BranchPath {
        &self.scope.branch_path
    }

    /// Grows each time the step is claimed. A writer uses it to shut out an earlier owner that wakes.
    pub fn epoch(&self) -> u64 {
        self.scope.epoch
    }

    /// Whether the operator passed `--accept-changes`.
    pub fn accepts_changes(&self) -> bool {
        self.scope.accepts_changes
    }

    /// Refuses a relative path on a remote worker whose working directory is not the launcher's,
    /// where it would name another file.
    pub fn check_path(&self, path: &Path) -> Result<()> {
        match &self.scope.launcher_folder {
            Some(folder) if Location::new(path).as_local().is_some_and(Path::is_relative) => {
                Err(Error::new(format!(
                    "{} is a relative path, and the worker does not run in the launcher's folder. Give \
                 an absolute path, or start the workers in {folder}",
                    path.display()
                )))
            }
            _ => Ok(()),
        }
    }

    /// Opens a path or a URL, with the checks on its version that a built-in reader makes.
    ///
    /// The file counts as read, and no byte of another version gets through. A restart is refused
    /// if it is not the version that the step began with, so an offset is a sound checkpoint.
    ///
    /// ```
    /// let test = batch_core::testing::Test::new();
    /// let file = test.with_context(|context| context.open(test.file("a.txt", "text")))?;
    /// assert_eq!(std::io::read_to_string(file)?, "text");
    /// # Ok::<(), batch_core::Error>(())
    /// ```
    pub fn open(&self, location: impl AsRef<Path>) -> Result<InputFile> {
        let input = InputFile::open_for_seeking(&self.file(location.as_ref())?, &self.scope.files)?;
        if input.is_stream() {
            self.input_comes_once();
        }
        Ok(input)
    }

    /// Whether anything has this path or URL. In some stores a folder has no name of its own.
    pub fn exists(&self, location: impl AsRef<Path>) -> Result<bool> {
        Ok(self.file(location.as_ref())?.stat()?.is_some())
    }

    pub(crate) fn file(&self, location: &Path) -> Result<FileRef> {
        self.check_path(location).and_then(|()| self.scope.files.locator.file(location))
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller { step_id: self.step_id(), epoch: self.epoch(), stop: self.scope.stop.clone() }
    }

    /// Says, while a reader opens, that this process cannot read its input a second time, as with a
    /// pipe. Each chunk then commits alone, and an outage fails the step.
    pub fn input_comes_once(&self) {
        self.scope.input_comes_once.store(true, Ordering::Relaxed);
    }

    /// Fails if a stop was requested. Long work calls this now and then, with `?`.
    #[inline]
    pub fn check_stop(&self) -> Result<()> {
        self.scope.stop.checker()()
    }

    /// A handle to keep, for waits outside the call. It also ends them once the step has failed.
    pub fn stop(&self) -> Stop {
        self.scope.stop.or(&self.scope.stop_reading)
    }

    /// Waits, but fails as soon as a stop is requested.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        self.scope.stop.sleep(duration)
    }
}
