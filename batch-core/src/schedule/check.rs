//! Checks a schedule before it first fires.

use std::collections::HashMap;

use jiff::{Timestamp, ToSpan, ZonedDateTime};

use crate::flow::Trigger;
use crate::launch::identity_of;
use crate::{Error, Fire, Result};

/// How many fires are checked from each of the [`times_to_check`].
const FIRES_CHECKED: usize = 32;

/// Refuses a schedule whose coming fires could not run, or would be the instance of a fire at
/// another time. `seen` has the fires checked so far, of all schedules, by their instance.
pub(super) fn check(
    trigger: &Trigger,
    now: Timestamp,
    seen: &mut HashMap<String, Fire>,
) -> Result<()> {
    let next = |fire: &Fire| trigger.schedule.next_after(fire.timestamp());
    let from =
        |time| std::iter::successors(trigger.schedule.next_after(time), next).take(FIRES_CHECKED);
    for fire in times_to_check(trigger.schedule.fire_at(now).zoned()).flat_map(from) {
        let (identity, is_identified) = identity_of(&trigger.call(&fire)?)?;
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
