use super::{Context, Description, Effects, Fault, StageError, Stored};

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
#[derive(Debug)]
pub struct Output<'a, T>(&'a mut Vec<T>);

impl<'a, T> Output<'a, T> {
    /// An output that appends to `items`.
    #[inline]
    pub fn new(items: &'a mut Vec<T>) -> Self {
        Self(items)
    }

    /// Hands an item to the next stage.
    #[inline]
    pub fn push(&mut self, item: T) {
        self.0.push(item);
    }
}
