//! What Temporal adds to a partition and to a commit, against local partitions:
//!
//! ```text
//! cargo bench -p batch-examples --features temporal --bench temporal
//! ```
//!
//! It starts a PostgreSQL server, a Temporal server and three workers of its own, all on this machine.

use std::process::{Child, Command};
use std::time::Instant;

use batch_core::prelude::*;
use batch_temporal::{CommandLine, Temporal};
use batch_tests::postgres::OwnServer;
use batch_tests::temporal::OwnTemporal;
use serde::Serialize;

const RUNS: usize = 5;
const COMMITS: u32 = 2000;
const WORKERS: usize = 3;
const THREADS_PER_WORKER: usize = 8;

#[derive(Serialize)]
struct Row {
    number: u32,
}

#[reader]
fn numbers(rows: &u32) -> impl Iterator<Item = Row> + use<> {
    (0..*rows).map(|number| Row { number })
}

#[writer]
fn insert(rows: &[Row], transaction: &Transaction) -> batch_core::Result<()> {
    let insert = |row| transaction.execute("INSERT INTO numbers VALUES (:number)", row).map(drop);
    rows.iter().try_for_each(insert)
}

/// With no `pure` processor and a writer of its own, each row has a commit to itself.
#[step(chunk = 1)]
fn fill(rows: u32) -> impl ChunkStep {
    read(numbers::with(rows)).write(insert::with())
}

#[job]
fn fill_all(partitions: u32, rows: u32, threads: usize) -> JobResult {
    partition(0..partitions, |_part| fill(rows)).threads(Some(threads))?;
    Ok(())
}

struct Worker(Child);

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn main() -> ExitCode {
    let app = App::new().job::<fill_all>();
    if std::env::args().any(|argument| argument == "worker") {
        return app.run_with(CommandLine);
    }
    let (postgres, temporal) = (OwnServer::start(), OwnTemporal::start());
    let (target, folder) = (postgres.create_database(), tempfile::tempdir().unwrap());
    let connection = target.database().connect().unwrap();
    connection.execute_batch("CREATE TABLE numbers (number BIGINT)").unwrap();
    let _workers = [(); WORKERS].map(|()| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["worker", "--quiet", "--temporal", &temporal.address]);
        command.args(["--threads", &THREADS_PER_WORKER.to_string()]);
        Worker(command.env("BATCH_DATABASE", target.url()).spawn().unwrap())
    });
    let local = app
        .repository(Database::sqlite(folder.path().join("batch.db")))
        .database(target.database());
    let remote = local.clone().dispatcher(Temporal::at(&temporal.address).dispatcher().unwrap());

    let milliseconds = |app: &App, partitions: u32, rows: u32, threads: usize| {
        let start = Instant::now();
        let launch = Launch::from(fill_all::with(partitions, rows, threads)).new_instance();
        let instance = app.launch(launch).unwrap().execution.instance;
        let elapsed = start.elapsed();
        let sql = "SELECT min(sequence) FROM _batch_checkpoint WHERE instance = $1";
        assert!(connection.query_one::<u32>(sql, &instance).unwrap() > rows, "commits were shared");
        elapsed.as_secs_f64() * 1e3
    };
    let at_once = WORKERS * THREADS_PER_WORKER;
    milliseconds(&remote, 48, 1, at_once);

    println!("| median of {RUNS} runs (least to most) | local | on Temporal | overhead |");
    println!("| --- | --- | --- | --- |");
    let compare = |what: &str, measure: &dyn Fn(&App) -> f64| {
        // In turns, so that a change in the machine's load falls on both.
        let (here, there): (Vec<_>, Vec<_>) =
            (0..RUNS).map(|_| (measure(&local), measure(&remote))).unzip();
        let ((here, here_text), (there, there_text)) = (summary(here), summary(there));
        println!("| {what} | {here_text} | {there_text} | {:+.2} ms |", there - here);
    };
    compare("a partition of one row, one at a time", &|app| milliseconds(app, 30, 1, 1) / 30.0);
    compare(&format!("a partition of one row, {at_once} at a time"), &|app| {
        milliseconds(app, 240, 1, at_once) / 240.0
    });
    compare("a commit of one row", &|app| {
        (milliseconds(app, 1, COMMITS + 1, 1) - milliseconds(app, 1, 1, 1)) / f64::from(COMMITS)
    });
    ExitCode::SUCCESS
}

fn summary(mut samples: Vec<f64>) -> (f64, String) {
    samples.sort_by(f64::total_cmp);
    let (least, median, most) = (samples[0], samples[RUNS / 2], samples[RUNS - 1]);
    (median, format!("{median:.2} ms ({least:.2} to {most:.2})"))
}
