//! Makes batches on a thread of their own, a bounded way ahead of the writer.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};

use super::balancer::Balancer;
use super::batch::{Batch, BatchInfo, Items, Spill};
use super::delivery::Delivery;
use super::size::BOOKKEEPING;
use super::source::ReadLimit;
use super::work::Work;
use crate::item::Scope;
use crate::{Error, Result, threads};

/// Roughly the most memory that batches in flight take, unless two of them take more. With more,
/// the items have left the processor's cache by the time that they are freed.
const BUDGET: usize = 2 << 20;
const MOST_RECORDS: u32 = 8000;
/// A batch that takes longer than this to make holds back the commits of its first chunks.
const SLOW_BATCH: Duration = Duration::from_millis(40);
/// Chunks wait this long for the next batch to share their commit.
const LONGEST_WAIT: Duration = Duration::from_millis(10);

pub(super) type Produce<'a, T, Out> =
    dyn FnMut(ReadLimit, &mut BatchInfo, &Work<'_>, &mut Spill<'_, Out>) -> Items<T> + Send + 'a;
pub(super) type Process<'a, In, Out> =
    dyn Fn(Items<In>, &mut BatchInfo, &Work<'_>, &mut Spill<'_, Out>) -> Items<Out> + 'a;

/// What a batch costs. It goes to the writer and comes back with the batch.
struct BatchCost {
    bytes: usize,
    was_prepared: bool,
    /// The time of the thread that took longer over it.
    time: Duration,
}

/// What the reader's thread hands over.
enum Ready<T, Out> {
    Batch(Batch<T>, BatchCost),
    /// Spilled items, with where to send the info once they are written.
    Part(Batch<Out>, Sender<BatchInfo>),
}

pub(super) struct Ahead<T> {
    /// The most that one batch may hold.
    pub read_limit: ReadLimit,
    pub keeps_raw: bool,
    pub balancer: Balancer<T>,
}

impl<In: Send> Ahead<In> {
    /// Runs `produce` ahead, and `process` and the delivery on this thread, until the input ends.
    pub fn run<Out: Send + 'static>(
        mut self,
        produce: &mut Produce<'_, In, Out>,
        process: &Process<'_, In, Out>,
        delivery: &mut Delivery<'_, Out>,
    ) -> Result<()> {
        let session = &delivery.progress.session;
        // Its own stop, so that a failure of the writer ends its work too.
        let scope =
            Scope { stop: session.scope.stop_reading.clone(), ..Scope::clone(&session.scope) };
        let (observer, first_record) =
            (session.observer.clone(), delivery.progress.position.records);
        let (ready, batches) = channel();
        let (give_back, spent) = channel();
        std::thread::scope(|threads| {
            let producer = || {
                self.produce(produce, first_record, ready, spent, &Work::aside(&scope, &observer))
            };
            let reader = threads::spawn(threads, "batch-reader", producer)?;
            let outcome = crate::error::catching(|| consume(batches, give_back, process, delivery));
            if let Err(error) = &outcome {
                scope.stop.request();
                // A call of the user's may go on for long, and nobody should wait for our locks meanwhile.
                _ = delivery.progress.session.transaction.rollback();
                say_if_held_up(&reader, &observer.step, error);
            }
            outcome
        })
    }

    fn produce<Out>(
        &mut self,
        produce: &mut Produce<'_, In, Out>,
        mut first_record: u64,
        ready: Sender<Ready<In, Out>>,
        spent: Receiver<(BatchInfo, BatchCost)>,
        work: &Work<'_>,
    ) {
        let full = work.context.database().capabilities().batch_bytes;
        let most_chunks = (MOST_RECORDS / self.read_limit.chunk).clamp(1, self.read_limit.chunks);
        let mut read_limit = ReadLimit { chunks: 1, ..self.read_limit };
        let (mut batches, mut bytes) = (0, 0);
        loop {
            let (mut reused, mut has_waited) = (None, false);
            // One spent batch is freed for each that is made, so that its memory is reused at once.
            while let Some((info, cost)) = match batches >= 2 && bytes > BUDGET {
                true => spent.try_recv().ok().or_else(|| {
                    has_waited = true;
                    spent.recv().ok()
                }),
                false if reused.is_none() => spent.try_recv().ok(),
                false => None,
            } {
                (batches, bytes) = (batches - 1, bytes - cost.bytes);
                self.balancer.learn(cost.was_prepared, cost.time, info.records);
                reused = Some(info);
            }
            let mut info = reused.unwrap_or_else(|| BatchInfo::new(self.keeps_raw));
            info.reset(first_record);
            let start = Instant::now();
            let items = produce(read_limit, &mut info, work, &mut |part, info| {
                info.lend(part, |part| {
                    let (give_back, returned) = channel();
                    _ = ready.send(Ready::Part(part, give_back));
                    returned.recv().map_err(|_| Error::stopped())
                })
            });
            let was_prepared = self.balancer.prepare(&items.values, &mut info, has_waited);
            let cost =
                BatchCost { bytes: footprint(&items, &info), was_prepared, time: start.elapsed() };
            let fits =
                |times: u32| cost.time * times <= SLOW_BATCH && cost.bytes * times as usize <= full;
            read_limit.chunks = match (fits(1), fits(2)) {
                (false, _) => read_limit.chunks / 2,
                (_, true) => read_limit.chunks * 2,
                _ => read_limit.chunks,
            }
            .clamp(1, most_chunks);
            first_record += u64::from(info.records);
            (batches, bytes) = (batches + 1, bytes + cost.bytes);
            let is_last = info.is_last();
            if ready.send(Ready::Batch(Batch { items, info }, cost)).is_err() || is_last {
                return;
            }
        }
    }
}

/// The step cannot end while its reader's thread is in a call, so its error must not wait for that.
fn say_if_held_up(reader: &ScopedJoinHandle<'_, ()>, step: &str, error: &Error) {
    let start = Instant::now();
    while !reader.is_finished() {
        if start.elapsed() > Duration::from_secs(1) {
            tracing::warn!("{step}: {error}; the step ends once its reader or processor returns");
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Items are taken to be at least as large as their records, which the trail may hold once more.
/// Their prepared form is taken to be as large as they are.
fn footprint<T>(items: &Items<T>, info: &BatchInfo) -> usize {
    const PER_BATCH: usize = 4096;
    let (text, raw) = (info.trail.size(), usize::from(info.trail.holds_raw()));
    let forms = 1 + usize::from(info.prepared.is_some());
    PER_BATCH
        + items.bytes.max(text + size_of_val(&*items.values)) * forms
        + text * raw
        + info.records as usize * BOOKKEEPING
}

fn consume<In, Out: Send + 'static>(
    batches: Receiver<Ready<In, Out>>,
    give_back: Sender<(BatchInfo, BatchCost)>,
    process: &Process<'_, In, Out>,
    delivery: &mut Delivery<'_, Out>,
) -> Result<()> {
    loop {
        let (Batch { items, info }, cost) = match batches.recv_timeout(LONGEST_WAIT) {
            Ok(Ready::Batch(batch, cost)) => (batch, cost),
            Ok(Ready::Part(part, give_back)) => {
                _ = give_back.send(delivery.deliver_part(part)?);
                continue;
            }
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::new("the reader's thread ended early"));
            }
            Err(RecvTimeoutError::Timeout) => {
                delivery.flush()?;
                delivery.progress.session.scope.stop.check()?;
                continue;
            }
        };
        let start = Instant::now();
        let batch =
            delivery.deliver(info, |info, work, spill| process(items, info, work, spill))?;
        if batch.info.exhausted {
            return Ok(());
        }
        let _ = give_back
            .send((batch.recycle(), BatchCost { time: cost.time.max(start.elapsed()), ..cost }));
    }
}
