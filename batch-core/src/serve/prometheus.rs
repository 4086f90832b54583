//! `/metrics`, in Prometheus's text format.

use std::collections::BTreeSet;
use std::fmt::Display;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use jiff::Timestamp;

use super::error::HttpResult;
use super::extract::AppState;
use crate::repository::JobTotal;
use crate::{Counts, Status};

const ENDS: [Status; 4] = [Status::Completed, Status::Failed, Status::Stopped, Status::Crashed];

pub(super) async fn metrics(state: AppState) -> HttpResult {
    let (totals, unended) = (state.repository.job_totals()?, state.repository.unended(None)?);
    // A job that has never run is there with zeros, so that its first failure is an increase.
    let known = state.app.jobs.iter().map(|job| job.name);
    let jobs = known
        .chain(totals.iter().map(|total| &*total.job))
        .chain(unended.iter().map(|(_, job, _)| &**job));
    let mut page = Exposition { jobs: jobs.collect(), totals: &totals, text: String::new() };

    page.describe("batch_runs_total", "counter", "Executions that have ended, by how.");
    page.by_status("batch_runs_total", &ENDS, |total| total.runs);
    page.describe("batch_run_duration_seconds", "summary", "How long executions took.");
    page.by_status("batch_run_duration_seconds_sum", &ENDS[..3], |total| total.seconds);
    page.by_status("batch_run_duration_seconds_count", &ENDS[..3], |total| total.runs);

    page.counter("batch_items_read_total", "Records read and committed.", |counts| counts.read);
    page.counter("batch_items_written_total", "Items written.", |counts| counts.written);
    page.counter("batch_items_filtered_total", "Items that a processor dropped.", |counts| {
        counts.filtered
    });
    page.counter("batch_items_skipped_total", "Items that a skip rule set aside.", |counts| {
        counts.skipped
    });
    page.counter("batch_retries_total", "Calls repeated by a retry rule.", |counts| counts.retried);

    let count =
        |job: &str, status| unended.iter().filter(|(_, of, is)| of == job && *is == status).count();
    page.gauge("batch_running", "Executions under way, in any process.", |job| {
        Some(count(job, Status::Running))
    });
    let help = "Executions whose process died, and that nothing has resumed.";
    page.gauge("batch_crashed", help, |job| Some(count(job, Status::Crashed)));
    let success = |job: &str| find(&totals, job, Status::Completed);
    let ended = |job: &str| success(job).and_then(|total| total.last_ended_at).unwrap_or_default();
    let seconds = |job: &str| Some(ended(job).as_duration().as_secs_f64());
    page.gauge(
        "batch_last_success_timestamp_seconds",
        "When the job last completed, or 0.",
        seconds,
    );
    page.gauge("batch_last_success_duration_seconds", "How long that execution took.", |job| {
        success(job).map(|total| total.last_seconds)
    });
    page.gauge("batch_next_fire_timestamp_seconds", "When the job is next due.", |job| {
        state.app.next_fire(job, Timestamp::now()).map(|fire| fire.timestamp().as_second())
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.text).into_response())
}

fn find<'a>(totals: &'a [JobTotal], job: &str, status: Status) -> Option<&'a JobTotal> {
    totals.iter().find(|total| total.job == job && total.status == status)
}

struct Exposition<'a> {
    jobs: BTreeSet<&'a str>,
    totals: &'a [JobTotal],
    text: String,
}

impl Exposition<'_> {
    fn describe(&mut self, name: &str, kind: &str, help: &str) {
        self.text += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
    }

    fn by_status<V: Default + Display>(
        &mut self,
        name: &str,
        statuses: &[Status],
        value: impl Fn(&JobTotal) -> V,
    ) {
        for status in statuses {
            let (totals, label) =
                (self.totals, format!(",status=\"{}\"", status.to_string().to_lowercase()));
            self.by_job(name, &label, |job| {
                Some(find(totals, job, *status).map(&value).unwrap_or_default())
            });
        }
    }

    fn counter(&mut self, name: &str, help: &str, value: impl Fn(&Counts) -> u64) {
        self.describe(name, "counter", help);
        let totals = self.totals;
        self.by_job(name, "", |job| {
            let own = totals.iter().filter(|total| total.job == job);
            Some(own.map(|total| value(&total.counts)).sum::<u64>())
        });
    }

    fn gauge<V: Display>(&mut self, name: &str, help: &str, value: impl Fn(&str) -> Option<V>) {
        self.describe(name, "gauge", help);
        self.by_job(name, "", value);
    }

    /// The label is not `job`, which Prometheus sets to the name of the scrape.
    fn by_job<V: Display>(&mut self, name: &str, labels: &str, value: impl Fn(&str) -> Option<V>) {
        for (job, value) in self.jobs.iter().filter_map(|job| Some((job, value(job)?))) {
            let job = job.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            self.text += &format!("{name}{{job_name=\"{job}\"{labels}}} {value}\n");
        }
    }
}
