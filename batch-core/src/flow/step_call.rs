//! One call of a step: whether it runs, and the record of it.
//!
//! The outer error of these functions halts the job. The inner one is the step's own failure.

use std::mem::take;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::body::CallContext;
use super::target::Target;
use super::{Failure, JobResult, JobRun, advice};
use crate::executor::TestHooks;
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

/// The call of a step that has been given its key.
struct StepCall<'a> {
    context: &'a CallContext,
    run: &'a JobRun,
    step: &'static StepDefinition,
    address: StepAddress,
    history: Option<&'a StepHistory>,
    listeners: Listeners,
}

impl CallContext {
    pub(super) fn call_step(
        &self,
        step: &'static StepDefinition,
        arguments: Arguments,
    ) -> Result<JobResult<Value>> {
        let (run, address) = (&*self.run, self.address());
        let history = run.histories.get(&self.key);
        let known =
            history.map(|_| run.repository.ledger().checkpoint(&address)).transpose()?.flatten();
        let is_asked_again = self.owes_rerun(known.as_ref().map_or(0, |known| known.generation));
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
        StepCall { context: self, run, step, address, history, listeners }.answer(arguments, known)
    }

    pub(super) fn pause(&self) -> Result<()> {
        let (run, address) = (&*self.run, self.address());
        let status = match run.histories.get(&self.key).map(|history| history.status) {
            Some(Status::Completed) => return Ok(()),
            Some(_) if run.attempt.options.passes_pause => Status::Completed,
            _ => Status::Stopped,
        };
        self.record_start(&address)?;
        let execution = run.attempt.execution;
        run.repository.end_step(&address, execution, status, Counts::default(), None)?;
        if status == Status::Completed {
            return Ok(());
        }
        Err(Error::with_kind(ErrorKind::Stopped, "paused").suggest("go on", [Action::Restart]))
    }

    fn address(&self) -> StepAddress {
        self.run.address(&self.key, self.partition_of.as_ref().unwrap_or(&self.key))
    }

    /// Whether the step has been asked to start over, and is still at this earlier generation.
    fn owes_rerun(&self, generation: u64) -> bool {
        self.run.reruns.contains(&self.key)
            || self.run.histories.get(&self.key).is_some_and(|history| history.rerun > generation)
    }

    pub(super) fn is_handler(&self) -> bool {
        self.failing && !locked(&self.unsettled).is_empty()
    }

    fn record_start(&self, address: &StepAddress) -> Result<()> {
        self.run.stop.check()?;
        self.run.accounts().start(&self.run, &self.entry)?;
        let handler = self.is_handler();
        let settles = if self.failing { Vec::new() } else { take(&mut *locked(&self.unsettled)) };
        self.run.repository.begin_step(&NewStep {
            address,
            execution: self.run.attempt.execution,
            site: &self.site,
            arguments: &self.entry.arguments,
            handler,
            settles: &settles,
        })
    }

    fn failure(&self, error: Error, counts: Counts) -> Failure {
        let message = storable(error.message());
        Failure { step: Some(self.key.clone()), message, counts, error: Some(error) }
    }
}

impl StepCall<'_> {
    /// Gives the stored result, refuses, or runs the step. `known` is the repository's checkpoint.
    fn answer(&self, arguments: Arguments, known: Option<Checkpoint>) -> Result<JobResult<Value>> {
        let Self { context, run, step, history, .. } = *self;
        let target = match run.target(step, &self.address) {
            Ok(target) => target,
            // A database that cannot be reached fails the step, unless the step may have committed there.
            Err(error) if is_refusal(&error) || known.is_some() => return Err(error),
            Err(error) => {
                self.begin()?;
                return self.end(Err(error), Counts::default(), Instant::now());
            }
        };
        let earlier = run.verify(&target, &self.address, known.as_ref())?.unwrap_or_default();
        // The repository's copy may not have seen the step start over.
        let is_asked_again = context.owes_rerun(earlier.generation);
        let mut task = Task {
            address: self.address.clone(),
            owner: Owner { execution: run.attempt.execution, attempt: 0 },
            generation: earlier.generation,
            arguments,
            accepts_changes: run.attempt.options.accepts_changes,
            database_id: target.ledger().database_id.clone(),
            branch_path: context.branch_path.clone(),
            abandoned: run.abandoned.clone(),
        };
        let changed = task.changed_argument(step, &earlier);
        // Each new failure gets its handler anew.
        let repeats = (step.rerun || context.is_handler()) && earlier.result.is_some()
            || context.is_handler() && changed.is_some();
        let asked_for = history.map_or(0, |history| history.rerun);
        match (is_asked_again || repeats, changed, earlier.result) {
            (true, _, _) => task.generation = asked_for.max(task.generation + 1),
            (_, Some(refusal), _) if !task.accepts_changes => return Err(refusal),
            (_, None, Some(result)) if history.is_some_and(|it| it.status == Status::Completed) => {
                run.pass_completed(&context.key)?;
                return Ok(Ok(result));
            }
            // What is left to do is to record it.
            (_, _, Some(_)) => return self.run_task(&task, &target),
            _ => {}
        }
        if !is_asked_again {
            self.check_may_start()?;
        }
        self.run_task(&task, &target)
    }

    fn check_may_start(&self) -> Result<()> {
        let refusal = match (self.context.sealed_by, self.step.start_limit.zip(self.history)) {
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

    fn run_task(&self, task: &Task, target: &Target<'_>) -> Result<JobResult<Value>> {
        let (run, address, start) = (self.run, &self.address, Instant::now());
        let _span = tracing::info_span!("step", step = %address.step).entered();
        let watch = run.watch_files(self.step, task)?;
        self.begin()?;
        if let Some(truth) = target.sync(address, true)? {
            target.oust_forgotten_owner(address, &truth, task.owner)?;
        }
        let outcome = if target.is_foreign() {
            // A failure to copy is no reason to stop the work: the copy at the end reports it.
            let mut copied = None;
            let mirror = || drop(target.sync_if_moved(address, &mut copied));
            with_ticker(MIRROR_INTERVAL, mirror, || self.execute(task, target))?
        } else {
            self.execute(task, target)
        };
        if let Err(error) = &outcome
            && error.kind() == ErrorKind::Replaced
        {
            return Err(error.clone());
        }
        // The step's own error says more, and the record of its end must not be left out.
        let halt = |error, counts| {
            let error = outcome.clone().err().unwrap_or(error);
            self.end(Err(error.clone()), counts, start).and(Err(error))
        };
        let Checkpoint { counts, result, generation, .. } = match target.sync(address, false) {
            Ok(checkpoint) => checkpoint.unwrap_or_default(),
            Err(error) => {
                let known = run.repository.ledger().checkpoint(address)?;
                return halt(error, known.unwrap_or_default().counts);
            }
        };
        // The ledger is the authority, whatever a remote worker has reported.
        let missing = || Error::new(format!("it left no result in {}", target.ledger().database()));
        let result = result.filter(|_| generation >= task.generation);
        if let Err(error) = run.note_files(&watch, task, target, generation, result.as_ref()) {
            return halt(error, counts);
        }
        let outcome = match outcome {
            Err(error) if result.is_none() || run.setup.is_test => Err(error),
            _ => result.ok_or_else(missing),
        };
        self.end(outcome, counts, start)
    }

    fn execute(&self, task: &Task, target: &Target<'_>) -> Result<()> {
        let Self { context, run, step, .. } = *self;
        let scope = Scope {
            repository: Some(run.repository.database().clone()),
            file_history: Some(run.files.clone()),
            ..task.scope(target.ledger().database(), &run.setup.services, &run.stop)
        };
        if let (Some(dispatcher), Some(_)) = (&run.setup.dispatcher, &context.partition_of) {
            let remote = RemoteStep::new(&context.site, task.clone());
            // A worker that could not be told must not go on after the step is recorded as ended.
            return dispatcher.dispatch(&remote, &scope.context(None)).inspect_err(|_| {
                let last = Owner { attempt: u32::MAX, ..task.owner };
                if let Err(error) = target.ledger().revoke(&task.address, last) {
                    tracing::warn!(
                        "step {} may still be running on a worker: {error}",
                        context.key
                    );
                }
            });
        }
        let hooks = run.setup.hooks_by_step.get(step.path).cloned().unwrap_or_default();
        let hooks = TestHooks { skips_waits: run.setup.is_test, ..hooks };
        task.run(step, &scope, self.listeners.clone(), hooks)
    }

    fn begin(&self) -> Result<()> {
        self.context.record_start(&self.address)?;
        let step = &self.address.step;
        let verb = if self.history.is_some() { "starts again" } else { "starts" };
        tracing::info!("step {step} {verb}");
        self.listeners.tell(&Event::StepStarted { step });
        Ok(())
    }

    fn end(
        &self,
        result: Result<Value>,
        counts: Counts,
        start: Instant,
    ) -> Result<JobResult<Value>> {
        let (step, execution) = (&self.address.step, self.run.attempt.execution);
        let result = result.map_err(|error| advice::for_step(error, step).in_execution(execution));
        let error = result.as_ref().err();
        let (status, message) = (Status::after(error), error.map(Error::message));
        self.run.repository.end_step(&self.address, execution, status, counts, message)?;
        match error {
            // A refusal ends the job, whose error has its advice in full.
            Some(error) if error.kind() == ErrorKind::Changed => {
                tracing::warn!("step {step} failed: {}", error.message())
            }
            Some(error) if status == Status::Failed => {
                tracing::warn!("step {step} failed: {}", self.run.setup.worded(error))
            }
            Some(_) => tracing::info!("step {step} stopped"),
            None => tracing::info!("step {step} completed in {:.1?}", start.elapsed()),
        }
        self.listeners.tell(&Event::StepFinished { step, status, counts, error });
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(error) if matches!(error.kind(), ErrorKind::Changed | ErrorKind::Stopped) => {
                Err(error)
            }
            Err(error) => {
                locked(&self.context.unsettled).push(step.clone());
                Ok(Err(self.context.failure(error, counts)))
            }
        }
    }
}
