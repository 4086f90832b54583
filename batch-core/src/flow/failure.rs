use serde::{Deserialize, Serialize};

use crate::{BoxError, Counts, Error, ErrorKind};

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
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The step that failed, unless the body itself did.
    pub step: Option<String>,
    /// The error, with its causes.
    pub message: String,
    /// What the step had committed.
    pub counts: Counts,
    /// Only the execution in which it happened has this, so a job's body must not go by it.
    #[serde(skip)]
    pub(super) error: Option<Error>,
}

impl Failure {
    /// The error of a job that ends with this.
    pub(super) fn to_error(&self) -> Error {
        let error = self.error.clone().unwrap_or_else(|| Error::new(""));
        error.with_message(self).into_kind(ErrorKind::Failed)
    }
}

impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        (&self.step, &self.message, self.counts) == (&other.step, &other.message, other.counts)
    }
}

impl Eq for Failure {}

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
        let error = Error::from(error.into());
        let message = error.message().to_owned();
        Self { step: None, message, counts: Counts::default(), error: Some(error) }
    }
}
