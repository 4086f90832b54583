//! Functions that hear what a job does.

use std::sync::{Arc, Mutex};

use crate::error::{StageError, catching};
use crate::threads::locked;
use crate::{Error, Event, Result};

/// What a listener may return: nothing, or a `Result`.
#[diagnostic::on_unimplemented(
    message = "a listener returns nothing or `Result<(), E>`, not `{Self}`"
)]
pub trait Heard {
    #[doc(hidden)]
    fn into_result(self) -> Result<()>;
}

impl Heard for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl<E: StageError> Heard for Result<(), E> {
    fn into_result(self) -> Result<()> {
        self.map_err(Error::wrap)
    }
}

type Hear = dyn Fn(&Event<'_>) -> Result<()> + Send + Sync;

/// A function or closure that is told of each [`Event`].
#[derive(Clone)]
pub struct Listener(Arc<Hear>);

impl Listener {
    /// Wraps the function.
    pub fn new<R: Heard>(hear: impl Fn(&Event<'_>) -> R + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |event| hear(event).into_result()))
    }
}

/// The listeners in force at one place, outermost first, and the failures of all in the execution.
#[derive(Clone, Default)]
pub(crate) struct Listeners {
    all: Vec<Listener>,
    failures: Arc<Mutex<Vec<String>>>,
}

impl Listeners {
    /// A listener that fails on every chunk must not fill the repository.
    const MOST_FAILURES: usize = 20;

    pub fn joined_by(&self, more: Vec<Listener>) -> Self {
        let mut listeners = self.clone();
        listeners.all.extend(more);
        listeners
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn tell(&self, event: &Event<'_>) {
        for Listener(hear) in &self.all {
            if let Err(error) = catching(|| hear(event)) {
                let failure = format!("a listener failed on {}: {error}", event.subject());
                tracing::error!("{failure}");
                self.keep_warning(failure);
            }
        }
    }

    /// Has this stored with the execution.
    pub fn keep_warning(&self, warning: String) {
        let mut failures = locked(&self.failures);
        if failures.len() < Self::MOST_FAILURES && !failures.contains(&warning) {
            failures.push(warning);
        }
    }

    pub fn failures(&self) -> Vec<String> {
        locked(&self.failures).clone()
    }
}
