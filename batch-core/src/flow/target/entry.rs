//! An execution's first use of a database: whether the instance may write there.

use crate::database::{Database, Lock};
use crate::flow::{Attempt, JobRun, Unit};
use crate::item::Services;
use crate::model::Stop;
use crate::repository::{Ledger, LedgerStep, StepAddress};
use crate::{Action, Error, Repository, Result};

impl JobRun {
    /// Makes the instance the only one to write here under its identity, and returns its lock.
    pub(super) fn enter(&self, ledger: &Ledger, address: &StepAddress) -> Result<Option<Lock>> {
        let (execution, options) = (self.attempt.execution, &self.attempt.options);
        let lock = self.lock_in(ledger)?;
        self.check_repository_knows(ledger)?;
        // An owner that was frozen must not take the database back from its successor.
        self.repository.check_is_current(execution)?;
        ledger.hold(address, execution, options.accepts_changes)?;
        // A rival without its lock may have committed up to the moment when it was shut out.
        self.check_repository_knows(ledger)?;
        let starts_over = |step: &str| self.reruns.contains(step);
        ledger.settle_lost_rows(
            &address.instance,
            execution,
            options.accepts_changes,
            starts_over,
        )?;
        // An owner of release 0.1.0 may only be frozen, and was never the holder.
        if let Some(abandoned) = self.repository.abandoned_for(&self.attempt.instance)? {
            ledger.fence(&abandoned, execution)?;
        }
        Ok(lock)
    }

    /// Refuses a lost repository before any step repeats its work, whichever database shows the loss.
    pub(super) fn check_other_databases(&self, first: &Database) -> Result<()> {
        let Attempt { unit, database, .. } = &self.attempt;
        let known = [first, self.repository.database()];
        let mut others = unit.ledgers(database, &self.setup.services, &self.stop, &known);
        others.try_for_each(|ledger| self.check_repository_knows(&ledger))
    }

    /// `None` where the instance's lock in the repository is all that it needs.
    fn lock_in(&self, ledger: &Ledger) -> Result<Option<Lock>> {
        let identity = &self.attempt.identity;
        if ledger.database() == self.repository.database() {
            return Ok(None);
        }
        if let Some(lock) = ledger.database().try_lock(identity)? {
            return Ok(Some(lock));
        }
        // The lock is this execution's, by another address; or that of an owner that it has replaced.
        let is_repository = ledger.database_id == self.repository.ledger().database_id;
        let holder = ledger.holder(identity)?.unwrap_or_default();
        if is_repository || self.repository.instance(&holder)?.is_some() {
            return Ok(None);
        }
        Err(ledger.running_elsewhere(self.attempt.unit.name()))
    }

    fn check_repository_knows(&self, ledger: &Ledger) -> Result<()> {
        let attempt = &self.attempt;
        if attempt.options.afresh {
            return Ok(());
        }
        let work = self.repository.unknown_work(ledger, &attempt.identity, &attempt.instance)?;
        let Some(written) = work.map(|work| work.written) else { return Ok(()) };
        let (target, repository) = (ledger.database(), self.repository.database());
        let go_on =
            "go on from where that work ends, which does nothing new if that run had completed,";
        let anew =
            format!("write everything again, beside the {written} items that were written there,");
        Err(Error::changed(format!(
            "{target} already holds work of this job with these parameters, and the repository \
             {repository} knows nothing of it: it was deleted or replaced, or the job ran on another host"
        ))
        .suggest("give the earlier repository", [Action::SetRepository])
        .suggest(go_on, [Action::AcceptChanges])
        .suggest(anew, [Action::NewInstance]))
    }
}

impl Attempt {
    /// The instance's steps as the other databases know them, in the order in which they began.
    pub(in crate::flow) fn steps_in_targets(
        &self,
        services: &Services,
        repository: &Repository,
    ) -> Result<Vec<LedgerStep>> {
        if self.is_first {
            return Ok(Vec::new());
        }
        let (own, mut steps) = (repository.database(), Vec::new());
        for ledger in self.unit.ledgers(&self.database, services, own.stop(), &[own]) {
            steps.extend(ledger.steps_of(&self.instance)?);
        }
        steps.sort_by(|a, b| (&a.created_at, &a.step).cmp(&(&b.created_at, &b.step)));
        // Two addresses may lead to one database.
        steps.dedup_by(|a, b| a.step == b.step);
        Ok(steps)
    }
}

impl Unit {
    /// The databases that its steps commit in, but for names that stand for none.
    pub(crate) fn databases(self, default: &Database, services: &Services) -> Vec<Database> {
        let mut databases = Vec::new();
        for unit in self.with_nested() {
            let Self::Step(step) = unit else { continue };
            let database = step.database_in(services, default);
            databases.extend(database.ok().filter(|database| !databases.contains(database)));
        }
        databases
    }

    /// The ledgers that exist in those, but for the `known` databases. A step that needs a database
    /// which is out of reach will say so.
    pub(crate) fn ledgers(
        self,
        default: &Database,
        services: &Services,
        stop: &Stop,
        known: &[&Database],
    ) -> impl Iterator<Item = Ledger> {
        let others =
            self.databases(default, services).into_iter().filter(|it| !known.contains(&it));
        others.filter_map(|database| Ledger::open_if_exists(&database.stopped_by(stop)).ok()?)
    }
}
