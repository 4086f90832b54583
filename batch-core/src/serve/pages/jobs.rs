//! The list of jobs, and one job with its launch form.

use hyper::StatusCode;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::drawing::Drawing;
use super::{Page, line};
use crate::flow::JobDefinition;
use crate::flow::graph::Graph;
use crate::parameters::{self, Parameter};
use crate::schedule::FAR_AHEAD;
use crate::serve::message::{Answer, Fields, Problem, redirect};
use crate::{Result, cli};

const RUNS_IN_STRIP: u32 = 12;
const RUNS_IN_CHART: u32 = 40;

impl Page<'_> {
    pub fn jobs(self) -> Answer {
        let jobs: Vec<_> = self
            .site
            .app()
            .jobs
            .iter()
            .map(|job| self.describe(job, RUNS_IN_STRIP))
            .collect::<Result<_>>()?;
        let unended = self.site.repository().unended(None)?;
        let running =
            unended.iter().filter(|(.., status)| *status == crate::Status::Running).count();
        self.show("jobs.html", json!({ "jobs": jobs, "running": running }))
    }

    pub fn job(self, job: &JobDefinition) -> Answer {
        self.job_with_form(job, &Fields::default(), None)
    }

    pub fn launch(self, job: &'static JobDefinition, form: &Fields) -> Answer {
        let parameters = (job.parameters)();
        let given: Vec<_> = parameters
            .iter()
            .filter_map(|parameter| Some((parameter.name.to_owned(), entered(parameter, form)?)))
            .collect();
        let arguments = parameters::resolve(&parameters, &given).map_err(Problem::from);
        // No parameter can be called `new`, which is a flag of `run`.
        match arguments
            .and_then(|arguments| self.site.launch(job, arguments, form.get("new").is_some()))
        {
            Ok(id) => Ok(redirect(&format!("/executions/{id}"))),
            Err(problem) => self.job_with_form(job, form, Some(problem)),
        }
    }

    fn job_with_form(self, job: &JobDefinition, form: &Fields, problem: Option<Problem>) -> Answer {
        let field = |parameter: &Parameter| {
            let Parameter {
                name,
                doc,
                identifying,
                required,
                list,
                flag,
                default,
                choices,
                hint,
                ..
            } = parameter;
            let starts_on = problem.is_none() && *flag && is_on_by_default(parameter);
            json!({
                "name": name, "doc": cli::summary(doc), "identifying": identifying, "required": required, "list": list,
                "flag": flag, "default": default, "choices": choices, "hint": hint,
                "value": form.get(name).unwrap_or(if starts_on { "true" } else { "" }),
            })
        };
        let data = json!({
            "job": self.describe(job, RUNS_IN_CHART)?,
            "fields": (job.parameters)().iter().map(field).collect::<Vec<_>>(),
            "afresh": form.get("new").is_some(),
            "refusal": problem.as_ref().map(|problem| &problem.message),
            "flow": Drawing::of(&Graph::of(job), &[], None),
        });
        self.render(problem.map_or(StatusCode::OK, |problem| problem.status), "job.html", data)
    }

    fn describe(self, job: &JobDefinition, runs: u32) -> Result<Value> {
        let mut described = cli::describe(self.site.app(), job);
        described["summary"] = cli::summary(job.doc).into();
        described["runs"] = self.site.latest(job.name, runs)?.iter().map(line).collect();
        let is_ahead = |time: &Timestamp| time.duration_since(Timestamp::now()) > FAR_AHEAD;
        described["ahead_until"] =
            json!(self.site.repository().handled_until(job.name)?.filter(is_ahead));
        Ok(described)
    }
}

/// What the form says of a parameter. An empty field leaves it to its default.
fn entered(parameter: &Parameter, form: &Fields) -> Option<Vec<String>> {
    match form.get(parameter.name) {
        Some(text) if parameter.list => {
            Some(text.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect())
        }
        Some(text) => Some(vec![text.to_owned()]),
        // A box that is not ticked is not sent.
        None => (parameter.flag && is_on_by_default(parameter)).then(|| vec!["false".to_owned()]),
    }
}

fn is_on_by_default(parameter: &Parameter) -> bool {
    parameter.default.as_deref() == Some("true")
}
