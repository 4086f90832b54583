use std::time::Duration;

use super::{Counts, Execution, SkippedRecord, Stage, Status};
use crate::Error;

/// What a listener is told.
///
/// Listeners of the `App` hear an event first, then those of the job, then those of the step.
/// `Retrying` comes at once, on the thread that made the call. A chunk's other events come after its
/// commit, so they never describe work that is rolled back: `ItemFailed` and `Skipped` for each
/// skip, then `ChunkCommitted`. A listener that fails does not change the job's outcome: the
/// failure is logged and kept in [`Execution::warnings`], and the other listeners still run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Event<'a> {
    /// An execution of this job has begun.
    #[non_exhaustive]
    JobStarted { job: &'a str, execution: u64 },
    /// The execution has ended, and is recorded.
    #[non_exhaustive]
    JobFinished { execution: &'a Execution },
    /// A step is about to run. One that finished in an earlier execution is not announced.
    #[non_exhaustive]
    StepStarted { step: &'a str },
    /// A step has ended with this status; its counts cover the whole instance.
    #[non_exhaustive]
    StepFinished { step: &'a str, status: Status, counts: Counts, error: Option<&'a Error> },
    /// A chunk with these counts of its own is committed.
    #[non_exhaustive]
    ChunkCommitted { step: &'a str, counts: Counts },
    /// A call failed and will not be tried again: its item is skipped, or fails the step.
    #[non_exhaustive]
    ItemFailed { step: &'a str, stage: Stage, error: &'a Error },
    /// This attempt at a call, counted from 1, failed. The next one follows after the wait.
    #[non_exhaustive]
    Retrying { step: &'a str, stage: Stage, attempt: u32, wait: Duration, error: &'a Error },
    /// A skip is committed.
    #[non_exhaustive]
    Skipped { record: &'a SkippedRecord },
}

impl Event<'_> {
    pub(crate) fn subject(&self) -> String {
        match self {
            Self::JobStarted { job, .. } => format!("the start of job `{job}`"),
            Self::JobFinished { execution } => format!("the end of job `{}`", execution.job),
            Self::StepStarted { step } => format!("the start of step `{step}`"),
            Self::StepFinished { step, .. } => format!("the end of step `{step}`"),
            Self::ChunkCommitted { step, .. } => format!("a chunk of step `{step}`"),
            Self::ItemFailed { step, .. } => format!("a failed item of step `{step}`"),
            Self::Retrying { step, .. } => format!("a retry in step `{step}`"),
            Self::Skipped { record } => format!("a skip in step `{}`", record.step),
        }
    }
}
