use std::any::TypeId;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Finished, Launch, Running};
use crate::database::Database;
use crate::flow::{Job, JobDefinition, Setup, Unit};
use crate::item::Stored;
use crate::listener::{Heard, Listener};
use crate::remote::Dispatcher;
use crate::repository::{Instance, Ledger};
use crate::{Error, ErrorKind, Event, Plugin, Repository, Result, Status};

/// A program's jobs, and what they run with.
///
/// [`run`](Self::run) makes it a command line. [`launch`](Self::launch) and [`start`](Self::start)
/// run a job from Rust.
///
/// ```
/// use batch_core::prelude::*;
///
/// #[step]
/// fn double(number: u32) -> u32 {
///     number * 2
/// }
///
/// #[job]
/// fn calculate(number: u32) -> JobResult<u32> {
///     let doubled = double(number)?;
///     Ok(doubled)
/// }
///
/// let app = App::new().job::<calculate>().repository(Database::in_memory());
/// assert_eq!(app.launch(calculate::with(21))?.result, 42);
/// # Ok::<(), batch_core::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct App {
    pub(crate) jobs: Vec<&'static JobDefinition>,
    pub(crate) setup: Setup,
    pub(crate) listeners: Vec<Listener>,
    #[cfg(feature = "serve")]
    pub(crate) triggers: Vec<crate::flow::Trigger>,
    repository: Option<Database>,
    database: Option<Database>,
}

impl App {
    /// An app with no jobs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a job. The jobs that it calls need not be added.
    pub fn job<J: Job>(mut self) -> Self {
        #[cfg(feature = "serve")]
        if self.jobs.iter().all(|known| known.path != J::JOB.path) {
            self.triggers.extend(J::trigger());
        }
        self.add_job(J::JOB);
        self
    }

    pub(crate) fn add_job(&mut self, job: &'static JobDefinition) {
        if !self.jobs.iter().any(|known| known.path == job.path) {
            self.jobs.push(job);
        }
    }

    /// Provides the value for every `#[resource]` parameter of this type.
    pub fn resource<R: Send + Sync + 'static>(mut self, resource: R) -> Self {
        Arc::make_mut(&mut self.setup.services)
            .resources
            .insert(TypeId::of::<R>(), Arc::new(resource));
        self
    }

    /// Adds databases, stores and formats, which every job can then name by URL or by extension.
    pub fn plugin(mut self, plugin: Plugin) -> Self {
        Arc::make_mut(&mut self.setup.services).plugins.extend(plugin);
        self
    }

    /// Sets the repository, in place of `BATCH_REPOSITORY` or `batch.db`. On the command line, the
    /// variable and `--repository` override this.
    pub fn repository(self, database: Database) -> Self {
        Self { repository: Some(database), ..self }
    }

    /// Sets the steps' database, in place of `BATCH_DATABASE` or the repository's. On the command
    /// line, the variable and `--database` override this.
    pub fn database(self, database: Database) -> Self {
        Self { database: Some(database), ..self }
    }

    /// Names a database for `#[step(database = "name")]`. `BATCH_DATABASE_<NAME>` overrides it.
    pub fn named_database(mut self, name: &str, database: Database) -> Self {
        Arc::make_mut(&mut self.setup.services).databases.insert(name.to_owned(), database);
        self
    }

    /// Adds a function that hears every [`Event`] of every job.
    pub fn listener<R: Heard>(
        mut self,
        hear: impl Fn(&Event<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        self.listeners.push(Listener::new(hear));
        self
    }

    /// Has partitions run elsewhere.
    pub fn dispatcher(mut self, dispatcher: impl Dispatcher + 'static) -> Self {
        self.setup.dispatcher = Some(Arc::new(dispatcher));
        self
    }

    /// Starts or resumes an instance, and waits for it. Anything short of completion is an error,
    /// whose [`kind`](Error::kind) tells a stop or a refusal from a failure.
    pub fn launch<T: Stored>(&self, launch: impl Into<Launch<T>>) -> Result<Finished<T>> {
        self.start(launch).wait()
    }

    /// Starts or resumes an instance on a thread of its own, and returns at once.
    pub fn start<T: Stored>(&self, launch: impl Into<Launch<T>>) -> Running<T> {
        Running::spawn(self.clone(), launch.into().request, Default::default())
    }

    /// Opens the repository, to read its history. It must exist.
    pub fn open_repository(&self) -> Result<Repository> {
        Repository::open(&self.repository_location()?)
    }

    /// Asks a running execution, of any process, to stop. It does not wait for that.
    pub fn stop(&self, execution: u64) -> Result<()> {
        let repository = self.open_repository()?;
        match repository.execution(execution)?.status {
            Status::Running => {
                repository.database().request_stop(&repository.instance_of(execution)?.identity)
            }
            status => {
                Err(Error::new(format!("execution {execution} is not running: it is {status}")))
            }
        }
    }

    /// Gives up the execution's unfinished instance, so that the next launch starts afresh.
    /// What it has written stays.
    pub fn abandon(&self, execution: u64) -> Result<()> {
        let repository = self.open_repository()?;
        let Some(_lock) =
            repository.database().try_lock(&repository.instance_of(execution)?.identity)?
        else {
            let message =
                format!("the instance of execution {execution} is running. Stop it first");
            return Err(Error::with_kind(ErrorKind::AlreadyRunning, message));
        };
        match repository.instance_of(execution)? {
            instance if instance.status == Status::Completed => Err(Error::with_kind(
                ErrorKind::AlreadyComplete,
                format!(
                    "the instance of execution {execution} has completed, so there is nothing to give up"
                ),
            )),
            instance => {
                self.recall_partitions(&repository, &instance, |job| self.job_named(job))?;
                if instance.status == Status::Running {
                    self.shut_out(&repository.execution(execution)?.job, &instance)?;
                }
                repository.abandon_instance(&instance)
            }
        }
    }

    /// An owner that has lost its lock may only be frozen.
    fn shut_out(&self, job: &str, instance: &Instance) -> Result<()> {
        let Ok(job) = self.job_named(job) else { return Ok(()) };
        for database in Unit::Job(job).databases(&self.database_location()?, &self.setup.services) {
            match Ledger::open_if_exists(&database) {
                Ok(Some(ledger)) => ledger.shut_out(&instance.identity, &instance.id)?,
                Ok(None) => {}
                // A database that is gone for good is a reason to give up.
                Err(error) => tracing::warn!(
                    "{error}. If the instance's process is only frozen, it may still write there"
                ),
            }
        }
        Ok(())
    }

    /// Removes the executions, checkpoints and skips of completed and abandoned instances that last
    /// ran longer ago than this, and returns the number of those instances. They still never run again.
    pub fn prune(&self, older_than: Duration) -> Result<u64> {
        let default = self.database_location()?;
        let mut targets = vec![default.clone()];
        for job in &self.jobs {
            let mut named = Unit::Job(job).databases(&default, &self.setup.services);
            named.retain(|database| !targets.contains(database));
            targets.append(&mut named);
        }
        let before =
            Timestamp::now().checked_sub(older_than).unwrap_or_default().max(Timestamp::UNIX_EPOCH);
        self.open_repository()?.prune(before, &targets)
    }

    pub(crate) fn repository_location(&self) -> Result<Database> {
        Ok(self
            .located(&self.repository, "BATCH_REPOSITORY")?
            .unwrap_or_else(|| Database::sqlite("batch.db")))
    }

    pub(crate) fn database_location(&self) -> Result<Database> {
        self.given_database()?.map_or_else(|| self.repository_location(), Ok)
    }

    pub(super) fn given_database(&self) -> Result<Option<Database>> {
        self.located(&self.database, "BATCH_DATABASE")
    }

    fn located(&self, given: &Option<Database>, variable: &str) -> Result<Option<Database>> {
        match (given, std::env::var(variable)) {
            (None, Ok(address)) => self.database_at(&address, variable).map(Some),
            _ => Ok(given.clone()),
        }
    }

    /// `origin` is the option or variable that gave the address.
    pub(crate) fn database_at(&self, address: &str, origin: &str) -> Result<Database> {
        self.setup.services.plugins.databases.open(address).map_err(|error| error.context(origin))
    }

    pub(crate) fn job_named(&self, name: &str) -> Result<&'static JobDefinition> {
        let found = self.jobs.iter().copied().find(|job| job.name == name);
        found.ok_or_else(|| {
            let known: Vec<_> = self.jobs.iter().map(|job| format!("`{}`", job.name)).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            Error::usage(format!("this program has no job `{name}`. It has {known}"))
        })
    }
}
