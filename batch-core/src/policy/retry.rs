use std::time::Duration;

/// How often a failed call is made, and how long to wait in between.
///
/// A bare number of attempts converts into one.
///
/// ```
/// use batch_core::Retry;
/// use std::time::Duration;
///
/// const PATIENT: Retry = Retry::attempts(8).exponential(Duration::from_secs(1), Duration::from_secs(60));
/// const STEADY: Retry = Retry::attempts(3).fixed(Duration::from_millis(500));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    attempts: u32,
    first: Duration,
    cap: Duration,
    jitter: bool,
}

impl Retry {
    /// At most this many calls, the first included, with exponential waits from 100 ms up to 30 s.
    pub const fn attempts(attempts: u32) -> Self {
        Self {
            attempts,
            first: Duration::from_millis(100),
            cap: Duration::from_secs(30),
            jitter: true,
        }
    }

    /// Waits exactly this long each time.
    #[must_use]
    pub const fn fixed(self, wait: Duration) -> Self {
        Self { first: wait, cap: wait, jitter: false, ..self }
    }

    /// Doubles the wait from `first` up to `cap`. Jitter takes up to half off each wait, so that
    /// calls which failed together do not return together.
    #[must_use]
    pub const fn exponential(self, first: Duration, cap: Duration) -> Self {
        Self { first, cap, jitter: true, ..self }
    }

    /// The wait after this attempt, counted from 1, or `None` if it was the last.
    pub(crate) fn wait_after(&self, attempt: u32) -> Option<Duration> {
        let factor = 2u32.saturating_pow(attempt.saturating_sub(1));
        let wait = self.first.saturating_mul(factor).min(self.cap);
        let jitter = if self.jitter { (wait / 2).mul_f64(fastrand::f64()) } else { Duration::ZERO };
        (attempt < self.attempts).then(|| wait - jitter)
    }
}

impl From<u32> for Retry {
    fn from(attempts: u32) -> Self {
        Self::attempts(attempts)
    }
}

/// A [`Retry`] and the errors it applies to.
pub struct RetryRule<E> {
    pub(crate) retry: Retry,
    pub(crate) when: Box<dyn Fn(&E) -> bool + Send + Sync>,
}

impl<E> RetryRule<E> {
    /// Retries the errors for which `when` is true.
    pub fn new(retry: impl Into<Retry>, when: impl Fn(&E) -> bool + Send + Sync + 'static) -> Self {
        Self { retry: retry.into(), when: Box::new(when) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_cap_less_jitter() {
        let retry =
            Retry::attempts(100).exponential(Duration::from_secs(1), Duration::from_secs(5));
        for (attempt, full) in [(1, 1), (2, 2), (3, 4), (4, 5), (99, 5)] {
            let full = Duration::from_secs(full);
            assert!((full / 2..=full).contains(&retry.wait_after(attempt).unwrap()));
        }
        assert_eq!(retry.wait_after(100), None);
    }

    #[test]
    fn a_fixed_wait_has_no_jitter() {
        let wait = Duration::from_millis(70);
        assert_eq!(Retry::attempts(9).fixed(wait).wait_after(5), Some(wait));
    }
}
