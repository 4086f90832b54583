//! Accounts for the chunks that are written, and commits them.

use std::ops::Range;
use std::time::Instant;

use super::batch::{BatchInfo, Incidents, LazyCheckpoint, Reject, among};
use super::hooks::Point;
use super::position::{Position, States};
use super::session::Session;
use super::source::Acknowledge;
use crate::item::Origin;
use crate::model::SkippedRecord;
use crate::policy::Allowance;
use crate::repository::NewSkip;
use crate::{Action, Counts, Error, Event, Result};

/// What the listeners hear after the commit.
enum Notification {
    Skip(SkippedRecord, Error),
    Chunk(Counts),
}

/// What is accounted for, and not yet committed.
pub(super) struct Uncommitted {
    pub since: Instant,
    pub counts: Counts,
    mark: Option<LazyCheckpoint>,
    share: Option<f64>,
    news: Vec<Notification>,
}

pub(super) struct Progress<'s> {
    pub session: &'s mut Session,
    /// As committed, but for `writer`, `sent`, `offered`, `refusals` and `finished`, which are set
    /// before a commit.
    pub position: Position,
    pub uncommitted: Option<Uncommitted>,
    /// A failed call could not be undone, so the transaction must not commit.
    pub is_spoilt: bool,
    /// Only a part of a chunk is written, so the transaction must not commit yet.
    pub is_mid_chunk: bool,
    /// The items that went to the writer before the rest of their records' items were made.
    pub written_early: usize,
    /// Where this attempt began.
    first_record: u64,
    save_states: &'s dyn Fn() -> Result<States>,
    acknowledge: Option<Acknowledge>,
    /// The counts of a chunk that is committed in several goes.
    open_chunk: Counts,
}

impl<'s> Progress<'s> {
    pub fn new(
        session: &'s mut Session,
        mut position: Position,
        save_states: &'s dyn Fn() -> Result<States>,
        acknowledge: Option<Acknowledge>,
    ) -> Result<Self> {
        if !position.finished {
            position.processors = save_states()?;
        }
        Ok(Self {
            session,
            first_record: position.records,
            position,
            uncommitted: None,
            is_spoilt: false,
            is_mid_chunk: false,
            written_early: 0,
            save_states,
            acknowledge,
            open_chunk: Counts::default(),
        })
    }

    /// Takes a skip from its rule's allowance, or fails the step if that is used up.
    pub fn charge(&self, reject: &Reject, info: &BatchInfo) -> Result<()> {
        let Allowance { rule, limit } = &reject.allowance;
        if limit.allows(self.session.claim.tally_skip(&self.session.transaction, rule)?) {
            return Ok(());
        }
        let error = info.locate(reject.record, reject.error.clone());
        Err(error.advise(format_args!(
            "The limit of {} skips is used up: mend the record, or raise the limit",
            limit.count
        )))
    }

    /// Fails the step if a rule has skipped more than its share of the whole input, or a connector
    /// has refused all of it.
    pub fn judge_shares(&self, allowances: &[Allowance]) -> Result<()> {
        let counts @ Counts { read, .. } = self.session.checkpoint().counts;
        for Allowance { rule, limit } in allowances {
            let Some(percent) = limit.percent else { continue };
            let skipped = self.session.claim.skips_under(&self.session.transaction, rule)?;
            if skipped as f64 * 100.0 > percent * read as f64 {
                return Err(Error::new(format!(
                    "{skipped} of {read} records were skipped, which is more than the limit of {percent}%"
                ))
                .suggest("see why", [Action::ListSkips])
                .suggest("raise the limit to let the step complete", []));
            }
        }
        // Accepting some other change must not pass records that nobody has looked at.
        match self.session.scope.accepts_changes && self.position.records == self.first_record {
            true => Ok(()),
            false => self.position.refusals.check(counts),
        }
    }

    /// Adds the records before these boundaries to the next commit. Their skips are already charged.
    pub fn account(
        &mut self,
        origins: &[Origin],
        info: &mut BatchInfo,
        boundaries: Range<usize>,
        written: &Incidents,
    ) -> Result<()> {
        let listens = !self.session.observer.listeners.is_empty();
        let stride = if listens { 1 } else { boundaries.len() };
        let mut number = self.session.checkpoint().counts.skipped
            + self.uncommitted.as_ref().map_or(0, |uncommitted| uncommitted.counts.skipped);
        let (mut total, mut news) = (Counts::default(), Vec::new());
        for first in boundaries.clone().step_by(stride) {
            let part = first..first + stride;
            let records = info.span(&part);
            let items = among(origins, &records, |origin| origin.record).len()
                + std::mem::take(&mut self.written_early);
            let (counts, rejects) = count(items, info, &part, &records, written);
            let mut last = None;
            for reject in rejects {
                number += 1;
                self.position.refusals.add(reject);
                let repeats = last.replace(reject.record) == Some(reject.record);
                let record = self.store_skip(number, reject, repeats, info)?;
                news.extend(listens.then(|| Notification::Skip(record, reject.error.clone())));
            }
            total += counts;
            self.open_chunk += counts;
            if counts.chunks > 0 {
                let chunk = std::mem::take(&mut self.open_chunk);
                news.extend(listens.then_some(Notification::Chunk(chunk)));
            }
        }
        let uncommitted = self.uncommitted.get_or_insert_with(|| Uncommitted {
            since: Instant::now(),
            counts: Counts::default(),
            mark: None,
            share: None,
            news: Vec::new(),
        });
        uncommitted.counts += total;
        uncommitted.news.append(&mut news);
        uncommitted.mark = info.boundaries[boundaries.end - 1].mark.take();
        uncommitted.share = info.progress;
        self.is_mid_chunk = uncommitted.mark.is_none();
        info.delivered = boundaries.end;
        Ok(())
    }

    fn store_skip(
        &self,
        number: u64,
        reject: &Reject,
        repeats: bool,
        info: &BatchInfo,
    ) -> Result<SkippedRecord> {
        let (raw, frame) = info.trail.raw(reject.record);
        let record = SkippedRecord {
            step: self.session.observer.step.clone(),
            stage: reject.stage,
            place: info.place(reject.record),
            error: reject.error.to_string(),
            raw,
            frame,
            repeats,
        };
        let skip = NewSkip { rule: reject.allowance.rule.clone(), record };
        self.session.claim.store_skip(&self.session.transaction, number, &skip)?;
        Ok(skip.record)
    }

    /// Commits the position and whatever is accounted for.
    pub fn commit(&mut self) -> Result<()> {
        self.session.observer.hooks.reach(Point::AfterWrite)?;
        let mut uncommitted = self.uncommitted.take();
        if let Some(Uncommitted { mark, counts, .. }) = &mut uncommitted {
            self.position.reader = mark.take().map(|mark| mark()).transpose()?;
            self.position.processors = (self.save_states)()?;
            self.position.records += counts.read;
            if self.position.offered.range(self.position.records..).next().is_none() {
                self.position.offered.clear();
            }
        }
        let state = self.position.encode()?;
        self.session.commit(|checkpoint| {
            checkpoint.state = Some(state);
            if let Some(uncommitted) = &uncommitted {
                checkpoint.counts += uncommitted.counts;
                checkpoint.progress = uncommitted.share;
            }
        })?;
        let Some(committed) = uncommitted else { return Ok(()) };
        committed.news.iter().for_each(|news| self.tell(news));
        match (&mut self.acknowledge, &self.position.reader) {
            (Some(acknowledge), Some(reader)) => acknowledge(reader, &self.session.work().context),
            _ => Ok(()),
        }
    }

    fn tell(&self, news: &Notification) {
        let (step, listeners) = (&*self.session.observer.step, &self.session.observer.listeners);
        match news {
            Notification::Skip(record, error) => {
                listeners.tell(&Event::ItemFailed { step, stage: record.stage, error });
                listeners.tell(&Event::Skipped { record });
            }
            Notification::Chunk(counts) => {
                listeners.tell(&Event::ChunkCommitted { step, counts: *counts })
            }
        }
    }
}

/// The counts of these records, which gave the writer this many items, and their skips in input order.
fn count<'a>(
    items: usize,
    info: &'a BatchInfo,
    boundaries: &Range<usize>,
    records: &Range<u32>,
    written: &'a Incidents,
) -> (Counts, Vec<&'a Reject>) {
    let earlier = &info.incidents;
    let number_in = |list: &[u32]| among(list, records, |record| *record).len() as u64;
    let mut rejects: Vec<_> =
        earlier.rejects_in(records).iter().chain(written.rejects_in(records)).collect();
    rejects.sort_by_key(|reject| reject.record);
    let counts = Counts {
        read: records.len() as u64,
        written: (items - written.rejects_in(records).len()) as u64,
        filtered: number_in(&earlier.filtered),
        skipped: rejects.len() as u64,
        retried: number_in(&earlier.retried) + number_in(&written.retried),
        chunks: info.boundaries[boundaries.clone()]
            .iter()
            .filter(|boundary| boundary.ends_chunk)
            .count() as u64,
    };
    (counts, rejects)
}
