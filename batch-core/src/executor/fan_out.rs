//! Spreads a batch over threads, keeping the order of the output.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::batch::{Incidents, Items};
use crate::threads::{cores, in_parallel};

type Processed<T> = (Items<T>, Incidents);
type Process<'a, In, Out> = dyn Fn(Items<In>) -> Processed<Out> + Sync + 'a;

/// Gives pieces of the batch to `process` on up to `threads` threads. None begins after a breakdown.
pub(super) fn fan_out<In: Send, Out: Send>(
    items: Items<In>,
    threads: usize,
    piece: usize,
    process: &Process<'_, In, Out>,
) -> Processed<Out> {
    let mut whole = (Items::with_capacity(items.values.len()), Incidents::default());
    let mut values = items.values.into_iter();
    let pieces = items.origins.chunks(piece).map(|origins| Items {
        values: values.by_ref().take(piece).collect(),
        origins: origins.to_vec(),
    });
    // Checked as a piece is handed out, so that every piece before a breakdown is processed.
    let broken = AtomicBool::new(false);
    let threads = threads.min(pieces.len());
    let results =
        in_parallel(pieces.take_while(|_| !broken.load(Ordering::Relaxed)), threads, |piece| {
            let processed = process(piece);
            broken.fetch_or(processed.1.breakdown.is_some(), Ordering::Relaxed);
            processed
        });
    results.into_iter().for_each(|processed| join(&mut whole, processed));
    whole
}

fn join<T>(whole: &mut Processed<T>, (items, incidents): Processed<T>) {
    whole.0.append(items);
    whole.1.merge(incidents);
}

/// How long a pure processor takes for an item, which says whether more threads would help.
#[derive(Default)]
pub(super) struct Pace {
    nanoseconds: AtomicU64,
}

impl Pace {
    /// Below this, moving the items between cores costs more than the second core gains.
    const SLOW_ITEM: Duration = Duration::from_nanos(700);
    /// Starting a thread must be a small part of its work.
    const WORTH_A_THREAD: Duration = Duration::from_micros(200);
    /// Several pieces a thread, so that the threads end together.
    const PIECES: usize = 16;

    /// Processes the batch on as many threads as help.
    pub fn spread<In: Send, Out: Send>(
        &self,
        mut items: Items<In>,
        process: &Process<'_, In, Out>,
    ) -> Processed<Out> {
        let count = items.values.len();
        let each = Duration::from_nanos(self.nanoseconds.load(Ordering::Relaxed));
        if each.is_zero() && count > 1 {
            let rest =
                Items { values: items.values.split_off(1), origins: items.origins.split_off(1) };
            let mut whole = self.spread(items, process);
            if whole.1.breakdown.is_none() {
                join(&mut whole, self.spread(rest, process));
            }
            return whole;
        }
        let useful = (each.as_nanos() * count as u128 / Self::WORTH_A_THREAD.as_nanos()) as usize;
        let threads = if each < Self::SLOW_ITEM { 1 } else { useful.clamp(1, cores()) };
        let busy = AtomicU64::new(0);
        let timed = |piece| {
            let start = Instant::now();
            let processed = process(piece);
            busy.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
            processed
        };
        let processed = match threads {
            1 => timed(items),
            _ => fan_out(items, threads, count.div_ceil(threads * Self::PIECES), &timed),
        };
        if let Some(measured) = busy.into_inner().checked_div(count as u64) {
            // It rises slowly, since a thread that lost its core for a moment looks like slow items.
            let most = if each.is_zero() { u64::MAX } else { each.as_nanos() as u64 * 4 };
            self.nanoseconds.store(measured.clamp(1, most), Ordering::Relaxed);
        }
        processed
    }
}
