//! A writer with its rules, and without its types.

use serde_json::Value;

use super::position::restore;
use super::work::end_turn;
use crate::error::catching;
use crate::item::recovery::{Kind, Sealed};
use crate::item::{ConcurrentWriter, Context, Prepared, Preparer, Writer};
use crate::model::{Stage, encode};
use crate::policy::{Allowance, CallError, Policy};
use crate::{Error, Result};

/// Writes the item at an index, from any thread.
pub(crate) type WriteAt<'a> = Box<dyn Fn(usize, &Context<'_>) -> Result<(), CallError> + Sync + 'a>;

pub(crate) struct WriterTraits {
    pub recovery: Kind,
    pub transparent: bool,
    pub only_writes_files: bool,
    pub can_recover: bool,
    /// It may wait between calls, for a retry or for its rate.
    pub waits: bool,
    pub concurrency: usize,
    pub allowances: Vec<Allowance>,
}

/// The methods are those of [`Writer`].
pub(crate) trait DynWriter<T> {
    fn traits(&self) -> WriterTraits;
    fn open(&mut self, saved: Option<&Value>, context: &Context<'_>) -> Result<()>;
    fn preparer(&self) -> Option<Preparer<T>>;
    fn write(
        &mut self,
        items: &[T],
        prepared: Option<(&Prepared, usize)>,
        context: &Context<'_>,
    ) -> Result<(), CallError>;
    fn overlapping<'a>(&'a self, items: &'a [T]) -> Option<WriteAt<'a>>;
    fn culprit(&self) -> Option<usize>;
    fn savepoint(&mut self) -> Result<()>;
    fn release(&mut self) -> Result<()>;
    fn roll_back(&mut self) -> Result<()>;
    fn checkpoint(&mut self) -> Result<Value>;
    fn finish(&mut self, context: &Context<'_>) -> Result<()>;
    fn publish(&mut self) -> Result<()>;
}

type Overlap<W, T> = for<'a> fn(&'a WriterStage<W, T>, &'a [T]) -> WriteAt<'a>;

pub(crate) struct WriterStage<W: Writer<T>, T> {
    writer: W,
    pub policy: Policy<W::Error>,
    overlap: Option<Overlap<W, T>>,
}

impl<W: Writer<T>, T> WriterStage<W, T> {
    /// A call is only repeated unasked if it can be undone, whatever a wrapper passes on.
    const TRANSPARENT: bool = W::TRANSPARENT && matches!(W::Recovery::KIND, Kind::RollsBack);

    pub fn new(writer: W) -> Self {
        Self { writer, policy: Policy::new("write"), overlap: None }
    }

    fn blame(error: Error) -> Error {
        error.in_stage(Stage::Write, W::describe().name)
    }

    fn call(work: impl FnOnce() -> Result<(), CallError>) -> Result<(), CallError> {
        catching(work).map_err(|failed| CallError { error: Self::blame(failed.error), ..failed })
    }

    pub fn overlap(&mut self, calls: usize)
    where
        W: ConcurrentWriter<T>,
        T: Sync,
    {
        self.policy.concurrency = Some(calls);
        self.overlap = Some(|Self { writer, policy, .. }, items| {
            Box::new(move |index, context| {
                policy.wait_for_turn(&context.scope.stop)?;
                let write = || writer.write_one(&items[index], context);
                Self::call(|| write().map_err(|fault| policy.assess(fault)))
            })
        });
    }
}

impl<W: Writer<T>, T: 'static> DynWriter<T> for WriterStage<W, T> {
    fn traits(&self) -> WriterTraits {
        WriterTraits {
            recovery: W::Recovery::KIND,
            transparent: Self::TRANSPARENT,
            only_writes_files: W::describe().only_writes_files,
            can_recover: self.policy.can_recover(),
            waits: !self.policy.retries.is_empty() || self.policy.rate.is_some(),
            concurrency: self.policy.concurrency.unwrap_or(1),
            allowances: self.policy.allowances(),
        }
    }

    fn open(&mut self, saved: Option<&Value>, context: &Context<'_>) -> Result<()> {
        self.writer
            .open(restore(saved, "the writer's state", context)?, context)
            .map_err(Self::blame)
    }

    fn preparer(&self) -> Option<Preparer<T>> {
        self.writer.preparer().filter(|_| Self::TRANSPARENT)
    }

    fn write(
        &mut self,
        items: &[T],
        prepared: Option<(&Prepared, usize)>,
        context: &Context<'_>,
    ) -> Result<(), CallError> {
        self.policy.wait_for_turn(&context.scope.stop)?;
        Self::call(|| {
            let written = match prepared {
                Some((prepared, first)) => {
                    self.writer.write_prepared(items, prepared, first, context)
                }
                None => self.writer.write(items, context),
            };
            written.map_err(|fault| self.policy.assess(fault))?;
            Ok(end_turn(context)?)
        })
    }

    fn overlapping<'a>(&'a self, items: &'a [T]) -> Option<WriteAt<'a>> {
        self.overlap.map(|overlap| overlap(self, items))
    }

    fn culprit(&self) -> Option<usize> {
        self.writer.culprit()
    }

    fn savepoint(&mut self) -> Result<()> {
        self.writer.savepoint().map_err(Self::blame)
    }

    fn release(&mut self) -> Result<()> {
        self.writer.release().map_err(Self::blame)
    }

    fn roll_back(&mut self) -> Result<()> {
        self.writer.roll_back().map_err(Self::blame)
    }

    fn checkpoint(&mut self) -> Result<Value> {
        encode(&self.writer.checkpoint().map_err(Self::blame)?)
            .map_err(|error| error.context("the writer's state"))
    }

    fn finish(&mut self, context: &Context<'_>) -> Result<()> {
        self.writer.finish(context).map_err(Self::blame)
    }

    fn publish(&mut self) -> Result<()> {
        self.writer.publish().map_err(Self::blame)
    }
}
