//! Holds what a processor makes, and passes it on in parts when it outgrows its budget.

use super::batch::{Breakdown, Incidents, Items, Journal, Spill};
use super::size::{Estimate, PART, Watch};
use crate::item::Origin;
use crate::model::Stage;
use crate::{Error, Result};

pub(super) type Processed<T> = (Items<T>, Incidents);
/// Takes what was made, in order. After an error, nothing more is wanted.
pub(super) type Pass<'a, T> = dyn FnMut(Processed<T>) -> Result<()> + 'a;

/// Where one thread puts what it makes.
pub(super) struct Outlet<'a, T> {
    pub pass: &'a mut Pass<'a, T>,
    /// The bytes that it may hold meanwhile.
    pub limit: usize,
    pub watch: &'a mut Watch,
}

/// All that one thread knows of the items that it holds.
pub(super) struct Tally<'a, T> {
    outlet: Outlet<'a, T>,
    estimate: &'a Estimate,
    origins: Vec<Origin>,
    bytes: usize,
    pub incidents: Incidents,
    /// The origin of the next item.
    pub next: Origin,
}

impl<'a, T> Tally<'a, T> {
    pub fn new(outlet: Outlet<'a, T>, estimate: &'a Estimate, capacity: usize) -> Self {
        Self {
            outlet,
            estimate,
            origins: Vec::with_capacity(capacity),
            bytes: 0,
            incidents: Incidents::default(),
            next: Origin { record: 0, part: 0 },
        }
    }

    /// Takes note of the values that are new, and passes all on if they are too large to keep.
    #[inline(always)]
    pub fn add(&mut self, values: &mut Vec<T>, size: impl Fn(&T) -> Option<usize>) -> Result<()> {
        while let Some(value) = values.get(self.origins.len()) {
            let size = match std::mem::needs_drop::<T>() {
                true => size(value).unwrap_or_else(|| self.estimate.next(self.outlet.watch)),
                false => 0,
            };
            self.bytes += size.max(size_of::<T>()) + size_of::<Origin>();
            self.origins.push(self.next);
            self.next.part = self.next.part.wrapping_add(1);
        }
        if self.bytes > self.outlet.limit { self.pass(values) } else { Ok(()) }
    }

    /// Drops what a failed call has made.
    pub fn discard_new(&self, values: &mut Vec<T>) {
        values.truncate(self.origins.len());
    }

    #[inline(never)]
    pub fn pass(&mut self, values: &mut Vec<T>) -> Result<()> {
        use std::mem::take;
        let (values, origins) = (take(values), take(&mut self.origins));
        let items = Items { values, origins, bytes: take(&mut self.bytes) };
        (self.outlet.pass)((items, take(&mut self.incidents)))
    }
}

/// Joins what `process` passes on, and gives it to `spill` whenever it is a whole part. Returns the rest.
pub(super) fn gather<T>(
    journal: &mut Journal,
    spill: &mut Spill<'_, T>,
    first_record: u32,
    process: impl FnOnce(&mut Pass<'_, T>) -> Result<()>,
) -> Items<T> {
    let (mut made, mut incidents) = (Items::default(), Incidents::default());
    let mut reached = first_record;
    let outcome = process(&mut |(items, more)| {
        reached = items.origins.last().map_or(reached, |origin| origin.record);
        made.append(items);
        incidents.merge(more);
        if incidents.breakdown.is_some() {
            return Err(Error::stopped());
        }
        if made.bytes > PART {
            journal.note(std::mem::take(&mut incidents), &mut made);
            spill(std::mem::take(&mut made), journal)?;
            if journal.incidents.breakdown.as_ref().is_some_and(|later| later.record <= reached) {
                return Err(Error::stopped());
            }
        }
        Ok(())
    });
    if let Err(error) = outcome {
        let (record, stage) = (reached, Stage::Process);
        incidents.breakdown.get_or_insert(Breakdown { record, stage, error, blames_record: false });
    }
    journal.note(incidents, &mut made);
    made
}
