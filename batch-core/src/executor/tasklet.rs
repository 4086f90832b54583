//! Runs a tasklet, one commit a round.

use std::ops::ControlFlow;

use serde_json::Value;

use super::StepRun;
use super::position::{Position, restore};
use crate::error::catching;
use crate::item::{Context, Fault, StageError, Stored};
use crate::model::{Stage, decode, encode};
use crate::policy::{CallError, Policy};
use crate::{Result, RetryRule};

/// What a tasklet returns to be run round after round. Each round commits with its `#[state]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat<T = ()> {
    /// Commit, and call the tasklet again.
    Again,
    /// Commit, and finish with this result.
    Done(T),
}

impl StepRun<'_> {
    /// Calls `round` until it is done. Its outer error is the framework's own.
    pub fn tasklet<S: Stored + Default, T: Stored, E: StageError>(
        &self,
        retries: Vec<RetryRule<E>>,
        mut round: impl FnMut(&mut S, &Context<'_>) -> Result<Result<Repeat<T>, E>>,
    ) -> Result<()> {
        let policy = Policy { retries, ..Policy::new("tasklet") };
        self.rounds(&mut |saved, context| {
            let mut state: S = restore(saved, "its state", context)?.unwrap_or_default();
            match round(&mut state, context)?.map_err(|error| policy.assess(Fault::Call(error)))? {
                Repeat::Again => Ok(ControlFlow::Continue(
                    encode(&state).map_err(|error| error.context("its state"))?,
                )),
                Repeat::Done(result) => {
                    let result = encode(&result).map_err(|error| error.context("its result"))?;
                    decode::<T>(&result).map_err(|error| {
                        error.context("its result does not read back from JSON")
                    })?;
                    Ok(ControlFlow::Break(result))
                }
            }
        })
    }

    fn rounds(&self, round: &mut RoundFn<'_>) -> Result<()> {
        let mut session = self.session();
        let mut position = Position::of(session.checkpoint())?;
        loop {
            session.scope.stop.check()?;
            let (work, mut retries) = (session.work(), 0);
            let context = Context { first_record: position.records, ..work.context };
            let call = || {
                catching(|| round(position.tasklet.as_ref(), &context)).map_err(|call_error| {
                    let call_error = work.screen(call_error);
                    let undone = session.transaction.rollback().is_ok();
                    CallError { retry: call_error.retry.filter(|_| undone), ..call_error }
                })
            };
            let outcome = (work.with_retries(Stage::Tasklet, || retries += 1, call))
                .map_err(|call_error| call_error.error)
                .inspect_err(|error| work.report(Stage::Tasklet, error))?;
            let result = match outcome {
                ControlFlow::Break(result) => Some(result),
                ControlFlow::Continue(state) => {
                    position.records += 1;
                    position.tasklet = Some(state);
                    None
                }
            };
            let state = position.encode()?;
            session.commit(|checkpoint| {
                checkpoint.counts.retried += retries;
                checkpoint.state = result.is_none().then_some(state);
                checkpoint.result = result;
            })?;
            if session.checkpoint().result.is_some() {
                return Ok(());
            }
        }
    }
}

/// Takes the saved state, and gives the result or the next state.
type RoundFn<'a> =
    dyn FnMut(Option<&Value>, &Context<'_>) -> Result<ControlFlow<Value, Value>, CallError> + 'a;
