use crate::{Counts, Error, Execution, SkippedRecord, Status};

/// How a run in a [`Test`](super::Test) ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// How it ended.
    pub status: Status,
    /// What the step or job returned, if it completed.
    pub result: Option<T>,
    /// Why it did not complete, with its causes. `None` after a crash too.
    pub error: Option<Error>,
    /// The counts of all its steps, over all runs of the instance.
    pub counts: Counts,
    /// The instance's skipped records.
    pub skips: Vec<SkippedRecord>,
    /// Its record, with each step's status and counts.
    pub execution: Execution,
}

impl<T> Outcome<T> {
    /// What the step or job returned.
    ///
    /// # Panics
    /// With the error, if it did not complete.
    #[track_caller]
    pub fn completed(self) -> T {
        let error = self.execution.error_with_advice().unwrap_or_default();
        let Some(result) = self.result else {
            panic!("expected COMPLETED, got {}: {error}", self.status)
        };
        result
    }

    /// The error's text, with its advice.
    ///
    /// # Panics
    /// If it did not fail.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_eq!(self.status, Status::Failed, "expected a failure");
        self.execution.error_with_advice().unwrap_or_default()
    }

    /// The names of the steps that this run started, in order. Those that had finished before are left out.
    pub fn steps_run(&self) -> Vec<&str> {
        let mut steps: Vec<_> = self
            .execution
            .steps
            .iter()
            .filter(|step| step.execution == self.execution.id)
            .collect();
        steps.sort_by_key(|step| step.started_at);
        steps.into_iter().map(|step| step.name.as_str()).collect()
    }
}
