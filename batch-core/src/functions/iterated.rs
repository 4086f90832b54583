//! A reader made of a function that returns an iterator.
//!
//! The iterator may borrow the function's configuration, which the reader also owns. A
//! self-referential cell holds the two; it cannot be generic, so the item's type is erased in it.

use std::any::Any;
use std::marker::PhantomData;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Function;
use super::fingerprint::Fingerprint;
use super::notes::Notes;
use crate::files::ReaderFiles;
use crate::item::{Context, Description, Effects, Fault, Reader, StageError, Trail};
use crate::{Error, ErrorKind, Result};

/// A function marked `#[reader]` that returns an iterator.
pub trait Iterates: Function {
    /// What it reads.
    type Item: Serialize + Send + 'static;
    /// What `skip` sees: the error of an item, not that of the call.
    type Error: StageError;

    /// Calls the function.
    fn call(&self, context: &Context<'_>) -> Result<Items<'_>>;
}

/// An iterator of some `Result<T, E>`.
pub struct Items<'a>(Box<dyn Pull + Send + 'a>);

/// Erases what the function returned. `sort` turns each element into a `Result`.
pub fn items<'a, I, T: 'static, E: 'static>(
    returned: Result<I, impl StageError>,
    sort: impl Fn(I::Item) -> Result<T, E> + Send + 'a,
) -> Result<Items<'a>>
where
    I: IntoIterator<IntoIter: Send + 'a>,
{
    Ok(Items(Box::new(returned.map_err(Error::wrap)?.into_iter().map(sort).fuse())))
}

trait Pull {
    /// Puts the next element into `slot`, an `Option` of it.
    fn pull(&mut self, slot: &mut dyn Any);
    fn remaining(&self) -> Option<usize>;
}

impl<I: Iterator<Item: 'static>> Pull for I {
    fn pull(&mut self, slot: &mut dyn Any) {
        *slot.downcast_mut().expect("`Iterates` names the type of its items") = self.next();
    }

    fn remaining(&self) -> Option<usize> {
        let (at_least, at_most) = self.size_hint();
        at_most.filter(|&at_most| at_most == at_least)
    }
}

trait Open {
    fn items(&self, context: &Context<'_>) -> Result<Items<'_>>;
    fn paths(&self) -> Vec<Option<&Path>>;
}

impl<F: Iterates> Open for F {
    fn paths(&self) -> Vec<Option<&Path>> {
        Function::paths(self)
    }

    fn items(&self, context: &Context<'_>) -> Result<Items<'_>> {
        self.call(context)
    }
}

type Opened<'a> = Option<Items<'a>>;

self_cell::self_cell!(
    struct OwnedIterator<'f> {
        owner: Box<dyn Open + Send + 'f>,

        #[covariant]
        dependent: Opened,
    }
);

/// The stage of such a function. A restart calls it again, and passes over the items that were
/// committed, checking that they are the same.
pub struct Iterated<'f, F> {
    iterator: OwnedIterator<'f>,
    place: IteratedCheckpoint,
    notes: Notes,
    files: ReaderFiles,
    function: PhantomData<fn() -> F>,
}

/// The checkpoint of an [`Iterated`].
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct IteratedCheckpoint {
    records: u64,
    fingerprint: Fingerprint,
}

impl<'f, F: Iterates + Send + 'f> Iterated<'f, F> {
    /// A stage that has not been opened.
    pub fn new(function: F) -> Self {
        Self {
            iterator: OwnedIterator::new(Box::new(function), |_| None),
            place: IteratedCheckpoint::default(),
            notes: Notes::new(F::describe()),
            files: ReaderFiles::default(),
            function: PhantomData,
        }
    }
}

/// An item, or the error in its place.
type Record<F> = Result<<F as Iterates>::Item, <F as Iterates>::Error>;

impl<F: Iterates> Iterated<'_, F> {
    #[inline]
    fn advance(&mut self) -> Result<Option<Record<F>>> {
        let mut slot: Option<Result<F::Item, F::Error>> = None;
        self.iterator
            .with_dependent_mut(|_, items| items.as_mut().map(|items| items.0.pull(&mut slot)));
        let Some(record) = slot else { return Ok(None) };
        self.place.records += 1;
        Ok(Some(match record {
            Ok(item) => match self.place.fingerprint.add(&item) {
                Ok(()) => Ok(item),
                Err(error) => return Err(self.notes.unstorable(self.place.records, &error)),
            },
            Err(error) => {
                self.place.fingerprint.add_failure();
                Err(error)
            }
        }))
    }

    fn pass_over(&mut self, committed: IteratedCheckpoint, context: &Context<'_>) -> Result<()> {
        let mut last_error = None;
        while self.place.records < committed.records {
            context.check_stop()?;
            match self.advance()?.transpose().map_err(Error::wrap) {
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(error) if error.kind() != ErrorKind::Failed => return Err(error),
                Err(other) => last_error = Some((self.place.records, other)),
            }
        }
        if self.place == committed {
            return Ok(());
        }
        if context.accepts_changes() {
            self.files.note_accepted();
            return Ok(());
        }
        let (name, before, now) = (self.notes.name(), committed.records, self.place.records);
        let change = if now < before {
            format!("it now ends after {now} of the {before} items that were committed")
        } else {
            format!("its first {before} items are not those that were committed")
        };
        let hint = last_error.map_or_else(String::new, |(position, error)| {
            format!(" (item {position} gave: {error})")
        });
        Err(Error::changed(format!("the input of reader `{name}` has changed: {change}{hint}")))
    }
}

impl<F: Iterates> Reader for Iterated<'_, F> {
    type Item = F::Item;
    type Error = F::Error;
    type Checkpoint = IteratedCheckpoint;

    const EFFECTS: Effects = F::EFFECTS;

    fn open(&mut self, from: Option<IteratedCheckpoint>, context: &Context<'_>) -> Result<()> {
        let paths = self.iterator.borrow_owner().paths();
        self.files = ReaderFiles::opened_once(paths, &context.scope.files)?;
        let opened = self.iterator.with_dependent_mut(|function, items| {
            function.items(context).map(|opened| *items = Some(opened))
        });
        opened.map_err(|error| error.context(format_args!("reader `{}`", self.notes.name())))?;
        self.place = IteratedCheckpoint::default();
        self.pass_over(from.unwrap_or_default(), context)
    }

    #[inline]
    fn read(
        &mut self,
        trail: &mut Trail,
        _: &Context<'_>,
    ) -> Result<Option<F::Item>, Fault<F::Error>> {
        match self.advance()? {
            Some(Ok(item)) => {
                self.notes.item(trail, self.place.records, &item)?;
                Ok(Some(item))
            }
            Some(Err(error)) => {
                self.notes.failure(trail, self.place.records);
                Err(Fault::Record(error))
            }
            None => Ok(self.files.check_unchanged().map(|()| None)?),
        }
    }

    fn checkpoint(&mut self) -> Result<IteratedCheckpoint> {
        self.files.check_unchanged()?;
        Ok(self.place)
    }

    fn progress(&self) -> Option<f64> {
        let remaining = self.iterator.borrow_dependent().as_ref()?.0.remaining()? as f64;
        let done = self.place.records as f64;
        (done > 0.0).then(|| done / (done + remaining))
    }

    fn describe() -> Description {
        F::describe()
    }
}
