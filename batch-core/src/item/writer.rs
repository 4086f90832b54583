use super::recovery::{Recovery, WithoutRollback};
use super::{Context, Description, Fault, StageError, Stored};
use crate::Result;

/// What a [`Preparer`] has made of some items.
pub type Prepared = Box<dyn std::any::Any + Send>;

/// Does the part of a write that needs nothing but the items; see [`Writer::preparer`].
///
/// It is also given an earlier result, if there is one to spare, so that it can reuse its buffers.
pub type Preparer<T> = Box<dyn FnMut(&[T], Option<Prepared>) -> Option<Prepared> + Send>;

/// A destination for items.
///
/// The executor calls `open` once. For each commit it calls `write` some number of times, between
/// `savepoint` and `release` or `roll_back`; then `checkpoint`; and, once the commit has landed,
/// `publish`. At the end of the input it calls `finish`, commits once more, and calls `publish`.
///
/// A restart calls `open` with the last committed checkpoint, then `publish`; it never repeats a
/// committed `finish`. A writer may be dropped at any moment, and must do nothing lasting then.
#[diagnostic::on_unimplemented(
    message = "this is not a writer of `{T}`, the items that the stage before it gives",
    label = "needs to take `&[{T}]` or `&{T}`",
    note = "a writer is a function marked `#[writer]`, or a built-in one such as `Table::new(…)`, whose items need `#[derive(Serialize)]`"
)]
pub trait Writer<T> {
    /// What `skip` and `retry` see.
    type Error: StageError;
    /// What it needs to go on after a restart, or `()`.
    type Checkpoint: Stored;
    /// What can be done after a failed write; see [`recovery`](super::recovery).
    type Recovery: Recovery;

    /// Whether nobody can tell how it is called: it rolls back, and does nothing but store items.
    /// The executor may then give it several chunks in one call, and repeat a call to find a bad item.
    const TRANSPARENT: bool = false;

    /// Starts afresh, or drops whatever was written after `from`.
    fn open(&mut self, from: Option<Self::Checkpoint>, context: &Context<'_>) -> Result<()>;

    /// Writes the items, of which there is at least one.
    fn write(&mut self, items: &[T], context: &Context<'_>) -> Result<(), Fault<Self::Error>>;

    /// Offers to have items serialized ahead, on the thread that made them and still has them in its
    /// cache. Asked after `open`. The executor uses it when that is faster, and only if `TRANSPARENT`.
    fn preparer(&self) -> Option<Preparer<T>>
    where
        T: 'static,
    {
        None
    }

    /// Does exactly what `write` would. The items are those of `prepared` from index `first` on.
    fn write_prepared(
        &mut self,
        items: &[T],
        prepared: &Prepared,
        first: usize,
        context: &Context<'_>,
    ) -> Result<(), Fault<Self::Error>> {
        let _ = (prepared, first);
        self.write(items, context)
    }

    /// After a [`Fault::Record`]: the index of the item to blame, if the items before it are
    /// written and nothing else of the call remains. This spares the search by halving.
    fn culprit(&self) -> Option<usize> {
        None
    }

    /// Remembers the state that lies outside the transaction. Savepoints nest.
    ///
    /// A writer that says `RollsBack` must implement this, `release` and `roll_back`.
    fn savepoint(&mut self) -> Result<()> {
        let () = WithoutRollback::<Self, T>::ALLOWED;
        Ok(())
    }

    /// Forgets the latest savepoint, keeping what was written since.
    fn release(&mut self) -> Result<()> {
        let () = WithoutRollback::<Self, T>::ALLOWED;
        Ok(())
    }

    /// Returns to the latest savepoint, and forgets it.
    fn roll_back(&mut self) -> Result<()> {
        let () = WithoutRollback::<Self, T>::ALLOWED;
        Ok(())
    }

    /// Makes what was written outside the transaction durable, and says how far it goes.
    fn checkpoint(&mut self) -> Result<Self::Checkpoint>;

    /// The input has ended: write the footer.
    fn finish(&mut self, _context: &Context<'_>) -> Result<()> {
        Ok(())
    }

    /// The last checkpoint is committed: give whole files their real names. Must be safe to repeat.
    fn publish(&mut self) -> Result<()> {
        Ok(())
    }

    /// The names by which its statement can refer to the item's values.
    #[doc(hidden)]
    fn field_names(_item: &T) -> Option<Vec<String>> {
        None
    }

    /// Its name and needs.
    fn describe() -> Description {
        Description::of::<Self>()
    }
}

/// A writer of single items that uses neither state nor the transaction, which `concurrency` needs.
#[diagnostic::on_unimplemented(
    message = "`concurrency` cannot follow this writer: its calls cannot overlap",
    note = "it needs a `#[writer]` that takes one item, `&{T}`, and has no `#[state]` or `&Transaction` parameter"
)]
pub trait ConcurrentWriter<T>: Writer<T, Recovery = super::recovery::OneByOne> + Sync {
    /// Writes one item, perhaps while other threads write others.
    fn write_one(&self, item: &T, context: &Context<'_>) -> Result<(), Fault<Self::Error>>;
}
