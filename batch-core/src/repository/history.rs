//! Reading executions back.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::rows::each_count;
use super::{Repository, from_json};
use crate::{Counts, Execution, Result, Status, StepExecution};

/// Which executions [`Repository::history`] lists: by default the latest 20.
///
/// ```
/// use batch_core::{HistoryFilter, Status};
///
/// let failures = HistoryFilter::default().job("import").status(Status::Failed).limit(5);
/// ```
#[derive(Clone, Debug)]
pub struct HistoryFilter {
    job: Option<String>,
    status: Option<Status>,
    before: u64,
    limit: u32,
}

impl Default for HistoryFilter {
    fn default() -> Self {
        Self { job: None, status: None, before: i64::MAX.unsigned_abs(), limit: 20 }
    }
}

impl HistoryFilter {
    /// Only this job's.
    #[must_use]
    pub fn job(self, name: impl Into<String>) -> Self {
        Self { job: Some(name.into()), ..self }
    }

    /// Only those with this status.
    #[must_use]
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only those with a lower id, for the next page.
    #[must_use]
    pub fn before(self, id: u64) -> Self {
        Self { before: id.min(Self::default().before), ..self }
    }

    /// At most this many.
    #[must_use]
    pub fn limit(self, limit: u32) -> Self {
        Self { limit, ..self }
    }
}

#[derive(Deserialize)]
pub(super) struct ExecutionRow {
    id: u64,
    pub job: String,
    instance: String,
    identity: String,
    pub status: Status,
    parameters: String,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    error: Option<String>,
    advice: Option<String>,
    warnings: String,
    /// Set once its end or its crash is recorded.
    written: Option<u64>,
    skipped: Option<u64>,
}

impl ExecutionRow {
    fn with_steps(self, steps: Vec<StepExecution>) -> Result<Execution> {
        Ok(Execution {
            steps,
            id: self.id,
            job: self.job,
            instance: self.instance,
            status: self.status,
            parameters: from_json(&self.parameters)?,
            started_at: self.started_at,
            ended_at: self.ended_at,
            error: self.error,
            advice: from_json(self.advice.as_deref().unwrap_or("[]"))?,
            warnings: from_json(&self.warnings)?,
        })
    }
}

/// A line of the history, which costs the same however many partitions the execution had.
#[derive(serde::Serialize)]
pub(crate) struct Overview {
    /// Without its steps.
    #[serde(flatten)]
    pub execution: Execution,
    pub written: u64,
    pub skipped: u64,
}

#[derive(Deserialize)]
struct StepRow {
    step: String,
    site: String,
    execution: u64,
    status: Status,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    error: Option<String>,
    progress: Option<f64>,
    #[serde(flatten)]
    counts: Counts,
}

const SELECT: &str = "SELECT e.id, e.job, e.instance, e.status, e.parameters, e.started_at, e.ended_at, e.error, e.advice, e.warnings, e.written, e.skipped,
                             (SELECT identity FROM _batch_instance i WHERE i.id = e.instance) AS identity
                      FROM _batch_execution e";

impl Repository {
    /// One execution, with its steps.
    pub fn execution(&self, id: u64) -> Result<Execution> {
        self.complete(self.row(id)?)
    }

    /// Costs the same however many steps have ended.
    pub(crate) fn running_steps(&self, execution: u64) -> Result<Vec<StepExecution>> {
        self.steps_where(&self.row(execution)?, "e.execution = $2 AND e.status = 'RUNNING'")
    }

    /// Executions, the latest first.
    pub fn history(&self, filter: &HistoryFilter) -> Result<Vec<Execution>> {
        self.rows(filter)?.into_iter().map(|row| self.complete(row)).collect()
    }

    pub(crate) fn overviews(&self, filter: &HistoryFilter) -> Result<Vec<Overview>> {
        self.rows(filter)?.into_iter().map(|row| self.summarize(row)).collect()
    }

    #[cfg(feature = "serve")]
    pub(crate) fn overview(&self, id: u64) -> Result<Option<Overview>> {
        self.find_row(id)?.map(|row| self.summarize(row)).transpose()
    }

    fn summarize(&self, row: ExecutionRow) -> Result<Overview> {
        let (written, skipped) = match row.written.zip(row.skipped) {
            Some(recorded) => recorded,
            None => {
                let counts: Counts = self.steps(&row)?.iter().map(|step| step.counts).sum();
                (counts.written, counts.skipped)
            }
        };
        Ok(Overview { execution: row.with_steps(Vec::new())?, written, skipped })
    }

    pub(super) fn row(&self, id: u64) -> Result<ExecutionRow> {
        self.find_row(id)?.ok_or_else(|| self.no_such_execution(id))
    }

    fn find_row(&self, id: u64) -> Result<Option<ExecutionRow>> {
        let sql = format!("{SELECT} WHERE e.id = $1");
        let row = self.store().read(|connection| connection.query_optional(&sql, id))?;
        row.map(|row| self.noticing_crash(row)).transpose()
    }

    fn rows(&self, filter: &HistoryFilter) -> Result<Vec<ExecutionRow>> {
        let mut rows = match filter.status {
            // A crash is stored as running until the instance is launched again.
            Some(Status::Running) => self.stored_as(filter, Some(Status::Running), u32::MAX)?,
            Some(Status::Crashed) => {
                let mut both = self.stored_as(filter, Some(Status::Running), u32::MAX)?;
                both.extend(self.stored_as(filter, Some(Status::Crashed), filter.limit)?);
                both
            }
            status => self.stored_as(filter, status, filter.limit)?,
        };
        rows.retain(|row| filter.status.is_none_or(|status| status == row.status));
        rows.sort_by_key(|row| std::cmp::Reverse(row.id));
        rows.truncate(filter.limit as usize);
        Ok(rows)
    }

    fn stored_as(
        &self,
        filter: &HistoryFilter,
        status: Option<Status>,
        limit: u32,
    ) -> Result<Vec<ExecutionRow>> {
        // Only the conditions in use are written, so that each combination gets its index.
        let columns = [filter.job.as_ref().map(|_| "job"), status.map(|_| "status")];
        let mut columns: Vec<_> = columns.into_iter().flatten().collect();
        // Given an equality, some databases may walk back by id through a million rows that do not match.
        // With the last column as a range, only the right index gives the order.
        let (range, order) = match columns.pop_if(|_| self.database().rules().favours_primary_key) {
            Some(last) => (
                format!("e.{last} >= :{last} AND (e.{last}, e.id) < (:{last}, :before)"),
                format!("e.{last} DESC,"),
            ),
            None => ("e.id < :before".to_owned(), String::new()),
        };
        let conditions =
            columns.iter().fold(range, |all, column| format!("{all} AND e.{column} = :{column}"));
        let values =
            json!({ "job": filter.job, "status": status, "before": filter.before, "limit": limit });
        let sql = format!("{SELECT} WHERE {conditions} ORDER BY {order} e.id DESC LIMIT :limit");
        let rows: Vec<ExecutionRow> =
            self.store().read(|connection| connection.query(&sql, &values))?;
        rows.into_iter().map(|row| self.noticing_crash(row)).collect()
    }

    fn noticing_crash(&self, mut row: ExecutionRow) -> Result<ExecutionRow> {
        let is_alive = || self.store().read(|connection| connection.sees_lock(&row.identity));
        if row.status == Status::Running && !is_alive()? {
            // It may have ended in good order since the row was read.
            if !self.is_current(row.id)? {
                return self.row(row.id);
            }
            row.status = Status::Crashed;
        }
        Ok(row)
    }

    fn complete(&self, row: ExecutionRow) -> Result<Execution> {
        let steps = self.steps(&row)?;
        row.with_steps(steps)
    }

    fn steps(&self, of: &ExecutionRow) -> Result<Vec<StepExecution>> {
        self.steps_where(of, "e.execution <= $2")
    }

    fn steps_where(&self, of: &ExecutionRow, condition: &str) -> Result<Vec<StepExecution>> {
        let counts = each_count(self.database().rules(), |it, _| {
            format!("coalesce(c.{it}, e.{it}) AS {it}")
        });
        let rows: Vec<StepRow> = self.store().read(|connection| {
            connection.query(
                &format!("SELECT e.step, e.site, e.execution, e.status, e.started_at, e.ended_at, e.error, c.progress, {counts}
                 FROM _batch_step_execution e
                 LEFT JOIN _batch_checkpoint c ON e.status = 'RUNNING' AND c.instance = e.instance AND c.step = e.step
                 WHERE e.instance = $1 AND {condition} ORDER BY e.execution, e.started_at, e.step"),
                (&of.instance, of.id),
            )
        })?;
        let mut steps = Vec::<StepExecution>::new();
        let mut positions = HashMap::new();
        for row in rows {
            let has_crashed = row.status == Status::Running && of.status == Status::Crashed;
            let position = *positions.entry(row.step.clone()).or_insert(steps.len());
            let attempt = StepExecution {
                name: row.step,
                site: row.site,
                execution: row.execution,
                status: if has_crashed { of.status } else { row.status },
                counts: row.counts,
                progress: row.progress,
                started_at: row.started_at,
                ended_at: row.ended_at,
                error: row.error,
            };
            match steps.get_mut(position) {
                Some(earlier) => *earlier = attempt,
                None => steps.push(attempt),
            }
        }
        Ok(steps)
    }
}
