//! Sees an admitted execution through, and records its end.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::admission::Admitted;
use super::{App, Ended};
use crate::database::Lock;
use crate::flow::{JobRun, Unit};
use crate::listener::{Listener, Listeners};
use crate::model::Stop;
use crate::threads::with_ticker;
use crate::{ErrorKind, Event, Repository, Result};

const LOCK_INTERVAL: Duration = Duration::from_millis(100);

impl App {
    pub(super) fn listeners_with(&self, inner: Vec<Listener>) -> Listeners {
        Listeners::default().joined_by(self.listeners.clone()).joined_by(inner)
    }

    pub(super) fn execute(&self, admitted: Admitted, stop: &Stop) -> Result<Ended> {
        let Admitted { attempt, repository, lock } = admitted;
        let (job, id, repository) = (attempt.unit.name(), attempt.execution, Arc::new(repository));
        let _span = tracing::info_span!("job", %job, execution = id).entered();
        let mut monitor = LockMonitor {
            lock: Some(lock),
            key: attempt.identity.clone(),
            execution: id,
            repository: &repository,
            stop,
            has_announced_stop: false,
        };
        let own = if let Unit::Job(job) = attempt.unit { (job.listeners)() } else { Vec::new() };
        let listeners = self.listeners_with(own);
        tracing::info!("job {job} starts as execution {id}");
        listeners.tell(&Event::JobStarted { job, execution: id });

        let run = || JobRun::run(attempt, &self.setup, &repository, stop, listeners.clone());
        let outcome = with_ticker(LOCK_INTERVAL, || monitor.tick(), run)?;
        let outcome = outcome.map_err(|error| error.in_execution(id));
        if let Err(error) = &outcome
            && error.kind() == ErrorKind::Replaced
            && self.setup.is_test
        {
            // That is how the test kit stages a crash, which leaves no record.
            return Err(error.clone());
        }
        let outcome = record_end(&repository, id, outcome)?;

        let mut execution = repository.execution(id)?;
        #[cfg(feature = "metrics")]
        super::metrics::report(&repository, &execution);
        execution.warnings = listeners.failures();
        listeners.tell(&Event::JobFinished { execution: &execution });
        execution.warnings = listeners.failures();
        if !execution.warnings.is_empty() {
            repository.store_warnings(id, &execution.warnings)?;
        }
        Ok(Ended { execution, outcome })
    }
}

/// Returns the outcome as it was recorded.
fn record_end(repository: &Repository, id: u64, outcome: Result<Value>) -> Result<Result<Value>> {
    let error = outcome.as_ref().err();
    let Err(unrecorded) = repository.end_execution(id, error) else {
        return Ok(outcome);
    };
    match (error, unrecorded.kind()) {
        // The repository is a target too, and has lost commits.
        (None, ErrorKind::Changed) => record_end(repository, id, Err(unrecorded)),
        (None, _) | (_, ErrorKind::Replaced | ErrorKind::Changed) => Err(unrecorded),
        (Some(error), _) => Err(error
            .clone()
            .advise(format_args!("This could not be recorded: {}", unrecorded.message()))),
    }
}

/// Holds the instance's lock, and listens on it for `stop`.
struct LockMonitor<'a> {
    lock: Option<Lock>,
    key: String,
    execution: u64,
    repository: &'a Repository,
    stop: &'a Stop,
    has_announced_stop: bool,
}

impl LockMonitor<'_> {
    fn tick(&mut self) {
        let must_stop = match self.lock.as_mut().map(Lock::stop_requested) {
            Some(Ok(requested)) => requested,
            // The lock went with a connection. Take it again, unless somebody has taken over.
            _ => {
                self.lock = None;
                self.lock = self.repository.database().try_lock(&self.key).ok().flatten();
                self.repository.is_current(self.execution).is_ok_and(|is_current| !is_current)
            }
        };
        if must_stop {
            self.stop.request();
        }
        if self.stop.is_requested() && !std::mem::replace(&mut self.has_announced_stop, true) {
            tracing::info!(
                "execution {} is stopping, once the call in hand returns",
                self.execution
            );
        }
    }
}
