//! The executions that a server has started, so that its shutdown can stop them and its next start
//! can resume them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use serde_json::Value;

use super::locks::job_lock_key;
use crate::database::Lock;
use crate::launch::Ended;
use crate::model::Stop;
use crate::threads::{self, locked};
use crate::{App, Error, ErrorKind, Launch, Repository, Result, Running, Status};

pub(crate) struct Supervisor {
    pub app: App,
    pub repository: Repository,
    pub shutdown: Stop,
    active: Mutex<Vec<Arc<ActiveRun>>>,
    ended: Condvar,
    /// Every queue looks at about the same moment, and would otherwise open a connection of its own.
    looking: Mutex<()>,
}

#[derive(Default)]
struct ActiveRun {
    /// Each run has its own, since an operator can stop just that one.
    stop: Stop,
    /// Whether the shutdown was the first to ask it to stop.
    is_interrupted: AtomicBool,
}

impl Supervisor {
    pub fn open(app: App) -> Result<Self> {
        let shutdown = Stop::default();
        let mut repository =
            Repository::open_or_create(&app.repository_location()?.stopped_by(&shutdown))?;
        // A page should say that the repository is away, and the scheduler tries again by itself.
        repository.give_up_at_once();
        Ok(Self {
            app,
            repository,
            shutdown,
            active: Mutex::default(),
            ended: Condvar::new(),
            looking: Mutex::default(),
        })
    }

    /// The right to launch this job, which one thread of all the servers has at a time.
    /// `None` also while the job is running, whoever started it.
    pub fn try_lock_job(&self, job: &str) -> Result<Option<Lock>> {
        let Some(lock) = self.repository.database().try_lock(&job_lock_key(job))? else {
            return Ok(None);
        };
        let unended = self.repository.unended(Some(job))?;
        Ok(unended.iter().all(|(.., status)| *status != Status::Running).then_some(lock))
    }

    /// The job's executions that crashed, or that a shutdown stopped, and that nothing has resumed.
    pub fn resumable(&self, job: &str) -> Result<Vec<u64>> {
        let _alone = locked(&self.looking);
        let unended = self.repository.unended(Some(job))?.into_iter();
        let crashed = unended.filter(|(.., status)| *status == Status::Crashed).map(|(id, ..)| id);
        Ok(crashed.chain(self.repository.interrupted(job)?).collect())
    }

    /// Runs to the end. An error means that the launch was refused, or its end not recorded.
    pub fn run(&self, launch: Launch<Value>, admitted: impl FnOnce(Result<u64>)) -> Result<()> {
        let run = Arc::new(ActiveRun::default());
        {
            let mut active = locked(&self.active);
            self.shutdown.check()?;
            active.push(run.clone());
        }
        let running = Running::<Value>::spawn(self.app.clone(), launch.request, run.stop.clone());
        admitted(running.id());
        let outcome = running.join().and_then(|ended| self.record_end(&run, ended));
        locked(&self.active).retain(|other| !Arc::ptr_eq(other, &run));
        self.ended.notify_all();
        outcome
    }

    fn record_end(&self, run: &ActiveRun, Ended { execution, outcome }: Ended) -> Result<()> {
        let (job, id, status) = (&execution.job, execution.id, execution.status);
        let _span = tracing::info_span!("job", %job, execution = id).entered();
        match outcome {
            Err(error) if status == Status::Failed => {
                let error = self.app.setup.worded(&error);
                tracing::error!("job {job} FAILED (execution {id}): {error}")
            }
            _ => tracing::info!("job {job} {status} (execution {id})"),
        }
        if status == Status::Stopped && run.is_interrupted.load(Ordering::SeqCst) {
            self.repository.note_interruption(id)?;
        }
        Ok(())
    }

    /// Starts what an operator asked for, and returns as soon as the execution has its id.
    pub fn start(self: &Arc<Self>, job: &str, launch: Launch<Value>) -> Result<u64> {
        let busy = || {
            let message =
                format!("`{job}` is running, and the runs of a scheduled job do not overlap");
            Error::with_kind(ErrorKind::AlreadyRunning, message)
        };
        let is_scheduled = self.app.schedules_of(job).next().is_some();
        let lock = is_scheduled.then(|| self.try_lock_job(job)?.ok_or_else(busy)).transpose()?;
        let (supervisor, (sender, receiver)) = (self.clone(), std::sync::mpsc::channel());
        threads::builder("batch-run").spawn(move || {
            let mut was_admitted = false;
            let outcome = supervisor.run(launch, |id| {
                // From here on, the running execution keeps the other launches away.
                drop(lock);
                was_admitted = id.is_ok();
                _ = sender.send(id);
            });
            if let (true, Err(error)) = (was_admitted, outcome) {
                tracing::error!("{}", supervisor.app.setup.worded(&error));
            }
        })?;
        receiver
            .recv()
            .map_err(|_| Error::with_kind(ErrorKind::Stopped, "the server is shutting down"))?
    }

    /// Refuses further runs, stops those under way and waits for them.
    pub fn shut_down(&self) {
        let active = locked(&self.active);
        self.shutdown.request();
        for run in active.iter().filter(|run| !run.stop.is_requested()) {
            run.is_interrupted.store(true, Ordering::SeqCst);
            run.stop.request();
        }
        drop(
            self.ended
                .wait_while(active, |active| !active.is_empty())
                .unwrap_or_else(PoisonError::into_inner),
        );
    }
}
