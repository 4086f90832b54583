//! One or more chunks on their way from the reader to the writer.

use std::ops::Range;

use serde_json::Value;

use crate::item::{Origin, Prepared, Trail};
use crate::model::Stage;
use crate::policy::Allowance;
use crate::{Error, ErrorKind, Result};

/// Items in input order, each with the record that it was made from.
pub struct Items<T> {
    pub(super) values: Vec<T>,
    pub(super) origins: Vec<Origin>,
    /// Roughly their size, if a processor made them. The trail has that of a reader's.
    pub(super) bytes: usize,
}

/// Takes items that are too large to keep until the rest of their batch is made. All the items of
/// records before that of the last one are among them, or were taken before.
pub type Spill<'a, T> = dyn FnMut(Items<T>, &mut BatchInfo) -> Result<()> + 'a;

impl<T> Default for Items<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> Items<T> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self {
            values: Vec::with_capacity(capacity),
            origins: Vec::with_capacity(capacity),
            bytes: 0,
        }
    }

    /// The indices of the items made from these records.
    pub(super) fn made_from(&self, records: &Range<u32>) -> Range<usize> {
        among(&self.origins, records, |origin| origin.record)
    }

    pub(super) fn keep_before(&mut self, record: u32) {
        let kept = self.made_from(&(0..record)).end;
        self.values.truncate(kept);
        self.origins.truncate(kept);
    }

    pub(super) fn append(&mut self, mut other: Self) {
        if self.values.is_empty() {
            *self = other;
            return;
        }
        self.values.append(&mut other.values);
        self.origins.append(&mut other.origins);
        self.bytes += other.bytes;
    }

    pub(super) fn split_off(&mut self, index: usize) -> Self {
        Self {
            values: self.values.split_off(index),
            origins: self.origins.split_off(index),
            bytes: 0,
        }
    }
}

/// The part of a sorted list that concerns these records.
pub(super) fn among<T>(
    sorted: &[T],
    records: &Range<u32>,
    record: impl Fn(&T) -> u32,
) -> Range<usize> {
    sorted.partition_point(|entry| record(entry) < records.start)
        ..sorted.partition_point(|entry| record(entry) < records.end)
}

/// The reader's checkpoint, not yet encoded: most are overtaken before they are committed.
pub(super) type LazyCheckpoint = Box<dyn Fn() -> Result<Value> + Send>;

/// A place up to which records are accounted for.
pub(super) struct Boundary {
    /// The batch's records before it.
    pub records: u32,
    /// False between the records of one chunk, as for a one-item writer, or a chunk that is too large to hold.
    pub ends_chunk: bool,
    /// `None` where the step must not commit, and once it is accounted for.
    pub mark: Option<LazyCheckpoint>,
}

/// A record, or an item made from it, that a rule wants to skip.
#[derive(Clone)]
pub(super) struct Reject {
    pub record: u32,
    pub stage: Stage,
    pub allowance: Allowance,
    pub error: Error,
}

/// The error that ends the step, and the record that it came at.
pub(super) struct FatalError {
    pub record: u32,
    pub error: Error,
    pub blames_record: bool,
}

/// What became of the records that did not simply pass, each list by record.
#[derive(Default)]
pub(super) struct Incidents {
    pub rejects: Vec<Reject>,
    pub filtered: Vec<u32>,
    pub retried: Vec<u32>,
    pub fatal_error: Option<FatalError>,
}

impl Incidents {
    pub fn rejects_in(&self, records: &Range<u32>) -> &[Reject] {
        &self.rejects[among(&self.rejects, records, |reject| reject.record)]
    }

    pub fn sort(&mut self) {
        self.rejects.sort_by_key(|reject| reject.record);
        self.filtered.sort();
        self.retried.sort();
    }

    pub fn merge(&mut self, mut other: Self) {
        self.rejects.append(&mut other.rejects);
        self.filtered.append(&mut other.filtered);
        self.retried.append(&mut other.retried);
        self.fatal_error = self
            .fatal_error
            .take()
            .into_iter()
            .chain(other.fatal_error)
            .min_by_key(|fatal_error| fatal_error.record);
    }
}

/// Everything about a batch but its items. Records are counted from the batch's first.
#[derive(Default)]
pub struct BatchInfo {
    pub(super) first_record: u64,
    pub(super) records: u32,
    pub(super) trail: Trail,
    pub(super) boundaries: Vec<Boundary>,
    /// How many of the boundaries the writer has passed.
    pub(super) delivered: usize,
    pub(super) incidents: Incidents,
    pub(super) progress: Option<f64>,
    pub(super) exhausted: bool,
    /// The reader has nothing more for now.
    pub(super) is_idle: bool,
    /// What the writer's preparer has made of the items.
    pub(super) prepared: Option<Prepared>,
    /// An earlier batch's items. Each turn of this drops one.
    pub(super) spent: Option<Box<dyn Iterator<Item = ()> + Send>>,
}

impl BatchInfo {
    pub(super) fn new(keeps_raw: bool) -> Self {
        Self { trail: Trail::new(keeps_raw), ..Self::default() }
    }

    /// Empties it for the next batch, keeping its buffers.
    pub(super) fn reset(&mut self, first_record: u64) {
        self.first_record = first_record;
        self.records = 0;
        self.trail.clear();
        self.boundaries.clear();
        self.delivered = 0;
        self.is_idle = false;
        self.incidents = Incidents::default();
    }

    /// Takes in what a stage has to tell. After a fatal error, only what can still commit is kept.
    pub(super) fn note<T>(&mut self, incidents: Incidents, items: &mut Items<T>) {
        self.incidents.merge(incidents);
        self.incidents.sort();
        if let Some(fatal_error) = &self.incidents.fatal_error {
            self.boundaries.retain(|boundary| boundary.records <= fatal_error.record);
            items.keep_before(self.boundaries.last().map_or(0, |boundary| boundary.records));
        }
    }

    /// Has some of the batch's items delivered, for which the info goes with them and comes back.
    pub(super) fn lend<T>(
        &mut self,
        items: Items<T>,
        deliver: impl FnOnce(Batch<T>) -> Result<Self>,
    ) -> Result<()> {
        let mut info = std::mem::take(self);
        // It is that of an earlier batch.
        info.prepared = None;
        *self = deliver(Batch { items, info })?;
        Ok(())
    }

    pub(super) fn has_run_dry(&self) -> bool {
        self.exhausted || self.is_idle
    }

    pub(super) fn is_last(&self) -> bool {
        self.exhausted || self.incidents.fatal_error.is_some()
    }

    /// The records that lead up to these boundaries.
    pub(super) fn span(&self, boundaries: &Range<usize>) -> Range<u32> {
        let before =
            |index: usize| index.checked_sub(1).map_or(0, |last| self.boundaries[last].records);
        before(boundaries.start)..before(boundaries.end)
    }

    /// The same, counted over the whole input.
    pub(super) fn absolute_span(&self, boundaries: &Range<usize>) -> Range<u64> {
        let span = self.span(boundaries);
        self.absolute(span.start)..self.absolute(span.end)
    }

    pub(super) fn absolute(&self, record: u32) -> u64 {
        self.first_record + u64::from(record)
    }

    pub(super) fn place(&self, record: u32) -> String {
        self.trail.place(record).unwrap_or_else(|| format!("item {}", self.absolute(record) + 1))
    }

    /// The error, with the record's place if that says anything about it.
    pub(super) fn locate(&self, record: u32, error: Error) -> Error {
        if error.kind() == ErrorKind::Failed { error.context(self.place(record)) } else { error }
    }
}

pub(super) struct Batch<T> {
    pub items: Items<T>,
    pub info: BatchInfo,
}

impl<T: Send + 'static> Batch<T> {
    /// The info for a later batch, whose reader frees one of these items before each record.
    /// Allocators reuse memory fastest when it is asked for at once, by the thread that freed it.
    pub fn recycle(mut self) -> BatchInfo {
        if std::mem::needs_drop::<T>() {
            self.info.spent = Some(Box::new(self.items.values.into_iter().map(drop)));
        }
        self.info
    }
}
