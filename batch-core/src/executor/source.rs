//! Fills batches from a reader.

use serde_json::Value;

use super::batch::{Boundary, Breakdown, Incidents, Items, Journal, Reject};
use super::position::restore;
use super::size::{BOOKKEEPING, PART};
use super::work::Work;
use crate::item::recovery::Kind;
use crate::item::{Context, Effects, Origin, Reader, Trail};
use crate::model::{Stage, encode};
use crate::panic::catching;
use crate::policy::{Allowance, Policy, Setback};
use crate::{Error, ErrorKind, Result};

/// How much to read.
#[derive(Clone, Copy)]
pub(crate) struct Portion {
    pub chunk: u32,
    pub chunks: u32,
    /// Put a boundary after every record.
    pub marks_each: bool,
    /// That of the writer.
    pub recovery: Kind,
}

/// A reader with its rules, and without its types.
pub(crate) trait Source<T>: Send {
    fn effects(&self) -> Effects;
    fn may_stall(&self) -> bool;
    fn allowances(&self) -> Vec<Allowance>;
    fn open(&mut self, saved: Option<&Value>, context: &Context<'_>) -> Result<()>;
    fn fill(&mut self, portion: Portion, journal: &mut Journal, work: &Work<'_>) -> Items<T>;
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
}

impl<R: Reader> ReaderStage<R> {
    /// A batch of several chunks ends early once it takes this many bytes.
    const LARGE: usize = 1 << 20;

    pub fn new(reader: R) -> Self {
        Self { reader, policy: Policy::new("read"), rewind: None, begun: 0 }
    }

    /// The memory that the batch takes so far.
    #[inline]
    fn size(journal: &Journal) -> usize {
        journal.trail.size() + journal.records as usize * (size_of::<R::Item>() + BOOKKEEPING)
    }

    fn read_chunks(
        &mut self,
        portion: Portion,
        items: &mut Items<R::Item>,
        journal: &mut Journal,
        incidents: &mut Incidents,
        work: &Work<'_>,
    ) -> Result<(), Setback> {
        let fault = work.observer.trial.item_fault();
        for _ in 0..portion.chunks {
            let start = journal.records;
            let end = start.saturating_add(portion.chunk - self.begun);
            while journal.records < end && !journal.exhausted && Self::size(journal) <= PART {
                let first = journal.records;
                let until = if portion.marks_each || fault.is_some() { first + 1 } else { end };
                let outcome = self.read_until(until, &mut items.values, journal, incidents, work);
                items
                    .origins
                    .extend((first..journal.records).map(|record| Origin { record, part: 0 }));
                match outcome.map_err(|setback| work.screen(setback)) {
                    Ok(()) if journal.exhausted => break,
                    Ok(()) => {}
                    Err(Setback { skip: Some(allowance), error, .. }) => {
                        incidents.rejects.push(Reject {
                            record: journal.records,
                            stage: Stage::Read,
                            allowance,
                            error,
                        });
                        journal.records += 1;
                    }
                    Err(setback) => return Err(setback),
                }
                if let Some((record, error)) = &fault
                    && *record == journal.first_record + u64::from(first)
                {
                    return Err(error.clone().into());
                }
                if portion.marks_each {
                    self.mark(journal, false)?;
                }
            }
            self.begun += journal.records - start;
            if journal.records < end && !journal.exhausted {
                self.cut(journal, portion)?;
                break;
            }
            if std::mem::take(&mut self.begun) > 0 {
                self.mark(journal, true)?;
            }
            if journal.exhausted || journal.trail.size() > Self::LARGE || Self::size(journal) > PART
            {
                break;
            }
        }
        journal.spent = None;
        journal.progress = self.reader.progress();
        Ok(())
    }

    /// Reads until the batch has this many records or is full, the input ends, or a record is not read.
    fn read_until(
        &mut self,
        until: u32,
        items: &mut Vec<R::Item>,
        journal: &mut Journal,
        incidents: &mut Incidents,
        work: &Work<'_>,
    ) -> Result<(), Setback> {
        let undoes = R::EFFECTS == Effects::Transaction && self.policy.can_recover();
        let is_plain = !undoes && self.rewind.is_none() && self.policy.rate.is_none();
        let (context, check_stop) = (work.context, work.context.scope.stop.checker());
        for record in journal.records..until {
            journal.records = record;
            if Self::size(journal) > PART {
                return Ok(());
            }
            check_stop()?;
            journal.spent.as_mut().and_then(Iterator::next);
            journal.trail.begin(record);
            let read = if is_plain {
                match self.reader.read(&mut journal.trail, &context) {
                    Ok(read) => read,
                    Err(fault) => return Err(self.policy.assess(fault)),
                }
            } else {
                self.read_with_care(&mut journal.trail, || incidents.retried.push(record), work)?
            };
            let Some(item) = read else {
                journal.exhausted = true;
                return Ok(());
            };
            items.push(item);
        }
        journal.records = until;
        Ok(())
    }

    #[inline(never)]
    fn read_with_care(
        &mut self,
        trail: &mut Trail,
        count_retry: impl FnMut(),
        work: &Work<'_>,
    ) -> Result<Option<R::Item>, Setback> {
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
            let mut call = || {
                self.reader.read(trail, &work.context).map_err(|fault| self.policy.assess(fault))
            };
            if R::EFFECTS == Effects::Transaction { work.undoably(call) } else { call() }
        })
    }

    /// Ends the batch in the middle of a chunk.
    fn cut(&mut self, journal: &mut Journal, portion: Portion) -> Result<()> {
        // The chunk may commit in parts, as nothing could undo the first ones.
        if portion.recovery != Kind::RollsBack {
            return self.mark(journal, false);
        }
        journal.boundaries.push(Boundary {
            records: journal.records,
            ends_chunk: false,
            mark: None,
        });
        Ok(())
    }

    fn mark(&mut self, journal: &mut Journal, ends_chunk: bool) -> Result<()> {
        let checkpoint = self.reader.checkpoint()?;
        let mark = Box::new(move || {
            encode(&checkpoint).map_err(|error| error.context("the reader's state"))
        });
        let records = journal.records;
        journal.boundaries.pop_if(|last| last.records == records);
        journal.boundaries.push(Boundary { records, ends_chunk, mark: Some(mark) });
        Ok(())
    }
}

impl<R: Reader> Source<R::Item> for ReaderStage<R> {
    fn effects(&self) -> Effects {
        R::EFFECTS
    }

    fn may_stall(&self) -> bool {
        R::MAY_STALL || self.policy.rate.is_some()
    }

    fn allowances(&self) -> Vec<Allowance> {
        self.policy.allowances()
    }

    fn open(&mut self, saved: Option<&Value>, context: &Context<'_>) -> Result<()> {
        let opened = self.reader.open(restore(saved, "the reader's state", context)?, context);
        opened.map_err(|error| unless_stopped(error, context))
    }

    fn fill(&mut self, portion: Portion, journal: &mut Journal, work: &Work<'_>) -> Items<R::Item> {
        // A huge chunk size is a way to say "everything", and must not reserve that much.
        const MOST_RESERVED: u32 = 1 << 14;
        let mut items = Items::with_capacity(
            portion.chunk.saturating_mul(portion.chunks).min(MOST_RESERVED) as usize,
        );
        let mut incidents = Incidents::default();
        journal.trail.expect_items_of(size_of::<R::Item>());
        journal.trail.keep_digests(match portion.recovery {
            Kind::RollsBack => false,
            Kind::OneByOne => true,
            Kind::Idempotent | Kind::Irreversible => work.context.scope.may_use_keys(),
        });
        let outcome =
            catching(|| self.read_chunks(portion, &mut items, journal, &mut incidents, work));
        incidents.breakdown = outcome.err().map(|Setback { error, blames_record, .. }| Breakdown {
            record: journal.records,
            stage: Stage::Read,
            error,
            blames_record,
        });
        journal.note(incidents, &mut items);
        items
    }

    fn committed(&mut self, context: &Context<'_>) -> Result<()> {
        self.reader.committed(context)
    }
}
