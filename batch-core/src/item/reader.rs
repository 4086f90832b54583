use std::time::Duration;

use super::{Context, Description, Effects, Fault, StageError, Stored, Trail};
use crate::Result;

/// Tells an input that all before a checkpoint is committed; see [`Reader::acknowledger`].
pub type Acknowledger<C> = Box<dyn FnMut(C, &Context<'_>) -> Result<()> + Send>;

/// A source of items that can resume.
///
/// The executor calls `open` once, then `read` until it gives `None`, and takes a `checkpoint`
/// after each chunk. It makes a new reader for every attempt at a step.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a reader",
    label = "`read` needs a reader here",
    note = "use a built-in one such as `Csv::<Order>::from(path)`, or `name::with(…)` for a function marked `#[reader]`"
)]
pub trait Reader: Send {
    /// What it reads.
    type Item: Send + 'static;
    /// What `skip` and `retry` see.
    type Error: StageError;
    /// Its place in the input. Taken after every chunk, so keep it cheap.
    type Checkpoint: Stored;

    /// `Pure` lets the executor read ahead on another thread.
    const EFFECTS: Effects = Effects::Outside;

    /// Whether `read` may wait for input that is yet to be made. If not, a `Pure` reader is asked
    /// for several chunks at a time, and none of them commits before the last is read.
    const MAY_STALL: bool = true;

    /// Goes to the start, or to `from` on a restart.
    ///
    /// Fail with [`ErrorKind::Changed`](crate::ErrorKind::Changed) if the input before `from` is no
    /// longer what was read, unless [`Context::accepts_changes`].
    fn open(&mut self, from: Option<Self::Checkpoint>, context: &Context<'_>) -> Result<()>;

    /// The next item. After a [`Fault::Record`] the next call must give the record after the bad one.
    ///
    /// Note each record, good or bad, on the `trail`: that is how errors get their place and skips
    /// their raw record.
    ///
    /// Where more may come but nothing has, return [`Fault::Pending`] rather than wait. What was read
    /// is then committed, as is the transaction, and the call is repeated after at most 100 ms.
    fn read(
        &mut self,
        trail: &mut Trail,
        context: &Context<'_>,
    ) -> Result<Option<Self::Item>, Fault<Self::Error>>;

    /// The place just after the last record read.
    fn checkpoint(&mut self) -> Result<Self::Checkpoint>;

    /// Asks to be told of commits, also while this reader is ahead of them or waits. Asked after `open`.
    ///
    /// The function gets the committed checkpoints in order, on the thread that commits and without
    /// the transaction. It gets the last one before the step completes. On a restart it first gets
    /// the one that `open` got, which it may have had before.
    fn acknowledger(&mut self) -> Option<Acknowledger<Self::Checkpoint>> {
        None
    }

    /// Everything read so far has been committed. Not called on a `Pure` reader, nor after a crash;
    /// an [`acknowledger`](Self::acknowledger) is.
    fn committed(&mut self, _context: &Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether it holds records that it has taken through the transaction and not yet given, so that
    /// a commit now could lose them. The chunk then goes on if its writer rolls back. Otherwise the
    /// step fails rather than commit.
    fn holds_records(&self) -> bool {
        false
    }

    /// The share of the input read so far, from 0 to 1, if known.
    fn progress(&self) -> Option<f64> {
        None
    }

    /// Its name and needs.
    fn describe() -> Description {
        Description::of::<Self>()
    }
}

/// Spaces the calls of a reader that has nothing yet.
#[derive(Default)]
pub(crate) struct Polling(Duration);

impl Polling {
    const SHORTEST: Duration = Duration::from_millis(1);
    const LONGEST: Duration = Duration::from_millis(100);

    /// Waits twice as long as the last time. Make a new one after a record.
    pub fn wait(&mut self, context: &Context<'_>) -> Result<()> {
        self.0 = (self.0 * 2).clamp(Self::SHORTEST, Self::LONGEST);
        context.sleep(self.0)
    }
}

impl Context<'_> {
    /// Runs a reader from its start, for a tasklet that needs a header or a small lookup table.
    ///
    /// Nothing is checkpointed, committed or acknowledged, also while it waits for a reader that has
    /// nothing yet. The first error names its place, and ends the items.
    ///
    /// ```
    /// use batch_core::prelude::*;
    /// use std::collections::BTreeMap;
    ///
    /// #[step]
    /// fn load_rates(file: &Path, context: &Context<'_>) -> batch_core::Result<BTreeMap<String, u32>> {
    ///     context.items(Csv::<(String, u32)>::from(file))?.collect()
    /// }
    ///
    /// let mut test = batch_core::testing::Test::new();
    /// let file = test.file("rates.csv", "country,percent\nDE,19\nFR,high\n");
    /// assert!(test.run(load_rates::with(&file)).failed().contains("rates.csv, line 3"));
    /// test.file("rates.csv", "country,percent\nDE,19\nFR,20\n");
    /// assert_eq!(test.run(load_rates::with(&file)).completed()["FR"], 20);
    /// ```
    pub fn items<R: Reader>(&self, mut reader: R) -> Result<impl Iterator<Item = Result<R::Item>>> {
        reader.open(None, self)?;
        let mut trail = Trail::default();
        let mut next = move || {
            let mut polling = Polling::default();
            loop {
                self.check_stop()?;
                trail.clear();
                match reader.read(&mut trail, self) {
                    Ok(item) => return Ok(item),
                    Err(Fault::Pending) => polling.wait(self)?,
                    Err(fault @ Fault::Record(_)) if let Some(place) = trail.first_place() => {
                        return Err(fault.into_error().context(place));
                    }
                    Err(fault) => return Err(fault.into_error()),
                }
            }
        };
        let mut has_ended = false;
        Ok(std::iter::from_fn(move || {
            let item = if has_ended { None } else { next().transpose() };
            has_ended = !matches!(item, Some(Ok(_)));
            item
        }))
    }
}

/// A reader that can repeat a failed call, which `retry` needs.
#[diagnostic::on_unimplemented(
    message = "`retry` cannot follow this reader: it cannot go back to read a record again",
    label = "this reader has already moved on when it fails",
    note = "use `skip` here, or write a `#[reader]` that keeps its place in `#[state]`"
)]
pub trait Rewind: Reader {
    /// Returns to a checkpoint taken just before the call that failed.
    fn rewind(&mut self, to: Self::Checkpoint) -> Result<()>;
}
