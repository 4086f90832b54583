//! What the rewritten body of a job calls.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value;

use super::stray_calls::Running;
use super::{Call, Failure, JobDefinition, JobResult, JobRun, Unit, advice};
use crate::item::{Lane, Stored};
use crate::listener::Audience;
use crate::model::{Arguments, decode, encode_argument, label};
use crate::panic::catching;
use crate::{Error, Result, parameters};

/// Where in an execution a call is made.
#[derive(Clone)]
pub(super) struct Place {
    pub run: Arc<JobRun>,
    /// Unique in the instance, such as `child[a]/load#2[b]`.
    pub key: String,
    /// The key without rounds and partitions, such as `child/load#2`.
    pub site: String,
    /// The key without its last partition, if this is one.
    pub partition_of: Option<String>,
    pub lane: Lane,
    /// Every route from here ends in failure.
    pub failing: bool,
    /// It is within a job that may not restart, and that an earlier execution began.
    pub sealed_by: Option<&'static str>,
    pub audience: Audience,
    /// The steps on this route that have failed in this execution, and would resume on restart.
    pub unsettled: Arc<Mutex<Vec<String>>>,
}

impl Place {
    pub fn root(run: &Arc<JobRun>, audience: Audience) -> Self {
        let (key, site) = Default::default();
        Self {
            run: run.clone(),
            key,
            site,
            partition_of: None,
            lane: Lane::default(),
            failing: false,
            sealed_by: None,
            audience,
            unsettled: Arc::default(),
        }
    }

    pub fn run_root(self, unit: Unit, arguments: &Arguments) -> JobResult<Value> {
        match unit {
            Unit::Job(job) => Flow { place: self, job, rounds: String::new() }.run_body(arguments),
            _ => Self { key: unit.name().into(), site: unit.name().into(), ..self }
                .call(Call::new(unit, Ok(arguments.clone()))),
        }
    }

    pub fn call(&self, call: Call<Value>) -> JobResult<Value> {
        let _running = Running::call();
        self.run.check_halt()?;
        let arguments = call.arguments.map_err(|error| self.halt(error.context("an argument")))?;
        match call.unit {
            Unit::Step(step) => {
                self.call_step(step, arguments).map_err(|error| self.halt(error))?
            }
            Unit::Job(job) => self.call_job(job, arguments),
            Unit::Pause => self.pause().map(|()| Value::Null).map_err(|error| self.run.halt(error)),
        }
    }

    /// A later step gets what was stored on the first run too, so a restart cannot differ from it.
    pub fn decode<T: Stored>(&self, result: &Value) -> JobResult<T> {
        decode(result).map_err(|error| {
            self.halt(Error::changed(format!(
                "its stored result no longer decodes ({error}). Put the earlier type back, or run it \
                 again with `restart ID --rerun STEP`"
            )))
        })
    }

    fn halt(&self, error: Error) -> Failure {
        let error = advice::on_refusal(error, self.run.attempt.execution, &self.key);
        self.run.halt(error.context(format_args!("step `{}`", self.key)))
    }

    fn call_job(&self, job: &'static JobDefinition, arguments: Arguments) -> JobResult<Value> {
        let arguments = parameters::canonical(&(job.parameters)(), arguments)
            .map_err(|error| error.context(format_args!("job `{}`", self.key)))?;
        let key = format!("{}/", self.key);
        let is_sealed =
            !job.restartable && self.run.histories.keys().any(|earlier| earlier.starts_with(&key));
        let place = Self {
            key,
            site: format!("{}/", self.site),
            partition_of: None,
            sealed_by: self.sealed_by.or(is_sealed.then_some(job.name)),
            audience: self.audience.joined_by((job.listeners)()),
            ..self.clone()
        };
        Flow { place, job, rounds: String::new() }.run_body(&arguments)
    }
}

/// A job's body as it runs. `#[job]` turns each call in the body into a call of this.
pub struct Flow {
    pub(super) place: Place,
    job: &'static JobDefinition,
    rounds: String,
}

impl Flow {
    fn run_body(&self, arguments: &Arguments) -> JobResult<Value> {
        let _running = Running::body();
        catching(|| (self.job.run)(self, arguments))
    }

    pub(super) fn place_of(&self, site: usize) -> Place {
        let name = self.job.site_name(site);
        Place {
            key: format!("{}{name}{}", self.place.key, self.rounds),
            site: format!("{}{name}", self.place.site),
            failing: self.place.failing || self.job.sites[site].failing,
            ..self.place.clone()
        }
    }

    /// Runs a step or a nested job, unless it has run before.
    pub fn call<T: Stored>(&self, site: usize, call: Call<T>) -> JobResult<T> {
        let place = self.place_of(site);
        place.decode(&place.call(call.erase())?)
    }

    /// Stops the job until an operator restarts it.
    pub fn pause(&self, site: usize) -> JobResult {
        self.call(site, Call::new(Unit::Pause, Ok(Arguments::new())))
    }

    /// The elements of a `for`, each with the flow of its round. `_site` is the first in its body.
    pub fn rounds<I: Iterator<Item: Element>>(
        &self,
        _site: usize,
        list: I,
    ) -> impl Iterator<Item = (Self, I::Item)> {
        let rounds = Rounds::default();
        list.map(move |element| (self.round(&rounds, &element), element))
    }

    /// The flow of one round of a `for`, which is known by its element.
    #[must_use]
    pub fn round(&self, list: &Rounds, element: &impl Element) -> Self {
        let suffix = list.suffix(element).unwrap_or_else(|error| {
            self.place.run.halt(error);
            String::new()
        });
        Self {
            place: self.place.clone(),
            job: self.job,
            rounds: format!("{}{suffix}", self.rounds),
        }
    }
}

/// What a `for` or a `partition` in a job's body goes over.
#[diagnostic::on_unimplemented(
    message = "a job cannot go over `{Self}`, because a restart knows each round by its stored element",
    label = "the elements need `Serialize`",
    note = "add `#[derive(Serialize)]` to it, or go over names or keys instead"
)]
pub trait Element {
    /// Its stored form.
    fn stored(&self) -> Result<Value>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Element for T {
    fn stored(&self) -> Result<Value> {
        encode_argument(self)
    }
}

/// Names the elements of one list.
#[derive(Default)]
pub struct Rounds(RefCell<HashMap<String, u32>>);

impl Rounds {
    /// `[a.csv]`, or `[a.csv~2]` for the second element that is equal.
    pub(super) fn suffix(&self, element: &impl Element) -> Result<String> {
        let label =
            label(&element.stored().map_err(|error| error.context("an element of a list"))?);
        Ok(
            match *self
                .0
                .borrow_mut()
                .entry(label.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1)
            {
                1 => format!("[{label}]"),
                count => format!("[{label}~{count}]"),
            },
        )
    }
}
