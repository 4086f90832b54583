//! One execution of a job: what its steps share, and what ends it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use super::advice;
use super::body::Place;
use super::graph::Graph;
use super::target::Entered;
use super::{Failure, Unit};
use crate::database::Database;
use crate::executor::Trial;
use crate::files::History;
use crate::item::Services;
use crate::listener::Audience;
use crate::model::{Arguments, Stop};
use crate::remote::Dispatcher;
use crate::repository::{StepAddress, StepHistory, keys_named};
use crate::threads::locked;
use crate::{Error, ErrorKind, Repository, Result};

/// What the `App` gives to every execution.
#[derive(Clone, Default)]
pub(crate) struct Setup {
    pub services: Arc<Services>,
    pub dispatcher: Option<Arc<dyn Dispatcher>>,
    pub is_test: bool,
    /// By the step's path.
    pub trials: HashMap<&'static str, Trial>,
}

/// What the operator asked of this execution.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub afresh: bool,
    pub accepts_changes: bool,
    pub passes_pause: bool,
    pub reruns: Vec<String>,
}

/// An execution that is recorded as begun.
pub(crate) struct Attempt {
    pub unit: Unit,
    pub arguments: Arguments,
    pub identity: String,
    pub instance: String,
    pub execution: u64,
    pub options: Options,
    /// The database of the steps that name no other.
    pub database: Database,
}

pub(crate) struct JobRun {
    pub(super) attempt: Attempt,
    pub(super) setup: Setup,
    pub(super) repository: Arc<Repository>,
    pub(super) stop: Stop,
    pub(super) files: Arc<History>,
    pub(super) histories: HashMap<String, StepHistory>,
    /// The keys of the steps that `--rerun` names.
    pub(super) reruns: HashSet<String>,
    /// The latest instances that were given up for this one.
    pub(super) abandoned: Vec<String>,
    /// The databases that this execution has opened and checked.
    pub(super) targets: Mutex<Vec<Arc<Entered>>>,
    /// The site of each half-done step that the body has not come to yet, by key.
    half_done: Mutex<BTreeMap<String, String>>,
    /// The sites from which every half-done step is within reach. That stays true, as they only get fewer.
    checked_sites: Mutex<HashSet<String>>,
    /// A stop or a refusal. No recovery route can catch it: every later call gives it again.
    halt: OnceLock<Error>,
}

impl JobRun {
    /// Runs the body to its end.
    pub fn run(
        attempt: Attempt,
        setup: Setup,
        repository: Arc<Repository>,
        stop: Stop,
        audience: Audience,
    ) -> Result<Value> {
        let histories = repository.step_histories(&attempt.instance)?;
        let named = attempt.options.reruns.iter().flat_map(|name| keys_named(&histories, name));
        let reruns: HashSet<_> = named.map(str::to_owned).collect();
        if !reruns.is_empty() {
            repository.ask_reruns(&attempt.instance, &reruns)?;
        }
        let half_done = histories.values().filter(|history| history.half_done);
        let half_done = Mutex::new(
            half_done.map(|history| (history.step.clone(), history.site.clone())).collect(),
        );
        let run = Arc::new(Self {
            abandoned: repository.abandoned_before(&attempt.instance)?,
            files: super::files::history(&attempt, &setup, &repository, &stop, audience.clone()),
            attempt,
            setup,
            repository,
            stop,
            histories,
            reruns,
            targets: Mutex::default(),
            half_done,
            checked_sites: Mutex::default(),
            halt: OnceLock::new(),
        });
        run.check_files_ahead()?;
        let outcome =
            Place::root(&run, audience).run_root(run.attempt.unit, &run.attempt.arguments);
        run.check_halt()?;
        let result = outcome.map_err(|failure| advice::on_failure(&run, &failure))?;
        run.refuse_to_leave(|_, _| true)?;
        run.warn_of_unread_input()?;
        run.check_targets()?;
        Ok(result)
    }

    pub(super) fn check_halt(&self) -> Result<()> {
        self.halt.get().cloned().map_or(Ok(()), Err)
    }

    pub(super) fn halt(&self, error: Error) -> Failure {
        if error.kind() == ErrorKind::Replaced {
            self.stop.request();
        }
        self.halt.get_or_init(|| error).clone().into()
    }

    pub(super) fn address(&self, key: &str, family: &str) -> StepAddress {
        let Attempt { unit, identity, instance, .. } = &self.attempt;
        let (job, step, family) = (unit.name().to_owned(), key.to_owned(), family.to_owned());
        StepAddress { job, identity: identity.clone(), instance: instance.clone(), step, family }
    }

    pub(super) fn arrive_at(&self, key: &str) {
        locked(&self.half_done).remove(key);
    }

    /// Refuses to start work at a site from which some half-done step cannot be reached.
    pub(super) fn check_route(&self, site: &str) -> Result<()> {
        let Unit::Job(job) = self.attempt.unit else { return Ok(()) };
        if locked(&self.half_done).is_empty() || locked(&self.checked_sites).contains(site) {
            return Ok(());
        }
        let graph = Graph::of(job);
        let ahead = graph.sites_from(site);
        self.refuse_to_leave(|_, site| !ahead.contains(site))?;
        locked(&self.checked_sites).insert(site.to_owned());
        Ok(())
    }

    /// Refuses to go on if `is_left`, given a key and a site, is true of a half-done step.
    pub(super) fn refuse_to_leave(&self, is_left: impl Fn(&str, &str) -> bool) -> Result<()> {
        let half_done = locked(&self.half_done);
        let left = half_done.iter().find(|(key, site)| is_left(key, site));
        let (Some((key, _)), false) = (left, self.attempt.options.accepts_changes) else {
            return Ok(());
        };
        let execution = self.attempt.execution;
        Err(Error::changed(format!(
            "step `{key}` has committed part of its work, and the job now takes a route that does not \
             finish it. Put the earlier parameters or code back; or leave it as it is with \
             `restart {execution} --accept-changes`; or give the instance up with `abandon {execution}`"
        )))
    }
}
