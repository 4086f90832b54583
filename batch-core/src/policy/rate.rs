use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::Result;
use crate::model::Stop;
use crate::threads::locked;

/// Spaces calls evenly, across threads.
pub(crate) struct Rate {
    gap: Duration,
    next: Mutex<Instant>,
}

impl Rate {
    pub fn new(calls: u32, per: Duration) -> Self {
        Self { gap: per / calls.max(1), next: Mutex::new(Instant::now()) }
    }

    pub fn wait_for_turn(&self, stop: &Stop) -> Result<()> {
        let now = Instant::now();
        let mut next = locked(&self.next);
        let turn = now.max(*next);
        *next = turn + self.gap;
        drop(next);
        stop.sleep(turn - now)
    }
}
