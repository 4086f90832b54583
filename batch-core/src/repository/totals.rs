//! Sums that are kept as executions end, so that reading them takes no longer as the history grows,
//! and `prune` does not lower them.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::rows::{each_count, insert_new};
use super::stamp;
use crate::database::{Connection, Transaction};
use crate::{Counts, Result, Status};

/// All the executions of one job that ended one way.
#[cfg(feature = "serve")]
#[derive(Deserialize)]
pub(crate) struct JobTotal {
    pub job: String,
    pub status: Status,
    pub runs: u64,
    pub seconds: f64,
    pub last_seconds: f64,
    /// Nobody knows when a crash came.
    pub last_ended_at: Option<Timestamp>,
    #[serde(flatten)]
    pub counts: Counts,
}

/// One step's counts when an execution began, and when it ended.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    before: Counts,
    after: Counts,
}

impl Span {
    /// What the execution itself added, given that the step's counts have reached `now`.
    pub fn gain_at(&self, now: Counts) -> Counts {
        // Counts only fall when a step is run again from its beginning.
        let before = if now.read < self.before.read { Counts::default() } else { self.before };
        Counts {
            read: now.read - before.read,
            written: now.written.saturating_sub(before.written),
            filtered: now.filtered.saturating_sub(before.filtered),
            skipped: now.skipped.saturating_sub(before.skipped),
            retried: now.retried.saturating_sub(before.retried),
            chunks: now.chunks.saturating_sub(before.chunks),
        }
    }

    pub fn gain(&self) -> Counts {
        self.gain_at(self.after)
    }
}

/// The span of each step that the instance had started by the end of this execution.
fn spans(connection: &Connection, instance: &str, execution: u64) -> Result<HashMap<String, Span>> {
    #[derive(Deserialize)]
    struct Attempt {
        step: String,
        execution: u64,
        status: Status,
        #[serde(flatten)]
        counts: Counts,
    }
    let attempts: Vec<Attempt> = connection.query(
        "SELECT step, execution, status, e.read, written, filtered, skipped, retried, chunks
         FROM _batch_step_execution e WHERE instance = $1 AND execution <= $2 ORDER BY step, execution",
        (instance, execution),
    )?;
    let mut latest = HashMap::<String, (Span, Status)>::new();
    for Attempt { step, execution: attempted_in, status, counts } in attempts {
        let before = match latest.get(&step) {
            _ if attempted_in < execution => counts,
            // A step that runs after it has completed starts from nothing.
            None | Some((_, Status::Completed)) => Counts::default(),
            Some((earlier, _)) => earlier.after,
        };
        latest.insert(step, (Span { before, after: counts }, status));
    }
    Ok(latest.into_iter().map(|(step, (span, _))| (step, span)).collect())
}

/// Call it once for each execution, in the transaction that records its end or its crash.
pub(super) fn add(transaction: &Transaction, execution: u64) -> Result<()> {
    let (job, instance, status, started_at, ended_at): (
        String,
        String,
        Status,
        _,
        Option<Timestamp>,
    ) = transaction.query_one(
        "SELECT job, instance, status, started_at, ended_at FROM _batch_execution WHERE id = $1",
        execution,
    )?;
    let spans = spans(transaction.connection(), &instance, execution)?;
    let reached: Counts = spans.values().map(|span| span.after).sum();
    transaction.execute(
        "UPDATE _batch_execution SET written = $2, skipped = $3 WHERE id = $1",
        (execution, reached.written, reached.skipped),
    )?;
    let seconds = ended_at.map_or(0.0, |end| end.duration_since(started_at).as_secs_f64().max(0.0));
    let columns = "job, status; runs, seconds, last_seconds, read, written, filtered, skipped, retried, chunks";
    let zeroes = (&job, status, 0, 0.0, 0.0, 0, 0, 0, 0, 0, 0);
    insert_new(transaction, "_batch_job_total", columns, zeroes)?;
    #[derive(serde::Serialize)]
    struct Gain {
        job: String,
        status: Status,
        seconds: f64,
        ended_at: Option<String>,
        #[serde(flatten)]
        counts: Counts,
    }
    let counts =
        each_count(transaction.connection().rules(), |it, name| format!("{it} = {it} + :{name}"));
    let sql = format!(
        "UPDATE _batch_job_total SET runs = runs + 1, seconds = seconds + :seconds, last_seconds = :seconds,
             last_ended_at = :ended_at, {counts} WHERE job = :job AND status = :status"
    );
    let (ended_at, counts) = (ended_at.map(stamp), spans.values().map(Span::gain).sum());
    transaction.execute(&sql, Gain { job, status, seconds, ended_at, counts }).map(drop)
}

#[cfg(any(feature = "metrics", feature = "serve"))]
impl super::Repository {
    /// Where each of the execution's steps stood before and after it, by name.
    pub(crate) fn spans(&self, execution: &crate::Execution) -> Result<HashMap<String, Span>> {
        self.store().read(|connection| spans(connection, &execution.instance, execution.id))
    }

    #[cfg(feature = "serve")]
    pub(crate) fn job_totals(&self) -> Result<Vec<JobTotal>> {
        self.store().read(|connection| connection.query("SELECT * FROM _batch_job_total", ()))
    }
}
