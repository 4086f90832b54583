//! The worker: takes partitions from Temporal, and runs each on a thread of its own.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use batch_core::{App, Error, ErrorKind, Result};
use temporalio_client::{Client, RetryOptions};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::outage::{Outage, until_fails};
use crate::server::{HEARTBEAT_INTERVAL, Server, process_name, runtime};
use crate::workflow::{Attempt, Outcome, Partition};

/// As much as a step has when it runs in the launcher.
const STACK: usize = 8 << 20;
/// An error may quote a record of any size, and Temporal refuses a result of over 2 MB.
const LONGEST_MESSAGE: usize = 64 << 10;

pub(crate) fn run(
    server: &Server,
    app: &App,
    threads: NonZeroUsize,
    stop: Arc<AtomicBool>,
) -> Result<()> {
    app.check_worker()?;
    let check_stop = || match stop.load(Relaxed) {
        true => Err(Error::with_kind(ErrorKind::Stopped, "stopped on request")),
        false => Ok(()),
    };
    runtime()?.block_on(async {
        let (outage, start) = (Outage::new(server.settings.wait), Instant::now());
        let client = tokio::select! {
            client = outage.wait_out(async || server.connect(RetryOptions::default()).await) => client?,
            error = until_fails(|| outage.check(start)) => return Err(error),
            _ = until_fails(check_stop) => return Ok(()),
        };
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(Error::wrap)?;
        let partitions = Partitions { app: app.clone(), is_leaving: stop.clone() };
        let mut worker = build(&runtime, client, &server.settings.task_queue, threads, partitions)?;
        tracing::info!(
            "worker {} takes partitions, {threads} at a time, from task queue `{}` of {server}",
            process_name(),
            server.settings.task_queue
        );
        let shut_down = worker.shutdown_handle();
        let mut working = std::pin::pin!(worker.run());
        let outcome = tokio::select! {
            outcome = &mut working => outcome,
            _ = until_fails(check_stop) => {
                tracing::info!("the worker hands its partitions back, and ends");
                shut_down();
                working.await
            }
        };
        outcome.map_err(|error| Error::wrap(error).context(server))
    })
}

fn build(
    runtime: &Runtime,
    client: Client,
    task_queue: &str,
    threads: NonZeroUsize,
    partitions: Partitions,
) -> Result<Worker> {
    let slots = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(threads.get()))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(16))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(16))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build();
    let options = WorkerOptions::new(task_queue)
        .register_activities(partitions)
        .register_workflow::<Partition>()
        .map_err(Error::wrap)?
        .tuner(slots)
        // The default reads the whole program, for a checksum that nothing here uses.
        .deployment_options(WorkerDeploymentOptions::from_build_id(
            env!("CARGO_PKG_VERSION").into(),
        ))
        // A cached workflow's next task would wait for the worker that has it, which may be dead.
        .max_cached_workflows(0)
        // Each open poll of a frozen worker swallows a task until that times out.
        .workflow_task_poller_behavior(PollerBehavior::SimpleMaximum(2))
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(2))
        // A stop arrives in the reply to a heartbeat.
        .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
        .build();
    Worker::new(runtime, client, options).map_err(Error::wrap)
}

pub(crate) struct Partitions {
    app: App,
    is_leaving: Arc<AtomicBool>,
}

#[activities]
impl Partitions {
    /// `None` hands the partition back unfinished.
    #[activity(name = "batch-run")]
    pub(crate) async fn run(
        self: Arc<Self>,
        context: ActivityContext,
        attempt: Attempt,
    ) -> Result<Option<Outcome>, ActivityError> {
        let (key, start) = (attempt.step.key().to_owned(), Instant::now());
        tracing::info!("step {key} starts");
        let stop = Arc::new(AtomicBool::new(false));
        let (app, flag) = (self.app.clone(), stop.clone());
        let mut running =
            std::pin::pin!(on_thread(move || app.run_remote(&attempt.step, attempt.number, flag)));
        let outcome = loop {
            if context.is_cancelled() || self.is_leaving.load(Relaxed) {
                stop.store(true, Relaxed);
            }
            if let Ok(outcome) =
                tokio::time::timeout(Duration::from_millis(100), &mut running).await
            {
                break outcome;
            }
            // With no details to encode, this cannot fail.
            _ = context.record_heartbeat(()).await;
        };
        Ok(report(&key, start, outcome, stop.load(Relaxed)))
    }

    #[activity(name = "batch-revoke")]
    pub(crate) async fn revoke(
        self: Arc<Self>,
        _context: ActivityContext,
        attempt: Attempt,
    ) -> Result<(), ActivityError> {
        let key = attempt.step.key().to_owned();
        tracing::warn!("step {key} has lost its worker, and goes back to the queue");
        let revoke = move || self.app.revoke_remote(&attempt.step, attempt.number);
        if let Err(error) = on_thread(revoke).await {
            tracing::warn!("step {key} could not be taken from that worker yet: {error}");
        }
        Ok(())
    }
}

fn report(key: &str, start: Instant, outcome: Result<()>, was_stopped: bool) -> Option<Outcome> {
    let Err(error) = outcome else {
        tracing::info!("step {key} completed in {:.1?}", start.elapsed());
        return Some(Outcome::Completed);
    };
    match error.kind() {
        ErrorKind::Stopped if was_stopped => {
            tracing::info!("step {key} stopped");
            return None;
        }
        ErrorKind::Replaced => {
            tracing::warn!("step {key} was taken from this worker, which commits no more of it")
        }
        _ => tracing::warn!("step {key} failed: {}", error.message()),
    }
    let error = error.context(format_args!("on worker {}", process_name()));
    let message = error.message();
    let message = message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned();
    Some(Outcome::Failed(error.with_message(message)))
}

/// Not on one of the runtime's threads, where a step's own async code would find this runtime.
async fn on_thread(work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().name("batch-partition".into()).stack_size(STACK);
    thread.spawn(move || sender.send(work()))?;
    receiver.await.map_err(|_| Error::new("its thread panicked"))?
}
