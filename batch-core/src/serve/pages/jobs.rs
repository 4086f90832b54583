//! The list of jobs, and one job with its launch form.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::drawing::Drawing;
use super::{line, page};
use crate::flow::JobDefinition;
use crate::flow::graph::Graph;
use crate::model::summary;
use crate::parameters::{self, Parameter};
use crate::schedule::FAR_AHEAD;
use crate::serve::advice::with_buttons;
use crate::serve::error::{HttpError, HttpResult};
use crate::serve::extract::{AppState, Fields};
use crate::serve::operations::{LaunchOptions, latest};
use crate::{Result, Status};

const RUNS_IN_STRIP: u32 = 12;
const RUNS_IN_CHART: u32 = 40;

pub async fn list(state: AppState) -> HttpResult {
    let jobs = state.app.jobs.iter().map(|job| describe(&state, job, RUNS_IN_STRIP));
    let unended = state.repository.unended(None)?;
    let running = unended.iter().filter(|(.., status)| *status == Status::Running).count();
    Ok(page("jobs.html", json!({ "jobs": jobs.collect::<Result<Value>>()?, "running": running })))
}

pub async fn show(state: AppState, job: &'static JobDefinition) -> HttpResult {
    with_form(&state, job, &Fields::default(), None)
}

pub async fn launch(state: AppState, job: &'static JobDefinition, form: Fields) -> HttpResult {
    let declared = (job.parameters)();
    let given = parameters::from_text(&declared, |it| entered(it, &form));
    // No parameter can be called `new`, which is a flag of `run`.
    let new = form.get("new").is_some();
    let launch = |parameters| LaunchOptions { parameters, new }.launch(&state, job);
    match parameters::canonical(&declared, given).map_err(HttpError::from).and_then(launch) {
        Ok(id) => Ok(Redirect::to(&format!("/executions/{id}")).into_response()),
        Err(error) => with_form(&state, job, &form, Some(error)),
    }
}

fn with_form(
    state: &AppState,
    job: &JobDefinition,
    form: &Fields,
    refusal: Option<HttpError>,
) -> HttpResult {
    let field = |it: &Parameter| {
        let initial = if refusal.is_none() && is_on_by_default(it) { "true" } else { "" };
        json!({
            "name": it.name, "doc": summary(it.doc), "identifying": it.identifying,
            "required": it.required, "list": it.list, "flag": it.flag, "default": it.default,
            "choices": it.choices, "hint": it.hint,
            "value": form.get(it.name).unwrap_or(initial),
        })
    };
    let data = json!({
        "job": describe(state, job, RUNS_IN_CHART)?,
        "fields": (job.parameters)().iter().map(field).collect::<Value>(),
        "afresh": form.get("new").is_some(),
        "refusal": refusal.as_ref().map(|error| with_buttons(&error.message, &error.advice)),
        "flow": Drawing::of(&Graph::of(job), &[], None),
    });
    let status = refusal.map_or(StatusCode::OK, |error| error.status);
    Ok((status, page("job.html", data)).into_response())
}

fn describe(state: &AppState, job: &JobDefinition, runs: u32) -> Result<Value> {
    let mut described = state.app.describe(job);
    described["summary"] = summary(job.doc).into();
    described["runs"] = latest(state, job.name, runs)?.iter().map(line).collect();
    let is_ahead = |time: &Timestamp| time.duration_since(Timestamp::now()) > FAR_AHEAD;
    described["ahead_until"] = json!(state.repository.handled_until(job.name)?.filter(is_ahead));
    Ok(described)
}

/// What the form says of a parameter. An empty field leaves it to its default.
fn entered<'a>(parameter: &Parameter, form: &'a Fields) -> Option<Vec<&'a str>> {
    match form.get(parameter.name) {
        Some(text) if parameter.list => {
            Some(text.lines().filter(|line| !line.trim().is_empty()).collect())
        }
        Some(text) => Some(vec![text]),
        // A box that is not ticked is not sent.
        None => is_on_by_default(parameter).then(|| vec!["false"]),
    }
}

fn is_on_by_default(parameter: &Parameter) -> bool {
    parameter.flag && parameter.default.as_deref() == Some("true")
}
