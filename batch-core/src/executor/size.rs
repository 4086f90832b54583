//! How much memory the items in hand may take, and what to assume of an item that cannot say.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Once the reader or a processor has made this many bytes of items, it passes them on, also in the
/// middle of a chunk.
pub(super) const PART: usize = 6 << 20;
/// What the executor itself keeps for a record.
pub(super) const BOOKKEEPING: usize = 64;

/// The size of a processor's items, where their type hides what they own.
///
/// It is learned from how much memory a thread takes from the system while it makes them. That shows
/// only until freed memory is reused, so the estimate never falls.
#[derive(Default)]
pub(super) struct Estimate(AtomicUsize);

/// One thread's part in an [`Estimate`].
#[derive(Default)]
pub(super) struct Sampler {
    items: usize,
    /// Where the current measurement began, in items and in memory.
    start: Option<(usize, Memory)>,
    /// The bytes for an item by the measurement before.
    last: usize,
}

impl Estimate {
    const LEAST: usize = 1024;
    /// Memory is looked at after 1, 2, 4, … items, and then each time that this many are made.
    const STRIDE: usize = 128;
    /// A measurement ends with this much growth, which is more than the system's counts are off by.
    const GROWTH: usize = 256 << 10;

    /// The size of the item that this thread has just made.
    #[inline]
    pub fn next(&self, sampler: &mut Sampler) -> usize {
        sampler.items += 1;
        if sampler.items.is_power_of_two() || sampler.items.is_multiple_of(Self::STRIDE) {
            self.measure(sampler);
        }
        self.0.load(Ordering::Relaxed).max(Self::LEAST)
    }

    #[cold]
    fn measure(&self, sampler: &mut Sampler) {
        let Some(now) = Memory::now() else { return };
        let (first, before) = *sampler.start.get_or_insert((sampler.items, now));
        let (items, growth) = (sampler.items - first, now.growth_since(before));
        if growth >= Self::GROWTH || items * Self::LEAST >= Self::GROWTH {
            // Two measurements must agree, or a table that is loaded on first use would count.
            let each = growth / items;
            self.0.fetch_max(each.min(sampler.last), Ordering::Relaxed);
            (sampler.start, sampler.last) = (Some((sampler.items, now)), each);
        }
    }
}

/// In pages.
#[derive(Clone, Copy)]
struct Memory {
    /// What this thread has touched for the first time, be it freed since.
    touched: usize,
    /// What the process holds, whichever thread asked for it.
    resident: usize,
}

impl Memory {
    /// `None` on systems other than Linux.
    fn now() -> Option<Self> {
        let stat = std::fs::read_to_string("/proc/thread-self/stat").ok()?;
        // proc_pid_stat(5) numbers the fields from 1, and the second ends with the last bracket.
        let fields = stat.rsplit_once(')')?.1;
        let field = |number: usize| fields.split_whitespace().nth(number - 3)?.parse().ok();
        Some(Self { touched: field(10)?, resident: field(24)? })
    }

    fn growth_since(self, before: Self) -> usize {
        let touched = self.touched.saturating_sub(before.touched);
        touched.min(self.resident.saturating_sub(before.resident)) * rustix::param::page_size()
    }
}
