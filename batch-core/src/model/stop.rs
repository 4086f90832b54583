use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// Word of a stop, for code that waits where it has no [`Context`](crate::item::Context), such as
/// an `io::Read` or another thread. See [`Context::stop`](crate::item::Context::stop).
#[derive(Clone, Debug, Default)]
pub struct Stop {
    /// A bare flag, so that a signal handler can raise it.
    flag: Arc<AtomicBool>,
    other: Option<Arc<AtomicBool>>,
}

impl From<Arc<AtomicBool>> for Stop {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self { flag, other: None }
    }
}

impl Stop {
    pub(crate) fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.flag)
    }

    /// A stop that is requested when either of the two is.
    pub(crate) fn or(&self, other: &Self) -> Self {
        Self { flag: self.flag(), other: Some(other.flag()) }
    }

    pub(crate) fn request(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    /// Whether it is time to give up.
    #[inline]
    pub fn is_requested(&self) -> bool {
        std::iter::once(&self.flag).chain(&self.other).any(|flag| flag.load(Ordering::Relaxed))
    }

    /// Fails if it is time to give up. A wait calls this several times a second, with `?`.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::stopped()) } else { Ok(()) }
    }

    /// `check` for a loop over items, which then need not look the flag up each time. It ignores `or`.
    #[inline]
    pub(crate) fn checker(&self) -> impl Fn() -> Result<()> {
        let flag = &*self.flag;
        move || {
            if flag.load(Ordering::Relaxed) {
                std::hint::cold_path();
                return Err(Error::stopped());
            }
            Ok(())
        }
    }

    /// Sleeps, but fails as soon as a stop is requested.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        const POLL: Duration = Duration::from_millis(20);
        let start = Instant::now();
        loop {
            self.check()?;
            match duration.checked_sub(start.elapsed()) {
                Some(left) if !left.is_zero() => std::thread::sleep(left.min(POLL)),
                _ => return Ok(()),
            }
        }
    }
}
