//! The JSON API.

use hyper::StatusCode;
use hyper::header::LOCATION;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::message::{Answer, Fields, Problem, json, with_header};
use super::site::Site;
use super::skips;
use crate::Result;
use crate::flow::JobDefinition;
use crate::flow::graph::Graph;
use crate::model::Arguments;
use crate::repository::Overview;

pub(super) fn jobs(site: &Site) -> Answer {
    let jobs: Vec<_> =
        site.app().jobs.iter().map(|job| describe(site, job)).collect::<Result<_>>()?;
    json(StatusCode::OK, &jobs)
}

pub(super) fn job(site: &Site, job: &JobDefinition) -> Answer {
    let mut described = describe(site, job)?;
    described["graph"] = json!(Graph::of(job));
    json(StatusCode::OK, &described)
}

fn describe(site: &Site, job: &JobDefinition) -> Result<Value> {
    let mut described = crate::cli::describe(site.app(), job);
    described["last"] = site.latest(job.name, 1)?.first().map(line).into();
    Ok(described)
}

pub(super) fn history(site: &Site, query: &Fields) -> Answer {
    let (found, before) = site.history(query)?;
    let next = before.map(|before| json!({ "before": before }));
    json(
        StatusCode::OK,
        &json!({ "executions": found.iter().map(line).collect::<Vec<_>>(), "next": next }),
    )
}

/// An overview has no steps, which an empty list would misstate.
fn line(overview: &Overview) -> Value {
    let mut line = json!(overview);
    line.as_object_mut().map(|fields| fields.remove("steps"));
    line
}

pub(super) fn execution(site: &Site, of: &Overview) -> Answer {
    json(StatusCode::OK, &site.repository().execution(of.execution.id)?)
}

pub(super) fn skips(site: &Site, of: &Overview, query: &Fields) -> Answer {
    let (found, next) = skips::page(site, of, query)?;
    let records: Vec<_> = found.iter().map(|(_, record)| record).collect();
    json(StatusCode::OK, &json!({ "skips": records, "next": next }))
}

pub(super) fn launch(site: &Site, job: &'static JobDefinition, body: &[u8]) -> Answer {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Wanted {
        parameters: Arguments,
        new: bool,
    }
    let Wanted { parameters, new } = parse(body)?;
    accepted(site, site.launch(job, parameters, new)?)
}

pub(super) fn restart(site: &Site, of: &Overview, body: &[u8]) -> Answer {
    accepted(site, site.restart(of, parse(body)?)?)
}

pub(super) fn end(site: &Site, of: &Overview, action: &str) -> Answer {
    accepted(site, site.end(of, action)?)
}

fn accepted(site: &Site, id: u64) -> Answer {
    let response = json(StatusCode::ACCEPTED, &site.repository().execution(id)?)?;
    Ok(with_header(response, LOCATION, &format!("/api/executions/{id}")))
}

fn parse<T: Default + DeserializeOwned>(body: &[u8]) -> Answer<T> {
    if body.is_empty() {
        return Ok(T::default());
    }
    serde_json::from_slice(body)
        .map_err(|error| Problem::invalid(format!("the body is not the JSON expected: {error}")))
}
