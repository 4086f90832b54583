//! What the rewritten body of a job calls.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::accounts::{ResolvedCall, Signature};
use super::stray_calls::BodyGuard;
use super::{Call, Failure, JobDefinition, JobResult, JobRun, Unit, advice};
use crate::error::catching;
use crate::item::{BranchPath, Stored};
use crate::listener::Listeners;
use crate::model::{Arguments, decode, lost_field};
use crate::threads::locked;
use crate::{Action, Error, parameters};

/// Where in an execution a call is made.
#[derive(Clone)]
pub(super) struct CallContext {
    pub run: Arc<JobRun>,
    /// Unique in the instance, such as `child[a]/load#2[b]`. Once a step has its `entry`, this is
    /// the key under which it is stored, which may be that of an earlier version of the call.
    pub key: String,
    /// The key without rounds and partitions, such as `child/load#2`.
    pub site: String,
    /// The key without its last partition, if this is one.
    pub partition_of: Option<String>,
    pub branch_path: BranchPath,
    /// Every route from here ends in failure.
    pub failing: bool,
    /// It is within a job that may not restart, and that an earlier execution began.
    pub sealed_by: Option<&'static str>,
    pub listeners: Listeners,
    /// The steps on this route that have failed in this execution, and would resume on restart. A
    /// nested job that has failed is among them, with a `/` after its key.
    pub unsettled: Arc<Mutex<Vec<String>>>,
    pub entry: ResolvedCall,
}

impl CallContext {
    pub fn root(run: &Arc<JobRun>, listeners: Listeners) -> Self {
        let (key, site) = Default::default();
        Self {
            run: run.clone(),
            key,
            site,
            partition_of: None,
            branch_path: BranchPath::default(),
            failing: false,
            sealed_by: None,
            listeners,
            unsettled: Arc::default(),
            entry: ResolvedCall::default(),
        }
    }

    pub fn run_root(self, unit: Unit, arguments: &Arguments) -> JobResult<Value> {
        match unit {
            Unit::Job(job) => {
                Flow { context: self, job, rounds: String::new() }.run_body(arguments)
            }
            _ => Self { key: unit.name().into(), site: unit.name().into(), ..self }
                .call(Call::new(unit, Ok(arguments.clone())))
                .map(|answer| answer.value),
        }
    }

    pub fn call(&self, call: Call<Value>) -> JobResult<CallResult> {
        let _guard = BodyGuard::call();
        self.run.check_halt()?;
        let arguments = call.arguments.map_err(|error| self.halt(error.context("an argument")))?;
        let signature = Signature::of(call.unit, &arguments);
        self.run.accounts().check_retry(self, signature).map_err(|error| self.halt(error))?;
        if !self.failing {
            // The job goes on by a route that can succeed, so their handlers are done with.
            let mut unsettled = locked(&self.unsettled);
            let jobs = unsettled.extract_if(.., |key| key.ends_with('/'));
            jobs.for_each(|key| self.run.accounts().note_final_failure(key));
        }
        self.answer(call.unit, arguments).inspect_err(|failure| {
            let causes = failure.step.iter().cloned().collect();
            let call = [(self.key.clone(), signature)];
            self.run.accounts().note_failed(&self.branch_path, call, causes);
        })
    }

    fn answer(&self, unit: Unit, arguments: Arguments) -> JobResult<CallResult> {
        if let Unit::Job(job) = unit {
            return Ok(CallResult { value: self.call_job(job, arguments)?, step: None });
        }
        let entry =
            self.run.accounts().reach(self, unit, &arguments).map_err(|it| self.run.halt(it))?;
        let context = Self { key: entry.key.clone(), entry, ..self.clone() };
        let value = match unit {
            Unit::Step(step) => {
                context.call_step(step, arguments).map_err(|it| context.halt(it))??
            }
            _ => context.pause().map(|()| Value::Null).map_err(|error| self.run.halt(error))?,
        };
        Ok(CallResult { value, step: Some(context.key) })
    }

    /// A later step gets what was stored on the first run too, so a restart cannot differ from it.
    pub fn decode<T: Stored>(&self, CallResult { value, step }: &CallResult) -> JobResult<T> {
        let refusal = |problem| Error::changed(format!("its stored result {problem}"));
        let refuse = |error: Error| {
            let context = Self { key: step.as_ref().unwrap_or(&self.key).clone(), ..self.clone() };
            context.halt(error.suggest("run it again", [Action::RERUN]))
        };
        let result = decode(value).map_err(|error| {
            let error = refusal(format!("no longer decodes ({error})"));
            refuse(error.suggest("put the earlier type back", []))
        })?;
        let is_from_earlier = step.as_ref().is_some_and(|key| self.run.histories.contains_key(key));
        let is_checked = is_from_earlier && !self.run.attempt.options.accepts_changes;
        match is_checked.then(|| lost_field(value, &result)).flatten() {
            None => Ok(result),
            Some(field) => Err(refuse(
                refusal(format!("has a value in `{field}`, which its type no longer reads"))
                    .suggest("put the earlier type back", [])
                    .suggest("give a renamed field `#[serde(alias = \"…\")]`", [])
                    .suggest("go on without the value", [Action::AcceptChanges]),
            )),
        }
    }

    fn halt(&self, error: Error) -> Failure {
        let error = advice::for_step(error, &self.key);
        self.run.halt(error.context(format_args!("step `{}`", self.key)))
    }

    fn call_job(&self, job: &'static JobDefinition, arguments: Arguments) -> JobResult<Value> {
        let arguments = parameters::canonical(&(job.parameters)(), arguments)
            .map_err(|error| error.context(format_args!("job `{}`", self.key)))?;
        let key = format!("{}/", self.key);
        let is_sealed = !job.restartable && self.run.accounts().has_started(&self.key);
        let context = Self {
            key: key.clone(),
            site: format!("{}/", self.site),
            partition_of: None,
            sealed_by: self.sealed_by.or(is_sealed.then_some(job.name)),
            listeners: self.listeners.joined_by((job.listeners)()),
            ..self.clone()
        };
        Flow { context, job, rounds: String::new() }.run_body(&arguments).inspect_err(|_| {
            if !self.run.accounts().is_final_failure(&key) {
                locked(&self.unsettled).push(key);
            }
        })
    }
}

/// What a call has come to.
pub(super) struct CallResult {
    value: Value,
    /// The key under which it is stored. A nested job's is not stored.
    step: Option<String>,
}

/// A job's body as it runs. `#[job]` turns each call in the body into a call of this.
pub struct Flow {
    pub(super) context: CallContext,
    job: &'static JobDefinition,
    rounds: String,
}

impl Flow {
    fn run_body(&self, arguments: &Arguments) -> JobResult<Value> {
        let _guard = BodyGuard::body();
        catching(|| (self.job.run)(self, arguments))
    }

    pub(super) fn context_at(&self, site: usize) -> CallContext {
        let name = self.job.site_name(site);
        CallContext {
            key: format!("{}{name}{}", self.context.key, self.rounds),
            site: format!("{}{name}", self.context.site),
            failing: self.context.failing || self.job.sites[site].failing,
            ..self.context.clone()
        }
    }

    /// Runs a step or a nested job, unless it has run before.
    pub fn call<T: Stored>(&self, site: usize, call: Call<T>) -> JobResult<T> {
        let context = self.context_at(site);
        context.decode(&context.call(call.erase())?)
    }

    /// Stops the job until an operator restarts it.
    pub fn pause(&self, site: usize) -> JobResult {
        self.call(site, Call::new(Unit::Pause, Ok(Arguments::new())))
    }

    pub(super) fn in_round(&self, round: &str) -> Self {
        Self {
            context: self.context.clone(),
            job: self.job,
            rounds: format!("{}[{round}]", self.rounds),
        }
    }
}
