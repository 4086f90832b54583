//! Times that have no baseline.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use batch_core::database::Database;

use crate::race::{Bench, Contender, child, time, timed};

pub fn all(bench: &Bench) -> Result<()> {
    let row =
        |work: &str, target: &str, measured: String| println!("| {work} | {target} | {measured} |");
    let seconds = |contender: Contender<'_>| bench.medians([&contender]).map(|[lap]| lap.seconds);
    let command =
        |folder: &Path, arguments: &[&str]| timed(child("command", arguments).current_dir(folder));
    let run_once = |folder: &Path| command(folder, &["run", "empty"]).map(drop);
    println!("| work | target | measured |\n| --- | --- | --: |");

    row(
        "a job of one empty tasklet, start to exit",
        "under 20 ms",
        time(seconds(Contender::job(&["empty"]).after(run_once))?),
    );
    row(
        "the same, creating the repository",
        "under 20 ms",
        time(seconds(Contender::job(&["empty"]))?),
    );
    let items = bench.rows * 100;
    let each = seconds(Contender::job(&["count", "--rows", &items.to_string()]))? / items as f64;
    row(
        "an item through a reader, a processor and a writer that do next to nothing",
        "under 5 ns",
        format!("{:.1} ns", each * 1e9),
    );
    row(
        "1,000 processor calls of 50 ms, 50 at once",
        "about 1 s",
        time(seconds(Contender::job(&["call-slowly", "--rows", "1000"]))?),
    );
    row(
        "the same for a one-item writer, with its commits",
        "about 1 s",
        time(seconds(Contender::job(&["post-slowly", "--rows", "1000"]))?),
    );

    let [history, second_job, stop] = beside_an_import(bench)?;
    row("`history` while an import runs flat out", "under 1 s", time(history));
    row("a second job on the same SQLite file meanwhile", "under 1 s", time(second_job));
    row("`stop`, until the import has exited", "under 1 s", time(stop));

    let folder = bench.scratch()?;
    run_once(folder.path())?;
    Database::sqlite(folder.path().join("batch.db")).connect()?.execute_batch(MILLION)?;
    for arguments in [&["history"][..], &["run", "empty"]] {
        let slowest = (0..bench.runs).try_fold(0f64, |slowest, _| {
            command(folder.path(), arguments).map(|seconds| seconds.max(slowest))
        })?;
        row(
            &format!(
                "`{}` with 1,000,000 executions in the history (slowest run)",
                arguments.join(" ")
            ),
            "under 100 ms",
            time(slowest),
        );
    }
    Ok(())
}

const MILLION: &str = "
    CREATE TEMP TABLE n AS WITH RECURSIVE r(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM r WHERE i < 1000000) SELECT i FROM r;
    INSERT INTO _batch_instance (id, job, identity, number, parameters, status, execution, created_at)
        SELECT 'i' || i, job, identity, i, parameters, status, i, created_at FROM n, _batch_instance WHERE execution = 1;
    INSERT INTO _batch_execution (id, instance, job, parameters, status, started_at, ended_at)
        SELECT i, 'i' || i, job, parameters, status, started_at, ended_at FROM n, _batch_execution WHERE id = 1;
    INSERT INTO _batch_step_execution (instance, step, execution, site, status, started_at, ended_at)
        SELECT 'i' || i, step, i, site, status, started_at, ended_at FROM n, _batch_step_execution WHERE execution = 1;
    PRAGMA wal_checkpoint(TRUNCATE)";

fn beside_an_import(bench: &Bench) -> Result<[f64; 3]> {
    let (input, folder) =
        (bench.csv("large.csv", bench.rows * 10, crate::inputs::order)?, bench.scratch()?);
    let command = |arguments: &[&str]| timed(child("command", arguments).current_dir(&folder));
    let mut import = child("command", &["run", "import-orders", "--input", &input])
        .current_dir(&folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    std::thread::sleep(Duration::from_millis(300));
    let (history, second_job) = (command(&["history"])?, command(&["run", "empty"])?);
    let start = Instant::now();
    command(&["stop", "1"])?;
    ensure!(import.wait()?.code() == Some(3), "the import was not stopped");
    Ok([history, second_job, start.elapsed().as_secs_f64()])
}
