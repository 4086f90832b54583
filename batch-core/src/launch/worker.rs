//! Runs a partition for a launcher on another machine.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::App;
use crate::executor::{Observer, Trial};
use crate::item::Scope;
use crate::listener::Audience;
use crate::remote::RemoteStep;
use crate::repository::{Ledger, Owner};
use crate::step::Task;
use crate::{Error, Result};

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
        let (job_name, name) = (&task.address.job, &remote.site);
        let lacks = || {
            Error::new(format!(
                "a worker's program has no step `{name}` in a job `{job_name}`. Deploy the launcher's build to every worker"
            ))
        };
        let job = self.job_named(job_name).map_err(|_| lacks())?;
        let (step, listeners) = job.step_at(&remote.site).ok_or_else(lacks)?;
        let database = match step.database {
            Some(name) => self.setup.services.database(name)?,
            None => self.database_location()?,
        };
        if !database.exists() || Ledger::open(&database)?.database_id != task.database_id {
            return Err(Error::new(format!(
                "a worker's database, {database}, is not the one that the launcher uses for this step. Give both the same --database"
            )));
        }
        let _span = tracing::info_span!("step", name = %task.address.step).entered();
        let scope = Scope {
            services: self.setup.services.clone(),
            stop: stop.into(),
            ..task.scope(database)
        };
        let audience = Audience::default().joined_by(self.listeners.clone()).joined_by(listeners);
        task.run(
            step,
            &scope,
            Observer { step: task.address.step.clone(), audience, trial: Trial::default() },
        )
    }
}
