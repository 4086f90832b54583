//! What every stage needs to make a call, and to make it again.

use super::hooks::TestHooks;
use crate::item::{Context, Scope};
use crate::listener::Listeners;
use crate::model::Stage;
use crate::policy::CallError;
use crate::{Error, ErrorKind, Event, Result};

/// Who watches a step.
pub(crate) struct Observer {
    pub step: String,
    pub listeners: Listeners,
    pub hooks: TestHooks,
}

#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub(crate) context: Context<'a>,
    pub(crate) observer: &'a Observer,
}

impl<'a> Work<'a> {
    /// For a thread other than the one that holds the transaction.
    pub(super) fn aside(scope: &'a Scope, observer: &'a Observer) -> Self {
        Self { context: scope.context(None), observer }
    }

    /// Keeps the rules from an error that stems from an outage or a stop, however user code dressed it.
    pub(super) fn screen(&self, call_error: CallError) -> CallError {
        let transaction = self.context.transaction;
        match transaction.and_then(|transaction| transaction.take_outage()) {
            Some(outage) if outage.kind() != ErrorKind::Failed => outage.into(),
            Some(_) => call_error.error.into(),
            None if call_error.error.kind() != ErrorKind::Failed => call_error,
            None if self.context.scope.stop.is_requested() => Error::stopped().into(),
            None if transaction.is_some_and(|transaction| transaction.is_lost()) => {
                CallError { blames_record: call_error.blames_record, ..call_error.error.into() }
            }
            None => call_error,
        }
    }

    /// Makes `call` so that its failure leaves nothing in the transaction.
    pub(super) fn undoably<T>(
        &self,
        call: impl FnOnce() -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let transaction = self.context.transaction()?;
        transaction.savepoint();
        match call().map_err(|call_error| self.screen(call_error)) {
            Ok(value) => Ok(transaction.release().map(|()| value)?),
            Err(call_error) if transaction.roll_back_to_savepoint().is_ok() => Err(call_error),
            Err(call_error) => Err(call_error.error.into()),
        }
    }

    /// Waits and returns true, if a rule allows another attempt after this one.
    pub(super) fn wait_to_retry(
        &self,
        stage: Stage,
        call_error: &CallError,
        attempt: u32,
    ) -> Result<bool> {
        let Some(wait) = call_error.retry.and_then(|retry| retry.wait_after(attempt)) else {
            return Ok(false);
        };
        let (step, error) = (&*self.observer.step, &call_error.error);
        tracing::warn!(
            "{step}: {stage} attempt {attempt} failed: {error}; trying again in {wait:.1?}"
        );
        self.observer.listeners.tell(&Event::Retrying { step, stage, attempt, wait, error });
        if !self.observer.hooks.skips_waits {
            self.context.sleep(wait)?;
        }
        Ok(true)
    }

    /// Makes `call` until it succeeds or no rule allows another attempt. It must undo its own failure.
    pub(super) fn with_retries<T>(
        &self,
        stage: Stage,
        mut count_retry: impl FnMut(),
        mut call: impl FnMut() -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let mut attempt = 1;
        loop {
            let call_error = match call() {
                Ok(value) => return Ok(value),
                Err(call_error) => self.screen(call_error),
            };
            if !self.wait_to_retry(stage, &call_error, attempt)? {
                return Err(call_error);
            }
            count_retry();
            attempt += 1;
        }
    }

    /// Tells the listeners of the error that is about to fail the step.
    pub(super) fn report(&self, stage: Stage, error: &Error) {
        if error.kind() == ErrorKind::Failed {
            let Observer { step, listeners, .. } = self.observer;
            listeners.tell(&Event::ItemFailed { step, stage, error });
        }
    }
}

/// Ends a stage's turn with the transaction, so that an SQL error which it has ignored is not held
/// against the next stage. Fails with that error if the step cannot go on after it.
pub(super) fn end_turn(context: &Context<'_>) -> Result<()> {
    let Some(transaction) = context.transaction else { return Ok(()) };
    let Some(ignored) = transaction.take_outage() else { return Ok(()) };
    let is_usable = || !transaction.is_open() || transaction.query::<i64>("SELECT 1", ()).is_ok();
    if ignored.kind() == ErrorKind::Failed && is_usable() {
        return Ok(());
    }
    transaction.take_outage();
    Err(ignored)
}
