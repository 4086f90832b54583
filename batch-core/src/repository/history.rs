//! Reading executions back.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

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
struct ExecutionRow {
    id: u64,
    job: String,
    instance: String,
    identity: String,
    status: Status,
    parameters: String,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    error: Option<String>,
    warnings: String,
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

const SELECT: &str = "SELECT e.id, e.job, e.instance, e.status, e.parameters, e.started_at, e.ended_at, e.error, e.warnings,
                             (SELECT identity FROM _batch_instance i WHERE i.id = e.instance) AS identity
                      FROM _batch_execution e";

impl Repository {
    /// One execution, with its steps.
    pub fn execution(&self, id: u64) -> Result<Execution> {
        let sql = format!("{SELECT} WHERE e.id = $1");
        let row = self.store().read(|connection| connection.query_optional(&sql, id))?;
        self.complete(row.ok_or_else(|| self.no_such_execution(id))?)
    }

    /// Executions, the latest first.
    pub fn history(&self, filter: &HistoryFilter) -> Result<Vec<Execution>> {
        let mut executions = match filter.status {
            // A crash is stored as running until the instance is launched again.
            Some(Status::Running) => self.stored_as(filter, Some(Status::Running), u32::MAX)?,
            Some(Status::Crashed) => {
                let mut both = self.stored_as(filter, Some(Status::Running), u32::MAX)?;
                both.extend(self.stored_as(filter, Some(Status::Crashed), filter.limit)?);
                both
            }
            status => self.stored_as(filter, status, filter.limit)?,
        };
        executions
            .retain(|execution| filter.status.is_none_or(|status| status == execution.status));
        executions.sort_by_key(|execution| std::cmp::Reverse(execution.id));
        executions.truncate(filter.limit as usize);
        Ok(executions)
    }

    fn stored_as(
        &self,
        filter: &HistoryFilter,
        status: Option<Status>,
        limit: u32,
    ) -> Result<Vec<Execution>> {
        // Only the conditions in use are written, so that each combination gets its index.
        let mut conditions = String::from("e.id < :before");
        let mut values = json!({ "before": filter.before, "limit": limit });
        for (column, value) in [("job", json!(filter.job)), ("status", json!(status))] {
            if !value.is_null() {
                conditions += &format!(" AND e.{column} = :{column}");
                values[column] = value;
            }
        }
        let sql = format!("{SELECT} WHERE {conditions} ORDER BY e.id DESC LIMIT :limit");
        let rows: Vec<ExecutionRow> =
            self.store().read(|connection| connection.query(&sql, &values))?;
        rows.into_iter().map(|row| self.complete(row)).collect()
    }

    fn complete(&self, mut row: ExecutionRow) -> Result<Execution> {
        if row.status == Status::Running && !self.database().is_locked(&row.identity)? {
            // It may have ended in good order since the row was read.
            if !self.is_current(row.id)? {
                return self.execution(row.id);
            }
            row.status = Status::Crashed;
        }
        Ok(Execution {
            steps: self.steps(&row)?,
            id: row.id,
            job: row.job,
            instance: row.instance,
            status: row.status,
            parameters: from_json(&row.parameters)?,
            started_at: row.started_at,
            ended_at: row.ended_at,
            error: row.error,
            warnings: from_json(&row.warnings)?,
        })
    }

    fn steps(&self, of: &ExecutionRow) -> Result<Vec<StepExecution>> {
        let rows: Vec<StepRow> = self.store().read(|connection| {
            connection.query(
                "SELECT e.step, e.site, e.execution, e.status, e.started_at, e.ended_at, e.error, c.progress,
                        coalesce(c.read, e.read) AS read, coalesce(c.written, e.written) AS written,
                        coalesce(c.filtered, e.filtered) AS filtered, coalesce(c.skipped, e.skipped) AS skipped,
                        coalesce(c.retried, e.retried) AS retried, coalesce(c.chunks, e.chunks) AS chunks
                 FROM _batch_step_execution e
                 LEFT JOIN _batch_checkpoint c ON e.status = 'RUNNING' AND c.instance = e.instance AND c.step = e.step
                 WHERE e.instance = $1 AND e.execution <= $2 ORDER BY e.execution, e.started_at, e.step",
                (&of.instance, of.id),
            )
        })?;
        let mut steps = Vec::<StepExecution>::new();
        let mut positions = HashMap::new();
        for StepRow {
            step,
            site,
            execution,
            status,
            started_at,
            ended_at,
            error,
            progress,
            counts,
        } in rows
        {
            let status = if status == Status::Running && of.status == Status::Crashed {
                of.status
            } else {
                status
            };
            let position = *positions.entry(step.clone()).or_insert(steps.len());
            let attempt = StepExecution {
                name: step,
                site,
                execution,
                status,
                counts,
                progress,
                started_at,
                ended_at,
                error,
            };
            match steps.get_mut(position) {
                Some(earlier) => *earlier = attempt,
                None => steps.push(attempt),
            }
        }
        Ok(steps)
    }
}
