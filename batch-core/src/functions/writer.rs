//! A writer made of a function.

use super::Function;
use crate::Result;
use crate::item::recovery::{OneByOne, Recovery};
use crate::item::{ConcurrentWriter, Context, Description, Fault, StageError, Writer};
use crate::model::{Snapshot, copy};

/// A function marked `#[writer]`.
#[diagnostic::on_unimplemented(
    message = "this is not a writer of `{T}`, the items that the stage before it gives",
    label = "needs to take `&[{T}]` or `&{T}`",
    note = "change the writer's first parameter, or put a `#[processor]` before it that makes what it takes"
)]
pub trait Writes<T>: Function {
    /// What `skip` and `retry` see.
    type Error: StageError;
    /// What its signature and options allow after a failure.
    type Recovery: Recovery;

    /// Calls the function, once or for each item.
    fn call(
        &self,
        items: &[T],
        state: &mut Self::State,
        context: &Context<'_>,
    ) -> Result<(), Fault<Self::Error>>;
}

/// A writer function that takes one item, and neither state nor the transaction.
pub trait Overlaps {}

/// Sorts the error of one call.
#[inline]
pub fn written<E>(returned: Result<Option<()>, E>) -> Result<(), Fault<E>> {
    returned.map(drop).map_err(Fault::Record)
}

/// Calls `write` for each item, with a context in which that item comes first.
#[inline]
pub fn each<T, E>(
    items: &[T],
    context: &Context<'_>,
    mut write: impl FnMut(&T, &Context<'_>) -> Result<(), Fault<E>>,
) -> Result<(), Fault<E>> {
    items.iter().enumerate().try_for_each(|(index, item)| write(item, &context.from_item(index)))
}

/// The stage of a function marked `#[writer]`. A restart gives it the state of the last commit.
pub struct WriterFn<F: Function> {
    function: F,
    state: F::State,
    savepoints: Vec<Snapshot>,
}

impl<F: Function> WriterFn<F> {
    const HAS_STATE: bool = size_of::<F::State>() > 0;

    /// A stage that has not been opened.
    pub fn new(function: F) -> Self {
        Self { function, state: F::State::default(), savepoints: Vec::new() }
    }
}

impl<T, F: Writes<T>> Writer<T> for WriterFn<F> {
    type Error = F::Error;
    type Checkpoint = F::State;
    type Recovery = F::Recovery;

    fn open(&mut self, from: Option<F::State>, _: &Context<'_>) -> Result<()> {
        self.state = from.unwrap_or_default();
        Ok(())
    }

    #[inline]
    fn write(&mut self, items: &[T], context: &Context<'_>) -> Result<(), Fault<F::Error>> {
        self.function.call(items, &mut self.state, context)
    }

    fn savepoint(&mut self) -> Result<()> {
        if Self::HAS_STATE {
            self.savepoints.push(Snapshot::of(&self.state)?);
        }
        Ok(())
    }

    fn release(&mut self) -> Result<()> {
        self.savepoints.pop();
        Ok(())
    }

    fn roll_back(&mut self) -> Result<()> {
        if let Some(snapshot) = self.savepoints.pop() {
            self.state = snapshot.restore()?;
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<F::State> {
        copy(&self.state)
    }

    fn describe() -> Description {
        F::describe()
    }
}

#[diagnostic::do_not_recommend]
impl<T, F> ConcurrentWriter<T> for WriterFn<F>
where
    F: Writes<T, Recovery = OneByOne> + Function<State = ()> + Overlaps + Sync,
{
    fn write_one(&self, item: &T, context: &Context<'_>) -> Result<(), Fault<F::Error>> {
        self.function.call(std::slice::from_ref(item), &mut (), context)
    }
}
