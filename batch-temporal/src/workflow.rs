//! The workflow of one partition: it hands the partition out until a worker sees it through.
//!
//! Temporal replays running workflows with whatever code a worker has. So a change to what this one
//! does, or to its messages, needs a patch marker or a new workflow name.

use std::time::Duration;

use batch_core::Error;
use batch_core::remote::RemoteStep;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, LocalActivityOptions, WorkflowContext,
    WorkflowContextView, WorkflowResult, WorkflowTermination,
};

use crate::server::ANSWER_TIME;
use crate::worker::Partitions;

/// A partition that ends its process, say for want of memory, must not go round the workers for ever.
const MOST_LOST_WORKERS: u32 = 10;
/// Temporal insists on a limit. It is the heartbeat that notices a lost worker.
const LONGEST_RUN: Duration = Duration::from_secs(365 * 86_400);

#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub first: Attempt,
    pub heartbeat_timeout: Duration,
    /// The workers that were lost before the workflow continued as new.
    #[serde(default)]
    pub lost: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub step: RemoteStep,
    pub number: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Outcome {
    Completed,
    Failed(Error),
}

#[workflow]
#[derive(Default)]
pub(crate) struct Partition;

#[workflow_methods]
impl Partition {
    /// It retries by itself, not by a retry policy, so as to revoke a lost attempt before the next
    /// is queued. That is a local activity, which needs no free thread on any worker.
    #[run(name = "batch-partition")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        assignment: Assignment,
    ) -> WorkflowResult<Outcome> {
        let Assignment { first: mut attempt, heartbeat_timeout, mut lost } = assignment;
        while lost < MOST_LOST_WORKERS {
            let options = running(heartbeat_timeout);
            match ctx.execute_activity(Partitions::run, attempt.clone(), options).await {
                Ok(Some(outcome)) => return Ok(outcome),
                _ if ctx.cancellation_token().is_cancelled() => {
                    return Err(WorkflowTermination::cancelled());
                }
                Ok(None) => {}
                Err(_) => {
                    lost += 1;
                    attempt.number += 1;
                    // If this fails, the next attempt still takes the partition over.
                    _ = ctx
                        .execute_local_activity(Partitions::revoke, attempt.clone(), revoking())
                        .await;
                }
            }
            attempt.number += 1;
            // Each attempt adds the arguments to the history, whose size has a limit.
            if ctx.continue_as_new_suggested() && ctx.patched("continue-as-new") {
                let rest = Assignment { first: attempt.clone(), heartbeat_timeout, lost };
                ctx.continue_as_new(rest, Default::default())?;
            }
        }
        let message = format!(
            "{lost} workers were lost while they ran it. See their logs: it may be what ends them"
        );
        Ok(Outcome::Failed(Error::new(message)))
    }

    /// Only a live worker can answer, and it does so even when all its threads are busy.
    #[query]
    pub(crate) fn ping(&self, _ctx: &WorkflowContextView) -> bool {
        true
    }
}

fn running(heartbeat_timeout: Duration) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_RUN)
        .heartbeat_timeout(heartbeat_timeout)
        .retry_policy(once())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .build()
}

fn revoking() -> LocalActivityOptions {
    LocalActivityOptions::builder().start_to_close_timeout(ANSWER_TIME).retry_policy(once()).build()
}

fn once() -> RetryPolicy {
    RetryPolicy::builder().maximum_attempts(1).build()
}
