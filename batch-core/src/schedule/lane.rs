//! One job's unattended runs, one after another: what was cut short, then the fires that are due.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::{CatchUp, Fire, Runs, Since, Timetable};
use crate::flow::JobDefinition;
use crate::launch::identity_of;
use crate::repository::Instance;
use crate::{Error, ErrorKind, Launch, Result, Status};

/// How late a fire may be before it counts as missed.
const GRACE: SignedDuration = SignedDuration::from_secs(60);
/// A job that takes its process down must not do so at every start, for ever.
const MOST_CRASHES: u32 = 3;

pub(super) struct Lane {
    pub job: &'static JobDefinition,
    entries: Vec<Entry>,
    /// The executions that will not be resumed, and have been reported.
    given_up: HashSet<u64>,
}

/// A timetable, and how far this server knows it to have got.
struct Entry {
    timetable: Timetable,
    /// Its name in the repository.
    key: String,
    /// Whether its fires give identifying parameters.
    is_identified: bool,
    handled_until: Timestamp,
    /// The fires after the first time, up to the second, that `--since` has yet to look at.
    backfill: Option<(Timestamp, Timestamp)>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Due,
    Backfill,
}

impl Lane {
    pub fn open(runs: &Runs, job: &'static JobDefinition, now: Timestamp) -> Result<Self> {
        let mut entries = Vec::<Entry>::new();
        for timetable in
            runs.app.timetables.iter().filter(|timetable| timetable.job.name == job.name)
        {
            let mut key = timetable.schedule.to_string();
            while entries.iter().any(|entry| entry.key == key) {
                key.push('+');
            }
            entries.push(Entry {
                timetable: timetable.clone(),
                is_identified: (job.parameters)().iter().any(|parameter| parameter.identifying),
                handled_until: runs.repository.bookmark(job.name, &key, now)?.handled_until,
                backfill: None,
                key,
            });
        }
        let keys: Vec<_> = entries.iter().map(|entry| entry.key.as_str()).collect();
        runs.repository.keep_only_schedules(job.name, &keys)?;
        Ok(Self { job, entries, given_up: HashSet::new() })
    }

    pub fn is_scheduled(&self) -> bool {
        !self.entries.is_empty()
    }

    /// Returns whether the job's fires can be told apart, as a backfill needs.
    pub fn backfill(&mut self, since: Since, now: Timestamp) -> Result<bool> {
        for entry in self.entries.iter_mut().filter(|entry| entry.is_identified) {
            let first = since.in_zone(&entry.timetable.schedule.zone)?;
            if first > now {
                return Err(Error::usage(format!("--since {first} is in the future")));
            }
            entry.backfill =
                Some((first.checked_sub(SignedDuration::from_nanos(1)).unwrap_or(first), now));
        }
        Ok(self.entries.iter().any(|entry| entry.is_identified))
    }

    /// When a fire is next due, as far as this server knows.
    pub fn next_fire(&self) -> Option<Timestamp> {
        let next = |entry: &Entry| entry.timetable.schedule.next_after(entry.handled_until);
        self.entries.iter().filter_map(next).map(|fire| fire.timestamp()).min()
    }

    /// Does all there is to do, and says whether it could: not while the job runs elsewhere.
    pub fn work(&mut self, runs: &Runs, clock: &dyn Fn() -> Timestamp) -> Result<bool> {
        loop {
            runs.shutdown.check()?;
            let is_due = self.next_fire().is_some_and(|fire| fire <= clock())
                || self.entries.iter().any(|entry| entry.backfill.is_some());
            if !is_due && self.cut_short(runs)?.is_none() {
                return Ok(true);
            }
            let Some(_turn) = runs.take_turn(self.job.name)? else { return Ok(false) };
            // Before anything is resumed, which would look like the launch of an announced fire.
            self.entries.iter_mut().try_for_each(|entry| entry.read_bookmark(runs, clock()))?;
            match self.cut_short(runs)? {
                Some(execution) => self.resume(runs, execution)?,
                None => self.fire_oldest(runs, clock())?,
            }
        }
    }

    /// The next execution to resume.
    fn cut_short(&self, runs: &Runs) -> Result<Option<u64>> {
        let all = runs.cut_short(self.job.name)?.into_iter();
        Ok(all.filter(|id| !self.given_up.contains(id)).min())
    }

    fn resume(&mut self, runs: &Runs, execution: u64) -> Result<()> {
        let name = self.job.name;
        let instance = runs.repository.instance_of(execution)?;
        let attempts = runs.repository.attempts(&instance.id, MOST_CRASHES)?;
        let crashes = attempts
            .iter()
            .filter(|(_, status)| matches!(status, Status::Running | Status::Crashed));
        let outcome = if crashes.count() == MOST_CRASHES as usize {
            Err(Error::usage(format!(
                "it has crashed {MOST_CRASHES} times in a row. Mend the cause, then `restart {execution}`"
            )))
        } else if !self.job.restartable {
            Err(Error::usage("the job may not restart. Put right what it left, then `abandon` it"))
        } else {
            tracing::info!("resuming execution {execution} of job {name}, which was cut short");
            let mut launch = Launch::restart(execution);
            launch.request.options.passes_pause = false;
            runs.run(launch, drop)
        };
        match outcome {
            Err(error) if matches!(error.kind(), ErrorKind::Usage | ErrorKind::AlreadyComplete) => {
                tracing::error!("execution {execution} of job {name} is not resumed: {error}");
                self.given_up.insert(execution);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn fire_oldest(&mut self, runs: &Runs, now: Timestamp) -> Result<()> {
        let mut waiting = Vec::new();
        for (index, entry) in self.entries.iter_mut().enumerate() {
            waiting.extend(entry.due(runs, now)?.map(|fire| (fire, Reason::Due, index)));
            waiting
                .extend(entry.next_of_backfill(runs)?.map(|fire| (fire, Reason::Backfill, index)));
        }
        match waiting.into_iter().min() {
            Some((fire, reason, index)) => self.entries[index].fire(runs, fire, &reason),
            None => Ok(()),
        }
    }
}

impl Entry {
    /// Learns what other servers have done, and what became of a fire whose server died.
    fn read_bookmark(&mut self, runs: &Runs, now: Timestamp) -> Result<()> {
        let bookmark = runs.repository.bookmark(self.timetable.job.name, &self.key, now)?;
        self.handled_until = bookmark.handled_until;
        let Some(fire) = bookmark.launching else { return Ok(()) };
        let latest = self.instance(runs, fire)?.and_then(|instance| instance.execution);
        self.handle_until(
            runs,
            if latest == bookmark.preceded_by { self.handled_until } else { fire },
        )
    }

    /// The fire to run now. Those that the policy does not make up for are passed over.
    fn due(&mut self, runs: &Runs, now: Timestamp) -> Result<Option<Timestamp>> {
        let schedule = &self.timetable.schedule;
        let next = schedule.next_after(self.handled_until);
        let Some(oldest) = next.filter(|fire| fire.timestamp() <= now) else { return Ok(None) };
        if schedule.catch_up == CatchUp::All && self.is_identified {
            return Ok(Some(oldest.timestamp()));
        }
        let latest =
            schedule.latest_by(now).map_or(now, |fire| fire.timestamp()).max(oldest.timestamp());
        let runs_latest = schedule.catch_up != CatchUp::None || now.duration_since(latest) <= GRACE;
        if !runs_latest || latest > oldest.timestamp() {
            tracing::warn!(
                "job {} passes over the fires that it missed, from {oldest} on",
                self.timetable.job.name
            );
        }
        if !runs_latest {
            self.handle_until(runs, latest)?;
        }
        Ok(runs_latest.then_some(latest))
    }

    /// The next fire of the backfill that has never been launched.
    fn next_of_backfill(&mut self, runs: &Runs) -> Result<Option<Timestamp>> {
        while let Some((after, until)) = self.backfill {
            runs.shutdown.check()?;
            let next = self.timetable.schedule.next_after(after).map(|fire| fire.timestamp());
            match next.filter(|fire| *fire <= until) {
                Some(fire) if self.instance(runs, fire)?.is_none() => return Ok(Some(fire)),
                next => self.backfill = next.map(|fire| (fire, until)),
            }
        }
        Ok(None)
    }

    fn fire(&mut self, runs: &Runs, time: Timestamp, reason: &Reason) -> Result<()> {
        let (job, fire) = (self.timetable.job, self.timetable.schedule.fire_at(time));
        let instance = self.instance(runs, time)?;
        if *reason == Reason::Due {
            let preceded_by = instance.as_ref().and_then(|instance| instance.execution);
            runs.repository.announce_fire(job.name, &self.key, time, preceded_by)?;
        }
        let is_unfinished = instance.is_some_and(|instance| {
            !matches!(instance.status, Status::Completed | Status::Abandoned)
        });
        match self.launch(runs, &fire) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::AlreadyComplete => tracing::info!("{error}"),
            // Trying again would meet the same refusal, and hold up the later fires.
            Err(error) if error.kind() == ErrorKind::Usage || is_unfinished && !job.restartable => {
                tracing::error!("job {} did not run for {fire}: {error}", job.name);
            }
            Err(error) => return Err(error),
        }
        match reason {
            Reason::Due => self.handle_until(runs, time)?,
            Reason::Backfill => self.backfill = self.backfill.map(|(_, until)| (time, until)),
        }
        Ok(())
    }

    fn launch(&self, runs: &Runs, fire: &Fire) -> Result<()> {
        tracing::info!("job {} fires for {fire}", self.timetable.job.name);
        runs.run(self.timetable.call(fire).map_err(Error::usage)?.into(), drop)
    }

    /// A fire whose parameters are invalid has no instance. Launching it reports why.
    fn instance(&self, runs: &Runs, fire: Timestamp) -> Result<Option<Instance>> {
        let call = self.timetable.call(&self.timetable.schedule.fire_at(fire));
        call.and_then(|call| identity_of(&call))
            .map_or(Ok(None), |(identity, _)| runs.repository.latest_instance(&identity))
    }

    fn handle_until(&mut self, runs: &Runs, time: Timestamp) -> Result<()> {
        runs.repository.handle_until(self.timetable.job.name, &self.key, time)?;
        self.handled_until = time;
        Ok(())
    }
}
