//! The launcher's side: starts a workflow for each partition, and waits for it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use batch_core::item::Context;
use batch_core::remote::{Dispatcher, RemoteStep};
use batch_core::{Error, ErrorKind, Result};
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError,
};
use temporalio_client::{
    Client, RetryOptions, WorkflowExecutionInfo, WorkflowHandle, WorkflowIdConflictPolicy,
    WorkflowStartOptions,
};
use temporalio_workflow::workflows::WorkflowImplementation;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use crate::outage::{Outage, locked, until_fails};
use crate::server::{ANSWER_TIME, Server, runtime};
use crate::workflow::{Assignment, Attempt, Outcome, Partition};

/// Half of Temporal's limit for a message.
const LARGEST_STEP: usize = 1 << 20;
/// Each workflow of a partition numbers its attempts above those of the last. Temporal's limit on
/// the length of a history keeps it below this many.
const ATTEMPTS_PER_WORKFLOW: usize = 1 << 16;
const PING_INTERVAL: Duration = Duration::from_secs(2);

type Workflow = WorkflowHandle<Client, <Partition as WorkflowImplementation>::Run>;

pub(crate) struct Launcher {
    server: Server,
    client: OnceCell<Client>,
    outage: Outage,
    /// Held by the one partition that asks after the workers for all.
    pinger: tokio::sync::Mutex<()>,
    /// By execution, so that its later partitions do not each wait as long again.
    given_up: Mutex<HashMap<u64, Error>>,
}

impl Dispatcher for Launcher {
    fn dispatch(&self, step: &RemoteStep, context: &Context<'_>) -> Result<()> {
        check_size(step)?;
        let start = Instant::now();
        let may_go_on = || context.check_stop().and_then(|()| self.check_patience(step, start));
        runtime()?.block_on(async {
            let mut workflow = None;
            let error = tokio::select! {
                biased;
                error = until_fails(may_go_on) => error,
                outcome = self.see_through(step, &mut workflow) => return outcome,
            };
            if let Some(workflow) = workflow {
                self.recall(&workflow).await;
            }
            Err(error)
        })
    }

    fn capacity(&self) -> usize {
        self.server.settings.capacity.get()
    }
}

impl Launcher {
    pub fn new(server: Server) -> Self {
        Self {
            outage: Outage::new(server.settings.wait),
            server,
            client: OnceCell::new(),
            pinger: Default::default(),
            given_up: Mutex::default(),
        }
    }

    fn check_patience(&self, step: &RemoteStep, start: Instant) -> Result<()> {
        let mut given_up = locked(&self.given_up);
        if let Err(error) = self.outage.check(start) {
            given_up.insert(step.execution(), error);
        }
        given_up.get(&step.execution()).cloned().map_or(Ok(()), Err)
    }

    /// Keeps the workflow that it waits for in `current`.
    async fn see_through(&self, step: &RemoteStep, current: &mut Option<Workflow>) -> Result<()> {
        for number in (1..u32::MAX).step_by(ATTEMPTS_PER_WORKFLOW) {
            let first = Attempt { step: step.clone(), number };
            let (workflow, is_own) =
                self.outage.wait_out(async || self.start(&first).await).await?;
            if !is_own {
                tracing::info!("step {} is still with the workers, and is picked up", step.key());
            }
            let workflow = current.insert(workflow);
            let ending = tokio::select! {
                ending = self.ending(workflow) => ending,
                never = self.ask_after_workers(workflow) => match never {},
            };
            match ending {
                Some(outcome) if is_own || outcome.is_ok() => return outcome,
                // A workflow of an earlier execution may have been stopped or shut out by it.
                Some(_) => {}
                None => tracing::warn!(
                    "{} has forgotten step {}, which is sent again",
                    self.server,
                    step.key()
                ),
            }
        }
        Err(Error::new("its workflow keeps disappearing").context(&self.server))
    }

    /// Starts the partition's workflow (`true`), or finds the one that is running.
    async fn start(&self, first: &Attempt) -> Result<(Workflow, bool)> {
        let connect = || self.server.connect(RetryOptions::no_retries());
        let client = self.client.get_or_try_init(connect).await?;
        let settings = &self.server.settings;
        let id = format!("{}-{}", settings.task_queue, first.step.id());
        let options = WorkflowStartOptions::new(&settings.task_queue, &id)
            .id_conflict_policy(WorkflowIdConflictPolicy::Fail)
            .task_timeout(settings.heartbeat_timeout.min(2 * ANSWER_TIME))
            .build();
        let assignment =
            Assignment { first: first.clone(), heartbeat_timeout: settings.heartbeat_timeout };
        match self
            .server
            .in_time(client.start_workflow(Partition::run, assignment, options))
            .await?
        {
            Ok(workflow) => Ok((workflow, true)),
            Err(WorkflowStartError::AlreadyStarted { run_id, .. }) => {
                let running =
                    WorkflowExecutionInfo::builder().namespace(&settings.namespace).workflow_id(id);
                Ok((Workflow::new(client.clone(), running.maybe_run_id(run_id).build()), false))
            }
            Err(WorkflowStartError::Rpc(status)) => Err(self.server.explain(&status)),
            Err(other) => Err(Error::wrap(other).context(&self.server)),
        }
    }

    /// `None` if the server no longer knows the workflow.
    async fn ending(&self, workflow: &Workflow) -> Option<Result<()>> {
        loop {
            let error = match workflow.get_result(Default::default()).await {
                Ok(outcome) => {
                    self.outage.end();
                    return Some(match outcome {
                        Outcome::Completed => Ok(()),
                        Outcome::Failed { kind, message } => Err(Error::with_kind(kind, message)),
                    });
                }
                Err(WorkflowGetResultError::NotFound(_)) => return None,
                Err(WorkflowGetResultError::Rpc(status)) => self.server.explain(&status),
                Err(other) => Error::wrap(other).context(&self.server),
            };
            if error.kind() != ErrorKind::Transient {
                return Some(Err(error));
            }
            // A long poll may simply have run out. Whether there is an outage is for the ping to say.
            sleep(Duration::from_millis(500)).await;
        }
    }

    async fn ask_after_workers(&self, workflow: &Workflow) -> std::convert::Infallible {
        let _turn = self.pinger.lock().await;
        loop {
            sleep(PING_INTERVAL).await;
            match self.ping(workflow).await {
                Ok(()) => self.outage.end(),
                Err(error) => self.outage.note(error),
            }
        }
    }

    async fn ping(&self, workflow: &Workflow) -> Result<()> {
        if let Ok(Ok(_)) =
            timeout(ANSWER_TIME, workflow.query(Partition::ping, (), Default::default())).await
        {
            return Ok(());
        }
        let settings = &self.server.settings;
        Err(match self.server.in_time(workflow.describe(Default::default())).await? {
            Err(WorkflowInteractionError::Rpc(status)) => self.server.explain(&status),
            _ => Error::new(format!(
                "no worker answers on task queue `{}` in namespace `{}` of {}. Start one with this \
                 program's `worker` command",
                settings.task_queue, settings.namespace, self.server
            )),
        })
    }

    /// Lets a worker that has the partition commit its chunk, and leaves no workflow behind. Whatever
    /// fails here, the launcher goes on to shut the worker out.
    async fn recall(&self, workflow: &Workflow) {
        let cancel = async {
            let described = workflow.describe(Default::default()).await.ok()?;
            let activities = &described.raw().pending_activities;
            activities.iter().find(|activity| activity.last_started_time.is_some())?;
            workflow.cancel(Default::default()).await.ok()?;
            match workflow.get_result(Default::default()).await {
                Err(error) if !error.is_workflow_outcome() => None,
                _ => Some(()),
            }
        };
        let has_ended =
            timeout(self.server.settings.heartbeat_timeout, cancel).await == Ok(Some(()));
        if !has_ended {
            _ = timeout(ANSWER_TIME, workflow.terminate(Default::default())).await;
        }
    }
}

fn check_size(step: &RemoteStep) -> Result<()> {
    match serde_json::to_vec(step).map_err(Error::wrap)?.len() {
        0..=LARGEST_STEP => Ok(()),
        size => Err(Error::new(format!(
            "its arguments take {size} bytes, and a remote partition's may take 1 MiB. Pass a path or \
             a range of keys, and let the step read the data"
        ))),
    }
}
