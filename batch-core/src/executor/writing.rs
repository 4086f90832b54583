//! Writes a run of items, and narrows a failure down to the items at fault.

use std::ops::Range;

use super::batch::{Batch, Incidents, Reject};
use super::delivery::Delivery;
use crate::item::Context;
use crate::model::Stage;
use crate::policy::CallError;
use crate::{Error, ErrorKind, Result};

/// A point that the writer and the transaction can both go back to.
pub(super) struct Savepoint {
    /// A transaction that has not begun needs no savepoint, and gives up its locks when undone.
    nested: bool,
}

/// Items that are still to be written in one call.
struct Part {
    items: Range<usize>,
    attempt: u32,
    is_half: bool,
}

impl<T> Delivery<'_, T> {
    pub(super) fn savepoint(&mut self) -> Result<Savepoint> {
        let transaction = &self.progress.session.transaction;
        let nested = transaction.is_open() || transaction.has_savepoint();
        if nested {
            transaction.savepoint();
        }
        self.sink.savepoint()?;
        Ok(Savepoint { nested })
    }

    pub(super) fn release(&mut self, savepoint: Savepoint) -> Result<()> {
        self.sink.release()?;
        if savepoint.nested { self.progress.session.transaction.release() } else { Ok(()) }
    }

    pub(super) fn roll_back(&mut self, savepoint: Savepoint) -> Result<()> {
        self.sink.roll_back()?;
        let transaction = &self.progress.session.transaction;
        if savepoint.nested { transaction.roll_back_to_savepoint() } else { transaction.rollback() }
    }

    /// Writes the items but for those that are skipped, which it `charges` to their rules. If it
    /// `undoes` each call that fails, it can look into the failure.
    pub(super) fn write_run(
        &mut self,
        batch: &Batch<T>,
        items: Range<usize>,
        undoes: bool,
        charges: bool,
    ) -> Result<Incidents> {
        let mut incidents = Incidents::default();
        let mut parts = vec![Part { items, attempt: 1, is_half: false }];
        while let Some(mut part) = parts.pop() {
            if part.items.is_empty() {
                continue;
            }
            let Some((call_error, culprit)) = self.call(batch, &part.items, undoes)? else {
                continue;
            };
            if let Some(culprit) = culprit {
                parts.push(Part { items: culprit + 1..part.items.end, attempt: 1, is_half: false });
                let attempt = if culprit == part.items.start { part.attempt } else { 1 };
                part = Part { items: culprit..culprit + 1, attempt, ..part };
            }
            let Range { start, end } = part.items;
            let record = batch.items.origins[start].record;
            let is_single = end - start == 1;
            // A half that a skip rule matches is halved again at once: its items get their attempts alone.
            let may_retry = is_single || !part.is_half || call_error.skip.is_none();
            let work = self.progress.session.work();
            if may_retry && work.wait_to_retry(Stage::Write, &call_error, part.attempt)? {
                incidents.retried.push(record);
                parts.push(Part { attempt: part.attempt + 1, ..part });
                continue;
            }
            let narrows = undoes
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
                        self.progress.charge(&reject, &batch.info)?;
                    }
                    incidents.rejects.push(reject);
                }
                call_error => return Err(locate(batch, call_error, start..end)),
            }
            self.progress.session.scope.stop.check()?;
        }
        Ok(incidents)
    }

    /// Makes one call. After a failure nothing of it remains, or only the items before the culprit.
    fn call(
        &mut self,
        batch: &Batch<T>,
        items: &Range<usize>,
        undoes: bool,
    ) -> Result<Option<(CallError, Option<usize>)>> {
        let savepoint = undoes.then(|| self.savepoint()).transpose()?;
        let work = self.progress.session.work();
        let origins = &batch.items.origins[items.clone()];
        let first_record = batch.info.first_record;
        let context = Context { first_record, origins, may_be_undone: undoes, ..work.context };
        let prepared = batch.info.prepared.as_ref().map(|prepared| (prepared, items.start));
        let written = self.sink.write(&batch.items.values[items.clone()], prepared, &context);
        let failure = written.err().map(|call_error| {
            let call_error = work.screen(call_error);
            let culprit = self.sink.culprit().filter(|_| call_error.blames_record);
            (call_error, culprit.and_then(|index| items.clone().nth(index)))
        });
        let Some(savepoint) = savepoint else { return Ok(failure) };
        let closed = match failure {
            Some((_, None)) => self.roll_back(savepoint),
            _ => self.release(savepoint),
        };
        let Err(error) = closed else { return Ok(failure) };
        self.progress.is_spoilt = true;
        Err(match failure.filter(|_| error.kind() == ErrorKind::Failed) {
            Some((call_error, Some(index))) => locate(batch, call_error, index..index + 1),
            Some((call_error, None)) => locate(batch, call_error, items.clone()),
            None => error,
        })
    }
}

fn locate<T>(batch: &Batch<T>, call_error: CallError, items: Range<usize>) -> Error {
    let record = batch.items.origins[items.start].record;
    match items.len() {
        _ if !call_error.blames_record => call_error.error,
        1 => batch.info.locate(record, call_error.error),
        count => call_error
            .error
            .context(format_args!("writing {count} items from {}", batch.info.place(record))),
    }
}
