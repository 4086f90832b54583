//! Fetches a query's next page on another thread, while the page before it is made into items.
//!
//! An open snapshot holds locks, and keeps the database from cleaning up: SQLite's log then grows
//! with every commit. So while the step is slow, the thread fetches on into a temporary file.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use super::page_bytes;
use super::pages::{Pages, empty_page};
use crate::record::Rows;
use crate::storage::{TemporaryFile, temporary_file};
use crate::{Error, Result, threads};

/// A step that takes longer over a page is slow.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// The most that the temporary file holds. Beyond it the snapshot stays open.
const LARGEST_BACKLOG: u64 = 1 << 30;

pub(super) struct Pager {
    /// A spent page asks for the next. Taken to end the thread.
    spent: Option<Sender<Rows>>,
    fetched: Receiver<Result<Rows>>,
    thread: Option<JoinHandle<()>>,
}

impl Pager {
    pub fn start(pages: Pages, holds_snapshot: bool) -> Result<Self> {
        let ((spent, requests), (replies, fetched)) = (channel(), channel());
        let backlog = Backlog { is_closed: !holds_snapshot, ..Backlog::default() };
        let serve = move || serve(pages, backlog, &requests, &replies);
        let thread = threads::builder("batch-query").spawn(serve)?;
        Ok(Self { spent: Some(spent), fetched, thread: Some(thread) })
    }

    /// Swaps `page` for the next. It has no rows only at the end.
    pub fn next(&mut self, page: &mut Rows) -> Result<()> {
        let used = std::mem::replace(page, empty_page());
        let asked = self.spent.as_ref().and_then(|spent| spent.send(used).ok());
        let reply = asked.and_then(|()| self.fetched.recv().ok());
        *page = reply.ok_or_else(|| Error::new("the query's thread ended early"))??;
        Ok(())
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        self.spent = None;
        self.thread.take().map(JoinHandle::join);
    }
}

fn serve(
    mut pages: Pages,
    mut backlog: Backlog,
    requests: &Receiver<Rows>,
    replies: &Sender<Result<Rows>>,
) {
    let mut page = empty_page();
    loop {
        let mut outcome = match backlog.pop(&mut page) {
            Ok(false) => pages.next(&mut page),
            other => other.map(drop),
        };
        let mut wait = LONGEST_WAIT;
        let spent = loop {
            match requests.recv_timeout(wait) {
                Ok(spent) => break spent,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(_) if outcome.is_ok() && backlog.has_room() && !pages.has_ended() => {
                    let mut further = empty_page();
                    outcome = pages.next(&mut further).map(|()| backlog.push(further));
                    wait = Duration::ZERO;
                }
                Err(_) => wait = LONGEST_WAIT,
            }
        };
        let (has_failed, full) = (outcome.is_err(), std::mem::replace(&mut page, spent));
        if replies.send(outcome.map(|()| full)).is_err() || has_failed {
            return;
        }
    }
}

/// Pages that wait their turn, in a file that has no name.
#[derive(Default)]
struct Backlog {
    file: Option<TemporaryFile>,
    /// The start and length of each.
    places: VecDeque<(u64, usize)>,
    /// The page after those, which the file would not take.
    unwritten: Option<Rows>,
    is_closed: bool,
}

impl Backlog {
    fn end(&self) -> u64 {
        self.places.back().map_or(0, |&(start, length)| start + length as u64)
    }

    fn has_room(&self) -> bool {
        !self.is_closed && self.end() < LARGEST_BACKLOG
    }

    /// A full disk is no failure, as the rest can still be read from the snapshot.
    fn push(&mut self, page: Rows) {
        if let Err(error) = self.write(&page_bytes::encode(&page)) {
            tracing::warn!("a query keeps its snapshot open, as a temporary file failed: {error}");
            (self.unwritten, self.is_closed) = (Some(page), true);
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let start = self.end();
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(temporary_file()?),
        };
        file.seek(SeekFrom::Start(start))?;
        file.write_all(bytes)?;
        self.places.push_back((start, bytes.len()));
        Ok(())
    }

    /// Replaces `page` with the oldest, if there is one.
    fn pop(&mut self, page: &mut Rows) -> Result<bool> {
        let (Some(file), Some((start, length))) = (&mut self.file, self.places.pop_front()) else {
            self.file = None;
            return Ok(self.unwritten.take().map(|unwritten| *page = unwritten).is_some());
        };
        let mut bytes = vec![0; length];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes)?;
        page_bytes::decode(&bytes, page).map(|()| true)
    }
}
