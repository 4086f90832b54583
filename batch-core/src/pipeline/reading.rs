use std::time::Duration;

use super::{Once, Pipeline, Processing, Readable, Writable};
use crate::executor::{ReaderStage, WriterStage};
use crate::item::{Processor, Reader, Rewind};
use crate::policy::Rate;
use crate::{Limit, Retry, RetryRule, SkipRule};

/// Starts a pipeline.
///
/// ```
/// use batch_core::prelude::*;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Order {
///     id: i64,
/// }
///
/// #[step]
/// fn load(csv: &Path) -> impl ChunkStep {
///     read(Csv::<Order>::from(csv)).skip(10, when!(_)).write(Table::new("orders"))
/// }
/// ```
pub fn read<R: Readable<How>, How>(reader: R) -> Once<R::Fits, Reading<R>> {
    Reading(ReaderStage::new(reader))
}

/// A pipeline that so far has only its reader.
#[must_use = "a pipeline needs a writer, and must be returned from its step"]
pub struct Reading<R: Reader>(ReaderStage<R>);

impl<R: Reader> Reading<R> {
    /// Sets aside up to `limit` records that the reader cannot read, if `when` matches their error.
    /// Of several rules, the first that matches decides.
    pub fn skip(
        self,
        limit: impl Into<Limit>,
        when: impl Fn(&R::Error) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.skip_rule(SkipRule::new(limit, when))
    }

    /// Like `skip`, with a rule made elsewhere.
    pub fn skip_rule(mut self, rule: SkipRule<R::Error>) -> Self {
        self.0.policy.skips.push(rule);
        self
    }

    /// Repeats a failed read from where it began. When the attempts run out, `skip` gets its turn.
    pub fn retry(
        mut self,
        retry: impl Into<Retry>,
        when: impl Fn(&R::Error) -> bool + Send + Sync + 'static,
    ) -> Self
    where
        R: Rewind,
    {
        self.0.policy.retries.push(RetryRule::new(retry, when));
        self.0.rewind = Some(R::rewind);
        self
    }

    /// Reads at most this many items in each period, evenly spaced.
    pub fn rate(mut self, items: u32, per: Duration) -> Self {
        self.0.policy.rate = Some(Rate::new(items, per));
        self
    }

    /// Adds a processor.
    pub fn process<P: Processor<R::Item>>(
        self,
        processor: P,
    ) -> Once<P::Error, Processing<R, (), P, R::Item>> {
        Processing::new(self.0, (), processor)
    }

    /// Ends the pipeline with its writer.
    pub fn write<W: Writable<R::Item, How>, How>(
        self,
        writer: W,
    ) -> Once<W::Fits, Pipeline<R, (), W, R::Item>> {
        Pipeline { reader: self.0, chain: (), writer: WriterStage::new(writer) }
    }
}
