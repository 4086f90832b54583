use super::{Limit, Retry};
use crate::Error;

/// A failed call, and what the rules allow after it.
pub(crate) struct CallError {
    pub error: Error,
    pub blames_record: bool,
    pub retry: Option<Retry>,
    pub skip: Option<Allowance>,
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self { error, blames_record: false, retry: None, skip: None }
    }
}

/// A skip rule's limit, and the name under which its use is counted.
#[derive(Clone)]
pub(crate) struct Allowance {
    pub rule: String,
    pub limit: Limit,
}
