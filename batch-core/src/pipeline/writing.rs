use std::time::Duration;

use super::ChunkStep;
use crate::executor::{Chain, ReaderStage, StepRun, WriterStage, run_chunks};
use crate::item::recovery::Repeatable;
use crate::item::{ConcurrentWriter, Description, Reader, Writer};
use crate::policy::Rate;
use crate::{Error, Limit, Result, Retry, RetryRule, SkipRule};

/// A whole pipeline, whose writer `W` takes items `T`.
#[must_use = "a pipeline must be returned from its step"]
pub struct Pipeline<R: Reader, C, W: Writer<T>, T> {
    pub(super) reader: ReaderStage<R>,
    pub(super) chain: C,
    pub(super) writer: WriterStage<W, T>,
}

impl<R: Reader, C, W: Writer<T>, T> Pipeline<R, C, W, T> {
    /// Sets aside up to `limit` items that the writer refuses, if `when` matches their error.
    ///
    /// A failed chunk is rolled back and halved until the items at fault stand alone. Of several
    /// rules, the first that matches decides.
    pub fn skip(
        self,
        limit: impl Into<Limit>,
        when: impl Fn(&W::Error) -> bool + Send + Sync + 'static,
    ) -> Self
    where
        W::Recovery: Repeatable,
    {
        self.skip_rule(SkipRule::new(limit, when))
    }

    /// Like `skip`, with a rule made elsewhere.
    pub fn skip_rule(mut self, rule: SkipRule<W::Error>) -> Self
    where
        W::Recovery: Repeatable,
    {
        self.writer.policy.skips.push(rule);
        self
    }

    /// Rolls a failed write back and repeats it. When the attempts run out, `skip` gets its turn.
    pub fn retry(
        mut self,
        retry: impl Into<Retry>,
        when: impl Fn(&W::Error) -> bool + Send + Sync + 'static,
    ) -> Self
    where
        W::Recovery: Repeatable,
    {
        self.writer.policy.retries.push(RetryRule::new(retry, when));
        self
    }

    /// Writes up to this many items of a chunk at once, in no set order.
    pub fn concurrency(mut self, calls: usize) -> Self
    where
        W: ConcurrentWriter<T>,
        T: Sync,
    {
        self.writer.overlap(calls.max(1));
        self
    }

    /// Makes at most this many calls in each period, evenly spaced, retries included.
    pub fn rate(mut self, calls: u32, per: Duration) -> Self {
        self.writer.policy.rate = Some(Rate::new(calls, per));
        self
    }
}

#[diagnostic::do_not_recommend]
impl<R: Reader, C: Chain<R::Item, Out = T>, W: Writer<T>, T: Send + 'static> ChunkStep
    for Pipeline<R, C, W, T>
{
    fn stages() -> Vec<Description> {
        let writer = Description {
            field_names: |item| W::field_names(item.downcast_ref()?),
            ..W::describe()
        };
        [vec![R::describe()], C::describe(), vec![writer]].concat()
    }

    fn run(mut self, chunk: usize, step: &StepRun<'_>) -> Result<()> {
        run_chunks(&mut self.reader, &self.chain, &mut self.writer, chunk, &mut step.session())
            .map_err(Error::naming_stage)
    }
}
