//! Runs a partition for a launcher on another machine, or takes one from a worker.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::App;
use crate::database::Database;
use crate::executor::TestHooks;
use crate::flow::{JobDefinition, Unit};
use crate::item::Scope;
use crate::listener::Listener;
use crate::model::Stop;
use crate::policy::Outage;
use crate::remote::{RemoteStep, working_folder};
use crate::repository::{Instance, Ledger, Owner, StepAddress};
use crate::step::{StepDefinition, Task};
use crate::{Action, Error, Execution, Repository, Result, Status};

impl App {
    /// Runs a partition from its checkpoint until it completes or fails, or until `stop` is set.
    ///
    /// `attempt` must grow each time the partition is handed out: a worker can take it from one with
    /// a lower number, which then commits nothing more. This blocks, and needs no repository.
    pub fn run_remote(
        &self,
        remote: &RemoteStep,
        attempt: u32,
        stop: Arc<AtomicBool>,
    ) -> Result<()> {
        let task = Task { owner: Owner { attempt, ..remote.task.owner }, ..remote.task.clone() };
        let _span = tracing::info_span!("step", step = %task.address.step).entered();
        let (step, listeners) = self.remote_step(remote)?;
        let (stop, mut outage) = (Stop::from(stop), Outage::default());
        let ledger = loop {
            match self.remote_ledger(step, &task, &stop) {
                Ok(ledger) => break ledger,
                Err(error) => outage.wait_out(error, &stop)?,
            }
        };
        let scope = Scope {
            launcher_folder: Some(remote.folder.clone()).filter(|it| *it != working_folder()),
            ..task.scope(ledger.database(), &self.setup.services, &stop)
        };
        task.run(step, &scope, self.listeners_with(listeners), TestHooks::default())
    }

    /// Takes a partition from any worker with a lower `attempt`, without running it. Use each number
    /// once, here or in [`run_remote`](Self::run_remote).
    ///
    /// Call it as soon as a worker is missed. A frozen one may hold locks for which all the others
    /// wait, so that none would come free to take the partition over.
    pub fn revoke_remote(&self, remote: &RemoteStep, attempt: u32) -> Result<()> {
        let (step, _) = self.remote_step(remote)?;
        let task = &remote.task;
        let ledger = self.remote_ledger(step, task, &Stop::default())?;
        ledger.revoke(&task.address, Owner { attempt, ..task.owner })
    }

    /// Shuts out the workers that still have, or may yet get, partitions of a launcher that crashed.
    pub(super) fn recall_partitions(
        &self,
        repository: &Repository,
        instance: &Instance,
        job_named: impl FnOnce(&str) -> Result<&'static JobDefinition>,
    ) -> Result<()> {
        let (Some(_), Some(latest)) = (&self.setup.dispatcher, instance.execution) else {
            return Ok(());
        };
        let Execution { job, steps, .. } = repository.execution(latest)?;
        let definition = job_named(&job)?;
        // The caller holds the instance's lock, which makes a crash look like a run.
        let is_left = |status| matches!(status, Status::Running | Status::Crashed);
        for left in steps.into_iter().filter(|step| is_left(step.status)) {
            let Some((step, _)) = definition.step_at(&left.site) else { continue };
            let address = StepAddress {
                job: job.clone(),
                identity: instance.identity.clone(),
                instance: instance.id.clone(),
                family: left.name.clone(),
                step: left.name,
            };
            let database = self.shared_database(step)?.stopped_by(repository.database().stop());
            if let Some(ledger) = Ledger::open_if_exists(&database)? {
                ledger.revoke(&address, Owner { execution: latest, attempt: u32::MAX })?;
            }
        }
        Ok(())
    }

    /// Refuses to be a worker if no partition could run, for want of a database to share.
    pub fn check_worker(&self) -> Result<()> {
        let mut steps = self.jobs.iter().flat_map(|job| Unit::Job(job).partitioned_steps());
        match steps.next().map(|first| self.shared_database(first)) {
            Some(Err(error)) if steps.all(|step| self.shared_database(step).is_err()) => Err(error),
            _ => Ok(()),
        }
    }

    /// The step's database, unless that is an SQLite repository for want of any other.
    pub(super) fn shared_database(&self, step: &StepDefinition) -> Result<Database> {
        if let Some(name) = step.database {
            return self.setup.services.database(name);
        }
        match (self.given_database()?, self.repository_location()?) {
            (Some(database), _) => Ok(database),
            (None, repository) if !repository.capabilities().is_embedded => Ok(repository),
            _ => Err(Error::usage(
                "remote partitions keep their checkpoints in the steps' database, even when they \
                 write files, and none is given. PostgreSQL serves several machines, and an SQLite \
                 file one",
            )
            .suggest(
                "give the launcher and every worker the same database",
                [Action::SetDatabase],
            )),
        }
    }

    fn remote_step(&self, remote: &RemoteStep) -> Result<(&'static StepDefinition, Vec<Listener>)> {
        let (job, site) = (&remote.task.address.job, &remote.site);
        self.job_named(job).ok().and_then(|job| job.step_at(site)).ok_or_else(|| {
            Error::new(format!(
                "the worker's program has no step `{site}` in a job `{job}`. Deploy the launcher's \
                 build to every worker"
            ))
        })
    }

    fn remote_ledger(&self, step: &StepDefinition, task: &Task, stop: &Stop) -> Result<Ledger> {
        let database = self.shared_database(step)?.stopped_by(stop);
        let ledger = Ledger::open_if_exists(&database)?;
        ledger.filter(|ledger| ledger.database_id == task.database_id).ok_or_else(|| {
            Error::new(format!(
                "the worker's database, {database}, is not the one that the launcher uses for this \
                 step"
            ))
            .suggest("give both the same", [Action::SetDatabase])
        })
    }
}
