//! Decides which of a step's two threads serializes the items.
//!
//! The reader's thread does, if it has time to spare. Otherwise the writer's would share the work
//! more evenly. But that must fetch every item from the other core's cache, which between some cores
//! costs more than the work, so both ways are tried.

use std::collections::VecDeque;
use std::time::Duration;

use super::batch::BatchInfo;
use crate::Error;
use crate::error::catching;
use crate::item::Preparer;

/// The batches of an experiment: enough for those of the other way to have come back.
const EXPERIMENT: u32 = 32;
/// The batches from one pair of experiments to the next. Threads move between cores, and inputs change.
const CYCLE: u32 = 16 * EXPERIMENT;
/// The last batches of an experiment, whose median counts.
const SAMPLES: usize = 9;

pub(super) struct Balancer<T> {
    preparer: Option<Preparer<T>>,
    batches: u32,
    /// How many of this cycle's batches had to wait for the writer.
    waits: u32,
    prepares: bool,
    /// The slower thread's time for a record, without and with preparing.
    costs: [VecDeque<Duration>; 2],
}

impl<T> Balancer<T> {
    pub fn new(preparer: Option<Preparer<T>>) -> Self {
        Self { preparer, batches: 0, waits: 0, prepares: false, costs: Default::default() }
    }

    /// Prepares the next batch's items if that is the way for now, and says whether it is.
    pub fn prepare(&mut self, items: &[T], info: &mut BatchInfo, has_waited: bool) -> bool {
        let (spent, Some(preparer)) = (info.prepared.take(), &mut self.preparer) else {
            return false;
        };
        self.waits = u32::from(has_waited) + if self.batches == 0 { 0 } else { self.waits };
        self.prepares = match self.batches {
            0 => true,
            EXPERIMENT => self.waits > EXPERIMENT / 3,
            batches if batches.is_multiple_of(EXPERIMENT) && !self.prepares => {
                // A near tie goes to the way that does not depend on where the threads run.
                median(&self.costs[1]) / 8 * 7 <= median(&self.costs[0])
            }
            _ => self.prepares,
        };
        self.batches = (self.batches + 1) % CYCLE;
        if self.prepares {
            // The write meets the same panic, and can say at which record.
            info.prepared = catching(|| Ok::<_, Error>(preparer(items, spent))).unwrap_or(None);
        }
        self.prepares
    }

    pub fn learn(&mut self, was_prepared: bool, slower_thread: Duration, records: u32) {
        let costs = &mut self.costs[usize::from(was_prepared)];
        costs.truncate(SAMPLES - 1);
        costs.push_front(slower_thread / records.max(1));
    }
}

/// A way that has not been measured counts as the slowest.
fn median(costs: &VecDeque<Duration>) -> Duration {
    let mut costs = Vec::from(costs.clone());
    costs.sort_unstable();
    costs.get(costs.len() / 2).copied().unwrap_or(Duration::MAX)
}
