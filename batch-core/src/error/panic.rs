//! Turning a panic in user code into an error.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Error;

/// Whatever the panic left half-changed is dropped with the failed step, so unwinding is safe.
#[inline]
pub(crate) fn catching<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(describe(&*payload).into()))
}

fn describe(payload: &(dyn std::any::Any + Send)) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
    Error::new(format!("panicked: {}", message.unwrap_or("(no message)")))
}
