//! What a fire launches.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde_json::{Value, json};

use super::{Fire, Schedule};
use crate::error::catching;
use crate::flow::{Job, JobDefinition, Unit};
use crate::launch::identity_of;
use crate::{App, Call, Error, Result};

/// How many fires are checked from each of the [`times_to_check`].
const FIRES_CHECKED: usize = 32;

type MakeCall = dyn Fn(&Fire) -> Call<Value> + Send + Sync;

/// A job, a schedule, and the call that each fire makes.
#[derive(Clone)]
pub struct Timetable {
    pub(crate) job: &'static JobDefinition,
    pub(crate) schedule: Schedule,
    call: Arc<MakeCall>,
}

impl App {
    /// Adds a job, and has `serve` make this call at each fire. A job may have several schedules.
    ///
    /// The function must depend on the fire alone: it is also called to check the schedule, and by
    /// every server that shares the repository.
    ///
    /// ```
    /// use batch_core::prelude::*;
    /// # #[step] fn bill(day: Date, region: String) {}
    /// # #[job] fn billing(day: Date, region: String) -> JobResult { bill(day, region)?; Ok(()) }
    ///
    /// let app = App::new().schedule::<billing>(
    ///     schedule!("0 30 2 * * *", zone = "Europe/Berlin"),
    ///     |fire| billing::with(fire.day_before(), "eu".into()),
    /// );
    /// ```
    pub fn schedule<J: Job>(
        self,
        schedule: Schedule,
        call: impl Fn(&Fire) -> Call<J::Output> + Send + Sync + 'static,
    ) -> Self {
        let mut app = self.job::<J>();
        app.timetables.push(Timetable::new::<J>(schedule, call));
        app
    }

    /// The job's schedules, as `jobs` and the API show them.
    pub(crate) fn describe_schedules(&self, job: &str, now: Timestamp) -> Vec<Value> {
        let describe = |schedule: &Schedule| {
            json!({
                "cron": schedule.pattern,
                "zone": schedule.zone_name(),
                "description": schedule.describe(),
                "catch_up": schedule.catch_up,
                "next_fire": schedule.next_after(now).map(|fire| fire.to_string()),
            })
        };
        self.schedules_of(job).map(describe).collect()
    }

    pub(crate) fn next_fire(&self, job: &str, now: Timestamp) -> Option<Fire> {
        self.schedules_of(job)
            .filter_map(|schedule| schedule.next_after(now))
            .min_by_key(Fire::timestamp)
    }

    pub(crate) fn schedules_of(&self, job: &str) -> impl Iterator<Item = &Schedule> {
        let own = self.timetables.iter().filter(move |timetable| timetable.job.name == job);
        own.map(|timetable| &timetable.schedule)
    }
}

impl Timetable {
    #[doc(hidden)]
    pub fn new<J: Job>(
        schedule: Schedule,
        call: impl Fn(&Fire) -> Call<J::Output> + Send + Sync + 'static,
    ) -> Self {
        Self { job: J::JOB, schedule, call: Arc::new(move |fire| call(fire).erase()) }
    }

    pub(super) fn call(&self, fire: &Fire) -> Result<Call<Value>> {
        let call = catching(|| Ok::<_, Error>((self.call)(fire)))?;
        match call.unit {
            Unit::Job(job) if job.path == self.job.path => Ok(call),
            other => Err(Error::new(format!("it calls `{}` in place of the job", other.name()))),
        }
    }

    /// Refuses a schedule whose coming fires could not run, or would be the instance of a fire at
    /// another time. `seen` has the fires checked so far, of all schedules, by their instance.
    pub(super) fn check(&self, now: Timestamp, seen: &mut HashMap<String, Fire>) -> Result<()> {
        let next = |fire: &Fire| self.schedule.next_after(fire.timestamp());
        let from =
            |time| std::iter::successors(self.schedule.next_after(time), next).take(FIRES_CHECKED);
        for fire in times_to_check(self.schedule.fire_at(now).zoned()).flat_map(from) {
            let (identity, is_identified) = identity_of(&self.call(&fire)?)?;
            let other = seen.entry(identity.key).or_insert_with(|| fire.clone());
            if is_identified && other.timestamp() != fire.timestamp() {
                return Err(Error::usage(format!(
                    "the fires at {other} and {fire} give the same identifying parameters, so only \
                     one would run. Give the job a parameter that takes `Fire::timestamp`"
                )));
            }
        }
        Ok(())
    }
}

/// Parameters that leave out a part of the time come round again after a minute, an hour, … or a year,
/// and in the hour that a clock repeats.
fn times_to_check(now: ZonedDateTime) -> impl Iterator<Item = Timestamp> {
    let periods =
        [0.seconds(), 1.minute(), 1.hour(), 12.hours(), 1.day(), 1.week(), 1.month(), 1.year()];
    let later = periods.map(|period| now.checked_add(period).map(|time| time.timestamp()));
    let changes = now.time_zone().following(now.timestamp()).take(2);
    let around: Vec<_> = changes
        .flat_map(|change| [change.timestamp().checked_sub(1.hour()), Ok(change.timestamp())])
        .map(|time| time?.checked_sub(1.second()))
        .collect();
    later.into_iter().chain(around).flatten()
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
