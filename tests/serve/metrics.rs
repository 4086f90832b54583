//! `/metrics`, and the `metrics` facade.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use batch_core::prelude::*;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};

use crate::jobs::{Report, payments, payments_file};
use crate::support::{Site, app_on};

#[test]
fn counters_cover_each_item_once_and_outlast_a_prune() {
    let site = Site::start();
    let metric = |name: &str, labels: &str| {
        site.client.metric(&format!("batch_{name}{{job_name=\"payments\"{labels}}}"))
    };
    let items = || {
        ["read", "written", "filtered", "skipped"]
            .map(|what| metric(&format!("items_{what}_total"), ""))
    };
    let runs = || {
        ["completed", "failed"].map(|status| metric("runs_total", &format!(",status=\"{status}\"")))
    };
    assert_eq!((runs(), metric("last_success_timestamp_seconds", "")), ([0.0; 2], 0.0));

    let file = payments_file(site.folder.path(), 100);
    site.world.hiccups.store(2, SeqCst);
    site.app.launch(payments::with(file.clone(), 4, Report::Never)).unwrap_err();
    assert_eq!((runs(), items()), ([0.0, 1.0], [40.0, 35.0, 1.0, 4.0]));
    let execution = site.app.launch(payments::with(file, 10, Report::Never)).unwrap().execution;
    assert_eq!(
        (runs(), items(), metric("retries_total", "")),
        ([1.0, 1.0], [100.0, 89.0, 1.0, 10.0], 2.0)
    );
    let ended = execution.ended_at.unwrap();
    assert_eq!(metric("last_success_timestamp_seconds", ""), ended.as_duration().as_secs_f64());
    assert_eq!(
        metric("run_duration_seconds_sum", ",status=\"completed\""),
        ended.duration_since(execution.started_at).as_secs_f64()
    );

    site.app.launch(Launch::restart(execution.id).rerun("load")).unwrap();
    assert_eq!(items(), [200.0, 178.0, 2.0, 20.0]);
    let before = site.client.get("/metrics").text;
    assert_eq!(site.app.prune(Duration::ZERO).unwrap(), 1);
    assert_eq!(site.client.get("/metrics").text, before);
}

#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<HashMap<String, Arc<AtomicU64>>>>);

impl Recorder {
    fn cell(&self, key: &Key) -> Arc<AtomicU64> {
        let name = key
            .labels()
            .fold(key.name().to_owned(), |name, label| format!("{name} {}", label.value()));
        self.0.lock().unwrap().entry(name).or_default().clone()
    }
}

impl metrics::Recorder for Recorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.cell(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.cell(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        self.cell(key).fetch_add(1, SeqCst);
        Histogram::noop()
    }
}

/// The recorder is global, so this job is for this test alone.
#[job]
fn measured(file: PathBuf, #[param(identifying = false)] max_skips: u64) -> JobResult {
    payments(file, max_skips, Report::Never)?;
    Ok(())
}

#[test]
fn a_run_without_a_server_reports_through_the_facade() {
    let (recorder, folder) = (Recorder::default(), tempfile::tempdir().unwrap());
    assert!(metrics::set_global_recorder(recorder.clone()).is_ok());
    let (app, _) = app_on(Database::in_memory());
    let file = payments_file(folder.path(), 100);
    app.launch(measured::with(file.clone(), 4)).unwrap_err();
    app.launch(measured::with(file, 10)).unwrap();
    let value = |name: &str| recorder.0.lock().unwrap()[&format!("batch_{name}")].load(SeqCst);
    let names = [
        "runs_total measured failed",
        "run_duration_seconds measured completed",
        "items_read_total measured",
        "items_skipped_total measured",
    ];
    assert_eq!(names.map(value), [1, 1, 100, 10]);
    assert!(f64::from_bits(value("last_success_timestamp_seconds measured")) > 1e9);
}
