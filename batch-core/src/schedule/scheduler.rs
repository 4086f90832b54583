//! Keeps every job's queue moving.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Supervisor;
use super::check::check;
use super::clock::{Clock, Now};
use super::job_queue::JobQueue;
use crate::flow::Unit;
use crate::{App, Error, ErrorKind, Result, threads};

/// The clock is read this often, as it can jump: a sleep does not count the time spent suspended.
const TICK: Duration = Duration::from_millis(100);
const WAIT_FOR_LOCK: Duration = Duration::from_secs(1);
const WAIT_AFTER_ERROR: Duration = Duration::from_secs(10);
/// How often a server looks for a scheduled job's run whose process has died.
const CRASH_CHECK: Duration = Duration::from_secs(30);

/// Where a backfill begins. It parses from `2027-01-31` or `2027-01-31T02:00:00Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Since {
    /// The start of this day, in each schedule's own zone.
    Date(Date),
    /// This instant.
    Time(Timestamp),
}

impl Since {
    pub(super) fn in_zone(self, zone: &TimeZone) -> Result<Timestamp> {
        match self {
            Self::Date(date) => {
                Ok(date.to_zoned_datetime(zone.clone()).map_err(Error::usage)?.timestamp())
            }
            Self::Time(time) => Ok(time),
        }
    }
}

impl FromStr for Since {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // `Date`'s own parser would drop a time that has no offset.
        text.parse()
            .map(Self::Time)
            .or_else(|_| Date::strptime("%Y-%m-%d", text).map(Self::Date))
            .map_err(|_| {
                Error::usage(
                    "expected a date such as 2027-01-31, or a time such as 2027-01-31T02:00:00Z",
                )
            })
    }
}

/// The part of `serve` that runs jobs unattended. A test can drive it with a clock of its own.
///
/// ```
/// use batch_core::prelude::*;
/// use batch_core::{HistoryFilter, Scheduler};
/// # #[step] fn close(day: Date) {}
///
/// #[job(schedule = "0 30 2 * * *")]
/// fn nightly(#[param(from_fire = Fire::day_before)] day: Date) -> JobResult {
///     close(day)?;
///     Ok(())
/// }
///
/// let app = App::new().job::<nightly>().repository(Database::in_memory());
/// let mut scheduler = Scheduler::open(&app, "2027-01-01T12:00:00Z".parse()?)?;
/// scheduler.run_due("2027-01-03T12:00:00Z".parse()?)?;
/// assert_eq!(app.open_repository()?.history(&HistoryFilter::default())?.len(), 2);
/// # Ok::<(), batch_core::BoxError>(())
/// ```
pub struct Scheduler {
    pub(crate) supervisor: Arc<Supervisor>,
    queues: Vec<JobQueue>,
    opened_at: Timestamp,
}

impl Scheduler {
    /// Checks the app's schedules. Those that the repository has not seen before begin `now`.
    pub fn open(app: &App, now: Timestamp) -> Result<Self> {
        let mut seen = HashMap::new();
        for trigger in &app.triggers {
            let place =
                |error: Error| error.context(format!("the schedule of `{}`", trigger.job.name));
            app.check_launch(Unit::Job(trigger.job)).map_err(place)?;
            check(trigger, now, &mut seen).map_err(place)?;
        }
        let supervisor = Arc::new(Supervisor::open(app.clone())?);
        let open = |job| JobQueue::open(&supervisor, job, now);
        let queues = app.jobs.iter().copied().map(open).collect::<Result<_>>()?;
        Ok(Self { supervisor, queues, opened_at: now })
    }

    /// Makes due every fire since then that has never been launched, whatever the catch-up policy:
    /// those of one job, or of all whose fires give identifying parameters.
    pub fn backfill(&mut self, since: Since, job: Option<&str>) -> Result<()> {
        job.map(|name| self.supervisor.app.job_named(name)).transpose()?;
        let mut any = false;
        for queue in
            self.queues.iter_mut().filter(|queue| job.is_none_or(|name| name == queue.job.name))
        {
            any |= queue.backfill(since, self.opened_at)?;
        }
        let message =
            "there is nothing to backfill: that takes a scheduled job with identifying parameters";
        if any { Ok(()) } else { Err(Error::usage(message)) }
    }

    /// Resumes what was cut short, runs the fires that are due at `now`, and waits for them.
    /// A job that is running elsewhere is left for a later call. A run that fails is no error here.
    pub fn run_due(&mut self, now: Timestamp) -> Result<()> {
        let clock = || Now { now, is_trusted: true };
        self.queues.iter_mut().try_for_each(|queue| queue.work(&clock).map(drop))
    }

    /// Follows the real clock, on a thread for each job, until the runs are shut down.
    pub(crate) fn spawn(self) -> Result<Vec<JoinHandle<()>>> {
        let clock = Arc::new(Mutex::new(Clock::start()));
        let spawn = |queue| {
            let clock = clock.clone();
            let follow = move || drop(follow_clock(queue, &|| threads::locked(&clock).read()));
            Ok(threads::builder("batch-schedule").spawn(follow)?)
        };
        self.queues.into_iter().map(spawn).collect()
    }
}

fn follow_clock(mut queue: JobQueue, clock: &dyn Fn() -> Now) -> Result<()> {
    let shutdown = queue.supervisor.shutdown.clone();
    loop {
        match queue.work(clock) {
            Ok(true) if !queue.is_scheduled() => return Ok(()),
            Ok(true) => {
                let (idle, next) = (Instant::now(), queue.next_fire());
                while idle.elapsed() < CRASH_CHECK && next.is_none_or(|fire| clock().now < fire) {
                    shutdown.sleep(TICK)?;
                }
            }
            Ok(false) => shutdown.sleep(WAIT_FOR_LOCK)?,
            Err(error) if error.kind() == ErrorKind::AlreadyRunning => {
                shutdown.sleep(WAIT_FOR_LOCK)?
            }
            Err(error) => {
                if error.kind() != ErrorKind::Stopped || !shutdown.is_requested() {
                    let (job, error) = (queue.job.name, queue.supervisor.app.setup.worded(&error));
                    tracing::error!("cannot see to job {job}, and will try again: {error}");
                }
                shutdown.sleep(WAIT_AFTER_ERROR)?;
            }
        }
    }
}
