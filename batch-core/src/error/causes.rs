//! Walks a chain of causes, and finds the links that their wrappers hide.

use std::any::Any;
use std::cell::Cell;
use std::error::Error as StdError;

use super::{BoxError, Error};

pub(super) type Link = dyn StdError + 'static;

thread_local! {
    /// `Some` only during [`error_behind`].
    static PROBE: Cell<Option<Option<Error>>> = const { Cell::new(None) };
}

/// The `Error` that `link` is, or stands for.
///
/// `#[error(transparent)]` and `io::Error` keep what they wrap out of the chain, and a stop or an
/// outage must not be taken for a record's fault. They do pass a call of `source` on, which
/// [`answer_probe`] notices.
pub(super) fn error_behind(link: &Link) -> Option<Error> {
    PROBE.try_with(|probe| probe.set(Some(None))).ok()?;
    let _ = link.source();
    PROBE.take().flatten()
}

pub(super) fn answer_probe(error: &Error) {
    let answer = |earlier: Option<Error>| earlier.or_else(|| Some(error.clone()));
    let _ = PROBE.try_with(|probe| probe.set(probe.take().map(answer)));
}

pub(super) fn chain(first: &Link) -> impl Iterator<Item = &Link> {
    std::iter::successors(Some(first), |&link| link.source())
}

pub(super) fn downcast<E: StdError + 'static>(link: &Link) -> Option<&E> {
    link.downcast_ref().or_else(|| downcast(link.downcast_ref::<std::io::Error>()?.get_ref()?))
}

/// The box that `anyhow` itself converts to hides the type of its error.
pub(super) fn boxed<E: Into<BoxError> + 'static>(error: E) -> BoxError {
    let mut slot = Some(error);
    let any: &mut dyn Any = &mut slot;
    match any.downcast_mut::<Option<anyhow::Error>>().and_then(Option::take) {
        Some(error) => error.reallocate_into_boxed_dyn_error_without_backtrace(),
        None => slot.map_or_else(|| "".into(), Into::into),
    }
}
