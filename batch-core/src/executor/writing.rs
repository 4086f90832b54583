//! Writes a run of items, and narrows a failure down to the items at fault.

use std::ops::Range;

use super::batch::{Batch, Incidents, Reject};
use super::progress::Progress;
use super::session::Session;
use super::sink::{Sink, SinkTraits};
use crate::item::Context;
use crate::model::Stage;
use crate::policy::CallError;
use crate::{Error, Result};

/// A point that the writer and the transaction can both go back to.
pub(super) struct Savepoint {
    /// A transaction that has not begun needs no savepoint, and gives up its locks when undone.
    nested: bool,
}

impl Savepoint {
    pub fn set<T>(session: &Session, sink: &mut dyn Sink<T>) -> Result<Self> {
        let nested = session.transaction.is_open() || session.transaction.has_savepoint();
        if nested {
            session.transaction.savepoint();
        }
        sink.savepoint()?;
        Ok(Self { nested })
    }

    pub fn release<T>(self, session: &Session, sink: &mut dyn Sink<T>) -> Result<()> {
        sink.release()?;
        if self.nested { session.transaction.release() } else { Ok(()) }
    }

    pub fn undo<T>(self, session: &mut Session, sink: &mut dyn Sink<T>) -> Result<()> {
        sink.roll_back()?;
        if self.nested {
            session.transaction.roll_back_to_savepoint()
        } else {
            session.transaction.rollback()
        }
    }
}

/// Items that are still to be written in one call.
struct Part {
    items: Range<usize>,
    attempt: u32,
    is_half: bool,
}

pub(super) struct Writing<'a, 's, T> {
    pub progress: &'a mut Progress<'s>,
    pub sink: &'a mut dyn Sink<T>,
    pub traits: &'a SinkTraits,
    pub batch: &'a Batch<T>,
    /// Each call can be undone, so that a failure can be looked into.
    pub undoes: bool,
}

impl<T> Writing<'_, '_, T> {
    /// Writes the items but for those that are skipped, which are charged to their rules.
    pub fn write(&mut self, items: Range<usize>, charges: bool) -> Result<Incidents> {
        let mut incidents = Incidents::default();
        let mut parts = vec![Part { items, attempt: 1, is_half: false }];
        while let Some(mut part) = parts.pop() {
            if part.items.is_empty() {
                continue;
            }
            let Some((call_error, culprit)) = self.call(&part.items)? else { continue };
            if let Some(culprit) = culprit {
                parts.push(Part { items: culprit + 1..part.items.end, attempt: 1, is_half: false });
                let attempt = if culprit == part.items.start { part.attempt } else { 1 };
                part = Part { items: culprit..culprit + 1, attempt, ..part };
            }
            let Range { start, end } = part.items;
            let record = self.batch.items.origins[start].record;
            let is_single = end - start == 1;
            // A half that a skip rule matches is halved again at once: its items get their attempts alone.
            let may_retry = is_single || !part.is_half || call_error.skip.is_none();
            if may_retry
                && self.progress.session.work().wait_to_retry(
                    Stage::Write,
                    &call_error,
                    part.attempt,
                )?
            {
                incidents.retried.push(record);
                parts.push(Part { attempt: part.attempt + 1, ..part });
                continue;
            }
            let narrows = self.undoes
                && call_error.blames_record
                && (call_error.skip.is_some() || self.traits.transparent);
            match call_error {
                _ if narrows && !is_single => {
                    let middle = start.midpoint(end);
                    parts.extend([middle..end, start..middle].map(|items| Part {
                        items,
                        attempt: 1,
                        is_half: true,
                    }));
                }
                CallError { skip: Some(allowance), error, .. } if is_single => {
                    let reject = Reject { record, stage: Stage::Write, allowance, error };
                    if charges {
                        self.progress.charge(&reject, &self.batch.info)?;
                    }
                    incidents.rejects.push(reject);
                }
                call_error => return Err(self.locate(call_error, start..end)),
            }
            self.progress.session.scope.stop.check()?;
        }
        Ok(incidents)
    }

    /// Makes one call. After a failure nothing of it remains, or only the items before the culprit.
    fn call(&mut self, items: &Range<usize>) -> Result<Option<(CallError, Option<usize>)>> {
        let session = &mut *self.progress.session;
        let savepoint = self.undoes.then(|| Savepoint::set(session, self.sink)).transpose()?;
        let work = session.work();
        let origins = &self.batch.items.origins[items.clone()];
        let context =
            Context { first_record: self.batch.info.first_record, origins, ..work.context };
        let prepared = self.batch.info.prepared.as_ref().map(|prepared| (prepared, items.start));
        let failure =
            self.sink.write(&self.batch.items.values[items.clone()], prepared, &context).err().map(
                |call_error| {
                    let call_error = work.screen(call_error);
                    let culprit = self
                        .sink
                        .culprit()
                        .filter(|index| call_error.blames_record && *index < items.len());
                    (call_error, culprit.map(|index| items.start + index))
                },
            );
        let Some(savepoint) = savepoint else { return Ok(failure) };
        let (closed, failure) = match failure {
            Some((_, None)) => (savepoint.undo(session, self.sink), failure),
            _ => (savepoint.release(session, self.sink), failure),
        };
        match (closed, failure) {
            (Ok(()), failure) => Ok(failure),
            (Err(error), Some((call_error, culprit)))
                if error.kind() == crate::ErrorKind::Failed =>
            {
                self.progress.is_spoilt = true;
                Err(self
                    .locate(call_error, culprit.map_or(items.clone(), |index| index..index + 1)))
            }
            (Err(error), _) => {
                self.progress.is_spoilt = true;
                Err(error)
            }
        }
    }

    fn locate(&self, call_error: CallError, items: Range<usize>) -> Error {
        let Batch { items: all, info } = self.batch;
        let record = all.origins[items.start].record;
        match items.len() {
            _ if !call_error.blames_record => call_error.error,
            1 => info.locate(record, call_error.error),
            count => call_error
                .error
                .context(format_args!("writing {count} items from {}", info.place(record))),
        }
    }
}
