//! One call of a step: whether it runs, and the record of it.
//!
//! The outer error of these functions halts the job. The inner one is the step's own failure.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::body::Place;
use super::target::Target;
use super::{Failure, JobResult, advice};
use crate::executor::{Observer, TestHooks};
use crate::item::Scope;
use crate::listener::Listeners;
use crate::model::Arguments;
use crate::remote::RemoteStep;
use crate::repository::{Checkpoint, NewStep, Owner, StepAddress, StepHistory, storable};
use crate::step::{StepDefinition, Task};
use crate::threads::{locked, with_ticker};
use crate::{Action, Counts, Error, ErrorKind, Event, Result, Status};

/// How often the repository is told of a step that commits in another database.
const MIRROR_INTERVAL: Duration = Duration::from_millis(500);

/// Whether the job may not use a database, rather than cannot.
fn is_refusal(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Changed | ErrorKind::AlreadyRunning | ErrorKind::Replaced)
}

impl Place {
    pub(super) fn call_step(
        &self,
        step: &'static StepDefinition,
        arguments: Arguments,
    ) -> Result<JobResult<Value>> {
        let run = &*self.run;
        let history = run.histories.get(&self.key);
        let address = self.address();
        let known =
            history.map(|_| run.repository.ledger().checkpoint(&address)).transpose()?.flatten();
        let asked_for = history.map_or(0, |history| history.rerun);
        let is_owed_after = |generation| run.reruns.contains(&self.key) || asked_for > generation;
        let is_asked_again = is_owed_after(known.as_ref().map_or(0, |known| known.generation));
        if let Some(history) = history.filter(|history| history.settled && !is_asked_again) {
            let error = Error::new(history.error.as_deref().unwrap_or_default());
            return Ok(Err(self.failure(error, history.counts)));
        }
        if self.entry.seems_final {
            let resume = Action::CarryOver { old: self.key.clone(), new: self.key.clone() };
            let error =
                Error::new("it failed in a run that the repository has lost, and the job went on");
            return Ok(Err(self.failure(error.suggest("resume it", [resume]), Counts::default())));
        }
        let listeners = self.listeners.joined_by((step.listeners)());
        let target = match run.target(step, &address) {
            Ok(target) => target,
            // A database that cannot be reached fails the step, unless the step may have committed there.
            Err(error) if is_refusal(&error) || known.is_some() => {
                return Err(error);
            }
            Err(error) => {
                self.begin(&address, &listeners)?;
                return self.end(
                    &address,
                    &listeners,
                    Err(error),
                    Counts::default(),
                    Instant::now(),
                );
            }
        };
        let earlier = run.verify(&target, &address, known.as_ref())?.unwrap_or_default();
        // The repository's copy may not have seen the step start over.
        let is_asked_again = is_owed_after(earlier.generation);
        let mut task = Task {
            address,
            owner: Owner { execution: run.attempt.execution, attempt: 0 },
            generation: earlier.generation,
            arguments,
            accepts_changes: run.attempt.options.accepts_changes,
            database_id: target.ledger().database_id.clone(),
            branch_path: self.branch_path.clone(),
            abandoned: run.abandoned.clone(),
        };
        let changed = task.changed_argument(step, &earlier);
        // Each new failure gets its handler anew.
        let repeats = (step.rerun || self.is_handler()) && earlier.result.is_some()
            || self.is_handler() && changed.is_some();
        match (is_asked_again || repeats, changed, earlier.result) {
            (true, _, _) => task.generation = asked_for.max(task.generation + 1),
            (_, Some(refusal), _) if !task.accepts_changes => return Err(refusal),
            (_, None, Some(result))
                if history.is_some_and(|history| history.status == Status::Completed) =>
            {
                run.pass_completed(&self.key)?;
                return Ok(Ok(result));
            }
            // What is left to do is to record it.
            (_, _, Some(_)) => return self.run_step(step, &task, &target, &listeners),
            _ => {}
        }
        if !is_asked_again {
            self.check_may_start(step, history)?;
        }
        self.run_step(step, &task, &target, &listeners)
    }

    fn check_may_start(&self, step: &StepDefinition, history: Option<&StepHistory>) -> Result<()> {
        let refusal = match (self.sealed_by, step.start_limit.zip(history)) {
            (Some(job), _) => {
                Error::new(format!("it is part of job `{job}`, which may not restart"))
            }
            (_, Some((limit, history))) if history.starts >= limit => {
                Error::new(format!("it has reached its start limit of {limit}"))
                    .suggest("raise `start_limit`", [])
            }
            _ => return Ok(()),
        };
        Err(refusal.suggest("give the instance up", [Action::Abandon]))
    }

    fn run_step(
        &self,
        step: &'static StepDefinition,
        task: &Task,
        target: &Target<'_>,
        listeners: &Listeners,
    ) -> Result<JobResult<Value>> {
        let _span = tracing::info_span!("step", step = %self.key).entered();
        let (address, start) = (&task.address, Instant::now());
        let watch = self.run.watch_files(step, task)?;
        self.begin(address, listeners)?;
        if let Some(truth) = target.sync(address, true)? {
            target.oust_forgotten_owner(address, &truth, task.owner)?;
        }
        let outcome = if target.is_foreign() {
            // A failure to copy is no reason to stop the work: the copy at the end reports it.
            let mut copied = None;
            let mirror = || drop(target.sync_if_moved(address, &mut copied));
            with_ticker(MIRROR_INTERVAL, mirror, || self.execute(step, task, target, listeners))?
        } else {
            self.execute(step, task, target, listeners)
        };
        if let Err(error) = &outcome
            && error.kind() == ErrorKind::Replaced
        {
            return Err(error.clone());
        }
        let Checkpoint { counts, result, generation, .. } = match target.sync(address, false) {
            Ok(checkpoint) => checkpoint.unwrap_or_default(),
            // The step's own error says more, and the record of its end must not be left out.
            Err(error) => {
                let counts =
                    self.run.repository.ledger().checkpoint(address)?.unwrap_or_default().counts;
                let error = outcome.err().unwrap_or(error);
                return self
                    .end(address, listeners, Err(error.clone()), counts, start)
                    .and(Err(error));
            }
        };
        // The ledger is the authority, whatever a remote worker has reported.
        let missing = || Error::new(format!("it left no result in {}", target.ledger().database()));
        let result = result.filter(|_| generation >= task.generation);
        if let Err(error) = self.run.note_files(&watch, task, target, generation, result.as_ref()) {
            let error = outcome.err().unwrap_or(error);
            return self.end(address, listeners, Err(error.clone()), counts, start).and(Err(error));
        }
        let outcome = match outcome {
            Err(error) if result.is_none() || self.run.setup.is_test => Err(error),
            _ => result.ok_or_else(missing),
        };
        self.end(address, listeners, outcome, counts, start)
    }

    fn execute(
        &self,
        step: &'static StepDefinition,
        task: &Task,
        target: &Target<'_>,
        listeners: &Listeners,
    ) -> Result<()> {
        let run = &*self.run;
        let scope = Scope {
            services: run.setup.services.clone(),
            repository: Some(run.repository.database().clone()),
            stop: run.stop.clone(),
            file_history: Some(run.files.clone()),
            ..task.scope(target.ledger().database().clone())
        };
        if let (Some(dispatcher), Some(_)) = (&run.setup.dispatcher, &self.partition_of) {
            let remote = RemoteStep::new(&self.site, task.clone());
            // A worker that could not be told must not go on after the step is recorded as ended.
            return dispatcher.dispatch(&remote, &scope.context(None)).inspect_err(|_| {
                let last = Owner { attempt: u32::MAX, ..task.owner };
                if let Err(error) = target.ledger().revoke(&task.address, last) {
                    tracing::warn!("step {} may still be running on a worker: {error}", self.key);
                }
            });
        }
        let hooks = run.setup.hooks_by_step.get(step.path).cloned().unwrap_or_default();
        let hooks = TestHooks { skips_waits: run.setup.is_test, ..hooks };
        task.run(
            step,
            &scope,
            Observer { step: self.key.clone(), listeners: listeners.clone(), hooks },
        )
    }

    pub(super) fn pause(&self) -> Result<()> {
        let (run, address) = (&*self.run, self.address());
        let status = match run.histories.get(&self.key).map(|history| history.status) {
            Some(Status::Completed) => return Ok(()),
            Some(_) if run.attempt.options.passes_pause => Status::Completed,
            _ => Status::Stopped,
        };
        self.record_start(&address)?;
        run.repository.end_step(
            &address,
            run.attempt.execution,
            status,
            Counts::default(),
            None,
        )?;
        if status == Status::Completed {
            return Ok(());
        }
        Err(Error::with_kind(ErrorKind::Stopped, "paused").suggest("go on", [Action::Restart]))
    }

    fn address(&self) -> StepAddress {
        self.run.address(&self.key, self.partition_of.as_ref().unwrap_or(&self.key))
    }

    pub(super) fn is_handler(&self) -> bool {
        self.failing && !locked(&self.unsettled).is_empty()
    }

    fn record_start(&self, address: &StepAddress) -> Result<()> {
        self.run.stop.check()?;
        self.run.accounts.start(&self.run, &self.entry)?;
        let handler = self.is_handler();
        let mut settles = Vec::new();
        if !self.failing {
            settles = std::mem::take(&mut locked(&self.unsettled));
        }
        let execution = self.run.attempt.execution;
        self.run.repository.begin_step(&NewStep {
            address,
            execution,
            site: &self.site,
            arguments: &self.entry.arguments,
            handler,
            settles: &settles,
        })
    }

    fn begin(&self, address: &StepAddress, listeners: &Listeners) -> Result<()> {
        self.record_start(address)?;
        let verb =
            if self.run.histories.contains_key(&self.key) { "starts again" } else { "starts" };
        tracing::info!("step {} {verb}", self.key);
        listeners.tell(&Event::StepStarted { step: &self.key });
        Ok(())
    }

    fn end(
        &self,
        address: &StepAddress,
        listeners: &Listeners,
        outcome: Result<Value>,
        counts: Counts,
        start: Instant,
    ) -> Result<JobResult<Value>> {
        let outcome = outcome.map_err(|error| {
            advice::for_step(error, &self.key).in_execution(self.run.attempt.execution)
        });
        let (step, error) = (&*self.key, outcome.as_ref().err());
        let status = Status::after(error);
        let message = error.map(|error| storable(error.message()));
        self.run.repository.end_step(
            address,
            self.run.attempt.execution,
            status,
            counts,
            message.as_deref(),
        )?;
        match &message {
            Some(message) if status == Status::Failed => {
                tracing::warn!("step {step} failed: {message}")
            }
            Some(_) => tracing::info!("step {step} stopped"),
            None => tracing::info!("step {step} completed in {:.1?}", start.elapsed()),
        }
        listeners.tell(&Event::StepFinished { step, status, counts, error });
        match outcome {
            Ok(result) => Ok(Ok(result)),
            Err(error) if matches!(error.kind(), ErrorKind::Changed | ErrorKind::Stopped) => {
                Err(error)
            }
            Err(error) => {
                locked(&self.unsettled).push(self.key.clone());
                Ok(Err(self.failure(error, counts)))
            }
        }
    }

    fn failure(&self, error: Error, counts: Counts) -> Failure {
        let message = storable(error.message());
        Failure { step: Some(self.key.clone()), message, counts, error: Some(error) }
    }
}
