//! What a schedule's fire launches.

use std::sync::Arc;

use serde_json::Value;

use super::{Call, Job, JobDefinition, Unit};
use crate::error::catching;
use crate::{Error, Fire, Result, Schedule};

type MakeCall = dyn Fn(&Fire) -> Call<Value> + Send + Sync;

/// A job, a schedule, and the call that each fire makes.
#[derive(Clone)]
pub struct Trigger {
    pub(crate) job: &'static JobDefinition,
    pub(crate) schedule: Schedule,
    call: Arc<MakeCall>,
}

impl Trigger {
    #[doc(hidden)]
    pub fn new<J: Job>(
        schedule: Schedule,
        call: impl Fn(&Fire) -> Call<J::Output> + Send + Sync + 'static,
    ) -> Self {
        Self { job: J::JOB, schedule, call: Arc::new(move |fire| call(fire).erase()) }
    }

    pub(crate) fn call(&self, fire: &Fire) -> Result<Call<Value>> {
        let call = catching(|| Ok::<_, Error>((self.call)(fire)))?;
        match call.unit {
            Unit::Job(job) if job.path == self.job.path => Ok(call),
            other => Err(Error::new(format!("it calls `{}` in place of the job", other.name()))),
        }
    }
}

/// Runs the function that `#[param(from_fire = …)]` names.
pub fn from_fire<T: serde::Serialize>(fire: &Fire, give: impl FnOnce(&Fire) -> T) -> Result<Value> {
    crate::model::encode(&give(fire))
}

/// The type of a parameter that a launch need not give.
#[diagnostic::on_unimplemented(
    message = "nobody is there to give this parameter when the schedule fires",
    label = "needs a value",
    note = "add `#[param(from_fire = Fire::date)]` or `#[param(default = …)]`, or make it an `Option`"
)]
pub trait MayBeAbsent {}

#[diagnostic::do_not_recommend]
impl<T> MayBeAbsent for Option<T> {}

#[diagnostic::do_not_recommend]
impl MayBeAbsent for bool {}

/// Compiles if a fire may leave out a parameter of this type.
pub const fn may_be_absent<T: MayBeAbsent>() {}
