//! Fills batches from a reader.

use serde_json::Value;

use super::batch::{Boundary, Breakdown, Incidents, Items, Journal, Reject};
use super::position::restore;
use super::work::Work;
use crate::Result;
use crate::item::{Context, Effects, Origin, Reader, Trail};
use crate::model::{Stage, encode};
use crate::panic::catching;
use crate::policy::{Allowance, Policy, Setback};

/// How much to read.
#[derive(Clone, Copy)]
pub(crate) struct Portion {
    pub chunk: u32,
    pub chunks: u32,
    /// Put a boundary after every record.
    pub marks_each: bool,
}

/// A reader with its rules, and without its types.
pub(crate) trait Source<T>: Send {
    fn effects(&self) -> Effects;
    fn allowances(&self) -> Vec<Allowance>;
    fn open(&mut self, saved: Option<&Value>, context: &Context<'_>) -> Result<()>;
    fn fill(&mut self, portion: Portion, journal: &mut Journal, work: &Work<'_>) -> Items<T>;
    fn committed(&mut self, context: &Context<'_>) -> Result<()>;
}

type RewindFn<R> = fn(&mut R, <R as Reader>::Checkpoint) -> Result<()>;

pub(crate) struct ReaderStage<R: Reader> {
    reader: R,
    pub policy: Policy<R::Error>,
    /// Present if the stage has a retry rule.
    pub rewind: Option<RewindFn<R>>,
}

impl<R: Reader> ReaderStage<R> {
    /// A batch of several chunks ends early once it has this many bytes of input.
    const LARGE: usize = 1 << 20;

    pub fn new(reader: R) -> Self {
        Self { reader, policy: Policy::new("read"), rewind: None }
    }

    fn read_chunks(
        &mut self,
        portion: Portion,
        items: &mut Items<R::Item>,
        journal: &mut Journal,
        incidents: &mut Incidents,
        work: &Work<'_>,
    ) -> Result<(), Setback> {
        let has_tx = R::EFFECTS == Effects::Transaction;
        let is_plain = self.rewind.is_none()
            && self.policy.rate.is_none()
            && !(has_tx && self.policy.can_recover());
        let fault = work.observer.trial.item_fault();
        let fault_at = fault
            .as_ref()
            .map_or(u64::MAX, |(record, _)| record.wrapping_sub(journal.first_record));
        for _ in 0..portion.chunks {
            let start = journal.records;
            while journal.records - start < portion.chunk {
                let record = journal.records;
                work.context.check_stop()?;
                journal.spent.as_mut().and_then(Iterator::next);
                journal.trail.begin(record);
                let read = match is_plain {
                    true => self
                        .reader
                        .read(&mut journal.trail, &work.context)
                        .map_err(|fault| self.policy.assess(fault)),
                    false => self.read_with_care(
                        &mut journal.trail,
                        || incidents.retried.push(record),
                        work,
                    ),
                };
                match read.map_err(|setback| work.screen(setback)) {
                    Ok(Some(item)) => {
                        items.values.push(item);
                        items.origins.push(Origin { record, part: 0 });
                    }
                    Ok(None) => {
                        journal.exhausted = true;
                        break;
                    }
                    Err(Setback { skip: Some(allowance), error, .. }) => {
                        incidents.rejects.push(Reject {
                            record,
                            stage: Stage::Read,
                            allowance,
                            error,
                        });
                    }
                    Err(setback) => return Err(setback),
                }
                if u64::from(record) == fault_at
                    && let Some((_, error)) = &fault
                {
                    return Err(error.clone().into());
                }
                journal.records += 1;
                if portion.marks_each {
                    self.mark(journal, false)?;
                }
            }
            if journal.records > start {
                self.mark(journal, true)?;
            }
            if journal.exhausted || journal.trail.size() > Self::LARGE {
                break;
            }
        }
        journal.spent = None;
        journal.progress = self.reader.progress();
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

    fn allowances(&self) -> Vec<Allowance> {
        self.policy.allowances()
    }

    fn open(&mut self, saved: Option<&Value>, context: &Context<'_>) -> Result<()> {
        self.reader.open(restore(saved, "the reader's state", context)?, context)
    }

    fn fill(&mut self, portion: Portion, journal: &mut Journal, work: &Work<'_>) -> Items<R::Item> {
        // A huge chunk size is a way to say "everything", and must not reserve that much.
        const MOST_RESERVED: u32 = 1 << 14;
        let mut items = Items::with_capacity(
            portion.chunk.saturating_mul(portion.chunks).min(MOST_RESERVED) as usize,
        );
        let mut incidents = Incidents::default();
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
