//! Fetches a query's next page on another thread, while the page before it is made into items.

use std::thread::JoinHandle;

use super::keys::{KeyPart, KeyedQuery};
use crate::database::{Connection, Rows};
use crate::{Error, Result, threads};

/// What a page is fetched with, and into.
struct Tools {
    connection: Connection,
    query: KeyedQuery,
    page: Rows,
}

pub(super) struct Pager {
    idle: Option<Tools>,
    fetching: Option<JoinHandle<(Tools, Result<()>)>>,
}

impl Pager {
    pub fn new(connection: Connection, query: KeyedQuery, spare: Rows) -> Self {
        Self { idle: Some(Tools { connection, query, page: spare }), fetching: None }
    }

    /// Starts on a page, unless one is on its way. See [`KeyedQuery::fetch`].
    pub fn request(
        &mut self,
        after: Option<Vec<KeyPart>>,
        highest: Vec<KeyPart>,
        limit: usize,
    ) -> Result<()> {
        let Some(mut tools) = self.idle.take() else { return Ok(()) };
        self.fetching = Some(threads::builder("batch-query").spawn(move || {
            let Tools { connection, query, page } = &mut tools;
            let outcome = query.fetch(connection, after.as_deref(), &highest, limit, page);
            (tools, outcome)
        })?);
        Ok(())
    }

    /// Waits for the page that was requested, and swaps it for this one.
    pub fn receive(&mut self, page: &mut Rows) -> Result<()> {
        let fetched = self.fetching.take().and_then(|fetching| fetching.join().ok());
        let (tools, outcome) =
            fetched.ok_or_else(|| Error::new("the query's thread ended early"))?;
        std::mem::swap(page, &mut self.idle.insert(tools).page);
        outcome
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        self.fetching.take().map(JoinHandle::join);
    }
}
