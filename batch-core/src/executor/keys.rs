//! Guards the `ItemKey`s of a chunk whose write has failed and cannot be rolled back.
//!
//! A key stands for a position, and the service may have taken any of the chunk's items. A record that
//! then moves would be dropped as a repeat of another, or be taken twice.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering;

use super::batch::BatchInfo;
use super::progress::Progress;
use crate::{Action, Error, ErrorKind, Result};

/// The position and digest of each of these records.
fn digests(info: &BatchInfo, records: Range<u32>) -> impl Iterator<Item = (u64, u64)> {
    records.map(|record| (info.first_record + u64::from(record), info.trail.digest(record)))
}

impl Progress<'_> {
    /// Fails if one of these records was in a failed chunk, at another position. A record that was
    /// mended in place is like none of that chunk's.
    pub(super) fn check_none_has_moved(&self, info: &BatchInfo, records: Range<u32>) -> Result<()> {
        let offered = &self.position.offered;
        if offered.is_empty() || self.session.scope.accepts_changes {
            return Ok(());
        }
        let known: HashSet<_> = offered.values().collect();
        let has_moved = |(position, digest): &(u64, u64)| {
            offered.get(position).is_some_and(|before| before != digest) && known.contains(digest)
        };
        let Some((position, _)) = digests(info, records).find(has_moved) else { return Ok(()) };
        Err(Error::changed(format!(
            "{} has moved since the write of its chunk failed, and would get the `ItemKey` of another \
             record, which may have been sent", info.place((position - info.first_record) as u32))).suggest("put the records back where they were, and mend the bad one in place or have a \
             processor filter it out", []).suggest("go on, if nothing from there on was taken,", [Action::AcceptChanges]))
    }

    /// Stores the digests of these records, whose write ends the step with this error.
    pub(super) fn note_offered(&mut self, info: &BatchInfo, records: Range<u32>, error: &Error) {
        if !matches!(error.kind(), ErrorKind::Failed | ErrorKind::Stopped)
            || !self.session.scope.uses_keys.load(Ordering::Relaxed)
            || !info.trail.keeps_digests()
        {
            return;
        }
        self.position.offered.extend(digests(info, records));
        if let Err(error) = self.session.transaction.rollback().and_then(|()| self.commit()) {
            tracing::warn!(
                "a restart will not notice a record that moves in the failed chunk: {error}"
            );
        }
    }
}
