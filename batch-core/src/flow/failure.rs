use serde::{Deserialize, Serialize};

use crate::{BoxError, Counts, Error};

/// What a job returns, and what a step comes to in a job's body.
pub type JobResult<T = ()> = Result<T, Failure>;

/// Why a step or job failed, as a recovery route sees it. Any error or text converts into one.
///
/// ```
/// use batch_core::prelude::*;
///
/// let failure = Failure::from("the ledger does not balance");
/// assert_eq!(failure.to_string(), "the ledger does not balance");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The step that failed, unless the body itself did.
    pub step: Option<String>,
    /// The error, with its causes.
    pub message: String,
    /// What the step had committed.
    pub counts: Counts,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.step {
            Some(step) => write!(f, "step `{step}`: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { step: None, message: Error::wrap(error).to_string(), counts: Counts::default() }
    }
}
