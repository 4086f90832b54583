//! The launcher's side: starts a workflow for each partition, and waits for it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use batch_core::item::Context;
use batch_core::remote::{Dispatcher, RemoteStep};
use batch_core::{Error, ErrorKind, Result};
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_client::{Client, RetryOptions, WorkflowExecutionInfo, WorkflowHandle};
use temporalio_common::data_converters::{
    DataConverter, SerializationContextData, WorkflowSerializationContext,
};
use temporalio_common::protos::temporal::api::common::v1::{Payloads, WorkflowType};
use temporalio_common::protos::temporal::api::enums::v1::WorkflowIdConflictPolicy;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::StartWorkflowExecutionRequest;
use temporalio_workflow::workflows::WorkflowImplementation;
use tokio::time::{sleep, timeout};

use crate::connections::{Connection, Connections};
use crate::outage::{Outage, locked, until_fails};
use crate::server::{ANSWER_TIME, Server, process_name, runtime};
use crate::workflow::{Assignment, Attempt, Outcome, Partition};

/// Half of Temporal's limit for a message.
const LARGEST_STEP: usize = 1 << 20;
/// Each workflow of a partition numbers its attempts above those of the last, which has had far fewer
/// than this many.
const ATTEMPTS_PER_WORKFLOW: usize = 1 << 16;
const PING_INTERVAL: Duration = Duration::from_secs(2);

type Workflow = WorkflowHandle<Client, <Partition as WorkflowImplementation>::Run>;

pub(crate) struct Launcher {
    server: Server,
    connections: Connections,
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
        let connection = self.connections.with_room();
        runtime()?.block_on(async {
            let mut workflow = None;
            let error = tokio::select! {
                biased;
                error = until_fails(may_go_on) => error,
                outcome = self.see_through(step, &connection, &mut workflow) => return outcome,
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
            connections: Connections::default(),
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
    async fn see_through(
        &self,
        step: &RemoteStep,
        connection: &Connection,
        current: &mut Option<Workflow>,
    ) -> Result<()> {
        for number in (1..u32::MAX).step_by(ATTEMPTS_PER_WORKFLOW) {
            let request = self.request_to_start(Attempt { step: step.clone(), number }).await?;
            let (workflow, is_own) =
                self.outage.wait_out(async || self.start(&request, connection).await).await?;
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

    /// The client's own way to start a workflow gives each try another request id. With one id, the
    /// server answers a try that follows a lost reply as it did the first.
    async fn request_to_start(&self, first: Attempt) -> Result<StartWorkflowExecutionRequest> {
        let settings = &self.server.settings;
        let workflow_id = format!("{}-{}", settings.task_queue, first.step.id());
        let assignment =
            Assignment { first, heartbeat_timeout: settings.heartbeat_timeout, lost: 0 };
        let context = SerializationContextData::Workflow(WorkflowSerializationContext::new());
        let payloads = DataConverter::default().to_payloads(&context, &assignment).await;
        Ok(StartWorkflowExecutionRequest {
            namespace: settings.namespace.clone(),
            workflow_id,
            workflow_type: Some(WorkflowType { name: Partition::name().to_owned() }),
            task_queue: Some(TaskQueue { name: settings.task_queue.clone(), ..Default::default() }),
            input: Some(Payloads { payloads: payloads.map_err(Error::wrap)? }),
            workflow_task_timeout: settings.heartbeat_timeout.min(2 * ANSWER_TIME).try_into().ok(),
            workflow_id_conflict_policy: WorkflowIdConflictPolicy::Fail.into(),
            identity: process_name(),
            request_id: uuid::Uuid::new_v4().to_string(),
            ..Default::default()
        })
    }

    /// Starts the partition's workflow (`true`), or finds the one that is running.
    async fn start(
        &self,
        request: &StartWorkflowExecutionRequest,
        connection: &Connection,
    ) -> Result<(Workflow, bool)> {
        let connect = || self.server.connect(RetryOptions::no_retries());
        let mut client = connection.get_or_try_init(connect).await?.clone();
        let starting = client.start_workflow_execution(request.clone().into_request());
        let is_own = match self.server.in_time(starting).await? {
            Ok(_) => true,
            Err(status) if status.code() == Code::AlreadyExists => false,
            Err(status) => return Err(self.server.explain(&status)),
        };
        // With no run id, so that it follows a workflow that continues as new.
        let latest = WorkflowExecutionInfo::builder()
            .namespace(&request.namespace)
            .workflow_id(&request.workflow_id);
        Ok((Workflow::new(client, latest.build()), is_own))
    }

    /// `None` if the server no longer knows the workflow.
    async fn ending(&self, workflow: &Workflow) -> Option<Result<()>> {
        loop {
            let error = match workflow.get_result(Default::default()).await {
                Ok(outcome) => {
                    self.outage.end();
                    return Some(match outcome {
                        Outcome::Completed => Ok(()),
                        Outcome::Failed(error) => Err(error),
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
