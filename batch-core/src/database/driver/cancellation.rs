//! What a stop does to a call that waits for a database.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::model::Stop;

/// How long a call may last once a stop is requested, counted from the call's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Grace {
    /// Lets a step that is stopping write the chunk in hand.
    #[default]
    Short,
    /// For recording what is done, which is worth waiting for.
    Long,
}

/// Tells a driver when to cancel the call in hand.
#[derive(Clone, Debug, Default)]
pub struct Cancellation {
    stop: Stop,
    grace: Grace,
    /// Shared by all the connections of an execution to one database.
    stuck: Arc<AtomicBool>,
}

impl Cancellation {
    pub(crate) fn on(stop: &Stop) -> Self {
        Self { stop: stop.clone(), ..Self::default() }
    }

    pub(crate) fn with_grace(&self, grace: Grace) -> Self {
        Self { grace, ..self.clone() }
    }

    pub(crate) fn stop(&self) -> &Stop {
        &self.stop
    }

    /// The same for a lock's connection, which is needed until the stop is recorded.
    #[must_use]
    pub fn for_lock(&self) -> Self {
        self.with_grace(Grace::Long)
    }

    /// Fails once a stop is requested, with the error that a cancelled call returns.
    pub fn check(&self) -> crate::Result<()> {
        self.stop.check()
    }

    /// Whether a call that has lasted this long is to be cancelled.
    pub fn is_due(&self, lasted: Duration) -> bool {
        let grace = match self.grace {
            Grace::Long if !self.is_stuck() => Duration::from_secs(5),
            _ => Duration::from_millis(200),
        };
        let is_due = self.stop.is_requested() && lasted > grace;
        if is_due && self.grace == Grace::Long {
            self.note_stuck();
        }
        is_due
    }

    /// The database as a whole does not answer, so no later call is worth a long wait.
    pub fn note_stuck(&self) {
        self.stuck.store(true, Ordering::Relaxed);
    }

    /// Whether that has been noted, on any connection.
    pub fn is_stuck(&self) -> bool {
        self.stuck.load(Ordering::Relaxed)
    }
}
