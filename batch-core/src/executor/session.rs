//! A claimed step and its transaction.

use std::cell::{RefCell, RefMut};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::hooks::Point;
use super::work::{Observer, Work};
use crate::Result;
use crate::database::{Grace, Transaction};
use crate::files::StepFiles;
use crate::item::{Context, Scope};
use crate::repository::{Checkpoint, Claim, NoteOwner};

/// A step that is being run, as the code made by `#[step]` sees it.
pub struct StepRun<'a> {
    scope: Arc<Scope>,
    session: RefCell<&'a mut Session>,
}

impl<'a> StepRun<'a> {
    pub(crate) fn new(session: &'a mut Session) -> Self {
        Self { scope: session.scope.clone(), session: RefCell::new(session) }
    }

    pub(crate) fn session(&self) -> RefMut<'_, &'a mut Session> {
        self.session.borrow_mut()
    }

    /// Lets the step write to foreign tables.
    pub fn at_least_once(&self) {
        self.session().claim.is_at_least_once = true;
    }

    /// The step's resources and databases, without the transaction.
    pub fn context(&self) -> Context<'_> {
        self.scope.context(None)
    }
}

pub(crate) struct Session {
    pub scope: Arc<Scope>,
    pub observer: Arc<Observer>,
    /// A processor keeps it while the writer takes what it has made so far.
    pub transaction: Rc<Transaction>,
    pub claim: Claim,
    /// The records whose chunks must each commit alone. Widening this asks for a replay.
    pub unshared: Range<u64>,
    /// Its unfinished output is lost, and starting over would repeat nothing else.
    pub starts_over: bool,
    /// How often the reader has said that it has nothing yet.
    pub idle_polls: u64,
}

impl Session {
    pub fn new(
        scope: &Scope,
        observer: Arc<Observer>,
        transaction: Transaction,
        claim: Claim,
    ) -> Self {
        let (address, generation) = (claim.address.clone(), claim.checkpoint.generation);
        let files = StepFiles::new(
            NoteOwner { address, generation, branch_path: scope.branch_path.clone() },
            scope.database.clone(),
            scope.file_history.clone(),
            scope.services.plugins.storages.clone(),
            scope.stop.clone(),
            scope.accepts_changes,
        );
        let scope = Arc::new(Scope {
            stop_reading: files.stop_reading.clone(),
            files: Arc::new(files),
            epoch: claim.checkpoint.epoch,
            ..scope.clone()
        });
        Self {
            scope,
            observer,
            transaction: Rc::new(transaction),
            claim,
            unshared: 0..0,
            starts_over: false,
            idle_polls: 0,
        }
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.claim.checkpoint
    }

    pub(super) fn work(&self) -> Work<'_> {
        Work { context: self.scope.context(Some(&self.transaction)), observer: &self.observer }
    }

    /// Commits the transaction, with the checkpoint as `change` leaves it.
    pub fn commit(&mut self, change: impl FnOnce(&mut Checkpoint)) -> Result<()> {
        let mut next = self.claim.checkpoint.clone();
        change(&mut next);
        // Work that is done, and perhaps cannot be undone, is recorded even after a stop.
        self.transaction.connection().set_grace(Grace::Long);
        let is_last = next.result.is_some();
        let accounted = self.claim.account_for_tables(&self.transaction, is_last);
        let noted = accounted.and_then(|()| self.scope.files.store(&self.transaction));
        let written = noted.and_then(|()| self.claim.write(&self.transaction, next));
        self.transaction.connection().set_grace(Grace::Short);
        let next = written?;
        self.observer.hooks.reach(Point::BeforeCommit)?;
        self.transaction.commit()?;
        self.claim.checkpoint = next;
        if is_last {
            self.scope.files.remove_work_folders();
        }
        self.observer.hooks.reach(Point::AfterCommit)
    }

    /// Has the step run again from its checkpoint, with these records' chunks committing one by one.
    /// That is how the chunks before a failure still commit when their shared transaction is lost.
    pub(super) fn replay_unshared(&mut self, records: Range<u64>) {
        self.unshared = match self.unshared.is_empty() {
            true => records,
            false => self.unshared.start.min(records.start)..self.unshared.end.max(records.end),
        };
    }
}
