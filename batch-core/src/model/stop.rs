use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// A request to stop. It is a bare flag so that a signal handler can raise it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl From<Arc<AtomicBool>> for Stop {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

impl Stop {
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.0)
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.checker()()
    }

    /// `check` for a loop over items, which then need not look the flag up each time.
    #[inline]
    pub fn checker(&self) -> impl Fn() -> Result<()> {
        let flag = &*self.0;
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
