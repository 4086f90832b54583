//! Spreads a batch over threads, keeping the order of the output.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use super::batch::Items;
use super::output::{Outlet, Pass, Processed};
use super::size::{PART, Sampler};
use crate::threads::{self, cores, locked};
use crate::{Error, Result};

type Process<'a, In, Out> = dyn Fn(Items<In>, Outlet<'_, Out>) -> Result<()> + Sync + 'a;

/// What a thread has made, and what it waits to see dropped before it makes more.
type Handover<T> = (Processed<T>, Option<Sender<()>>);

/// The bytes that a handover holds while it waits. Its channel sets room aside for about 32.
fn weight<T>((items, _): &Processed<T>) -> usize {
    items.bytes + 32 * size_of::<Handover<T>>()
}

/// Gives pieces of the batch to `process` on up to `threads` threads. None begins after a fatal error.
pub(super) fn fan_out<In: Send, Out: Send>(
    items: Items<In>,
    threads: usize,
    piece: usize,
    process: &Process<'_, In, Out>,
    outlet: Outlet<'_, Out>,
) -> Result<()> {
    let threads = threads.min(items.values.len().div_ceil(piece));
    if threads <= 1 {
        return process(items, outlet);
    }
    let mut values = items.values.into_iter();
    let pieces = Mutex::new(items.origins.chunks(piece).map(|origins| Items {
        values: values.by_ref().take(piece).collect(),
        origins: origins.to_vec(),
        bytes: 0,
    }));
    let (broken, waiting) = (AtomicBool::new(false), AtomicUsize::new(0));
    let serve = |queue: Sender<Receiver<Handover<Out>>>, full: Sender<()>| {
        let mut sampler = Sampler::default();
        loop {
            let (sender, receiver) = channel();
            // Under one lock, so that the queue has the pieces in order, and all before a fatal error.
            let mut remaining = locked(&pieces);
            let Some(piece) = remaining.next() else { return };
            if broken.load(Relaxed) || queue.send(receiver).is_err() {
                return;
            }
            drop(remaining);
            let pass: &mut Pass<'_, Out> = &mut |made| {
                broken.fetch_or(made.1.fatal_error.is_some(), Relaxed);
                let is_full = waiting.fetch_add(weight(&made), Relaxed) + weight(&made) > PART;
                let (taken, until_taken) = is_full.then(channel).unzip();
                sender.send((made, taken)).map_err(|_| Error::stopped())?;
                if let Some(until_taken) = until_taken {
                    _ = (full.send(()), until_taken.recv());
                }
                Ok(())
            };
            _ = process(piece, Outlet { pass, limit: PART / threads, sampler: &mut sampler });
        }
    };
    std::thread::scope(|scope| {
        let ((queue, queued), (full, until_full)) = (channel(), channel());
        for started in 0..threads {
            let (queue, full, serve) = (queue.clone(), full.clone(), &serve);
            match threads::spawn(scope, "batch-worker", move || serve(queue, full)) {
                Err(error) if started == 0 => return Err(error.into()),
                // If the system has no more threads to give, those that did start do the work.
                Err(_) => break,
                Ok(_) => {}
            }
        }
        drop((queue, full));
        // Waking for each piece would take a core from the workers. This ends too once they all have.
        _ = until_full.recv();
        queued.into_iter().flatten().try_for_each(|(made, _taken)| {
            waiting.fetch_sub(weight(&made), Relaxed);
            (outlet.pass)(made)
        })
    })
}

/// How long a pure processor takes for an item, which says whether more threads would help.
#[derive(Default)]
pub(super) struct ItemTime {
    nanoseconds: AtomicU64,
}

impl ItemTime {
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
        outlet: Outlet<'_, Out>,
    ) -> Result<()> {
        let count = items.values.len();
        let each = Duration::from_nanos(self.nanoseconds.load(Relaxed));
        if each.is_zero() && count > 1 {
            let (rest, Outlet { pass, limit, sampler }) = (items.split_off(1), outlet);
            self.spread(items, process, Outlet { pass, limit, sampler })?;
            return self.spread(rest, process, Outlet { pass, limit, sampler });
        }
        let useful = (each.as_nanos() * count as u128 / Self::WORTH_A_THREAD.as_nanos()) as usize;
        let threads = if each < Self::SLOW_ITEM { 1 } else { useful.clamp(1, cores()) };
        let busy = AtomicU64::new(0);
        let timed: &Process<'_, In, Out> = &|piece, outlet| {
            let start = Instant::now();
            let outcome = process(piece, outlet);
            busy.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            outcome
        };
        let piece = count.div_ceil(threads * Self::PIECES).max(1);
        fan_out(items, threads, piece, timed, outlet)?;
        if let Some(measured) = busy.load(Relaxed).checked_div(count as u64) {
            // It rises slowly, since a thread that lost its core for a moment looks like slow items.
            let most = if each.is_zero() { u64::MAX } else { each.as_nanos() as u64 * 4 };
            self.nanoseconds.store(measured.clamp(1, most), Relaxed);
        }
        Ok(())
    }
}
