//! The attempts at an instance's steps.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::ledger::{StepAddress, replaced};
use super::rows::{each_count, insert_new};
use super::{Repository, from_json, instances, now, storable, to_json};
use crate::model::{Labels, label};
use crate::{Counts, Result, Status};

/// An attempt that is about to begin.
pub(crate) struct NewStep<'a> {
    pub address: &'a StepAddress,
    pub execution: u64,
    pub site: &'a str,
    pub arguments: &'a Labels,
    /// It lies on a route that can only end in failure.
    pub handler: bool,
    /// The failed steps that become final, because this one is the way on from them.
    pub settles: &'a [String],
}

/// What earlier executions did with a step.
#[derive(Debug, Deserialize)]
pub(crate) struct StepHistory {
    pub step: String,
    pub site: String,
    pub status: Status,
    pub error: Option<String>,
    /// Its failure is final.
    pub settled: bool,
    /// It has committed some of its work, or may have, and is expected to finish.
    pub half_done: bool,
    /// The generation that `--rerun` has asked for, which it may not have reached yet.
    pub rerun: u64,
    pub generation: u64,
    /// It lay on a route that could only end in failure.
    pub handler: bool,
    /// It has committed something, or may have.
    pub has_committed: bool,
    /// How many items it has written, as far as the repository knows.
    pub committed_items: u64,
    /// Those of what it has committed, or else of its latest attempt, if they were recorded.
    #[serde(deserialize_with = "from_json_text")]
    pub arguments: Option<Labels>,
    pub execution: u64,
    #[serde(default)]
    pub first_execution: u64,
    /// Its place among the instance's steps, by when each first started.
    #[serde(default)]
    pub order: usize,
    #[serde(default)]
    pub starts: u32,
    #[serde(flatten)]
    pub counts: Counts,
}

pub(super) fn from_json_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Labels>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    text.as_deref().map(from_json).transpose().map_err(serde::de::Error::custom)
}

/// The keys of the steps that `--rerun NAME` means. `load` is not also `load#2` or `child/load`,
/// unless there is no other: repeating a step by mistake would write its rows twice.
pub(crate) fn keys_named<'a>(
    histories: &'a HashMap<String, StepHistory>,
    name: &str,
) -> Vec<&'a str> {
    let kebab = name.replace('_', "-");
    // After an edit, the site of this name can be another call's.
    if let Some(moved) = histories.get(name).filter(|it| !name.contains('[') && it.site != name) {
        return vec![&moved.step];
    }
    let is_exact = |history: &&StepHistory| history.step == name || history.site == kebab;
    let named = histories.values().filter(|history| is_named(&history.step, &history.site, name));
    let (exact, loose): (Vec<_>, Vec<_>) = named.partition(is_exact);
    let meant = if exact.is_empty() { loose } else { exact };
    meant.into_iter().map(|history| &*history.step).collect()
}

/// Whether an operator's word means this step: its key, its site or its bare name.
pub(crate) fn is_named(key: &str, site: &str, name: &str) -> bool {
    let kebab = name.replace('_', "-");
    key == name || site == kebab || step_name(site) == kebab
}

/// The `load` of the site `child/load#2`.
pub(crate) fn step_name(site: &str) -> &str {
    let last = site.rsplit_once('/').map_or(site, |(_, last)| last);
    last.split_once('#').map_or(last, |(name, _)| name)
}

impl Repository {
    /// The latest attempt at each step, by key.
    pub(crate) fn step_histories(&self, instance: &str) -> Result<HashMap<String, StepHistory>> {
        let attempts: Vec<StepHistory> = self.store().read(|connection| {
            connection.query(
                "SELECT e.step, e.site, e.status, e.error, e.settled <> 0 AS settled, e.rerun,
                        coalesce(e.settled = 0 AND e.handler = 0 AND c.result IS NULL
                                 AND (c.state IS NOT NULL OR c.lagging <> 0), false) AS half_done,
                        e.execution, e.handler <> 0 AS handler, coalesce(c.generation, 0) AS generation,
                        coalesce(c.result IS NOT NULL OR c.state IS NOT NULL OR c.lagging <> 0, false) AS has_committed,
                        coalesce(c.written, 0) AS committed_items,
                        CASE WHEN c.result IS NULL AND c.state IS NULL THEN e.arguments ELSE c.arguments END AS arguments,
                        e.read, e.written, e.filtered, e.skipped, e.retried, e.chunks
                 FROM _batch_step_execution e
                 LEFT JOIN _batch_checkpoint c ON c.instance = e.instance AND c.step = e.step
                 WHERE e.instance = $1 ORDER BY e.execution, e.started_at",
                instance,
            )
        })?;
        let mut latest = HashMap::<String, StepHistory>::new();
        for mut attempt in attempts {
            let earlier = latest.get(&attempt.step);
            attempt.starts = earlier.map_or(0, |earlier| earlier.starts) + 1;
            attempt.order = earlier.map_or(latest.len(), |earlier| earlier.order);
            attempt.first_execution = earlier.map_or(attempt.execution, |it| it.first_execution);
            if let Some(earlier) = earlier.filter(|_| !attempt.settled) {
                attempt.rerun = attempt.rerun.max(earlier.rerun);
            }
            latest.insert(attempt.step.clone(), attempt);
        }
        Ok(latest)
    }

    /// Notes that these steps are to start over, so that a restart sees to any that this execution
    /// does not come to.
    pub(crate) fn ask_reruns(&self, instance: &str, keys: &HashSet<String>) -> Result<()> {
        self.store().write(|transaction| {
            keys.iter().try_for_each(|key| {
                let sql = "UPDATE _batch_step_execution SET rerun = 1 + coalesce(
                               (SELECT generation FROM _batch_checkpoint WHERE instance = $1 AND step = $2), 0)
                           WHERE instance = $1 AND step = $2";
                transaction.execute(sql, (instance, key)).map(drop)
            })
        })
    }

    /// Whether the step's latest attempt is a failure that is final.
    pub(crate) fn is_settled(&self, instance: &str, key: &str) -> Result<bool> {
        let sql = "SELECT settled FROM _batch_step_execution WHERE instance = $1 AND step = $2
                   ORDER BY execution DESC LIMIT 1";
        let settled =
            self.store().read(|connection| connection.query_optional(sql, (instance, key)))?;
        Ok(settled == Some(1_i64))
    }

    /// The step whose stored result is a list with an element of this label.
    pub(crate) fn step_listing(&self, instance: &str, element: &str) -> Result<Option<String>> {
        let lists: Vec<(String, String)> = self.store().read(|connection| {
            connection.query(
                "SELECT step, result FROM _batch_checkpoint WHERE instance = $1 AND result LIKE '[%' ORDER BY created_at",
                instance,
            )
        })?;
        for (step, list) in lists {
            if from_json::<Vec<Value>>(&list)?.iter().any(|value| label(value) == element) {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    /// The path of a file to which the step has appended its items.
    pub(crate) fn file_appended_to(&self, instance: &str, key: &str) -> Result<Option<String>> {
        let sql = "SELECT path FROM _batch_file WHERE instance = $1 AND step = $2 AND role = 'APPENDED' LIMIT 1";
        self.store().read(|connection| connection.query_optional(sql, (instance, key)))
    }

    pub(crate) fn begin_step(&self, step: &NewStep<'_>) -> Result<()> {
        let instance = &step.address.instance;
        self.store().write(|transaction| {
            let NewStep { address, execution, site, handler, .. } = *step;
            let columns = "instance, step, execution; site, status, handler, started_at, arguments";
            let (handler, arguments) = (u8::from(handler), to_json(step.arguments)?);
            let row = (instance, &address.step, execution, site, Status::Running, handler, now(), arguments);
            insert_new(transaction, "_batch_step_execution", columns, row)?;
            for failed in step.settles {
                transaction.execute(
                    "UPDATE _batch_step_execution SET settled = 1 WHERE instance = $1 AND step = $2 AND execution = $3",
                    (instance, failed, step.execution),
                )?;
            }
            if instances::is_current(transaction.connection(), step.execution)? { Ok(()) } else { Err(replaced()) }
        })
    }

    pub(crate) fn end_step(
        &self,
        address: &StepAddress,
        execution: u64,
        status: Status,
        counts: Counts,
        error: Option<&str>,
    ) -> Result<()> {
        #[derive(Serialize)]
        struct End<'a> {
            instance: &'a str,
            step: &'a str,
            execution: u64,
            status: Status,
            ended_at: String,
            error: Option<String>,
            #[serde(flatten)]
            counts: Counts,
        }
        let (instance, step) = (&*address.instance, &*address.step);
        let end = End {
            instance,
            step,
            execution,
            status,
            ended_at: now(),
            error: error.map(storable),
            counts,
        };
        let counts =
            each_count(self.database().rules(), |column, name| format!("{column} = :{name}"));
        let sql = format!(
            "UPDATE _batch_step_execution SET status = :status, ended_at = :ended_at, error = :error, {counts}
             WHERE instance = :instance AND step = :step AND execution = :execution AND status = 'RUNNING'"
        );
        self.store().write(|transaction| transaction.execute(&sql, &end).map(drop))
    }
}
