//! The dashboard's pages. Each gathers plain data, which a template in `templates/` escapes and lays out.

mod drawing;
mod execution;
mod jobs;
mod steps;
mod templates;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::message::{Answer, Body, Problem, Request, response};
use super::site::Site;
use crate::repository::Overview;
use crate::{Execution, Status};
pub(super) use templates::Templates;

/// One request for a page.
#[derive(Clone, Copy)]
pub(super) struct Page<'a> {
    pub site: &'a Site,
    pub request: &'a Request,
}

impl Page<'_> {
    pub fn history(self) -> Answer {
        let query = &self.request.query;
        let (found, next) = self.site.history(query)?;
        let mut jobs: Vec<_> =
            self.site.app().jobs.iter().map(|job| job.name).chain(query.get("job")).collect();
        jobs.sort_unstable();
        jobs.dedup();
        self.show(
            "history.html",
            json!({
                "executions": found.iter().map(line).collect::<Vec<_>>(),
                "next": next,
                "is_first": query.get("before").is_none(),
                "jobs": jobs,
                "job": query.get("job").unwrap_or_default(),
                "status": query.get("status").unwrap_or_default().to_lowercase(),
            }),
        )
    }

    pub fn sign_in(self, token: &str, next: &str) -> Answer {
        let session = self.site.guard.sign_in(self.request, token, next);
        session.map_or_else(|| self.ask_for_token(next, true), Ok)
    }

    fn ask_for_token(self, next: &str, was_wrong: bool) -> Answer {
        self.render(
            StatusCode::UNAUTHORIZED,
            "sign-in.html",
            json!({ "next": next, "was_wrong": was_wrong }),
        )
    }

    pub fn problem(self, Problem { status, message }: &Problem) -> Answer {
        if *status == StatusCode::UNAUTHORIZED {
            return self.ask_for_token(
                if self.request.method() == "GET" { self.request.target() } else { "/" },
                false,
            );
        }
        self.render(
            *status,
            "problem.html",
            json!({ "title": status.canonical_reason(), "message": message }),
        )
    }

    fn show(self, template: &str, data: Value) -> Answer {
        self.render(StatusCode::OK, template, data)
    }

    fn render(self, status: StatusCode, template: &str, mut data: Value) -> Answer {
        // A page that refreshes itself already has its style and script.
        data["nonce"] =
            json!(self.request.header("x-refresh").is_none().then_some(&self.request.nonce));
        let html = self.site.templates.render(template, &data)?;
        Ok(response(status, "text/html; charset=utf-8", Body::Whole(html.into())))
    }
}

/// An execution, as a line of a list.
fn line(Overview { execution, written, skipped }: &Overview) -> Value {
    let mut line = heading(execution);
    (line["written"], line["skipped"]) = (json!(written), json!(skipped));
    line
}

fn heading(execution: &Execution) -> Value {
    let Execution { id, job, status, started_at, ended_at, .. } = execution;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let given = execution.parameters.iter().filter(|(_, value)| !value.is_null());
    json!({
        "id": id,
        "job": job,
        "status": status,
        "started_at": started_at,
        "duration": crate::cli::duration(*status, *started_at, *ended_at),
        "seconds": seconds(*status, *started_at, *ended_at),
        "parameters": given.map(|(name, value)| (name, text(value))).collect::<Vec<_>>(),
    })
}

/// How long something took, or has taken so far.
fn seconds(status: Status, start: jiff::Timestamp, end: Option<jiff::Timestamp>) -> Option<f64> {
    let end = end.or_else(|| (status == Status::Running).then(jiff::Timestamp::now))?;
    Some(end.duration_since(start).as_secs_f64().max(0.0))
}
