//! When a schedule fires.

mod pattern;

use std::fmt;

use jiff::civil::Date;
use jiff::{Timestamp, ZonedDateTime};

use crate::{Error, Result};

/// A cron pattern in a time zone, and what to do about fires that were missed.
///
/// [`schedule!`](macro@crate::schedule) makes one that the compiler checks.
///
/// ```
/// use batch_core::prelude::*;
///
/// let weekdays = schedule!("0 0 9 * * MON-FRI", zone = "Europe/Berlin");
/// let fire = weekdays.next_after("2027-01-03T00:00:00Z".parse()?).unwrap();
/// assert_eq!(fire.timestamp().to_string(), "2027-01-04T08:00:00Z");
/// # Ok::<(), batch_core::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Schedule {
    pattern: String,
    pub(crate) catch_up: CatchUp,
    pub(crate) zone: jiff::tz::TimeZone,
    cron: croner::Cron,
}

/// Which fires are made up for, of those that came while no server ran or the job was still busy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CatchUp {
    /// Each one, the oldest first. A job with no identifying parameters runs once for them all.
    #[default]
    All,
    /// Only the most recent.
    Latest,
    /// None that is more than a minute late.
    None,
}

impl Schedule {
    /// Reads a pattern that is known only at run time, and a zone such as `UTC` or `Europe/Berlin`.
    ///
    /// The pattern has Spring's six fields, which begin with the seconds, or the usual five.
    pub fn parse(pattern: &str, zone: &str) -> Result<Self> {
        Ok(Self {
            cron: pattern::cron(pattern).map_err(Error::usage)?,
            zone: pattern::zone(zone).map_err(Error::usage)?,
            pattern: pattern.split_whitespace().collect::<Vec<_>>().join(" "),
            catch_up: CatchUp::default(),
        })
    }

    /// Sets which missed fires are made up for.
    #[must_use]
    pub fn catch_up(self, catch_up: CatchUp) -> Self {
        Self { catch_up, ..self }
    }

    /// The first fire that is later than this time.
    pub fn next_after(&self, time: Timestamp) -> Option<Fire> {
        self.cron.find_next_occurrence(&self.whole_second(time)?, false).ok().map(Fire)
    }

    /// The last fire that is not later than this time.
    pub(crate) fn latest_by(&self, time: Timestamp) -> Option<Fire> {
        self.cron.find_previous_occurrence(&self.whole_second(time)?, true).ok().map(Fire)
    }

    pub(crate) fn fire_at(&self, time: Timestamp) -> Fire {
        Fire(time.to_zoned_datetime(self.zone.clone()))
    }

    fn whole_second(&self, time: Timestamp) -> Option<ZonedDateTime> {
        Some(self.fire_at(Timestamp::from_second(time.as_second()).ok()?).0)
    }

    fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    pub(crate) fn describe(&self, now: Timestamp) -> serde_json::Value {
        serde_json::json!({
            "cron": self.pattern,
            "zone": self.zone_name(),
            "description": self.cron.describe(),
            "catch_up": self.catch_up,
            "next_fire": self.next_after(now).map(|fire| fire.to_string()),
        })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.pattern, self.zone_name())
    }
}

/// A time at which a schedule is due. A run that starts late still gets this time, not the clock's.
///
/// ```
/// use batch_core::prelude::*;
///
/// let fire = schedule!("30 2 * * *").next_after("2027-01-01T00:00:00Z".parse()?).unwrap();
/// assert_eq!(fire.day_before().to_string(), "2026-12-31");
/// # Ok::<(), batch_core::BoxError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fire(ZonedDateTime);

impl Fire {
    /// Its date, in the schedule's zone.
    pub fn date(&self) -> Date {
        self.0.date()
    }

    /// The date before that: the day that a nightly run looks back on.
    pub fn day_before(&self) -> Date {
        self.date().yesterday().unwrap_or(Date::MIN)
    }

    /// Its instant, which differs even between fires in the hour that a clock repeats.
    pub fn timestamp(&self) -> Timestamp {
        self.0.timestamp()
    }

    /// Its date and time, in the schedule's zone.
    pub fn zoned(&self) -> ZonedDateTime {
        self.0.clone()
    }
}

impl fmt::Display for Fire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%Y-%m-%dT%H:%M:%S%:z").fmt(f)
    }
}
