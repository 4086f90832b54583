//! Holds what a processor makes, and passes it on in parts when it outgrows its budget.

use super::batch::{BatchInfo, FatalError, Incidents, Items, Spill};
use super::size::{Estimate, PART, Sampler};
use crate::item::Origin;
use crate::{Error, Result};

pub(super) type Processed<T> = (Items<T>, Incidents);
/// Takes what was made, in order. After an error, nothing more is wanted.
pub(super) type Pass<'a, T> = dyn FnMut(Processed<T>) -> Result<()> + 'a;

/// Where one thread puts what it makes.
pub(super) struct Outlet<'a, T> {
    pub pass: &'a mut Pass<'a, T>,
    /// The bytes that it may hold meanwhile.
    pub limit: usize,
    pub sampler: &'a mut Sampler,
}

/// All that one thread knows of the items that it holds.
pub(super) struct OutputBuffer<'a, T> {
    outlet: Outlet<'a, T>,
    estimate: &'a Estimate,
    origins: Vec<Origin>,
    /// The bytes that the items point to.
    owned: usize,
    pub incidents: Incidents,
    /// The origin of the next item.
    pub next: Origin,
}

impl<'a, T> OutputBuffer<'a, T> {
    pub fn new(outlet: Outlet<'a, T>, estimate: &'a Estimate, capacity: usize) -> Self {
        Self {
            outlet,
            estimate,
            origins: Vec::with_capacity(capacity),
            owned: 0,
            incidents: Incidents::default(),
            next: Origin { record: 0, part: 0 },
        }
    }

    /// Takes note of the values that are new, and passes all on if they are too large to keep.
    #[inline(always)]
    pub fn add(&mut self, values: &mut Vec<T>, size: impl Fn(&T) -> Option<usize>) -> Result<()> {
        while let Some(value) = values.get(self.origins.len()) {
            self.count(value, self.next, &size);
            self.next.part = self.next.part.wrapping_add(1);
        }
        self.pass_if_full(values)
    }

    /// Ends the call for the record of `first`. Most calls make one item, which takes a shorter way.
    #[inline(always)]
    pub fn end_call(
        &mut self,
        values: &mut Vec<T>,
        first: Origin,
        size: impl Fn(&T) -> Option<usize>,
    ) -> Result<()> {
        match &values[self.origins.len()..] {
            [only] if self.next.part == first.part => self.count(only, first, size),
            [] if self.next.part == first.part => self.incidents.filtered.push(first.record),
            _ => return self.add(values, size),
        }
        self.pass_if_full(values)
    }

    #[inline(always)]
    fn count(&mut self, value: &T, origin: Origin, size: impl Fn(&T) -> Option<usize>) {
        if std::mem::needs_drop::<T>() {
            let size = size(value).unwrap_or_else(|| self.estimate.next(self.outlet.sampler));
            self.owned += size.saturating_sub(size_of::<T>());
        }
        self.origins.push(origin);
    }

    #[inline(always)]
    fn pass_if_full(&mut self, values: &mut Vec<T>) -> Result<()> {
        if self.bytes() > self.outlet.limit { self.pass(values) } else { Ok(()) }
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        self.owned + self.origins.len() * (size_of::<T>() + size_of::<Origin>())
    }

    /// Drops what a failed call has made.
    pub fn discard_new(&self, values: &mut Vec<T>) {
        values.truncate(self.origins.len());
    }

    #[inline(never)]
    pub fn pass(&mut self, values: &mut Vec<T>) -> Result<()> {
        use std::mem::take;
        let items =
            Items { bytes: self.bytes(), values: take(values), origins: take(&mut self.origins) };
        self.owned = 0;
        (self.outlet.pass)((items, take(&mut self.incidents)))
    }
}

/// Joins what `process` passes on, and gives it to `spill` whenever it is a whole part. Returns the rest.
pub(super) fn gather<T>(
    info: &mut BatchInfo,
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
        if incidents.fatal_error.is_some() {
            return Err(Error::stopped());
        }
        if made.bytes > PART {
            info.note(std::mem::take(&mut incidents), &mut made);
            spill(std::mem::take(&mut made), info)?;
            if info.incidents.fatal_error.as_ref().is_some_and(|later| later.record <= reached) {
                return Err(Error::stopped());
            }
        }
        Ok(())
    });
    if let Err(error) = outcome {
        let fatal_error = FatalError { record: reached, error, blames_record: false };
        incidents.fatal_error.get_or_insert(fatal_error);
    }
    info.note(incidents, &mut made);
    made
}
