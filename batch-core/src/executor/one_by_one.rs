//! Delivers to a writer that takes one item and cannot roll back, with a commit after each.
//!
//! The reader's place moves up to the first item that is not done. Items that are done beyond it,
//! by concurrent calls or as parts of one record, are listed in the checkpoint as sent.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, mpsc};

use super::batch::{Batch, BatchInfo, Incidents, Reject, among};
use super::delivery::Delivery;
use super::position::Sent;
use super::progress::Progress;
use super::sink::WriteAt;
use super::work::Work;
use crate::item::{Context, Origin};
use crate::model::Stage;
use crate::policy::CallError;
use crate::threads::locked;
use crate::{Result, threads};

impl<T> Delivery<'_, T> {
    pub(super) fn deliver_one_by_one(&mut self, batch: &mut Batch<T>, until: usize) -> Result<()> {
        let records = batch.info.span(&(batch.info.delivered..until));
        self.progress.check_keys(&batch.info, records)?;
        let (origins, earlier) = (&batch.items.origins, &self.progress.position.sent);
        let mut tracker =
            ItemTracker::new(origins, &batch.info, until, earlier, self.upstream_writes);
        if let Some(write) = self.sink.overlapping(&batch.items.values) {
            let calls = self.traits.concurrency.min(tracker.open.len());
            return tracker.overlap(&write, calls, origins, &mut batch.info, &mut self.progress);
        }
        loop {
            self.progress.position.writer = Some(self.sink.checkpoint()?);
            if tracker.record(&batch.items.origins, &mut batch.info, &mut self.progress)? {
                self.publish()?;
            }
            let Some(&index) = tracker.open.first() else { return Ok(()) };
            self.progress.session.scope.stop.check()?;
            let written =
                self.write_run(batch, index..index + 1, self.traits.can_recover, false)?;
            tracker.finish(index, written);
        }
    }
}

/// Which items of a batch are done.
struct ItemTracker {
    /// The first boundary whose items are not all here.
    until: usize,
    /// The items that are neither written nor rejected.
    open: BTreeSet<usize>,
    /// The items that are written, and not accounted for.
    written: BTreeSet<usize>,
    /// What an earlier execution sent beyond this batch.
    sent_later: Vec<Sent>,
    incidents: Incidents,
    has_news: bool,
    upstream_writes: bool,
}

fn sent(origin: Origin, info: &BatchInfo) -> Sent {
    Sent(info.absolute(origin.record), origin.part, info.trail.digest(origin.record))
}

impl ItemTracker {
    fn new(
        origins: &[Origin],
        info: &BatchInfo,
        until: usize,
        earlier: &[Sent],
        upstream_writes: bool,
    ) -> Self {
        let end = info.absolute_span(&(0..until)).end;
        let known: HashMap<_, _> =
            earlier.iter().map(|Sent(record, part, digest)| ((*record, *part), *digest)).collect();
        let was_sent = |index: &usize| {
            let Origin { record, part } = origins[*index];
            let digest = known.get(&(info.absolute(record), part));
            digest.is_some_and(|digest| info.trail.has_digest(record, *digest))
        };
        let (written, open) = (0..origins.len()).partition(was_sent);
        let sent_later = earlier.iter().filter(|sent| sent.0 >= end).copied().collect();
        Self {
            until,
            open,
            written,
            sent_later,
            incidents: Incidents::default(),
            has_news: false,
            upstream_writes,
        }
    }

    fn finish(&mut self, index: usize, incidents: Incidents) {
        self.open.remove(&index);
        if incidents.rejects.is_empty() {
            self.written.insert(index);
            self.has_news = true;
        }
        self.incidents.merge(incidents);
        self.incidents.sort();
    }

    /// Commits what is done, if that is anything new.
    fn record(
        &mut self,
        origins: &[Origin],
        info: &mut BatchInfo,
        progress: &mut Progress<'_>,
    ) -> Result<bool> {
        let advanced = self.advance(origins, info, progress);
        let commits = progress.uncommitted.is_some() || (self.has_news && !self.upstream_writes);
        if commits {
            let here = self.written.iter().map(|index| sent(origins[*index], info));
            progress.position.sent = here.chain(self.sent_later.iter().copied()).collect();
            if progress.session.scope.keys.are_used() {
                let digests = progress.position.sent.iter().map(|sent| (sent.0, sent.2));
                progress.position.offered = digests.collect();
            }
            progress.commit()?;
            self.has_news = false;
        }
        advanced.map(|()| commits)
    }

    /// Accounts for every boundary that has no open item before it.
    fn advance(
        &mut self,
        origins: &[Origin],
        info: &mut BatchInfo,
        progress: &mut Progress<'_>,
    ) -> Result<()> {
        for boundary in info.delivered..self.until {
            let boundaries = boundary..boundary + 1;
            let records = info.span(&boundaries);
            let items = among(origins, &records, |origin| origin.record);
            if self.open.first().is_some_and(|first| *first < items.end) {
                break;
            }
            let earlier = info.incidents.rejects_in(&records);
            let mut rejects = earlier.iter().chain(self.incidents.rejects_in(&records));
            let charge_all = || Ok(rejects.try_for_each(|reject| progress.charge(reject, info))?);
            progress.session.work().undoably(charge_all).map_err(|call_error| call_error.error)?;
            progress.account(origins, info, boundaries, &self.incidents)?;
            self.written = self.written.split_off(&items.end);
        }
        Ok(())
    }

    /// Keeps `calls` calls going. A call is only replaced once it is committed, so that a crash
    /// repeats one item for each at most.
    fn overlap(
        &mut self,
        write: &WriteAt<'_>,
        calls: usize,
        origins: &[Origin],
        info: &mut BatchInfo,
        progress: &mut Progress<'_>,
    ) -> Result<()> {
        let (scope, observer) = (progress.session.scope.clone(), progress.session.observer.clone());
        let first_record = info.first_record;
        let (order, orders) = mpsc::channel::<usize>();
        let (report, reports) = mpsc::channel();
        let orders = Mutex::new(orders);
        let next_order = || locked(&orders).recv().ok();
        let serve = || {
            while let Some(index) = next_order() {
                let origins = &origins[index..=index];
                let context = Context { first_record, origins, ..scope.context(None) };
                let _ = report
                    .send((index, write_one(write, index, &Work { context, observer: &observer })));
            }
        };
        std::thread::scope(|threads| {
            let order = order;
            for _ in 0..calls {
                threads::spawn(threads, "batch-writer", serve)?;
            }
            let mut waiting = self.open.clone().into_iter();
            let (mut running, mut failure) = (0, None);
            loop {
                // Calls that are under way are seen through, so that what they write is recorded.
                failure = failure.or(self.record(origins, info, progress).err());
                if failure.is_none() && waiting.len() > 0 {
                    failure = scope.stop.check().err();
                }
                if failure.is_none() {
                    running += waiting
                        .by_ref()
                        .take(calls - running)
                        .flat_map(|index| order.send(index))
                        .count();
                }
                if running == 0 {
                    return failure.map_or(Ok(()), Err);
                }
                for (index, outcome) in reports.recv().into_iter().chain(reports.try_iter()) {
                    running -= 1;
                    match outcome {
                        Ok(incidents) => self.finish(index, incidents),
                        Err(error) => {
                            _ = failure.get_or_insert(info.locate(origins[index].record, error))
                        }
                    }
                }
            }
        })
    }
}

fn write_one(write: &WriteAt<'_>, index: usize, work: &Work<'_>) -> Result<Incidents> {
    let record = work.context.origins[0].record;
    let mut incidents = Incidents::default();
    let count_retry = || incidents.retried.push(record);
    match work.with_retries(Stage::Write, count_retry, || write(index, &work.context)) {
        Ok(()) => {}
        Err(CallError { skip: Some(allowance), error, .. }) => {
            incidents.rejects.push(Reject { record, stage: Stage::Write, allowance, error })
        }
        Err(call_error) => return Err(call_error.error),
    }
    Ok(incidents)
}
