//! Waiting for a server or a worker: said once, however many partitions wait.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use batch_core::{Error, ErrorKind, Result};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);

pub(crate) struct Outage {
    longest: Duration,
    current: Mutex<Option<Problem>>,
}

struct Problem {
    error: Error,
    since: Instant,
    said_at: Instant,
}

impl Outage {
    pub fn new(longest: Duration) -> Self {
        Self { longest, current: Mutex::default() }
    }

    /// Repeats the request while its errors are transient. The caller watches [`check`](Self::check).
    pub async fn wait_out<T>(&self, request: impl AsyncFn() -> Result<T>) -> Result<T> {
        loop {
            match request().await {
                Err(error) if error.kind() == ErrorKind::Transient => self.note(error),
                outcome => return outcome,
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    pub fn note(&self, error: Error) {
        let (mut current, now) = (locked(&self.current), Instant::now());
        let is_said = |known: &&Problem| {
            known.error.to_string() == error.to_string()
                && known.said_at.elapsed() < REMINDER_INTERVAL
        };
        if current.as_ref().filter(is_said).is_none() {
            tracing::warn!("{error}. Waiting, for up to {} s in all", self.longest.as_secs());
            let since = current.as_ref().map_or(now, |known| known.since);
            *current = Some(Problem { error, since, said_at: now });
        }
    }

    /// A worker was heard from.
    pub fn end(&self) {
        if locked(&self.current).take().is_some() {
            tracing::info!("Temporal and a worker answer, so the wait is over");
        }
    }

    /// Fails once the outage has held up work that began at `start` for too long.
    pub fn check(&self, start: Instant) -> Result<()> {
        match &*locked(&self.current) {
            Some(Problem { error, since, .. }) if start.max(*since).elapsed() >= self.longest => {
                Err(Error::new(error)
                    .context(format_args!("gave up after {} s", self.longest.as_secs())))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits until `check` fails. A stop is a bare flag, which can only be polled.
pub(crate) async fn until_fails(check: impl Fn() -> Result<()>) -> Error {
    loop {
        if let Err(error) = check() {
            return error;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
