use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Arguments, Counts};
use crate::error::{Advice, explain};

/// How an execution of a job or step stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Status {
    /// A live process is working on it.
    Running,
    /// It ran to its end.
    Completed,
    /// It failed, or a restart was refused.
    Failed,
    /// It was stopped, or reached `pause()`.
    Stopped,
    /// Its process died.
    Crashed,
    /// An operator gave its instance up.
    Abandoned,
}

impl Status {
    /// The status of work that has ended with this error, or with none.
    pub(crate) fn after(error: Option<&crate::Error>) -> Self {
        match error.map(crate::Error::kind) {
            None => Self::Completed,
            Some(crate::ErrorKind::Stopped) => Self::Stopped,
            Some(_) => Self::Failed,
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One attempt at a job instance.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Execution {
    /// Increases with each execution in a repository.
    pub id: u64,
    /// The job's name.
    pub job: String,
    /// The UUID that all executions of the instance share.
    pub instance: String,
    /// How it stands.
    pub status: Status,
    /// All its parameters, identifying or not.
    pub parameters: Arguments,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended, unless it is running or crashed.
    pub ended_at: Option<Timestamp>,
    /// Why it did not complete.
    pub error: Option<String>,
    /// The ways on from `error`.
    pub advice: Vec<Advice>,
    /// The failures of listeners.
    pub warnings: Vec<String>,
    /// The instance's steps as they stood at the end of this execution, in the order first started.
    pub steps: Vec<StepExecution>,
}

impl Execution {
    /// `error` and `advice` in one line, as an [`Error`](crate::Error) displays them.
    pub fn error_with_advice(&self) -> Option<String> {
        Some(explain(self.error.as_ref()?, &self.advice, Advice::to_string))
    }

    /// The step of this name, in snake or kebab case.
    pub fn step(&self, name: &str) -> Option<&StepExecution> {
        self.steps.iter().find(|step| step.name == name || step.name == name.replace('_', "-"))
    }

    /// The counts of all its steps, added up.
    pub fn counts(&self) -> Counts {
        self.steps.iter().map(|step| step.counts).sum()
    }
}

/// The latest attempt at one step of an instance.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StepExecution {
    /// Unique in the instance: `load`, `load#2` for a second call, `load[a.csv]` for a round or
    /// partition, `child/load` in a nested job.
    pub name: String,
    /// Its node in the job's graph: the name without rounds and partitions.
    pub site: String,
    /// The execution that made this attempt.
    pub execution: u64,
    /// How it stands.
    pub status: Status,
    /// What it has committed, over all attempts.
    #[serde(flatten)]
    pub counts: Counts,
    /// The share of its input that is committed, from 0 to 1, while it runs and if the reader knows.
    pub progress: Option<f64>,
    /// When this attempt began.
    pub started_at: Timestamp,
    /// When this attempt ended.
    pub ended_at: Option<Timestamp>,
    /// Why it did not complete.
    pub error: Option<String>,
}
