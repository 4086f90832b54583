//! One execution, its partitions and its skipped records.

use std::collections::BTreeSet;

use axum::extract::Query;
use axum::response::Redirect;
use serde::Deserialize;
use serde_json::{Value, json};

use super::drawing::Drawing;
use super::steps::Steps;
use super::templates::shortened;
use super::{heading, page};
use crate::Status;
use crate::flow::graph::Graph;
use crate::repository::Overview;
use crate::serve::advice::{reruns, with_buttons};
use crate::serve::error::HttpResult;
use crate::serve::extract::{AppState, Fields};
use crate::serve::operations::{self, RestartOptions, page_size};
use crate::serve::skips::{Numbered, SkipQuery};

const ATTEMPTS_SHOWN: u32 = 12;
const SKIPS_SHOWN: usize = 5;
/// How many characters of a record, or of its error, a list shows.
const EXCERPT: usize = 200;

#[derive(Deserialize)]
pub struct ShowQuery {
    stopping: Option<String>,
}

pub async fn show(state: AppState, of: Overview, query: Query<ShowQuery>) -> HttpResult {
    let execution = state.repository.execution(of.execution.id)?;
    let steps = Steps::load(&state.repository, &execution)?;
    let (sites, total) = (steps.by_site(), steps.total());
    let job = state.app.job_named(&execution.job).ok();
    let attempts = state.repository.attempts(&execution.instance, ATTEMPTS_SHOWN)?;
    let latest = attempts.first().map_or(execution.id, |(id, _)| *id);
    let is_open = latest == execution.id
        && matches!(execution.status, Status::Failed | Status::Stopped | Status::Crashed);
    let skips = match total.counts.skipped {
        0 => Vec::new(),
        _ => SkipQuery { limit: Some(SKIPS_SHOWN), ..SkipQuery::default() }.page(&state, &of)?.0,
    };
    // Advice can name one round or partition, where choosing its site would repeat them all.
    let mut rounds: BTreeSet<_> = reruns(&execution.advice).collect();
    rounds.retain(|step| sites.iter().all(|site| site.name != *step));
    let data = json!({
        "execution": heading(&execution),
        "reruns": sites.iter().map(|site| site.name).chain(rounds).collect::<Vec<_>>(),
        "error": execution.error.as_ref().map(|error| with_buttons(error, &execution.advice)),
        "warnings": execution.warnings,
        "is_known": job.is_some(),
        "is_stopping": execution.status == Status::Running && query.stopping.is_some(),
        "may_restart": is_open && job.is_some_and(|job| job.restartable),
        "may_abandon": is_open,
        "latest": latest,
        "attempts": attempts.iter().rev().map(|(id, _)| id).collect::<Vec<_>>(),
        "flow": job.map(|job| Drawing::of(&Graph::of(job), &sites, Some(execution.status))),
        "total": total,
        "rows": sites,
        "skips": skips.iter().map(excerpt).collect::<Value>(),
    });
    Ok(page("execution.html", data))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StepsQuery {
    site: String,
    from: usize,
    limit: Option<usize>,
}

pub async fn steps(state: AppState, of: Overview, query: Query<StepsQuery>) -> HttpResult {
    let execution = state.repository.execution(of.execution.id)?;
    let steps = Steps::load(&state.repository, &execution)?;
    let all = steps.at(&query.site);
    let (from, size) = (query.from.min(all.len()), page_size(query.limit)?);
    let rows = all[from..].iter().take(size).map(|step| steps.summarize(&step.name, &[step]));
    let data = json!({
        "execution": heading(&execution),
        "site": query.site,
        "rows": rows.collect::<Vec<_>>(),
        "count": all.len(),
        "previous": (from > 0).then(|| from.saturating_sub(size)),
        "next": (from + size < all.len()).then_some(from + size),
    });
    Ok(page("steps.html", data))
}

pub async fn skips(state: AppState, of: Overview, query: Query<SkipQuery>) -> HttpResult {
    let (found, next) = query.page(&state, &of)?;
    let steps = state.repository.steps_with_skips(&of.execution.instance)?;
    let data = json!({
        "execution": heading(&of.execution),
        "skips": found.iter().map(excerpt).collect::<Value>(),
        "sites": steps.iter().map(|(_, site)| site).collect::<BTreeSet<_>>(),
        "only": query.only.as_deref().unwrap_or_default(),
        "is_first": query.step.is_empty(),
        "next": next,
    });
    Ok(page("skips.html", data))
}

pub async fn skip(state: AppState, of: Overview, query: Query<SkipQuery>) -> HttpResult {
    let record = query.one(&state, &of)?;
    Ok(page("skip.html", json!({ "execution": heading(&of.execution), "record": record })))
}

pub async fn restart(state: AppState, of: Overview, mut form: Fields) -> HttpResult<Redirect> {
    let rerun = Vec::from_iter(form.0.remove("rerun"));
    let options = RestartOptions { rerun, accept_changes: form.get("accept-changes").is_some() };
    Ok(Redirect::to(&format!("/executions/{}", options.restart(&state, &of)?)))
}

pub async fn stop(state: AppState, of: Overview) -> HttpResult<Redirect> {
    let id = operations::stop(&state, of.execution.id)?;
    Ok(Redirect::to(&format!("/executions/{id}?stopping=1")))
}

pub async fn abandon(state: AppState, of: Overview) -> HttpResult<Redirect> {
    let id = operations::abandon(&state, of.execution.id)?;
    Ok(Redirect::to(&format!("/executions/{id}")))
}

fn excerpt((at, record): &Numbered) -> Value {
    json!({
        "at": at, "stage": record.stage, "place": record.place,
        "error": shortened(&record.error, EXCERPT), "raw": shortened(&record.text(), EXCERPT),
    })
}
