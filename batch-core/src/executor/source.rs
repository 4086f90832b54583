//! Fills batches from a reader.

use std::task::Poll;

use serde_json::Value;

use super::batch::{BatchInfo, Boundary, FatalError, Incidents, Items, Reject};
use super::position::restore;
use super::size::{BOOKKEEPING, PART};
use super::work::{Work, end_turn};
use crate::error::catching;
use crate::item::recovery::Kind;
use crate::item::{Context, Effects, Fault, Origin, Polling, Reader, Trail};
use crate::model::{Stage, decode, encode};
use crate::policy::{Allowance, CallError, Policy};
use crate::{Error, ErrorKind, Result};

/// How much to read.
#[derive(Clone, Copy)]
pub(crate) struct ReadLimit {
    pub chunk: u32,
    pub chunks: u32,
    /// Put a boundary after every record.
    pub marks_each: bool,
    /// That of the writer.
    pub recovery: Kind,
}

/// A reader's [`Acknowledger`](crate::item::Acknowledger), which takes the checkpoint as stored.
pub(crate) type Acknowledge = Box<dyn FnMut(&Value, &Context<'_>) -> Result<()>>;

/// A reader with its rules, and without its types.
pub(crate) trait DynReader<T>: Send {
    fn effects(&self) -> Effects;
    fn may_stall(&self) -> bool;
    fn allowances(&self) -> Vec<Allowance>;
    fn open(&mut self, saved: Option<&Value>, context: &Context<'_>)
    -> Result<Option<Acknowledge>>;
    fn fill(&mut self, read_limit: ReadLimit, info: &mut BatchInfo, work: &Work<'_>) -> Items<T>;
    fn committed(&mut self, context: &Context<'_>) -> Result<()>;
}

/// A reader whose wait was ended by a stop may say so in words of its own.
pub(super) fn unless_stopped(error: Error, context: &Context<'_>) -> Error {
    match error.kind() {
        ErrorKind::Failed => context.check_stop().err().unwrap_or(error),
        _ => error,
    }
}

type RewindFn<R> = fn(&mut R, <R as Reader>::Checkpoint) -> Result<()>;

pub(crate) struct ReaderStage<R: Reader> {
    reader: R,
    pub policy: Policy<R::Error>,
    /// Present if the stage has a retry rule.
    pub rewind: Option<RewindFn<R>>,
    /// The records of the current chunk that earlier batches had.
    begun: u32,
    acknowledges: bool,
    /// Present if the reader had nothing more at the last call.
    polling: Option<Polling>,
}

impl<R: Reader> ReaderStage<R> {
    /// A batch of several chunks ends early once it takes this many bytes.
    const LARGE: usize = 1 << 20;

    pub fn new(reader: R) -> Self {
        Self {
            reader,
            policy: Policy::new("read"),
            rewind: None,
            begun: 0,
            acknowledges: false,
            polling: None,
        }
    }

    /// The memory that the batch takes so far.
    #[inline]
    fn size(info: &BatchInfo) -> usize {
        info.trail.size() + info.records as usize * (size_of::<R::Item>() + BOOKKEEPING)
    }

    fn blame(error: Error) -> Error {
        error.in_stage(Stage::Read, R::describe().name)
    }

    fn read_chunks(
        &mut self,
        read_limit: ReadLimit,
        items: &mut Items<R::Item>,
        info: &mut BatchInfo,
        incidents: &mut Incidents,
        work: &Work<'_>,
    ) -> Result<(), CallError> {
        if let Some(polling) = &mut self.polling {
            polling.wait(&work.context)?;
        }
        let fault = work.observer.hooks.item_fault();
        for _ in 0..read_limit.chunks {
            let start = info.records;
            let end = start.saturating_add(read_limit.chunk.saturating_sub(self.begun));
            // Another writer's chunk size may be all that its service takes in a call.
            let may_grow = read_limit.recovery == Kind::RollsBack;
            let goes_on = |reader: &R, info: &BatchInfo| {
                !info.has_run_dry() && (info.records < end || may_grow && reader.holds_records())
            };
            while goes_on(&self.reader, info) && Self::size(info) <= PART {
                let first = info.records;
                let reads_one = read_limit.marks_each || fault.is_some() || first >= end;
                let until = if reads_one { first + 1 } else { end };
                let outcome = self.read_until(until, &mut items.values, info, incidents, work);
                items
                    .origins
                    .extend((first..info.records).map(|record| Origin { record, part: 0 }));
                match outcome.map_err(|call_error| work.screen(call_error)) {
                    Ok(()) if info.has_run_dry() => break,
                    Ok(()) => {}
                    Err(CallError { skip: Some(allowance), error, .. }) => {
                        incidents.rejects.push(Reject {
                            record: info.records,
                            stage: Stage::Read,
                            allowance,
                            error: Self::blame(error),
                        });
                        info.records += 1;
                    }
                    Err(call_error) => return Err(call_error),
                }
                if let Some((record, error)) = &fault
                    && *record == info.absolute(first)
                {
                    return Err(error.clone().into());
                }
                if read_limit.marks_each {
                    self.mark(info, false)?;
                }
            }
            self.begun += info.records - start;
            if goes_on(&self.reader, info) {
                self.cut(info, read_limit)?;
                break;
            }
            if std::mem::take(&mut self.begun) > 0 {
                self.mark(info, true)?;
            } else if info.is_idle || self.acknowledges {
                // It may have passed messages that gave no record, such as a trailer.
                self.mark(info, false)?;
            }
            if info.has_run_dry() || info.trail.size() > Self::LARGE || Self::size(info) > PART {
                break;
            }
        }
        let earlier = self.polling.take().filter(|_| info.records == 0);
        self.polling = info.is_idle.then(|| earlier.unwrap_or_default());
        info.spent = None;
        info.progress = self.reader.progress();
        Ok(())
    }

    /// Reads until the batch has this many records or is full, the input runs dry, or a record is not read.
    fn read_until(
        &mut self,
        until: u32,
        items: &mut Vec<R::Item>,
        info: &mut BatchInfo,
        incidents: &mut Incidents,
        work: &Work<'_>,
    ) -> Result<(), CallError> {
        let undoes = R::EFFECTS == Effects::Transaction && self.policy.can_recover();
        let is_plain = !undoes && self.rewind.is_none() && self.policy.rate.is_none();
        let (context, check_stop) = (work.context, work.context.scope.stop.checker());
        for record in info.records..until {
            info.records = record;
            if Self::size(info) > PART {
                return Ok(());
            }
            check_stop()?;
            info.spent.as_mut().and_then(Iterator::next);
            info.trail.begin(record);
            let read = if is_plain {
                match self.reader.read(&mut info.trail, &context) {
                    Ok(read) => Poll::Ready(read),
                    Err(Fault::Pending) => Poll::Pending,
                    Err(fault) => return Err(self.policy.assess(fault)),
                }
            } else {
                self.read_with_care(&mut info.trail, || incidents.retried.push(record), work)?
            };
            let Poll::Ready(Some(item)) = read else {
                (info.exhausted, info.is_idle) = (read.is_ready(), read.is_pending());
                info.trail.forget_current();
                return Ok(());
            };
            items.push(item);
        }
        info.records = until;
        Ok(())
    }

    #[inline(never)]
    fn read_with_care(
        &mut self,
        trail: &mut Trail,
        count_retry: impl FnMut(),
        work: &Work<'_>,
    ) -> Result<Poll<Option<R::Item>>, CallError> {
        let mut before = None;
        work.with_retries(Stage::Read, count_retry, || {
            if let Some(rewind) = self.rewind {
                if let Some(before) = before.take() {
                    trail.forget_current();
                    rewind(&mut self.reader, before)?;
                }
                before = Some(self.reader.checkpoint()?);
            }
            self.policy.wait_for_turn(&work.context.scope.stop)?;
            let mut call = || match self.reader.read(trail, &work.context) {
                Err(Fault::Pending) => Ok(Poll::Pending),
                read => read.map(Poll::Ready).map_err(|fault| self.policy.assess(fault)),
            };
            if R::EFFECTS == Effects::Transaction { work.undoably(call) } else { call() }
        })
    }

    /// Ends the batch in the middle of a chunk.
    fn cut(&mut self, info: &mut BatchInfo, read_limit: ReadLimit) -> Result<()> {
        // The chunk may commit in parts, as nothing could undo the first ones.
        if read_limit.recovery != Kind::RollsBack {
            return self.mark(info, false);
        }
        info.boundaries.push(Boundary { records: info.records, ends_chunk: false, mark: None });
        Ok(())
    }

    fn mark(&mut self, info: &mut BatchInfo, ends_chunk: bool) -> Result<()> {
        if self.reader.holds_records() {
            return Err(Error::new(
                "it has changed rows to fetch its page, and this writer needs a commit in the middle \
                 of the page, after which a crash would lose the rest. Give one item a call",
            ));
        }
        let checkpoint = self.reader.checkpoint()?;
        let mark = Box::new(move || {
            encode(&checkpoint).map_err(|error| error.context("the reader's state"))
        });
        let records = info.records;
        let replaced = info.boundaries.pop_if(|last| last.records == records);
        let ends_chunk = ends_chunk || replaced.is_some_and(|replaced| replaced.ends_chunk);
        info.boundaries.push(Boundary { records, ends_chunk, mark: Some(mark) });
        Ok(())
    }
}

impl<R: Reader> DynReader<R::Item> for ReaderStage<R> {
    fn effects(&self) -> Effects {
        R::EFFECTS
    }

    fn may_stall(&self) -> bool {
        R::MAY_STALL || self.policy.rate.is_some()
    }

    fn allowances(&self) -> Vec<Allowance> {
        self.policy.allowances()
    }

    fn open(
        &mut self,
        saved: Option<&Value>,
        context: &Context<'_>,
    ) -> Result<Option<Acknowledge>> {
        let from = restore(saved, "the reader's state", context)?;
        let resumed = saved.filter(|_| from.is_some());
        self.reader
            .open(from, context)
            .map_err(|error| Self::blame(unless_stopped(error, context)))?;
        let Some(mut acknowledger) = self.reader.acknowledger() else { return Ok(None) };
        self.acknowledges = true;
        let blame: fn(Error) -> Error = Self::blame;
        let mut acknowledge = move |checkpoint: &Value, context: &Context<'_>| {
            acknowledger(decode(checkpoint)?, &context.scope.context(None)).map_err(|error| {
                blame(unless_stopped(error, context).context("acknowledging a commit"))
            })
        };
        // A crash may have come between the last commit and its acknowledgement.
        resumed.map_or(Ok(()), |checkpoint| acknowledge(checkpoint, context))?;
        Ok(Some(Box::new(acknowledge)))
    }

    fn fill(
        &mut self,
        read_limit: ReadLimit,
        info: &mut BatchInfo,
        work: &Work<'_>,
    ) -> Items<R::Item> {
        // A huge chunk size is a way to say "everything", and must not reserve that much.
        const MOST_RESERVED: u32 = 1 << 14;
        let mut items = Items::with_capacity(
            read_limit.chunk.saturating_mul(read_limit.chunks).min(MOST_RESERVED) as usize,
        );
        let mut incidents = Incidents::default();
        info.trail.expect_items_of(size_of::<R::Item>());
        info.trail.keep_digests(match read_limit.recovery {
            Kind::RollsBack => false,
            Kind::OneByOne => true,
            Kind::Idempotent | Kind::Irreversible => work.context.scope.keys.may_be_used(),
        });
        let outcome =
            catching(|| self.read_chunks(read_limit, &mut items, info, &mut incidents, work));
        let failure = match outcome {
            Ok(()) => end_turn(&work.context).err().map(|error| (0, error.into())),
            Err(call_error) => Some((info.records, call_error)),
        };
        incidents.fatal_error = failure.map(|(record, CallError { error, blames_record, .. })| {
            FatalError { record, error: Self::blame(error), blames_record }
        });
        info.note(incidents, &mut items);
        items
    }

    fn committed(&mut self, context: &Context<'_>) -> Result<()> {
        self.reader.committed(context).map_err(Self::blame)
    }
}
