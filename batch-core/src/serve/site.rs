//! What every handler works with, and the operations that the API and the pages share.

use std::sync::Arc;

use serde_json::Value;

use super::guard::Guard;
use super::message::{Answer, Fields, Problem, whole_number};
use super::pages::Templates;
use crate::flow::{JobDefinition, Unit};
use crate::model::{Arguments, decode};
use crate::repository::Overview;
use crate::schedule::Runs;
use crate::{App, Call, HistoryFilter, Launch, Repository, Result, Status};

const USUAL_PAGE: u64 = 50;
const LARGEST_PAGE: u64 = 500;

pub(super) struct Site {
    pub runs: Arc<Runs>,
    pub guard: Guard,
    pub templates: Templates,
}

/// How to restart, as the API's body says it.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Restart {
    pub rerun: Vec<String>,
    pub accept_changes: bool,
}

impl Site {
    pub fn new(runs: Arc<Runs>, guard: Guard) -> Result<Self> {
        Ok(Self { runs, guard, templates: Templates::load()? })
    }

    pub fn app(&self) -> &App {
        &self.runs.app
    }

    pub fn repository(&self) -> &Repository {
        &self.runs.repository
    }

    /// The job that a part of a path names.
    pub fn job(&self, segment: &str) -> Answer<&'static JobDefinition> {
        let name = percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
        self.app()
            .job_named(&name)
            .map_err(|_| Problem::not_found(format_args!("job `{name}` in this program")))
    }

    /// The execution that a part of a path names, without its steps.
    pub fn overview(&self, segment: &str) -> Answer<Overview> {
        let missing = || Problem::not_found(format_args!("execution {segment}"));
        self.repository().overview(whole_number(segment).ok_or_else(missing)?)?.ok_or_else(missing)
    }

    /// A page of the history, and the `before` of the next page if there is one.
    pub fn history(&self, query: &Fields) -> Answer<(Vec<Overview>, Option<u64>)> {
        let limit = page_size(query)?;
        let status = query.get("status").map(|text| decode::<Status>(&text.to_uppercase().into()));
        let mut filter = HistoryFilter::default().limit(limit as u32 + 1);
        filter = query.get("job").into_iter().fold(filter, HistoryFilter::job);
        filter = status
            .transpose()
            .map_err(Problem::invalid)?
            .into_iter()
            .fold(filter, HistoryFilter::status);
        filter = query.number("before")?.into_iter().fold(filter, HistoryFilter::before);
        let mut found = self.repository().overviews(&filter)?;
        let next = (found.len() > limit).then(|| found[limit - 1].execution.id);
        found.truncate(limit);
        Ok((found, next))
    }

    pub fn latest(&self, job: &str, count: u32) -> Result<Vec<Overview>> {
        self.repository().overviews(&HistoryFilter::default().job(job).limit(count))
    }

    pub fn launch(
        &self,
        job: &'static JobDefinition,
        arguments: Arguments,
        afresh: bool,
    ) -> Answer<u64> {
        let mut launch = Launch::<Value>::from(Call::new(Unit::Job(job), Ok(arguments)));
        launch.request.options.afresh = afresh;
        self.runs.start(job.name, launch).map_err(Problem::refused)
    }

    pub fn restart(
        &self,
        of: &Overview,
        Restart { rerun, accept_changes }: Restart,
    ) -> Answer<u64> {
        let mut launch = rerun.into_iter().fold(Launch::restart(of.execution.id), Launch::rerun);
        launch.request.options.accepts_changes = accept_changes;
        self.runs.start(&of.execution.job, launch).map_err(Problem::refused)
    }

    /// `stop` or `abandon`, which both leave the execution's id as it is.
    pub fn end(&self, of: &Overview, action: &str) -> Answer<u64> {
        let id = of.execution.id;
        let done = if action == "stop" { self.app().stop(id) } else { self.app().abandon(id) };
        done.map_err(Problem::refused)?;
        tracing::info!("{action} of execution {id} was requested over HTTP");
        Ok(id)
    }
}

pub(super) fn page_size(query: &Fields) -> Answer<usize> {
    match query.number("limit")?.unwrap_or(USUAL_PAGE) {
        limit @ 1..=LARGEST_PAGE => Ok(limit as usize),
        _ => Err(Problem::invalid(format!("`limit` takes a number from 1 to {LARGEST_PAGE}"))),
    }
}
