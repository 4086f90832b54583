//! A reader made of a function that returns the next page from its `#[state]`.

use std::task::Poll;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::notes::Notes;
use super::{Function, Next};
use crate::files::ReaderFiles;
use crate::item::{Context, Description, Effects, Fault, Reader, Rewind, StageError, Trail};
use crate::model::copy;
use crate::{Error, Result};

/// A function marked `#[reader(paged)]`.
pub trait ReadsPages: Function {
    /// What it reads.
    type Item: Serialize + Send + 'static;
    /// What `retry` sees.
    type Error: StageError;

    /// Whether it ends with `None`, so that an empty page need not be the last.
    const ENDS_WITH_NONE: bool;

    /// Calls the function.
    fn call(
        &self,
        state: &mut Self::State,
        context: &Context<'_>,
    ) -> Next<Vec<Self::Item>, Self::Error>;
}

/// Collects a page, so that it borrows nothing from the call.
pub fn page<I: IntoIterator, E>(returned: Result<Option<I>, E>) -> Result<Option<Vec<I::Item>>, E> {
    Ok(returned?.map(|items| items.into_iter().collect()))
}

/// The stage of such a function. A restart fetches a half-read page again, and checks the part of
/// it that was committed.
pub struct Paged<F: ReadsPages> {
    function: F,
    /// Its state is the one that fetches the current page.
    place: PagedCheckpoint<F::State>,
    /// The rest of the current page, which is never empty, and the state after it.
    fetched: Option<(std::vec::IntoIter<F::Item>, F::State)>,
    /// Whether fetching that page changed rows in the transaction.
    has_changed_rows: bool,
    notes: Notes,
    files: ReaderFiles,
}

/// The checkpoint of a [`Paged`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PagedCheckpoint<S> {
    state: S,
    offset: usize,
    fingerprint: Fingerprint,
    items: u64,
}

impl<F: ReadsPages> Paged<F> {
    /// A stage that has not been opened.
    pub fn new(function: F) -> Self {
        Self {
            function,
            place: PagedCheckpoint::default(),
            fetched: None,
            has_changed_rows: false,
            notes: Notes::new(F::describe()),
            files: ReaderFiles::default(),
        }
    }

    /// Fetches pages until one has an unread item. Leaves `fetched` empty at the end of the input.
    fn fetch(&mut self, context: &Context<'_>) -> Result<(), Fault<F::Error>> {
        loop {
            let mut state = copy(&self.place.state)?;
            let before = Fingerprint::of_state(&state)?;
            let mut call = || self.function.call(&mut state, context);
            let page;
            (page, self.has_changed_rows) = match context.transaction {
                Some(transaction) => transaction.watch_changes(call),
                None => (call(), false),
            };
            let Poll::Ready(page) = page? else {
                // A half-read page can only be fetched again with the state that fetched it.
                if self.place.offset == 0 {
                    self.place.state = state;
                }
                return Err(Fault::Pending);
            };
            let page = page.map_err(Fault::Call)?;
            let has_moved_on = Fingerprint::of_state(&state)? != before;
            let may_go_on = F::ENDS_WITH_NONE && page.is_some() && has_moved_on;
            let mut items = page.unwrap_or_default().into_iter();
            let is_empty = items.len() == 0;
            if !is_empty && !has_moved_on {
                return Err(Error::new(format!(
                    "reader `{}` gave a page without changing its state, so it would give that page for ever. Move the state on to the next page",
                    self.notes.name()
                )).into());
            }
            self.pass_over(&mut items, context)?;
            if items.len() > 0 {
                self.fetched = Some((items, state));
                return Ok(());
            }
            // The state after the end is not kept: it may well mean the first page again.
            if is_empty && !may_go_on {
                return Ok(());
            }
            self.turn_page(state);
            context.check_stop()?;
        }
    }

    fn pass_over(
        &mut self,
        items: &mut std::vec::IntoIter<F::Item>,
        context: &Context<'_>,
    ) -> Result<()> {
        let mut fingerprint = Fingerprint::default();
        for item in items.take(self.place.offset) {
            fingerprint
                .add(&item)
                .map_err(|error| self.notes.unstorable(self.place.items, &error))?;
        }
        if fingerprint != self.place.fingerprint && !context.accepts_changes() {
            return Err(Error::changed(format!(
                "the page that reader `{}` was in has changed: its first {} items are not those that were committed",
                self.notes.name(),
                self.place.offset
            )));
        }
        self.place.fingerprint = fingerprint;
        Ok(())
    }

    fn turn_page(&mut self, state: F::State) {
        self.place = PagedCheckpoint {
            state,
            offset: 0,
            fingerprint: Fingerprint::default(),
            items: self.place.items,
        };
    }
}

impl<F: ReadsPages + Send> Reader for Paged<F> {
    type Item = F::Item;
    type Error = F::Error;
    type Checkpoint = PagedCheckpoint<F::State>;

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
        if self.fetched.is_none() {
            self.fetch(context)?;
        }
        let Some(item) = self.fetched.as_mut().and_then(|(items, _)| items.next()) else {
            self.files.check_unchanged()?;
            return Ok(None);
        };
        self.place.offset += 1;
        self.place.items += 1;
        let position = self.place.items;
        self.place
            .fingerprint
            .add(&item)
            .map_err(|error| self.notes.unstorable(position, &error))?;
        self.notes.item(trail, position, &item)?;
        if let Some((_, state)) = self.fetched.take_if(|(items, _)| items.len() == 0) {
            self.turn_page(state);
        }
        Ok(Some(item))
    }

    fn checkpoint(&mut self) -> Result<Self::Checkpoint> {
        self.files.check_unchanged()?;
        let PagedCheckpoint { offset, fingerprint, items, .. } = self.place;
        Ok(PagedCheckpoint { state: copy(&self.place.state)?, offset, fingerprint, items })
    }

    fn holds_records(&self) -> bool {
        self.has_changed_rows && self.fetched.is_some()
    }

    fn describe() -> Description {
        F::describe()
    }
}

impl<F: ReadsPages + Send> Rewind for Paged<F> {
    fn rewind(&mut self, to: Self::Checkpoint) -> Result<()> {
        self.place = to;
        self.fetched = None;
        Ok(())
    }
}
