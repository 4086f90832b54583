use std::time::Duration;

use super::{Once, Pipeline, Writable};
use crate::executor::{Chain, ProcessorStage, ReaderStage, Then, WriterStage};
use crate::item::{ConcurrentProcessor, Processor, Reader};
use crate::policy::Rate;
use crate::{Limit, Retry, RetryRule, SkipRule};

/// A pipeline whose last stage so far is the processor `P`, of items `T`.
#[must_use = "a pipeline needs a writer, and must be returned from its step"]
pub struct Processing<R: Reader, C, P: Processor<T>, T> {
    reader: ReaderStage<R>,
    chain: Then<C, P, T>,
}

impl<R: Reader, C: Chain<R::Item, Out = T>, P: Processor<T>, T: Send + 'static>
    Processing<R, C, P, T>
{
    pub(super) fn new(reader: ReaderStage<R>, before: C, processor: P) -> Self {
        let name = P::describe().name;
        let name = match C::describe().iter().filter(|earlier| earlier.name == name).count() {
            0 => format!("process {name}"),
            earlier => format!("process {name}#{}", earlier + 1),
        };
        Self { reader, chain: Then { before, last: ProcessorStage::new(processor, name) } }
    }

    /// Sets aside up to `limit` items that the processor fails on, if `when` matches their error.
    /// Of several rules, the first that matches decides.
    pub fn skip(
        self,
        limit: impl Into<Limit>,
        when: impl Fn(&P::Error) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.skip_rule(SkipRule::new(limit, when))
    }

    /// Like `skip`, with a rule made elsewhere.
    pub fn skip_rule(mut self, rule: SkipRule<P::Error>) -> Self {
        self.chain.last.policy.skips.push(rule);
        self
    }

    /// Repeats a failed call with a clone of its item, and with its state and the transaction as
    /// they were. When the attempts run out, `skip` gets its turn.
    pub fn retry(
        mut self,
        retry: impl Into<Retry>,
        when: impl Fn(&P::Error) -> bool + Send + Sync + 'static,
    ) -> Self
    where
        T: Clone,
    {
        self.chain.last.policy.retries.push(RetryRule::new(retry, when));
        self.chain.last.copy = Some(T::clone);
        self
    }

    /// Makes up to this many calls at once within a chunk, keeping the order of the output.
    /// Without this, a `pure` processor gets as many threads as help, and any other gets one.
    pub fn concurrency(mut self, calls: usize) -> Self
    where
        P: ConcurrentProcessor,
    {
        self.chain.last.policy.concurrency = Some(calls.max(1));
        self
    }

    /// Makes at most this many calls in each period, evenly spaced, retries included.
    pub fn rate(mut self, calls: u32, per: Duration) -> Self {
        self.chain.last.policy.rate = Some(Rate::new(calls, per));
        self
    }

    /// Adds another processor.
    #[expect(clippy::type_complexity, reason = "the type is the whole pipeline so far")]
    pub fn process<Q: Processor<P::Out>>(
        self,
        processor: Q,
    ) -> Once<Q::Error, Processing<R, Then<C, P, T>, Q, P::Out>> {
        Processing::new(self.reader, self.chain, processor)
    }

    /// Ends the pipeline with its writer.
    #[expect(clippy::type_complexity, reason = "the type is the whole pipeline so far")]
    pub fn write<W: Writable<P::Out, How>, How>(
        self,
        writer: W,
    ) -> Once<W::Fits, Pipeline<R, Then<C, P, T>, W, P::Out>> {
        Pipeline { reader: self.reader, chain: self.chain, writer: WriterStage::new(writer) }
    }
}
