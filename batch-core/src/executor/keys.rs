//! Guards the `ItemKey`s that have gone out for records beyond the checkpoint.
//!
//! A key stands for a position. A record that moves to where another was sent would get that one's
//! key, and the service would drop it as a repeat.

use std::collections::HashSet;
use std::ops::Range;

use super::batch::BatchInfo;
use super::progress::Progress;
use crate::{Action, Error, ErrorKind, Result};

impl Progress<'_> {
    /// Fails if one of these records would get a key that another has had. In a failed chunk a record
    /// may be mended in place, and is then like none of that chunk's.
    pub(super) fn check_keys(&self, info: &BatchInfo, records: Range<u32>) -> Result<()> {
        let offered = &self.position.offered;
        if offered.is_empty() || self.session.scope.accepts_changes {
            return Ok(());
        }
        let known: HashSet<_> = offered.values().collect();
        for record in records {
            let position = info.absolute(record);
            if offered.get(&position).is_none_or(|digest| info.trail.has_digest(record, *digest)) {
                continue;
            }
            if self.position.sent.iter().any(|sent| sent.0 == position) {
                return Err(replaces_a_sent_record(&info.place(record)));
            }
            if known.contains(&info.trail.digest(record)) {
                return Err(moved_in_a_failed_chunk(&info.place(record)));
            }
        }
        Ok(())
    }

    /// Stores the digests of these records, whose write ends the step with this error and cannot be
    /// rolled back. The service may have taken any of them.
    pub(super) fn note_offered(&mut self, info: &BatchInfo, records: Range<u32>, error: &Error) {
        if !matches!(error.kind(), ErrorKind::Failed | ErrorKind::Stopped)
            || !self.session.scope.keys.are_used()
            || !info.trail.keeps_digests()
        {
            return;
        }
        let entry = |record| (info.absolute(record), info.trail.digest(record));
        self.position.offered.extend(records.map(entry));
        if let Err(error) = self.session.transaction.rollback().and_then(|()| self.commit()) {
            tracing::warn!(
                "a restart will not notice a record that moves in the failed chunk: {error}"
            );
        }
    }
}

fn replaces_a_sent_record(place: &str) -> Error {
    let problem = "is not the record that was already sent from that position, and its `ItemKey` \
                   would pass it off as a repeat";
    let anew = "begin anew, if the input now has only what is left to send,";
    Error::changed(format!("{place} {problem}"))
        .suggest("put back the records that were removed", [])
        .suggest("go on, if it is the same record, edited,", [Action::AcceptChanges])
        .suggest(anew, [Action::Abandon, Action::Run])
}

fn moved_in_a_failed_chunk(place: &str) -> Error {
    let problem = "has moved since the write of its chunk failed, and would get the `ItemKey` of \
                   another record, which may have been sent";
    let mend = "put the records back where they were, and mend the bad one in place or have a \
                processor filter it out";
    Error::changed(format!("{place} {problem}"))
        .suggest(mend, [])
        .suggest("go on, if nothing from there on was taken,", [Action::AcceptChanges])
}
