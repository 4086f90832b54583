//! The files of the step that is running.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::{FileRef, History, Locator};
use crate::Result;
use crate::database::{Database, Transaction};
use crate::model::{FileNote, FileRole, FileVersion, Stop};
use crate::repository::{Ledger, NoteOwner, StoredNote};
use crate::storage::{Location, Staging, Storages};
use crate::threads::locked;

thread_local! {
    /// For `find_files`, which a tasklet may call as a plain function, with no `Context`.
    static OF_THIS_THREAD: RefCell<Locator> = RefCell::default();
}

/// What a step's readers, writers and stock steps tell, and ask, about files.
///
/// Outside a job, as when a connector is tried alone, it stores nothing and knows no history.
#[derive(Default)]
pub(crate) struct StepFiles {
    pub(super) owner: Option<(NoteOwner, Database)>,
    /// A remote worker has none.
    pub(super) history: Option<Arc<History>>,
    pub locator: Locator,
    /// Also ends a wait for a pipe.
    pub stop_reading: Stop,
    pub(super) accepts_changes: bool,
    pub(super) waits_for_uploads: bool,
    pending: Mutex<Vec<FileNote>>,
    inputs: Mutex<HashSet<Location>>,
    ledger: Mutex<Option<Ledger>>,
    has_lost_output: AtomicBool,
    work_folders: Mutex<Vec<Box<dyn Staging>>>,
}

impl StepFiles {
    pub fn new(
        owner: NoteOwner,
        database: Database,
        history: Option<Arc<History>>,
        storages: Storages,
        stop: Stop,
        accepts_changes: bool,
    ) -> Self {
        let is_test = history.as_ref().is_some_and(|history| history.is_test);
        let (owner, waits_for_uploads) = (Some((owner, database)), !(is_test || accepts_changes));
        let locator = Locator { storages, stop, waits: false };
        OF_THIS_THREAD.set(locator.clone());
        Self { owner, history, locator, accepts_changes, waits_for_uploads, ..Self::default() }
    }

    pub fn detached(storages: Storages) -> Self {
        Self { locator: Locator { storages, ..Locator::default() }, ..Self::default() }
    }

    /// That of the step which this thread has begun last, or else one for local files.
    pub fn locator_of_this_thread() -> Locator {
        OF_THIS_THREAD.with_borrow(Locator::clone)
    }

    /// Has this stored with the step's next commit.
    pub fn note(&self, file: &FileRef, role: FileRole, version: FileVersion) {
        locked(&self.pending).extend(file.note(role, version));
    }

    /// Stores the notes so far in the transaction, which is about to commit.
    pub fn store(&self, transaction: &Transaction) -> Result<()> {
        let notes = std::mem::take(&mut *locked(&self.pending));
        self.owner.as_ref().map_or(Ok(()), |(owner, _)| owner.store(transaction, &notes))
    }

    /// Says that the step is going to read this file.
    pub fn add_input(&self, file: &FileRef) {
        locked(&self.inputs).insert(file.canonical().location);
    }

    pub fn is_input(&self, file: &FileRef) -> bool {
        locked(&self.inputs).contains(&file.canonical().location)
    }

    /// Says that the output which the step's checkpoint counts on is gone or damaged.
    pub fn lose_output(&self) {
        self.has_lost_output.store(true, Ordering::Relaxed);
    }

    pub fn has_lost_output(&self) -> bool {
        self.has_lost_output.load(Ordering::Relaxed)
    }

    /// Says that this holds only what a restart of the step would need.
    pub fn remove_when_complete(&self, staging: Box<dyn Staging>) {
        locked(&self.work_folders).push(staging);
    }

    /// Call it once the step's result is committed.
    pub fn remove_work_folders(&self) {
        for mut staging in std::mem::take(&mut *locked(&self.work_folders)) {
            if let Err(error) = staging.discard() {
                self.warn(format!("a hidden folder is no longer needed, but stays: {error}"));
            }
        }
    }

    /// Logs this, and keeps it with the execution for whoever looks at it later.
    pub fn warn(&self, warning: String) {
        match &self.history {
            Some(history) => (history.warn)(warning),
            None => tracing::warn!("{warning}"),
        }
    }

    /// Whether a step of this instance has published this version.
    pub fn is_own(&self, file: &FileRef, version: &FileVersion) -> Result<bool> {
        let Some((owner, _)) = &self.owner else { return Ok(false) };
        let publishers = self.publishers(file, version)?;
        Ok(publishers.iter().any(|other| other.instance == owner.address.instance))
    }

    /// The step's own database hears of a partition beside it before the repository does.
    pub(super) fn publishers(
        &self,
        file: &FileRef,
        version: &FileVersion,
    ) -> Result<Vec<StoredNote>> {
        let Some((_, database)) = &self.owner else { return Ok(Vec::new()) };
        let mut found = self.ask_own_ledger(|ledger| ledger.publishers(file.key(), version))?;
        if let Some(history) = self.history.as_ref().filter(|it| it.ledger().database() != database)
        {
            found.extend(history.ledger().publishers(file.key(), version)?);
        }
        Ok(found)
    }

    /// The version of this file that the step's last commit has noted as read.
    pub(super) fn version_read_before(&self, file: &FileRef) -> Result<Option<FileVersion>> {
        let Some((owner, _)) = &self.owner else { return Ok(None) };
        let notes = self.ask_own_ledger(|it| it.notes_by(owner, FileRole::Read, &[file.key()]))?;
        let current = notes.into_iter().find(|stored| stored.generation == owner.generation);
        Ok(current.map(|stored| stored.note.version))
    }

    fn ask_own_ledger(
        &self,
        ask: impl FnOnce(&Ledger) -> Result<Vec<StoredNote>>,
    ) -> Result<Vec<StoredNote>> {
        let Some((_, database)) = &self.owner else { return Ok(Vec::new()) };
        if let Some(history) = self.history.as_ref().filter(|it| it.ledger().database() == database)
        {
            return ask(history.ledger());
        }
        let mut ledger = locked(&self.ledger);
        ask(match &mut *ledger {
            Some(ledger) => ledger,
            None => ledger.insert(Ledger::open(&database.stopped_by(&self.locator.stop))?),
        })
    }
}
