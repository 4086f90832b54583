//! A reader made of a function that returns the next item from its `#[state]`.

use std::task::Poll;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::notes::Notes;
use super::{Function, Next};
use crate::Result;
use crate::files::ReaderFiles;
use crate::item::{Context, Description, Effects, Fault, Reader, Rewind, StageError, Trail};
use crate::model::copy;

/// A function marked `#[reader]` that has `#[state]`.
pub trait ReadsNext: Function {
    /// What it reads.
    type Item: Serialize + Send + 'static;
    /// What `skip` and `retry` see.
    type Error: StageError;

    /// Calls the function.
    fn call(&self, state: &mut Self::State, context: &Context<'_>)
    -> Next<Self::Item, Self::Error>;
}

/// The stage of such a function. A restart gives it the state of the last commit.
pub struct NextItem<F: Function> {
    function: F,
    place: NextItemCheckpoint<F::State>,
    /// The state that the last failed call left. `group_by` reads on even where nothing is skipped.
    failed_with: Option<Fingerprint>,
    notes: Notes,
    files: ReaderFiles,
}

/// The checkpoint of a [`NextItem`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NextItemCheckpoint<S> {
    state: S,
    records: u64,
    /// The state after the end may well mean the first item again.
    ended: bool,
}

impl<F: Function> NextItem<F> {
    /// A stage that has not been opened.
    pub fn new(function: F) -> Self {
        Self {
            function,
            place: NextItemCheckpoint::default(),
            failed_with: None,
            notes: Notes::new(F::describe()),
            files: ReaderFiles::default(),
        }
    }
}

impl<F: ReadsNext + Send> Reader for NextItem<F> {
    type Item = F::Item;
    type Error = F::Error;
    type Checkpoint = NextItemCheckpoint<F::State>;

    const EFFECTS: Effects = F::EFFECTS;

    fn open(&mut self, from: Option<Self::Checkpoint>, context: &Context<'_>) -> Result<()> {
        let (paths, step) = (self.function.paths(), &context.scope.files);
        self.files = ReaderFiles::opened_at_each_call(paths, step, from.is_some())?;
        self.rewind(from.unwrap_or_default())
    }

    #[inline]
    fn read(
        &mut self,
        trail: &mut Trail,
        context: &Context<'_>,
    ) -> Result<Option<F::Item>, Fault<F::Error>> {
        if self.place.ended {
            return Ok(None);
        }
        let position = self.place.records + 1;
        let before =
            trail.keeps_raw().then(|| Fingerprint::of_state(&self.place.state)).transpose()?;
        let Poll::Ready(next) = self.function.call(&mut self.place.state, context)? else {
            return Err(Fault::Pending);
        };
        match next {
            Ok(Some(item)) => {
                self.place.records = position;
                self.notes.item(trail, position, &item)?;
                Ok(Some(item))
            }
            Ok(None) => {
                self.files.check_unchanged()?;
                self.place.ended = true;
                Ok(None)
            }
            Err(error) => {
                self.place.records = position;
                self.notes.failure(trail, position);
                // A call that did not move on has left no record behind, and would fail again.
                let now = Fingerprint::of_state(&self.place.state)?;
                let earlier = self.failed_with.replace(now);
                let has_moved_on = before.or(earlier) != Some(now);
                Err(if has_moved_on { Fault::Record(error) } else { Fault::Call(error) })
            }
        }
    }

    fn checkpoint(&mut self) -> Result<Self::Checkpoint> {
        self.files.check_unchanged()?;
        Ok(NextItemCheckpoint { state: copy(&self.place.state)?, ..self.place })
    }

    fn describe() -> Description {
        F::describe()
    }
}

impl<F: ReadsNext + Send> Rewind for NextItem<F> {
    fn rewind(&mut self, to: Self::Checkpoint) -> Result<()> {
        (self.place, self.failed_with) = (to, None);
        Ok(())
    }
}
