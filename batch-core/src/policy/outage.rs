//! Waiting for a database to come back.

use std::time::{Duration, Instant};

use crate::model::Stop;
use crate::{Error, ErrorKind, Result, Retry};

const LONGEST_OUTAGE: Duration = Duration::from_secs(300);
const BACK_OFF: Retry =
    Retry::attempts(u32::MAX).exponential(Duration::from_millis(20), Duration::from_secs(2));

/// Tracks one outage. Make a new one after any progress.
#[derive(Default)]
pub(crate) struct Outage {
    since: Option<Instant>,
    attempts: u32,
}

impl Outage {
    /// Waits if trying again may help; otherwise returns the error.
    pub fn wait_out(&mut self, error: Error, stop: &Stop) -> Result<()> {
        if error.kind() != ErrorKind::Transient {
            return Err(error);
        }
        if self.since.get_or_insert_with(Instant::now).elapsed() > LONGEST_OUTAGE {
            return Err(error.context(format_args!("gave up after {} s", LONGEST_OUTAGE.as_secs())));
        }
        self.attempts += 1;
        if self.attempts.is_power_of_two() {
            tracing::warn!("{error}; trying again");
        }
        // One more try costs nothing, and lets a stop be recorded over a connection that had gone stale.
        if self.attempts == 1 {
            return Ok(());
        }
        stop.sleep(BACK_OFF.wait_after(self.attempts).unwrap_or_default())
    }
}
