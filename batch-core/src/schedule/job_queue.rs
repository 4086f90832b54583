//! One job's unattended runs, one after another: what was cut short, then the fires that are due.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::clock::Now;
use super::locks::fire_lock_key;
use super::{Since, Supervisor};
use crate::flow::{JobDefinition, Trigger};
use crate::launch::identity_of;
use crate::repository::Instance;
use crate::{Action, CatchUp, Error, ErrorKind, Launch, Result, Status};

/// How late a fire may be before it counts as missed.
const GRACE: SignedDuration = SignedDuration::from_secs(60);
/// A schedule that has got further ahead than this was misled by a clock.
pub(crate) const FAR_AHEAD: SignedDuration = SignedDuration::from_hours(1);
/// A job that takes its process down must not do so at every start, for ever.
const MAX_CRASHES: u32 = 3;

pub(super) struct JobQueue {
    pub job: &'static JobDefinition,
    pub supervisor: Arc<Supervisor>,
    triggers: Vec<TriggerState>,
    /// The executions that will not be resumed, and have been reported.
    given_up: HashSet<u64>,
}

/// A trigger, and how far this server knows it to have got.
struct TriggerState {
    supervisor: Arc<Supervisor>,
    trigger: Trigger,
    /// Its name in the repository.
    key: String,
    /// Whether its fires give identifying parameters.
    is_identified: bool,
    handled_until: Timestamp,
    /// The fires after the first time, up to the second, that `--since` has yet to look at.
    backfill: Option<(Timestamp, Timestamp)>,
    /// The same for the fires that were handled before their time, and are looked at again when it comes.
    early: Option<(Timestamp, Timestamp)>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Due,
    Backfill,
    HandledEarly,
}

impl JobQueue {
    pub fn open(
        supervisor: &Arc<Supervisor>,
        job: &'static JobDefinition,
        now: Timestamp,
    ) -> Result<Self> {
        let mut triggers = Vec::<TriggerState>::new();
        for trigger in supervisor.app.triggers.iter().filter(|it| it.job.name == job.name) {
            let mut key = trigger.schedule.to_string();
            while triggers.iter().any(|state| state.key == key) {
                key.push('+');
            }
            triggers.push(TriggerState {
                supervisor: supervisor.clone(),
                trigger: trigger.clone(),
                is_identified: (job.parameters)().iter().any(|parameter| parameter.identifying),
                handled_until: supervisor.repository.bookmark(job.name, &key, now)?.handled_until,
                backfill: None,
                early: None,
                key,
            });
        }
        let keys: Vec<_> = triggers.iter().map(|state| state.key.as_str()).collect();
        supervisor.repository.keep_only_schedules(job.name, &keys)?;
        Ok(Self { job, supervisor: supervisor.clone(), triggers, given_up: HashSet::new() })
    }

    pub fn is_scheduled(&self) -> bool {
        !self.triggers.is_empty()
    }

    /// Returns whether the job's fires can be told apart, as a backfill needs.
    pub fn backfill(&mut self, since: Since, now: Timestamp) -> Result<bool> {
        for state in self.triggers.iter_mut().filter(|state| state.is_identified) {
            let first = since.in_zone(&state.trigger.schedule.zone)?;
            if first > now {
                return Err(Error::usage(format!(
                    "the start of the backfill, {first}, is in the future"
                )));
            }
            state.backfill =
                Some((first.checked_sub(SignedDuration::from_nanos(1)).unwrap_or(first), now));
        }
        Ok(self.triggers.iter().any(|state| state.is_identified))
    }

    /// When a fire is next due, as far as this server knows.
    pub fn next_fire(&self) -> Option<Timestamp> {
        let next = |state: &TriggerState| {
            let after = state.early.map_or(state.handled_until, |(after, _)| after);
            state.trigger.schedule.next_after(after)
        };
        self.triggers.iter().filter_map(next).map(|fire| fire.timestamp()).min()
    }

    /// Does all there is to do, and says whether it could: not while the job runs elsewhere.
    pub fn work(&mut self, clock: &dyn Fn() -> Now) -> Result<bool> {
        loop {
            self.supervisor.shutdown.check()?;
            let Now { now, is_trusted } = clock();
            if is_trusted {
                self.triggers.iter_mut().try_for_each(|state| state.notice_if_ahead(now))?;
            }
            let is_due = self.next_fire().is_some_and(|fire| fire <= now)
                || self.triggers.iter().any(|state| state.backfill.is_some());
            if !is_due && self.resumable()?.is_none() {
                return Ok(true);
            }
            let Some(_lock) = self.supervisor.try_lock_job(self.job.name)? else {
                return Ok(false);
            };
            let key = fire_lock_key(self.job.name);
            let _fire = self.supervisor.repository.database().try_lock(&key)?;
            // Before anything is resumed, which would look like the launch of an announced fire.
            self.triggers.iter_mut().try_for_each(|state| state.read_bookmark(now))?;
            match self.resumable()? {
                Some(execution) => self.resume(execution)?,
                None => self.fire_oldest(clock().now)?,
            }
        }
    }

    /// The next execution to resume.
    fn resumable(&self) -> Result<Option<u64>> {
        let all = self.supervisor.resumable(self.job.name)?.into_iter();
        Ok(all.filter(|id| !self.given_up.contains(id)).min())
    }

    fn resume(&mut self, execution: u64) -> Result<()> {
        let name = self.job.name;
        let instance = self.supervisor.repository.instance_of(execution)?;
        let attempts = self.supervisor.repository.attempts(&instance.id, MAX_CRASHES)?;
        let crashes = attempts
            .iter()
            .filter(|(_, status)| matches!(status, Status::Running | Status::Crashed));
        let outcome = if crashes.count() == MAX_CRASHES as usize {
            Err(Error::usage(format!("it has crashed {MAX_CRASHES} times in a row"))
                .suggest("mend the cause, then resume it", [Action::Restart]))
        } else if !self.job.restartable {
            Err(Error::usage("the job may not restart")
                .suggest("put right what it left, then give it up", [Action::Abandon]))
        } else {
            tracing::info!("resuming execution {execution} of job {name}, which was cut short");
            let mut launch = Launch::restart(execution);
            launch.request.options.passes_pause = false;
            self.supervisor.run(launch, drop)
        };
        match outcome {
            Err(error) if is_refusal(&error) => {
                let error = self.supervisor.app.setup.worded(&error.in_execution(execution));
                tracing::error!("execution {execution} of job {name} is not resumed: {error}");
                self.given_up.insert(execution);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn fire_oldest(&mut self, now: Timestamp) -> Result<()> {
        let mut waiting = Vec::new();
        for (index, state) in self.triggers.iter_mut().enumerate() {
            waiting.extend(state.due(now)?.map(|fire| (fire, Reason::Due, index)));
            waiting.extend(state.next_of_backfill()?.map(|fire| (fire, Reason::Backfill, index)));
            let early = state.next_of_early(now)?;
            waiting.extend(early.map(|fire| (fire, Reason::HandledEarly, index)));
        }
        match waiting.into_iter().min() {
            Some((fire, reason, index)) => self.triggers[index].fire(fire, &reason),
            None => Ok(()),
        }
    }
}

/// Whether a launch that gave this error would give it again.
fn is_refusal(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Usage | ErrorKind::AlreadyComplete | ErrorKind::Changed)
}

impl TriggerState {
    /// Learns what other servers have done, and what became of a fire whose server died.
    fn read_bookmark(&mut self, now: Timestamp) -> Result<()> {
        let bookmark =
            self.supervisor.repository.bookmark(self.trigger.job.name, &self.key, now)?;
        self.handled_until = bookmark.handled_until;
        let Some(fire) = bookmark.launching else { return Ok(()) };
        let latest = self.instance(fire)?.and_then(|instance| instance.execution);
        self.handle_until(if latest == bookmark.preceded_by { self.handled_until } else { fire })
    }

    /// The fire to run now. Those that the policy does not make up for are passed over.
    fn due(&mut self, now: Timestamp) -> Result<Option<Timestamp>> {
        let schedule = &self.trigger.schedule;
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
                self.trigger.job.name
            );
        }
        if !runs_latest {
            self.handle_until(latest)?;
        }
        Ok(runs_latest.then_some(latest))
    }

    /// The next fire of the backfill that has never been launched.
    fn next_of_backfill(&mut self) -> Result<Option<Timestamp>> {
        while let Some((after, until)) = self.backfill {
            self.supervisor.shutdown.check()?;
            let next = self.trigger.schedule.next_after(after).map(|fire| fire.timestamp());
            match next.filter(|fire| *fire <= until) {
                Some(fire) if self.instance(fire)?.is_none() => return Ok(Some(fire)),
                next => self.backfill = next.map(|fire| (fire, until)),
            }
        }
        Ok(None)
    }

    /// Deals with fires that a clock which was ahead has used up.
    fn notice_if_ahead(&mut self, now: Timestamp) -> Result<()> {
        let (job, until) = (self.trigger.job.name, self.handled_until);
        let next = self.trigger.schedule.next_after(now).filter(|next| next.timestamp() <= until);
        if self.early.is_some() || until.duration_since(now) <= FAR_AHEAD || next.is_none() {
            return Ok(());
        }
        if !self.is_identified {
            tracing::warn!(
                "the schedule of job {job} had got as far as {until}, and goes back to now"
            );
            self.supervisor.repository.rewind_schedule(job, &self.key, until, now)?;
            return self.read_bookmark(now);
        }
        // The bookmark stays: if it is this clock that is behind, years of fires would become due.
        let error = Error::new(format!(
            "the schedule of job {job} has got as far as {until}, so a clock is or was wrong. Fires \
             until then that were never launched run at their time. One that ran early does not run \
             again by itself"
        ));
        self.log(error.suggest("when its time has come, repeat it", [Action::NewInstance]));
        self.early = Some((now, until));
        Ok(())
    }

    /// The next fire that was handled early, whose time has come, and that has never been launched.
    fn next_of_early(&mut self, now: Timestamp) -> Result<Option<Timestamp>> {
        // More is only missed if it was this clock that was behind, and has been put right.
        let oldest = now.checked_sub(SignedDuration::from_hours(24)).unwrap_or(now);
        while let Some((after, until)) = self.early {
            let next = self.trigger.schedule.next_after(after.max(oldest));
            let Some(fire) = next.filter(|fire| fire.timestamp() <= until) else { break };
            let time = fire.timestamp();
            if time > now {
                self.early = Some((after.max(oldest), until));
                return Ok(None);
            }
            let Some(instance) = self.instance(time)? else { return Ok(Some(time)) };
            let error = Error::new(format!(
                "job {} does not run for {fire}, which was launched before{}",
                self.trigger.job.name,
                instance.execution.map(|id| format!(" as execution {id}")).unwrap_or_default()
            ));
            self.log(
                error.suggest("if that was ahead of its time, repeat it", [Action::NewInstance]),
            );
            self.early = Some((time, until));
        }
        self.early = None;
        Ok(None)
    }

    fn fire(&mut self, time: Timestamp, reason: &Reason) -> Result<()> {
        let (job, fire) = (self.trigger.job, self.trigger.schedule.fire_at(time));
        let instance = self.instance(time)?;
        if *reason == Reason::Due {
            let preceded_by = instance.as_ref().and_then(|instance| instance.execution);
            self.supervisor.repository.announce_fire(job.name, &self.key, time, preceded_by)?;
        }
        let is_unfinished =
            instance.is_some_and(|it| !matches!(it.status, Status::Completed | Status::Abandoned));
        tracing::info!("job {} fires for {fire}", job.name);
        let call = self.trigger.call(&fire).map_err(Error::usage);
        let outcome = call.and_then(|call| self.supervisor.run(call.into(), drop));
        let did_not_run = format!("job {} did not run for {fire}", job.name);
        match outcome {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::AlreadyComplete => {
                tracing::warn!("{did_not_run}: {}", self.supervisor.app.setup.worded(&error));
            }
            // Trying again would meet the same refusal, and hold up the later fires.
            Err(error) if is_refusal(&error) || is_unfinished && !job.restartable => {
                self.log(error.context(did_not_run));
            }
            Err(error) => return Err(error),
        }
        match reason {
            Reason::Due => self.handle_until(time)?,
            Reason::Backfill => self.backfill = self.backfill.map(|(_, until)| (time, until)),
            Reason::HandledEarly => self.early = self.early.map(|(_, until)| (time, until)),
        }
        Ok(())
    }

    fn log(&self, error: Error) {
        tracing::error!("{}", self.supervisor.app.setup.worded(&error));
    }

    /// A fire whose parameters are invalid has no instance. Launching it reports why.
    fn instance(&self, fire: Timestamp) -> Result<Option<Instance>> {
        let call = self.trigger.call(&self.trigger.schedule.fire_at(fire));
        call.and_then(|call| identity_of(&call))
            .map_or(Ok(None), |(identity, _)| self.supervisor.repository.latest_instance(&identity))
    }

    fn handle_until(&mut self, time: Timestamp) -> Result<()> {
        self.supervisor.repository.handle_until(self.trigger.job.name, &self.key, time)?;
        self.handled_until = time;
        Ok(())
    }
}
