//! The dashboard's pages. Each gathers plain data, which a template in `templates/` escapes and lays out.

mod drawing;
pub(super) mod execution;
pub(super) mod jobs;
mod steps;
mod templates;

use std::collections::BTreeSet;

use axum::extract::{Extension, Query};
use axum::http::{StatusCode, request::Parts};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::error::HttpResult;
use super::extract::AppState;
use super::guard::is_get;
use super::operations::HistoryQuery;
use crate::Execution;
use crate::model::{duration, elapsed, given_as_text};
use crate::repository::Overview;
pub(super) use templates::Templates;

/// A template and its data. The middleware renders it, with the nonce of the response.
#[derive(Clone)]
pub(super) struct Page {
    template: &'static str,
    pub data: Value,
}

fn page(template: &'static str, data: Value) -> Response {
    Extension(Page { template, data }).into_response()
}

pub(super) async fn history(state: AppState, query: Query<HistoryQuery>) -> HttpResult {
    let (found, next) = query.page(&state)?;
    let known = state.app.jobs.iter().map(|job| job.name);
    let data = json!({
        "executions": found.iter().map(line).collect::<Value>(),
        "next": next,
        "is_first": query.before.is_none(),
        "jobs": known.chain(query.job.as_deref()).collect::<BTreeSet<_>>(),
        "job": query.job.as_deref().unwrap_or_default(),
        "status": query.status.as_deref().unwrap_or_default().to_lowercase(),
    });
    Ok(page("history.html", data))
}

pub(super) fn sign_in(next: &str, was_wrong: bool) -> Response {
    page("sign-in.html", json!({ "next": next, "was_wrong": was_wrong }))
}

pub(super) fn error(request: &Parts, status: StatusCode, message: &str) -> Response {
    if status == StatusCode::UNAUTHORIZED {
        let target = request.uri.path_and_query().filter(|_| is_get(request));
        return sign_in(target.map_or("/", |target| target.as_str()), false);
    }
    page("error.html", json!({ "title": status.canonical_reason(), "message": message }))
}

/// An execution, as a line of a list.
fn line(Overview { execution, written, skipped }: &Overview) -> Value {
    let mut line = heading(execution);
    (line["written"], line["skipped"]) = (json!(written), json!(skipped));
    line
}

fn heading(execution: &Execution) -> Value {
    let Execution { id, status, started_at, ended_at, .. } = *execution;
    json!({
        "id": id,
        "job": execution.job,
        "status": status,
        "started_at": started_at,
        "duration": duration(status, started_at, ended_at),
        "seconds": elapsed(status, started_at, ended_at).map(|time| time.as_secs_f64()),
        "parameters": given_as_text(&execution.parameters).collect::<Vec<_>>(),
    })
}
