//! Takes batches to the writer, and decides when to commit.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::batch::{Batch, BatchInfo, Boundary, Incidents, Items, Spill};
use super::hooks::Point;
use super::progress::Progress;
use super::sink::{DynWriter, WriterTraits};
use super::source::unless_stopped;
use super::work::Work;
use crate::item::Origin;
use crate::item::recovery::Kind;
use crate::model::{Stage, encode};
use crate::policy::Allowance;
use crate::{Error, ErrorKind, Result};

/// Chunks that are ready share a commit for this many times as long as the last commit took.
const SHARE_TO_COMMIT: u32 = 8;
/// Small commits let the database copy its log meanwhile, but each has a fixed cost.
const SHORTEST_SHARE: Duration = Duration::from_millis(30);
/// Bounds what a crash repeats.
const LONGEST_SHARE: Duration = Duration::from_millis(100);
/// The same, while somebody waits for SQLite's write lock.
const LONGEST_CONTESTED_SHARE: Duration = Duration::from_millis(20);

pub(super) struct Delivery<'a, T> {
    pub progress: Progress<'a>,
    pub sink: &'a mut dyn DynWriter<T>,
    pub traits: WriterTraits,
    /// Chunks that are ready may share a commit.
    pub shares: bool,
    /// The reader or a processor writes in the transaction, so a commit must end at a boundary.
    pub upstream_writes: bool,
    pub last_commit: Duration,
    /// What became of the items that were written early.
    pub early: Incidents,
    /// What a one-item writer gets only once the rest of their records' items are made.
    pub held: Items<T>,
}

impl<T> Delivery<'_, T> {
    /// Writes the batch that `make` makes on this thread, and fails with its fatal error once everything
    /// before that is committed.
    pub fn deliver(
        &mut self,
        mut info: BatchInfo,
        make: impl FnOnce(&mut BatchInfo, &Work<'_>, &mut Spill<'_, T>) -> Items<T>,
    ) -> Result<Batch<T>> {
        let session = &self.progress.session;
        let (scope, observer) = (session.scope.clone(), session.observer.clone());
        let transaction = session.transaction.clone();
        let work = Work { context: scope.context(Some(&transaction)), observer: &observer };
        let mut spilled = Ok(());
        let items = make(&mut info, &work, &mut |part, info| {
            spilled =
                spilled.clone().and_then(|()| info.lend(part, |part| self.deliver_part(part)));
            spilled.clone().map_err(|_| Error::stopped())
        });
        spilled?;
        let mut batch = Batch { items, info };
        if self.changes_nothing(&batch.info)? {
            batch.info.boundaries.clear();
        }
        let all = batch.info.boundaries.len();
        self.deliver_until(&mut batch, all)?;
        if batch.info.is_idle {
            self.flush()?;
            self.progress.session.idle_polls += 1;
        }
        let Some(fatal_error) = batch.info.incidents.fatal_error.take() else { return Ok(batch) };
        let error = match fatal_error.blames_record {
            true => batch.info.locate(fatal_error.record, fatal_error.error),
            false => unless_stopped(fatal_error.error, &self.progress.session.work().context),
        };
        Err(self.fail(error))
    }

    /// Whether the reader was asked in vain, so that a commit would only repeat the last one.
    fn changes_nothing(&self, info: &BatchInfo) -> Result<bool> {
        let [Boundary { records: 0, ends_chunk: false, mark: Some(mark) }] = &info.boundaries[..]
        else {
            return Ok(false);
        };
        let Progress { session, position, uncommitted, .. } = &self.progress;
        Ok(uncommitted.is_none()
            && !session.transaction.is_open()
            && position.reader == Some(mark()?))
    }

    /// Writes items that were spilled. Their chunk still commits as a whole, or not at all.
    pub fn deliver_part(&mut self, mut batch: Batch<T>) -> Result<BatchInfo> {
        let Some(&Origin { record, .. }) = batch.items.origins.last() else {
            return Ok(batch.info);
        };
        let whole = batch.info.boundaries.partition_point(|boundary| boundary.records <= record);
        self.deliver_until(&mut batch, whole)?;
        let rest = batch.items.made_from(&(batch.info.span(&(0..whole)).end..u32::MAX));
        if !rest.is_empty() {
            self.flush()?;
            self.progress.is_mid_chunk = true;
            self.progress.written_early += rest.len();
            let incidents =
                self.write_items(&batch, rest, false).map_err(|error| self.fail(error))?;
            self.early.merge(incidents);
        }
        Ok(batch.info)
    }

    /// Writes and accounts for all that lies before this many of the batch's boundaries.
    fn deliver_until(&mut self, batch: &mut Batch<T>, count: usize) -> Result<()> {
        if self.traits.recovery != Kind::OneByOne {
            return self.deliver_chunks(batch, count);
        }
        let mut items = std::mem::take(&mut self.held);
        items.append(std::mem::take(&mut batch.items));
        let whole = items.made_from(&batch.info.span(&(0..count))).end;
        if whole == 0 {
            self.held = items;
        } else {
            (self.held, batch.items) = (items.split_off(whole), items);
        }
        self.deliver_one_by_one(batch, count).map_err(|error| self.fail(error))
    }

    fn deliver_chunks(&mut self, batch: &mut Batch<T>, count: usize) -> Result<()> {
        let mut first = batch.info.delivered;
        while first < count {
            let unshared = self.progress.session.unshared.clone();
            let may_share = |index: &usize| {
                let records = batch.info.absolute_span(&(*index..index + 1));
                self.shares
                    && !self.progress.is_mid_chunk
                    && batch.info.boundaries[*index].mark.is_some()
                    && (records.end <= unshared.start || unshared.end <= records.start)
            };
            let shared = may_share(&first);
            let merged = if self.traits.transparent {
                (first..count).take_while(may_share).count()
            } else {
                1
            };
            let chunks = first..first + merged.max(1);
            first = chunks.end;
            if shared {
                self.write_shared(batch, chunks)?;
            } else {
                self.flush()?;
                self.write(batch, chunks, false).map_err(|error| self.fail(error))?;
            }
            if !shared || self.is_due() {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Writes into a transaction that holds earlier chunks, which a failure must not take with it.
    fn write_shared(&mut self, batch: &mut Batch<T>, chunks: Range<usize>) -> Result<()> {
        let records = batch.info.absolute_span(&chunks);
        // Nobody can tell if a transparent writer is replayed, which spares it the savepoints.
        let savepoint = (!self.traits.transparent).then(|| self.savepoint()).transpose()?;
        let Err(error) = self.write(batch, chunks, true) else {
            return savepoint.map_or(Ok(()), |savepoint| self.release(savepoint));
        };
        if !self.progress.is_spoilt
            && savepoint.is_some_and(|savepoint| self.roll_back(savepoint).is_ok())
        {
            return Err(self.fail(error));
        }
        if error.kind() == ErrorKind::Failed {
            self.progress.session.replay_unshared(records);
        }
        Err(error)
    }

    fn write(&mut self, batch: &mut Batch<T>, chunks: Range<usize>, shared: bool) -> Result<()> {
        let records = batch.info.span(&chunks);
        let _span =
            tracing::debug_span!("chunk", records = ?batch.info.absolute_span(&chunks)).entered();
        for reject in batch.info.incidents.rejects_in(&records) {
            self.progress.charge(reject, &batch.info)?;
        }
        let mut written = std::mem::take(&mut self.early);
        written.merge(self.write_items(batch, batch.items.made_from(&records), shared)?);
        self.progress.account(&batch.items.origins, &mut batch.info, chunks, &written)
    }

    fn write_items(
        &mut self,
        batch: &Batch<T>,
        items: Range<usize>,
        shared: bool,
    ) -> Result<Incidents> {
        self.progress.session.scope.stop.check()?;
        let last = batch.items.origins[items.clone()].last().map(|origin| origin.record);
        let first = batch.info.span(&(0..batch.info.delivered)).end;
        let records = first..last.map_or(first, |last| last + 1);
        self.progress.check_keys(&batch.info, records.clone())?;
        let undoes = self.traits.can_recover || (self.traits.transparent && !shared);
        let written = self.write_run(batch, items, undoes, true);
        if self.traits.recovery != Kind::RollsBack && last.is_some() {
            self.progress.session.scope.keys.note_write();
            if let Err(error) = &written {
                self.progress.note_offered(&batch.info, records, error);
            }
        }
        written
    }

    /// Commits the chunks before a failure, and returns the error that ends the step.
    fn fail(&mut self, error: Error) -> Error {
        if error.kind() != ErrorKind::Replaced
            && let Err(earlier) = self.flush()
        {
            return earlier;
        }
        // What no stage is blamed for went wrong in storing the chunk.
        let stage = error.stage().map_or(Stage::Write, |(stage, _)| stage);
        self.progress.session.work().report(stage, &error);
        error
    }

    fn is_due(&self) -> bool {
        let Some(uncommitted) = &self.progress.uncommitted else { return false };
        let age = uncommitted.since.elapsed();
        age >= (self.last_commit * SHARE_TO_COMMIT).clamp(SHORTEST_SHARE, LONGEST_SHARE)
            || (age >= LONGEST_CONTESTED_SHARE && self.progress.session.transaction.is_wanted())
    }

    /// Commits the chunks that are waiting, if there are any.
    pub fn flush(&mut self) -> Result<()> {
        let uncommitted =
            self.progress.uncommitted.as_ref().filter(|_| !self.progress.is_mid_chunk);
        let Some(counts) = uncommitted.map(|uncommitted| uncommitted.counts) else {
            return Ok(());
        };
        let (first, sequence) =
            (self.progress.position.records, self.progress.session.checkpoint().sequence);
        self.commit().inspect_err(|error| {
            let is_lost = self.progress.session.checkpoint().sequence == sequence;
            if is_lost && counts.chunks > 1 && error.kind() == ErrorKind::Failed {
                self.progress.session.replay_unshared(first..first + counts.read);
            }
        })
    }

    pub fn commit(&mut self) -> Result<()> {
        let start = Instant::now();
        self.progress.position.writer = Some(self.sink.checkpoint()?);
        self.progress.commit()?;
        self.last_commit = start.elapsed();
        self.publish()
    }

    pub fn publish(&mut self) -> Result<()> {
        self.sink.publish()?;
        self.progress.session.observer.hooks.reach(Point::AfterPublish)
    }

    /// The input has ended: finishes and publishes the output, and completes the step.
    pub fn complete(mut self, allowances: &[Allowance]) -> Result<()> {
        self.flush()?;
        if !self.progress.position.finished {
            self.progress.judge_shares(allowances)?;
            self.sink.finish(&self.progress.session.work().context)?;
            self.progress.position.finished = true;
            self.commit()?;
        }
        let result = encode(&self.progress.session.checkpoint().counts)?;
        self.progress.session.commit(|checkpoint| {
            checkpoint.result = Some(result);
            checkpoint.progress = None;
        })
    }
}
