//! An execution's steps, with the rounds and partitions of each added up.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::seconds;
use crate::repository::Span;
use crate::{Counts, Execution, Status, StepExecution};

/// The statuses of partitions, those that most need a look first.
const BY_URGENCY: [Status; 4] = [Status::Running, Status::Failed, Status::Crashed, Status::Stopped];

/// One step, or all the steps of one site.
#[derive(Serialize)]
pub(super) struct Row<'a> {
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
    pub rate: Option<u64>,
    error: Option<&'a str>,
}

pub(super) struct Steps<'a> {
    pub execution: &'a Execution,
    pub spans: HashMap<String, Span>,
}

impl<'a> Steps<'a> {
    /// A row for each site, in the order first started.
    pub fn by_site(&self) -> Vec<Row<'a>> {
        let mut sites = Vec::<Vec<&StepExecution>>::new();
        let mut positions = HashMap::new();
        for step in &self.execution.steps {
            let position = *positions.entry(&step.site).or_insert(sites.len());
            sites.resize_with(positions.len(), Vec::new);
            sites[position].push(step);
        }
        sites.iter().map(|steps| self.row(&steps[0].site, steps)).collect()
    }

    /// The steps of one site, the most urgent first.
    pub fn at(&self, site: &str) -> Vec<&'a StepExecution> {
        let mut steps: Vec<_> =
            self.execution.steps.iter().filter(|step| step.site == site).collect();
        steps.sort_by_key(|step| urgency(step.status));
        steps
    }

    pub fn total(&self) -> Row<'a> {
        self.row("", &self.execution.steps.iter().collect::<Vec<_>>())
    }

    pub fn row(&self, name: &'a str, steps: &[&'a StepExecution]) -> Row<'a> {
        let status = steps
            .iter()
            .map(|step| step.status)
            .min_by_key(|status| urgency(*status))
            .unwrap_or(Status::Completed);
        let own: Vec<_> = steps.iter().filter(|step| step.execution == self.execution.id).collect();
        let start = own.iter().map(|step| step.started_at).min();
        let end = own
            .iter()
            .map(|step| step.ended_at)
            .collect::<Option<Vec<Timestamp>>>()
            .and_then(|ends| ends.into_iter().max());
        let gain = |step: &&&StepExecution| {
            self.spans.get(&step.name).copied().unwrap_or_default().gain_at(step.counts).read
        };
        let read = own.iter().map(gain).sum::<u64>();
        let elapsed = start
            .and_then(|start| seconds(status, start, end))
            .filter(|elapsed| read > 0 && *elapsed > 0.0);
        Row {
            name,
            status,
            size: steps.len(),
            completed: steps.iter().filter(|step| step.status == Status::Completed).count(),
            counts: steps.iter().map(|step| step.counts).sum(),
            // Partitions that have yet to start are unknown here, so a share of several would mislead.
            progress: if let [only] = steps { only.progress } else { None },
            duration: start.and_then(|start| crate::cli::duration(status, start, end)),
            is_earlier: own.is_empty(),
            rate: elapsed.map(|elapsed| (read as f64 / elapsed).round() as u64),
            error: steps
                .iter()
                .find(|step| step.status == Status::Failed)
                .and_then(|step| step.error.as_deref()),
        }
    }
}

fn urgency(status: Status) -> usize {
    BY_URGENCY.iter().position(|other| *other == status).unwrap_or(BY_URGENCY.len())
}
