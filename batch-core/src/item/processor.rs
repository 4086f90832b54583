use super::{Context, Description, Effects, Fault, StageError, Stored};
use crate::Result;

/// Turns one item into none, one or several.
#[diagnostic::on_unimplemented(
    message = "this is not a processor of `{In}`, the items that the stage before it gives",
    label = "needs to take `{In}` or `&{In}`",
    note = "a processor is a function marked `#[processor]`, whose first parameter is the item. It is passed as `name::with(…)`"
)]
pub trait Processor<In>: Sync {
    /// What it makes.
    type Out: Send + 'static;
    /// What `skip` and `retry` see.
    type Error: StageError;
    /// What it remembers between items, or `()`. Saved with each commit, and put back after a failed call.
    type State: Stored + Default;

    /// `Pure` lets the executor call it ahead and on several threads, if `State` is `()`.
    const EFFECTS: Effects = Effects::Outside;

    /// Pushes what becomes of `item`; pushing nothing filters it. A failed call's output is dropped.
    fn process(
        &self,
        item: In,
        state: &mut Self::State,
        output: &mut Output<'_, Self::Out>,
        context: &Context<'_>,
    ) -> Result<(), Fault<Self::Error>>;

    /// Roughly the bytes of an item and all that it owns, which limit how many are held at once.
    /// `None` has that estimated from how the process grows.
    fn size(_item: &Self::Out) -> Option<usize> {
        None
    }

    /// Its name and needs. The name is also the key of its state in the checkpoint.
    fn describe() -> Description {
        Description::of::<Self>()
    }
}

/// A processor that uses neither state nor the transaction, which `concurrency` needs.
#[diagnostic::on_unimplemented(
    message = "`concurrency` cannot follow this processor: its calls cannot overlap",
    note = "remove its `#[state]` and `&Transaction` parameters, or remove `concurrency`"
)]
pub trait ConcurrentProcessor {}

/// Where a [`Processor`] puts what it makes.
pub struct Output<'a, T> {
    items: &'a mut Vec<T>,
    settle: Option<&'a mut Settle<'a, T>>,
}

/// Takes the items so far as final, and may pass them on.
type Settle<'a, T> = dyn FnMut(&mut Vec<T>) -> Result<()> + 'a;

impl<'a, T> Output<'a, T> {
    /// An output that appends to `items`.
    #[inline]
    pub fn new(items: &'a mut Vec<T>) -> Self {
        Self { items, settle: None }
    }

    #[inline]
    pub(crate) fn settled_by(items: &'a mut Vec<T>, settle: &'a mut Settle<'a, T>) -> Self {
        Self { items, settle: Some(settle) }
    }

    /// Hands an item to the next stage, once the call has succeeded.
    #[inline]
    pub fn push(&mut self, item: T) {
        self.items.push(item);
    }

    /// Pushes an item of a call that can no longer fail, so that it need not be held to the call's end.
    #[inline]
    pub(crate) fn push_final(&mut self, item: T) -> Result<()> {
        self.push(item);
        self.settle.as_mut().map_or(Ok(()), |settle| settle(self.items))
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for Output<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Output").field(&self.items).finish()
    }
}
