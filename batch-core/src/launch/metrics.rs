//! Reports each execution that ends in this process through the `metrics` facade, under the names
//! that `/metrics` uses.

use metrics::{counter, gauge, histogram};

use crate::{Counts, Execution, Repository, Status};

pub(crate) fn report(repository: &Repository, execution: &Execution) {
    let job = [("job_name", execution.job.clone())];
    let and = |name, value: &str| [job[0].clone(), (name, value.to_lowercase())];
    let by_status = and("status", &execution.status.to_string());
    counter!("batch_runs_total", &by_status).increment(1);
    if let Some(end) = execution.ended_at {
        let seconds = end.duration_since(execution.started_at).as_secs_f64().max(0.0);
        histogram!("batch_run_duration_seconds", &by_status).record(seconds);
        if execution.status == Status::Completed {
            gauge!("batch_last_success_timestamp_seconds", &job)
                .set(end.as_duration().as_secs_f64());
            gauge!("batch_last_success_duration_seconds", &job).set(seconds);
        }
    }
    let gained: Counts = match repository.spans(execution) {
        Ok(spans) => spans.values().map(|span| span.gain()).sum(),
        Err(error) => return tracing::warn!("no item counts were reported as metrics: {error}"),
    };
    counter!("batch_items_read_total", &job).increment(gained.read);
    counter!("batch_items_written_total", &job).increment(gained.written);
    counter!("batch_items_filtered_total", &job).increment(gained.filtered);
    counter!("batch_items_skipped_total", &job).increment(gained.skipped);
    counter!("batch_retries_total", &job).increment(gained.retried);
}
