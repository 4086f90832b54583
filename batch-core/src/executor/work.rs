//! What every stage needs to make a call, and to make it again.

use super::trial::Trial;
use crate::item::{Context, Scope};
use crate::listener::Audience;
use crate::model::Stage;
use crate::policy::Setback;
use crate::{Error, ErrorKind, Event, Result};

/// Who watches a step.
pub(crate) struct Observer {
    pub step: String,
    pub audience: Audience,
    pub trial: Trial,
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
    pub(super) fn screen(&self, setback: Setback) -> Setback {
        let transaction = self.context.transaction;
        match transaction.and_then(|transaction| transaction.take_outage()) {
            Some(outage) if outage.kind() != ErrorKind::Failed => outage.into(),
            Some(_) => setback.error.into(),
            None if setback.error.kind() != ErrorKind::Failed => setback,
            None if self.context.scope.stop.is_requested() => Error::stopped().into(),
            None if transaction.is_some_and(|transaction| transaction.is_lost()) => {
                Setback { blames_record: setback.blames_record, ..setback.error.into() }
            }
            None => setback,
        }
    }

    /// Makes `call` so that its failure leaves nothing in the transaction.
    pub(super) fn undoably<T>(
        &self,
        call: impl FnOnce() -> Result<T, Setback>,
    ) -> Result<T, Setback> {
        let transaction = self.context.transaction()?;
        transaction.savepoint();
        match call().map_err(|setback| self.screen(setback)) {
            Ok(value) => Ok(transaction.release().map(|()| value)?),
            Err(setback) if transaction.roll_back_to_savepoint().is_ok() => Err(setback),
            Err(setback) => Err(setback.error.into()),
        }
    }

    /// Waits and returns true, if a rule allows another attempt after this one.
    pub(super) fn wait_to_retry(
        &self,
        stage: Stage,
        setback: &Setback,
        attempt: u32,
    ) -> Result<bool> {
        let Some(wait) = setback.retry.and_then(|retry| retry.wait_after(attempt)) else {
            return Ok(false);
        };
        let (step, error) = (&*self.observer.step, &setback.error);
        tracing::warn!(
            "{step}: {stage} attempt {attempt} failed: {error}; trying again in {wait:.1?}"
        );
        self.observer.audience.tell(&Event::Retrying { step, stage, attempt, wait, error });
        if !self.observer.trial.skips_waits {
            self.context.sleep(wait)?;
        }
        Ok(true)
    }

    /// Makes `call` until it succeeds or no rule allows another attempt. It must undo its own failure.
    pub(super) fn with_retries<T>(
        &self,
        stage: Stage,
        mut count_retry: impl FnMut(),
        mut call: impl FnMut() -> Result<T, Setback>,
    ) -> Result<T, Setback> {
        let mut attempt = 1;
        loop {
            let setback = match call() {
                Ok(value) => return Ok(value),
                Err(setback) => self.screen(setback),
            };
            if !self.wait_to_retry(stage, &setback, attempt)? {
                return Err(setback);
            }
            count_retry();
            attempt += 1;
        }
    }

    /// Tells the listeners of the error that is about to fail the step.
    pub(super) fn report(&self, stage: Stage, error: &Error) {
        if error.kind() == ErrorKind::Failed {
            self.observer.audience.tell(&Event::ItemFailed {
                step: &self.observer.step,
                stage,
                error,
            });
        }
    }
}
