//! One execution of a job: what its steps share, and what ends it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use serde_json::Value;

use super::accounts::Accounts;
use super::advice;
use super::body::CallContext;
use super::target::OpenDatabase;
use super::{Failure, Unit};
use crate::database::Database;
use crate::executor::TestHooks;
use crate::files::History;
use crate::item::Services;
use crate::listener::Listeners;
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
    pub hooks_by_step: HashMap<&'static str, TestHooks>,
    /// How the log words advice, if not in terms of the Rust API.
    pub wording: Option<fn(&Error) -> String>,
}

impl Setup {
    /// The error's text for the log, with its advice.
    pub fn worded(&self, error: &Error) -> String {
        self.wording.map_or_else(|| error.to_string(), |word| word(error))
    }
}

/// What the operator asked of this execution.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub afresh: bool,
    pub accepts_changes: bool,
    pub passes_pause: bool,
    pub reruns: Vec<String>,
    /// Stored steps, each with the call that is to have its work.
    pub carried_over: Vec<(String, String)>,
    pub left_behind: Vec<String>,
}

/// An execution that is recorded as begun.
pub(crate) struct Attempt {
    pub unit: Unit,
    pub arguments: Arguments,
    pub identity: String,
    pub instance: String,
    pub execution: u64,
    /// The instance has had no execution before, in any repository.
    pub is_first: bool,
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
    /// The keys of the steps that are to run again.
    pub(super) reruns: HashSet<String>,
    /// The latest instances that were given up for this one.
    pub(super) abandoned: Vec<String>,
    /// The databases that this execution has opened and checked.
    pub(super) targets: Mutex<Vec<Arc<OpenDatabase>>>,
    accounts: Mutex<Accounts>,
    /// A stop or a refusal. No recovery route can catch it: every later call gives it again.
    halt: OnceLock<Error>,
}

impl JobRun {
    /// Runs the body to its end.
    pub fn run(
        attempt: Attempt,
        setup: &Setup,
        repository: &Arc<Repository>,
        stop: &Stop,
        listeners: Listeners,
    ) -> Result<Value> {
        let mut histories = repository.step_histories(&attempt.instance)?;
        let named = attempt.options.reruns.iter().flat_map(|name| keys_named(&histories, name));
        let reruns: HashSet<_> = named.map(str::to_owned).collect();
        if !reruns.is_empty() {
            repository.ask_reruns(&attempt.instance, &reruns)?;
        }
        let in_targets = attempt.steps_in_targets(&setup.services, repository)?;
        let accounts = Accounts::open(&attempt, repository, &mut histories, &in_targets, &reruns)?;
        let run = Arc::new(Self {
            abandoned: repository.abandoned_before(&attempt.instance)?,
            files: super::files::history(&attempt, setup, repository, stop, listeners.clone()),
            attempt,
            setup: setup.clone(),
            repository: repository.clone(),
            stop: stop.clone(),
            histories,
            reruns,
            targets: Mutex::default(),
            accounts: accounts.into(),
            halt: OnceLock::new(),
        });
        run.run_body(listeners).map_err(|error| advice::on_end(&run, error))
    }

    fn run_body(self: &Arc<Self>, listeners: Listeners) -> Result<Value> {
        self.check_files_ahead()?;
        let outcome =
            CallContext::root(self, listeners).run_root(self.attempt.unit, &self.attempt.arguments);
        self.check_halt()?;
        let result = outcome.map_err(|failure| advice::on_failure(self, &failure))?;
        self.accounts().end(self)?;
        self.warn_of_unread_input()?;
        self.check_targets()?;
        Ok(result)
    }

    pub(super) fn accounts(&self) -> MutexGuard<'_, Accounts> {
        locked(&self.accounts)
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
}
