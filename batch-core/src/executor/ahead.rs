//! Makes batches on a thread of their own, a bounded way ahead of the writer.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use super::batch::{Batch, Items, Journal};
use super::delivery::Delivery;
use super::source::Portion;
use super::work::Work;
use crate::database::Dialect;
use crate::item::Scope;
use crate::model::{Stage, Stop};
use crate::{Error, Result, threads};

/// Roughly the most memory that batches in flight take, unless two of them take more.
const BUDGET: usize = 4 << 20;
/// A batch grows to this many records, where handing it over costs nothing and it still fits the cache.
const FULL_BATCH: u32 = 2000;
/// The same on a database server, where starting a COPY costs as much as several hundred rows.
const FULL_SERVER_BATCH: u32 = 12_000;
/// A batch that takes longer than this to make holds back the commits of its first chunks.
const SLOW_BATCH: Duration = Duration::from_millis(40);
/// Chunks wait this long for the next batch to share their commit.
const PATIENCE: Duration = Duration::from_millis(10);

pub(super) type Produce<'a, T> =
    dyn FnMut(Portion, &mut Journal, &Work<'_>) -> Items<T> + Send + 'a;
pub(super) type Process<'a, In, Out> =
    dyn Fn(Items<In>, &mut Journal, &Work<'_>) -> Items<Out> + 'a;

/// A batch on its way back.
struct Spent {
    journal: Journal,
    size: usize,
}

pub(super) struct Ahead {
    /// The most that one batch may hold.
    pub portion: Portion,
    pub keeps_raw: bool,
}

impl Ahead {
    /// Runs `produce` ahead, and `process` and the delivery on this thread, until the input ends.
    pub fn run<In: Send, Out: Send + 'static>(
        &self,
        produce: &mut Produce<'_, In>,
        process: &Process<'_, In, Out>,
        delivery: &mut Delivery<'_, Out>,
    ) -> Result<()> {
        let session = &delivery.progress.session;
        // Its own stop, so that a failure of the writer ends its work too.
        let scope = Scope { stop: Stop::default(), ..Scope::clone(&session.scope) };
        let (observer, first_record) =
            (session.observer.clone(), delivery.progress.position.records);
        let (ready, batches) = channel();
        let (give_back, spent) = channel();
        std::thread::scope(|threads| {
            let producer = || {
                self.produce(produce, first_record, ready, spent, &Work::aside(&scope, &observer))
            };
            threads::spawn(threads, "batch-reader", producer)?;
            let outcome = crate::panic::catching(|| consume(batches, give_back, process, delivery));
            scope.stop.request();
            outcome
        })
    }

    fn produce<T>(
        &self,
        produce: &mut Produce<'_, T>,
        mut first_record: u64,
        ready: Sender<(Batch<T>, usize)>,
        spent: Receiver<Spent>,
        work: &Work<'_>,
    ) {
        let full = match work.context.database().dialect() {
            Dialect::Sqlite => FULL_BATCH,
            Dialect::Postgres => FULL_SERVER_BATCH,
        };
        let most_chunks = (full / self.portion.chunk).clamp(1, self.portion.chunks);
        let mut portion = Portion { chunks: 1, ..self.portion };
        let (mut batches, mut bytes) = (0, 0);
        loop {
            let mut reused = None;
            // One spent batch is freed for each that is made, so that its memory is reused at once.
            while let Some(back) = match batches >= 2 && bytes > BUDGET {
                true => spent.recv().ok(),
                false if reused.is_none() => spent.try_recv().ok(),
                false => None,
            } {
                (batches, bytes) = (batches - 1, bytes - back.size);
                reused = Some(back.journal);
            }
            let mut journal = reused.unwrap_or_else(|| Journal::new(self.keeps_raw));
            journal.reset(first_record);
            let start = Instant::now();
            let items = produce(portion, &mut journal, work);
            let doubled =
                if start.elapsed() < SLOW_BATCH / 2 { portion.chunks * 2 } else { portion.chunks };
            portion.chunks =
                if start.elapsed() > SLOW_BATCH { portion.chunks / 2 } else { doubled }
                    .clamp(1, most_chunks);
            first_record += u64::from(journal.records);
            let (size, is_last) = (footprint(&items, &journal), journal.is_last());
            (batches, bytes) = (batches + 1, bytes + size);
            if ready.send((Batch { items, journal }, size)).is_err() || is_last {
                return;
            }
        }
    }
}

/// Items are taken to own as much as their records' text, which the trail may hold once more.
fn footprint<T>(items: &Items<T>, journal: &Journal) -> usize {
    const BOOKKEEPING: usize = 64;
    const PER_BATCH: usize = 4096;
    let text = journal.trail.size() * (1 + usize::from(journal.trail.keeps_raw()));
    PER_BATCH + text + items.values.len() * size_of::<T>() + journal.records as usize * BOOKKEEPING
}

fn consume<In, Out: Send + 'static>(
    batches: Receiver<(Batch<In>, usize)>,
    give_back: Sender<Spent>,
    process: &Process<'_, In, Out>,
    delivery: &mut Delivery<'_, Out>,
) -> Result<()> {
    loop {
        let (Batch { items, mut journal }, size) = match batches.recv_timeout(PATIENCE) {
            Ok(batch) => batch,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new("the reader's thread ended early"));
            }
            Err(RecvTimeoutError::Timeout) => {
                delivery.flush()?;
                delivery
                    .progress
                    .session
                    .scope
                    .stop
                    .check()
                    .map_err(|error| delivery.fail(Stage::Read, error))?;
                continue;
            }
        };
        let items = process(items, &mut journal, &delivery.progress.session.work());
        let mut batch = Batch { items, journal };
        delivery.deliver(&mut batch)?;
        if batch.journal.exhausted {
            return Ok(());
        }
        let _ = give_back.send(Spent { journal: batch.recycle(), size });
    }
}
