//! The time that schedules follow, which is the system's unless that has just jumped.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustix::time::{ClockId, clock_gettime};

/// A step of the system's clock up to this size is followed at once.
const SMALL_STEP: SignedDuration = SignedDuration::from_secs(60);
/// A larger one is believed once it has lasted this long.
const SETTLING: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Now {
    pub now: Timestamp,
    /// False while the system's clock and the time that has passed disagree.
    pub is_trusted: bool,
}

/// A fire that runs early finds no data, completes, and never runs again. One that runs late loses
/// nothing. So of two times in doubt, this gives the earlier.
pub(super) struct Clock {
    /// The last time that was believed, and the uptime then.
    trusted: (Timestamp, Duration),
    /// The uptime at which the latest jump was first seen, and its size.
    doubt: Option<(Duration, SignedDuration)>,
}

impl Clock {
    pub fn start() -> Self {
        Self { trusted: (Timestamp::now(), uptime()), doubt: None }
    }

    pub fn read(&mut self) -> Now {
        self.judge(Timestamp::now(), uptime())
    }

    fn judge(&mut self, system: Timestamp, uptime: Duration) -> Now {
        let passed = uptime.saturating_sub(self.trusted.1);
        let expected = self.trusted.0.checked_add(passed).unwrap_or(system);
        let jump = system.duration_since(expected);
        if jump.abs() > SMALL_STEP {
            // A further jump has to last its own hour.
            self.doubt.take_if(|(_, earlier)| (jump - *earlier).abs() > SMALL_STEP);
            let (since, _) = *self.doubt.get_or_insert_with(|| {
                tracing::warn!(
                    "the system's clock has jumped from {expected:.0} to {system:.0}. Schedules go by the \
                     earlier time for an hour. If the clock is right, restart the server to end the wait"
                );
                (uptime, jump)
            });
            if uptime.saturating_sub(since) < SETTLING {
                return Now { now: system.min(expected), is_trusted: false };
            }
        }
        if self.doubt.take().is_some() {
            tracing::info!("schedules follow the system's clock again");
        }
        self.trusted = (system, uptime);
        Now { now: system, is_trusted: true }
    }
}

/// Nobody can set it, and unlike `Instant` it counts the time spent suspended.
fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let time = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let time = clock_gettime(ClockId::Monotonic);
    time.try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 86_400;

    /// For each uptime and system time in seconds, the time that schedules go by.
    fn followed(readings: &[(u64, i64)]) -> Vec<i64> {
        let mut clock = Clock { trusted: Default::default(), doubt: None };
        let follow = |&(uptime, system): &(u64, i64)| {
            let system = Timestamp::from_second(system).unwrap();
            clock.judge(system, Duration::from_secs(uptime)).now.as_second()
        };
        readings.iter().map(follow).collect()
    }

    #[test]
    fn a_jump_ahead_that_is_taken_back_is_never_followed() {
        assert_eq!(
            followed(&[(10, 3 * DAY), (3000, 3 * DAY + 2990), (3001, 3001)]),
            [10, 3000, 3001]
        );
    }

    #[test]
    fn a_jump_ahead_that_lasts_is_followed_after_an_hour() {
        assert_eq!(followed(&[(10, DAY), (3610, DAY + 3600)]), [10, DAY + 3600]);
    }

    #[test]
    fn a_second_jump_does_not_inherit_the_hour_of_the_first() {
        assert_eq!(followed(&[(10, 310), (3610, 3 * DAY)]), [10, 3610]);
    }

    #[test]
    fn the_return_from_a_jump_back_is_no_jump() {
        assert_eq!(followed(&[(10, -DAY), (20, 20)]), [-DAY, 20]);
    }

    #[test]
    fn small_steps_are_followed_at_once() {
        assert_eq!(followed(&[(10, 60), (20, 120)]), [60, 120]);
    }
}
