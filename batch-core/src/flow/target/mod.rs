//! Finds a step's ledger, and notices a database that is not the one it was.

mod entry;

use std::sync::{Arc, Mutex};

use super::JobRun;
use crate::database::{Database, Lock};
use crate::repository::{Checkpoint, Ledger, Owner, StepAddress};
use crate::step::StepDefinition;
use crate::threads::locked;
use crate::{Action, Error, Result};

/// A database that the execution has begun to use.
pub(crate) struct OpenDatabase {
    database: Database,
    /// `None` is the repository's own.
    foreign: Option<Ledger>,
    lock: Mutex<Option<Lock>>,
}

/// The database that a step commits in.
pub(super) struct Target<'a> {
    run: &'a JobRun,
    entered: Arc<OpenDatabase>,
}

impl Target<'_> {
    pub fn ledger(&self) -> &Ledger {
        self.entered.foreign.as_ref().unwrap_or(self.run.repository.ledger())
    }

    pub fn is_foreign(&self) -> bool {
        self.entered.foreign.is_some()
    }

    /// The step's checkpoint, which the repository then knows too. Fails if commits have been lost.
    pub fn sync(&self, address: &StepAddress, may_commit_more: bool) -> Result<Option<Checkpoint>> {
        let truth = self.ledger().witness(address, self.run.attempt.execution)?;
        self.check_after_outage()?;
        if let Some(ledger) = &self.entered.foreign {
            self.run.repository.mirror(ledger, address, truth.as_ref(), may_commit_more)?;
        }
        Ok(truth)
    }

    fn check_after_outage(&self) -> Result<()> {
        let ledger = self.ledger();
        if !ledger.is_in_doubt() {
            return Ok(());
        }
        ledger.check()?;
        // The lock may have gone with its connection. Without it a rival is still refused, only less clearly.
        let mut lock = locked(&self.entered.lock);
        if lock.as_mut().is_some_and(|held| held.stop_requested().is_err()) {
            *lock = None;
            *lock = ledger.database().try_lock(&self.run.attempt.identity).ok().flatten();
        }
        Ok(())
    }

    /// Spares the repository a write for each step that waits, such as a partition in a queue.
    pub fn sync_if_moved(&self, address: &StepAddress, copied: &mut Option<u64>) -> Result<()> {
        let sequence = self.ledger().checkpoint(address)?.map(|truth| truth.sequence);
        if sequence != *copied {
            self.sync(address, true)?;
            *copied = sequence;
        }
        Ok(())
    }

    /// A repository that was restored from a backup gives out execution ids again, so the step's
    /// last owner can seem later than the present one. A true successor would have ended `owner`.
    pub fn oust_forgotten_owner(
        &self,
        address: &StepAddress,
        truth: &Checkpoint,
        owner: Owner,
    ) -> Result<()> {
        if truth.owner > owner && self.run.repository.is_current(owner.execution)? {
            self.ledger().disown(address, truth.epoch)?;
        }
        Ok(())
    }
}

impl JobRun {
    pub(super) fn target(
        &self,
        step: &StepDefinition,
        address: &StepAddress,
    ) -> Result<Target<'_>> {
        let database = step.database_in(&self.setup.services, &self.attempt.database)?;
        // The step may build on any before it, or delete what they have read.
        for target in self.entered() {
            target.ledger().probe()?;
            target.check_after_outage()?;
        }
        let mut targets = locked(&self.targets);
        if let Some(entered) = targets.iter().find(|entered| entered.database == database) {
            return Ok(Target { run: self, entered: entered.clone() });
        }
        if targets.is_empty() && self.histories.is_empty() {
            self.check_other_databases(&database)?;
        }
        let is_foreign = database != *self.repository.database();
        let foreign =
            is_foreign.then(|| Ledger::open(&database.stopped_by(&self.stop))).transpose()?;
        let lock = self.enter(foreign.as_ref().unwrap_or(self.repository.ledger()), address)?;
        let entered = Arc::new(OpenDatabase { database, foreign, lock: lock.into() });
        targets.push(entered.clone());
        Ok(Target { run: self, entered })
    }

    fn entered(&self) -> Vec<Target<'_>> {
        let target = |entered: &Arc<OpenDatabase>| Target { run: self, entered: entered.clone() };
        locked(&self.targets).iter().map(target).collect()
    }

    /// Fails if a database has lost what this execution committed. The repository checks itself, in
    /// the transaction that records the job as complete.
    pub(super) fn check_targets(&self) -> Result<()> {
        let mut foreign = self.entered().into_iter().filter(Target::is_foreign);
        foreign.try_for_each(|target| target.ledger().check())
    }

    /// The checkpoint to go on from, once it is clear that the target holds all that `known` says.
    pub(super) fn verify(
        &self,
        target: &Target<'_>,
        address: &StepAddress,
        known: Option<&Checkpoint>,
    ) -> Result<Option<Checkpoint>> {
        let ledger = target.ledger();
        // The target knows more than a repository that was lost or restored.
        let Some(known) = known else { return ledger.checkpoint(address) };
        let problem = if known.database_id != ledger.database_id {
            "is not the database that this step has written to"
        } else if ledger.checkpoint(address)?.map_or(0, |truth| truth.sequence) < known.sequence {
            "has lost commits of this step, as if restored from a backup"
        } else {
            return target.sync(address, false);
        };
        if (known.has_committed() || known.lagging) && !self.attempt.options.accepts_changes {
            return Err(Error::changed(format!("{} {problem}", ledger.database()))
                .suggest("give the earlier database", [])
                .suggest("go on from what this one holds", [Action::AcceptChanges]));
        }
        self.repository.forget_ledger(address)?;
        target.sync(address, false)
    }
}
