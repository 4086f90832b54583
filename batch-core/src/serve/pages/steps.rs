//! An execution's steps, with the rounds and partitions of each added up.

use std::collections::HashMap;

use serde::Serialize;

use crate::model::{duration, elapsed};
use crate::repository::Span;
use crate::{Counts, Execution, Repository, Result, Status, StepExecution};

/// The statuses of partitions, those that most need a look first.
const BY_URGENCY: [Status; 4] = [Status::Running, Status::Failed, Status::Crashed, Status::Stopped];

/// One step, or all the steps of one site.
#[derive(Serialize)]
pub(super) struct StepSummary<'a> {
    pub name: &'a str,
    pub status: Status,
    /// How many steps it stands for, which leaves out those that have yet to start.
    pub size: usize,
    pub completed: usize,
    #[serde(flatten)]
    pub counts: Counts,
    progress: Option<f64>,
    /// `None` if it did all its work in earlier executions.
    duration: Option<String>,
    is_earlier: bool,
    /// Records read a second, in this execution.
    rate: Option<u64>,
    error: Option<&'a str>,
}

pub(super) struct Steps<'a> {
    execution: &'a Execution,
    spans: HashMap<String, Span>,
}

impl<'a> Steps<'a> {
    pub fn load(repository: &Repository, execution: &'a Execution) -> Result<Self> {
        // A first execution's steps start from nothing, which spares reading thousands of them again.
        let is_first = repository.attempts(&execution.instance, 2)?.len() <= 1;
        let spans = if is_first { HashMap::new() } else { repository.spans(execution)? };
        Ok(Self { execution, spans })
    }

    /// One for each site, in the order first started.
    pub fn by_site(&self) -> Vec<StepSummary<'a>> {
        let mut sites = Vec::<Vec<&StepExecution>>::new();
        let mut positions = HashMap::new();
        for step in &self.execution.steps {
            let position = *positions.entry(&step.site).or_insert(sites.len());
            sites.resize_with(positions.len(), Vec::new);
            sites[position].push(step);
        }
        sites.iter().map(|steps| self.summarize(&steps[0].site, steps)).collect()
    }

    /// The steps of one site, the most urgent first.
    pub fn at(&self, site: &str) -> Vec<&'a StepExecution> {
        let mut steps: Vec<_> =
            self.execution.steps.iter().filter(|step| step.site == site).collect();
        steps.sort_by_key(|step| urgency(step.status));
        steps
    }

    pub fn total(&self) -> StepSummary<'a> {
        self.summarize("", &self.execution.steps.iter().collect::<Vec<_>>())
    }

    pub fn summarize(&self, name: &'a str, steps: &[&'a StepExecution]) -> StepSummary<'a> {
        let most_urgent = steps.iter().min_by_key(|step| urgency(step.status));
        let status = most_urgent.map_or(Status::Completed, |step| step.status);
        let own: Vec<_> = steps.iter().filter(|step| step.execution == self.execution.id).collect();
        let start = own.iter().map(|step| step.started_at).min();
        let ends: Option<Vec<_>> = own.iter().map(|step| step.ended_at).collect();
        let end = ends.into_iter().flatten().max();
        let span = |step: &StepExecution| self.spans.get(&step.name).copied().unwrap_or_default();
        let read: u64 = own.iter().map(|step| span(step).gain_at(step.counts).read).sum();
        let time = start.and_then(|start| elapsed(status, start, end));
        let time = time.filter(|time| read > 0 && !time.is_zero());
        let failed = steps.iter().find(|step| step.status == Status::Failed);
        StepSummary {
            name,
            status,
            size: steps.len(),
            completed: steps.iter().filter(|step| step.status == Status::Completed).count(),
            counts: steps.iter().map(|step| step.counts).sum(),
            // Partitions that have yet to start are unknown here, so a share of several would mislead.
            progress: if let [only] = steps { only.progress } else { None },
            duration: start.and_then(|start| duration(status, start, end)),
            is_earlier: own.is_empty(),
            rate: time.map(|time| (read as f64 / time.as_secs_f64()).round() as u64),
            error: failed.and_then(|step| step.error.as_deref()),
        }
    }
}

fn urgency(status: Status) -> usize {
    BY_URGENCY.iter().position(|other| *other == status).unwrap_or(BY_URGENCY.len())
}
