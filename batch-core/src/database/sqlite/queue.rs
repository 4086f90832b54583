//! Taking turns at SQLite's one write lock, which by itself goes to whoever released it last.
//!
//! Threads of one process stand in a line. A process that finds the database busy holds a lock file
//! while it waits, and a writer that sees this stands back before it begins again.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::file::FileId;
use super::lock::FileLock;
use crate::database::driver::Cancellation;
use crate::threads::locked;
use crate::{Error, Result};

/// The longest that a writer stands back, so that a frozen waiter cannot hold everyone up.
const COURTESY: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_millis(1);
const SLOW_POLL: Duration = Duration::from_millis(10);
const LONG_WAIT: Duration = Duration::from_secs(10);

/// The connections of this process that hold or want one file's write lock, the holder first.
#[derive(Default)]
struct Line {
    tickets: Mutex<VecDeque<u64>>,
    moved: Condvar,
    /// The file that these connections have open.
    file: OnceLock<FileId>,
}

/// One connection's part in the queue.
pub(super) struct Queue {
    database: PathBuf,
    line: Arc<Line>,
    ticket: u64,
    signal_path: PathBuf,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    cancellation: Cancellation,
    since: Option<Instant>,
    warned: bool,
    signal: Option<FileLock>,
}

impl Queue {
    pub fn of(database: &Path) -> Self {
        static LINES: Mutex<BTreeMap<PathBuf, Weak<Line>>> = Mutex::new(BTreeMap::new());
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let mut lines = locked(&LINES);
        lines.retain(|_, line| line.strong_count() > 0);
        let line = lines.get(database).and_then(Weak::upgrade).unwrap_or_default();
        lines.insert(database.to_owned(), Arc::downgrade(&line));
        Self {
            database: database.to_owned(),
            line,
            ticket: TICKETS.fetch_add(1, Ordering::Relaxed),
            signal_path: super::beside(database, "-wait"),
            waiting: Mutex::default(),
        }
    }

    pub fn cancel_on(&self, cancellation: Cancellation) {
        locked(&self.waiting).cancellation = cancellation;
    }

    pub fn check_stop(&self) -> Result<()> {
        locked(&self.waiting).cancellation.check()
    }

    /// Whether the statement in hand is to be cancelled. Its time counts from when it met the stop.
    pub fn is_interrupted(&self) -> bool {
        let Waiting { cancellation, since, .. } = &mut *locked(&self.waiting);
        cancellation.check().is_err()
            && cancellation.is_due(since.get_or_insert_with(Instant::now).elapsed())
    }

    /// The file that this process has open under the database's name.
    pub fn file(&self) -> &OnceLock<FileId> {
        &self.line.file
    }

    /// Waits for this connection's turn. `leave` must follow, whatever the outcome.
    pub fn enter(&self) -> Result<()> {
        let mut tickets = locked(&self.line.tickets);
        tickets.push_back(self.ticket);
        while tickets.front() != Some(&self.ticket) {
            self.keep_waiting()?;
            tickets = self
                .line
                .moved
                .wait_timeout(tickets, SLOW_POLL)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        drop(tickets);
        let start = Instant::now();
        while self.is_signalled() && start.elapsed() < COURTESY {
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    pub fn leave(&self) {
        locked(&self.line.tickets).retain(|ticket| *ticket != self.ticket);
        self.line.moved.notify_all();
    }

    pub fn is_wanted(&self) -> bool {
        locked(&self.line.tickets).len() > 1 || self.is_signalled()
    }

    /// Waits a little for a busy database, and says whether to try again.
    pub fn wait_while_busy(&self) -> bool {
        let waited = self.keep_waiting();
        let mut waiting = locked(&self.waiting);
        let Ok(waited) = waited else {
            // Another process has the whole file, and is not stopping.
            waiting.cancellation.note_stuck();
            return false;
        };
        if waiting.signal.is_none() {
            // Without the signal the wait is less fair, but no less correct.
            waiting.signal = FileLock::try_take(&self.signal_path, &self.database).ok().flatten();
        }
        std::thread::sleep(if waited < Duration::from_secs(1) { POLL } else { SLOW_POLL });
        true
    }

    /// The statement that may have been waiting has ended.
    pub fn end_wait(&self) {
        let mut waiting = locked(&self.waiting);
        (waiting.since, waiting.warned, waiting.signal) = (None, false, None);
    }

    /// How long the wait has lasted. Fails on a stop.
    fn keep_waiting(&self) -> Result<Duration> {
        let mut waiting = locked(&self.waiting);
        let waited = waiting.since.get_or_insert_with(Instant::now).elapsed();
        if waited > LONG_WAIT && !std::mem::replace(&mut waiting.warned, true) {
            tracing::warn!(
                "waiting for another transaction to finish with {}",
                self.database.display()
            );
        }
        if waiting.cancellation.is_due(waited) { Err(Error::stopped()) } else { Ok(waited) }
    }

    fn is_signalled(&self) -> bool {
        FileLock::is_taken(&self.signal_path).unwrap_or(false)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.leave();
    }
}
