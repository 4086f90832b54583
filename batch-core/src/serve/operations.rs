//! What the API and the pages both do.

use serde::Deserialize;
use serde_json::Value;

use super::error::{HttpError, HttpResult};
use super::extract::AppState;
use crate::flow::{JobDefinition, Unit};
use crate::model::{Arguments, decode};
use crate::repository::Overview;
use crate::{Call, HistoryFilter, Launch, Result};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 500;

pub(super) fn page_size(limit: Option<usize>) -> HttpResult<usize> {
    match limit.unwrap_or(DEFAULT_PAGE_SIZE) {
        limit @ 1..=MAX_PAGE_SIZE => Ok(limit),
        _ => {
            Err(HttpError::bad_request(format!("`limit` takes a number from 1 to {MAX_PAGE_SIZE}")))
        }
    }
}

#[derive(Deserialize)]
pub(super) struct HistoryQuery {
    pub job: Option<String>,
    pub status: Option<String>,
    pub before: Option<u64>,
    limit: Option<usize>,
}

impl HistoryQuery {
    /// A page of the history, and the `before` of the next page if there is one.
    pub fn page(&self, state: &AppState) -> HttpResult<(Vec<Overview>, Option<u64>)> {
        let limit = page_size(self.limit)?;
        let mut filter = HistoryFilter::default()
            .limit(limit as u32 + 1)
            .before(self.before.unwrap_or(u64::MAX));
        filter = self.job.iter().fold(filter, HistoryFilter::job);
        if let Some(text) = &self.status {
            filter =
                filter.status(decode(&text.to_uppercase().into()).map_err(HttpError::bad_request)?);
        }
        let mut found = state.repository.overviews(&filter)?;
        let next = (found.len() > limit).then(|| found[limit - 1].execution.id);
        found.truncate(limit);
        Ok((found, next))
    }
}

pub(super) fn latest(state: &AppState, job: &str, count: u32) -> Result<Vec<Overview>> {
    state.repository.overviews(&HistoryFilter::default().job(job).limit(count))
}

/// How to launch, as the API's body says it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LaunchOptions {
    pub parameters: Arguments,
    pub new: bool,
}

impl LaunchOptions {
    pub fn launch(self, state: &AppState, job: &'static JobDefinition) -> HttpResult<u64> {
        let mut launch = Launch::<Value>::from(Call::new(Unit::Job(job), Ok(self.parameters)));
        launch.request.options.afresh = self.new;
        state.start(job.name, launch).map_err(HttpError::refused)
    }
}

/// How to restart, as the API's body says it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RestartOptions {
    pub rerun: Vec<String>,
    pub accept_changes: bool,
}

impl RestartOptions {
    pub fn restart(self, state: &AppState, of: &Overview) -> HttpResult<u64> {
        let mut launch = self.rerun.iter().fold(Launch::restart(of.execution.id), Launch::rerun);
        launch.request.options.accepts_changes = self.accept_changes;
        state.start(&of.execution.job, launch).map_err(HttpError::refused)
    }
}

pub(super) fn stop(state: &AppState, id: u64) -> HttpResult<u64> {
    state.app.stop(id).map_err(HttpError::refused)?;
    tracing::info!("stop of execution {id} was requested over HTTP");
    Ok(id)
}

pub(super) fn abandon(state: &AppState, id: u64) -> HttpResult<u64> {
    state.app.abandon(id).map_err(HttpError::refused)?;
    tracing::info!("abandon of execution {id} was requested over HTTP");
    Ok(id)
}
