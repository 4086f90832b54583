//! Finds a step's ledger, and notices a database that is not the one it was.

use std::sync::Arc;

use super::JobRun;
use crate::database::Database;
use crate::repository::{Checkpoint, Ledger, Owner, StepAddress};
use crate::step::StepDefinition;
use crate::threads::locked;
use crate::{Error, Repository, Result};

/// The database that a step commits in.
pub(super) struct Target<'a> {
    repository: &'a Repository,
    foreign: Option<Arc<Ledger>>,
}

impl Target<'_> {
    pub fn ledger(&self) -> &Ledger {
        self.foreign.as_deref().unwrap_or(self.repository.ledger())
    }

    pub fn is_foreign(&self) -> bool {
        self.foreign.is_some()
    }

    /// The step's checkpoint, which the repository then knows too.
    pub fn sync(&self, address: &StepAddress, may_commit_more: bool) -> Result<Option<Checkpoint>> {
        match &self.foreign {
            Some(ledger) => self.repository.mirror(ledger, address, may_commit_more),
            None => self.repository.ledger().checkpoint(address),
        }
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
        if truth.owner > owner && self.repository.is_current(owner.execution)? {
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
        let database = match step.database {
            Some(name) => self.setup.services.database(name)?,
            None => self.attempt.database.clone(),
        };
        let mut targets = locked(&self.targets);
        if let Some((_, foreign)) = targets.iter().find(|(known, _)| *known == database) {
            return Ok(Target { repository: &self.repository, foreign: foreign.clone() });
        }
        let target =
            Target { repository: &self.repository, foreign: self.open_if_foreign(&database)? };
        self.check_repository_knows(target.ledger(), address)?;
        // Its owner may only be frozen, and no claim of this instance touches its steps.
        if let Some(abandoned) = self.repository.abandoned_for(&self.attempt.instance)? {
            target.ledger().fence(&abandoned, self.attempt.execution)?;
        }
        targets.push((database, target.foreign.clone()));
        Ok(target)
    }

    fn open_if_foreign(&self, database: &Database) -> Result<Option<Arc<Ledger>>> {
        if database == self.repository.database() {
            return Ok(None);
        }
        Ok(Some(Arc::new(Ledger::open(&database.stopped_by(&self.stop))?)))
    }

    fn check_repository_knows(&self, ledger: &Ledger, address: &StepAddress) -> Result<()> {
        if self.attempt.options.afresh || self.attempt.options.accepts_changes {
            return Ok(());
        }
        match ledger.latest_instance(address)? {
            Some(instance) if self.repository.instance(&instance)?.is_none() => {
                Err(Error::changed(format!(
                    "{} already holds work of this job with these parameters, and the repository {} knows \
                 nothing of it: it was deleted or replaced. Give the earlier repository with \
                 --repository; or, to write everything again, add --new",
                    ledger.database(),
                    self.repository.database()
                )))
            }
            _ => Ok(()),
        }
    }

    /// The checkpoint to go on from, once it is clear that the target holds all that `known` says.
    pub(super) fn verify(
        &self,
        target: &Target<'_>,
        address: &StepAddress,
        known: &Checkpoint,
    ) -> Result<Option<Checkpoint>> {
        let ledger = target.ledger();
        let problem = if known.database_id != ledger.database_id {
            "is not the database that this step has written to"
        } else if ledger.checkpoint(address)?.map_or(0, |truth| truth.sequence) < known.sequence {
            "has lost commits of this step, as if restored from a backup"
        } else {
            return target.sync(address, false);
        };
        if (known.has_committed() || known.lagging) && !self.attempt.options.accepts_changes {
            return Err(Error::changed(format!(
                "{} {problem}. Give the earlier database; or go on from what this one holds with \
                 `restart {} --accept-changes`",
                ledger.database(),
                self.attempt.execution
            )));
        }
        self.repository.forget_ledger(address)?;
        target.sync(address, false)
    }
}
