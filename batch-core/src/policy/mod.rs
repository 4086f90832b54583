//! The rules that say which errors are skipped or retried.

mod call_error;
mod outage;
mod rate;
mod retry;
mod skip;

use crate::error::{Fault, StageError};
use crate::model::Stop;
use crate::{Error, ErrorKind, Result};
pub(crate) use call_error::{Allowance, CallError};
pub(crate) use outage::Outage;
pub(crate) use rate::Rate;
pub use retry::{Retry, RetryRule};
pub use skip::{Limit, SkipRule};

/// Makes the condition of a `skip` or `retry` from a pattern over the stage's error type.
///
/// ```
/// use batch_core::prelude::*;
///
/// let duplicates = SkipRule::new(10, when!(RecordError::Duplicate(_)));
/// let timeouts = SkipRule::<std::io::Error>::new(3, when!(e if e.kind() == std::io::ErrorKind::TimedOut));
/// ```
#[macro_export]
macro_rules! when {
    ($pattern:pat $(if $guard:expr)? $(,)?) => {
        |error| {
            #[deny(
                non_snake_case,
                reason = "no variant of this name is in scope, so it would match every error. Write `TheError::Variant`"
            )]
            #[allow(unreachable_patterns, clippy::match_like_matches_macro)]
            match error {
                $pattern $(if $guard)? => true,
                _ => false,
            }
        }
    };
}

/// Everything attached to one stage.
pub(crate) struct Policy<E> {
    /// Tells the stage from the others of its step, in what is stored.
    pub name: String,
    pub skips: Vec<SkipRule<E>>,
    pub retries: Vec<RetryRule<E>>,
    pub concurrency: Option<usize>,
    pub rate: Option<Rate>,
}

impl<E: StageError> Policy<E> {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            skips: Vec::new(),
            retries: Vec::new(),
            concurrency: None,
            rate: None,
        }
    }

    pub fn allowances(&self) -> Vec<Allowance> {
        (0..self.skips.len()).filter_map(|index| self.allowance(index)).collect()
    }

    fn allowance(&self, index: usize) -> Option<Allowance> {
        let limit = self.skips[index].limit;
        limit.allows(1).then(|| Allowance { rule: format!("{} {}", self.name, index + 1), limit })
    }

    /// Whether the step can go on after a failed call, which must then be undone.
    pub fn can_recover(&self) -> bool {
        self.skips.iter().any(|rule| rule.limit.allows(1)) || !self.retries.is_empty()
    }

    pub fn wait_for_turn(&self, stop: &Stop) -> Result<()> {
        self.rate.as_ref().map_or(Ok(()), |rate| rate.wait_for_turn(stop))
    }

    /// Shows the fault to the rules. Of each kind, the first that matches decides.
    #[cold]
    pub fn assess(&self, fault: Fault<E>) -> CallError {
        let (error, blames_record) = match fault {
            Fault::Record(error) => (error, true),
            Fault::Call(error) => (error, false),
            other => return other.into_error().into(),
        };
        let retry = self.retries.iter().find(|rule| (rule.when)(&error)).map(|rule| rule.retry);
        let skip = self.skips.iter().position(|rule| blames_record && (rule.when)(&error));
        let error = Error::wrap(error);
        if error.kind() != ErrorKind::Failed {
            return error.into();
        }
        CallError {
            error,
            blames_record,
            retry,
            skip: skip.and_then(|index| self.allowance(index)),
        }
    }
}
