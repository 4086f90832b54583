//! The JSON API.

use axum::body::Bytes;
use axum::extract::{Json, Query};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{HttpError, HttpResult};
use super::extract::AppState;
use super::operations::{self, HistoryQuery, LaunchOptions, RestartOptions};
use super::skips::SkipQuery;
use crate::flow::JobDefinition;
use crate::flow::graph::Graph;
use crate::repository::Overview;
use crate::{Error, Result};

pub(super) const JSON: &str = "application/json";

/// Anybody may ask, so the reason stays in the log.
pub(super) async fn health(state: AppState) -> impl IntoResponse {
    match state.repository.overview(0) {
        Ok(_) => (StatusCode::OK, json(&json!({ "status": "UP" }))),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, json(&json!({ "status": "DOWN" }))),
    }
}

pub(super) async fn jobs(state: AppState) -> HttpResult {
    json(&state.app.jobs.iter().map(|job| describe(&state, job)).collect::<Result<Value>>()?)
}

pub(super) async fn job(state: AppState, job: &'static JobDefinition) -> HttpResult {
    let mut described = describe(&state, job)?;
    described["graph"] = json!(Graph::of(job));
    json(&described)
}

fn describe(state: &AppState, job: &JobDefinition) -> Result<Value> {
    let mut described = state.app.describe(job);
    described["last"] = operations::latest(state, job.name, 1)?.first().map(without_steps).into();
    Ok(described)
}

pub(super) async fn history(state: AppState, query: Query<HistoryQuery>) -> HttpResult {
    let (found, before) = query.page(&state)?;
    let executions: Value = found.iter().map(without_steps).collect();
    let next = before.map(|before| json!({ "before": before }));
    json(&json!({ "executions": executions, "next": next }))
}

/// An overview has no steps, which an empty list would misstate.
fn without_steps(overview: &Overview) -> Value {
    let mut line = json!(overview);
    line.as_object_mut().map(|fields| fields.remove("steps"));
    line
}

pub(super) async fn execution(state: AppState, of: Overview) -> HttpResult {
    json(&state.repository.execution(of.execution.id)?)
}

pub(super) async fn skips(state: AppState, of: Overview, query: Query<SkipQuery>) -> HttpResult {
    let (found, next) = query.page(&state, &of)?;
    let records: Vec<_> = found.iter().map(|(_, record)| record).collect();
    json(&json!({ "skips": records, "next": next }))
}

pub(super) async fn launch(
    state: AppState,
    job: &'static JobDefinition,
    body: Bytes,
) -> HttpResult {
    accepted(&state, parse::<LaunchOptions>(&body)?.launch(&state, job)?)
}

pub(super) async fn restart(state: AppState, of: Overview, body: Bytes) -> HttpResult {
    accepted(&state, parse::<RestartOptions>(&body)?.restart(&state, &of)?)
}

pub(super) async fn stop(state: AppState, of: Overview) -> HttpResult {
    accepted(&state, operations::stop(&state, of.execution.id)?)
}

pub(super) async fn abandon(state: AppState, of: Overview) -> HttpResult {
    accepted(&state, operations::abandon(&state, of.execution.id)?)
}

fn accepted(state: &AppState, id: u64) -> HttpResult {
    let location = [(header::LOCATION, format!("/api/executions/{id}"))];
    Ok((StatusCode::ACCEPTED, location, json(&state.repository.execution(id)?)?).into_response())
}

/// Unlike the extractor, this takes an empty body, and the content type that `curl -d` sends.
fn parse<T: DeserializeOwned>(body: &[u8]) -> HttpResult<T> {
    let body = if body.is_empty() { b"{}" } else { body };
    Ok(Json::from_bytes(body).map_err(HttpError::bad_request)?.0)
}

/// Unlike `Json`, this ends the line, for those who read it in a terminal.
pub(super) fn json(value: &impl Serialize) -> HttpResult {
    let text = serde_json::to_string(value).map_err(Error::new)? + "\n";
    Ok(([(header::CONTENT_TYPE, JSON)], text).into_response())
}
