//! Runs contenders in turn, each in an empty folder, and compares their medians.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use batch_core::database::Database;
use tempfile::TempDir;

/// The variable that tells a child of this program what it is.
pub const ROLE: &str = "BATCH_BENCH_ROLE";

pub struct Bench {
    pub rows: u64,
    pub runs: usize,
    /// Holds the inputs.
    pub folder: TempDir,
}

type Hook<'a, T> = Box<dyn Fn(&Path) -> Result<T> + 'a>;

/// A command, what must be there before it, and how to tell that it did its work.
pub struct Contender<'a> {
    command: Box<dyn Fn() -> Command + 'a>,
    prepare: Hook<'a, ()>,
    evidence: Hook<'a, u64>,
}

impl<'a> Contender<'a> {
    pub fn new(command: impl Fn() -> Command + 'a) -> Self {
        Self {
            command: Box::new(command),
            prepare: Box::new(|_| Ok(())),
            evidence: Box::new(evidence),
        }
    }

    /// A job through the generated command line.
    pub fn job(arguments: &[&str]) -> Self {
        Self::child("command", &[&["run"], arguments].concat())
    }

    pub fn plain(arguments: &[&str]) -> Self {
        Self::child("plain", arguments)
    }

    pub fn child(role: &'static str, arguments: &[&str]) -> Self {
        let arguments: Vec<String> =
            arguments.iter().map(|argument| argument.to_string()).collect();
        Self::new(move || child(role, &arguments))
    }

    /// Is not timed.
    pub fn after(self, prepare: impl Fn(&Path) -> Result<()> + 'a) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    pub fn proved_by(self, evidence: impl Fn(&Path) -> Result<u64> + 'a) -> Self {
        Self { evidence: Box::new(evidence), ..self }
    }
}

pub fn child(role: &str, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap_or_default());
    command
        .env(ROLE, role)
        .env_remove("BATCH_REPOSITORY")
        .env_remove("BATCH_DATABASE")
        .args(arguments);
    command
}

#[derive(Clone, Copy)]
pub struct Lap {
    pub seconds: f64,
    pub megabytes: f64,
    evidence: u64,
}

impl Bench {
    pub fn new(rows: u64, runs: usize) -> Result<Self> {
        // Not the system's temporary folder, which may be in memory and make syncs free.
        let folder = TempDir::with_prefix_in(
            "bench-",
            std::env::current_exe()?.parent().context("no folder")?,
        )?;
        Ok(Self { rows, runs, folder })
    }

    pub fn heading(&self, baseline: &str) {
        println!(
            "| work | target | {baseline} | job | speed | job's memory |\n| --- | --- | --: | --: | --: | --: |"
        );
    }

    /// Prints one row: how many times as fast `job` is as `baseline`. Both must leave the same result.
    pub fn race(
        &self,
        work: &str,
        target: &str,
        baseline: &Contender<'_>,
        job: &Contender<'_>,
    ) -> Result<()> {
        let [baseline, job] = self.medians([baseline, job]).with_context(|| work.to_owned())?;
        ensure!(
            baseline.evidence == job.evidence,
            "{work}: the results differ: {} and {}",
            baseline.evidence,
            job.evidence
        );
        let (speed, memory) = (baseline.seconds / job.seconds, job.megabytes);
        println!(
            "| {work} | {target} | {} | {} | {speed:.2}× | {memory:.0} MB |",
            time(baseline.seconds),
            time(job.seconds)
        );
        Ok(())
    }

    /// The contenders take turns, so that a slow spell of the machine falls on all.
    pub fn medians<const N: usize>(&self, contenders: [&Contender<'_>; N]) -> Result<[Lap; N]> {
        let mut laps = [(); N].map(|()| Vec::new());
        for _ in 0..self.runs {
            for (contender, laps) in contenders.iter().zip(&mut laps) {
                laps.push(self.lap(contender)?);
            }
        }
        Ok(laps.map(|mut laps| {
            laps.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            laps[laps.len() / 2]
        }))
    }

    pub fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.folder)?)
    }

    fn lap(&self, contender: &Contender<'_>) -> Result<Lap> {
        let folder = self.scratch()?;
        (contender.prepare)(folder.path())?;
        // What earlier laps left unwritten must not be charged to this one.
        Command::new("sync").status()?;
        let seconds = timed((contender.command)().current_dir(&folder))?;
        let kilobytes = std::fs::read_to_string(folder.path().join("peak")).unwrap_or_default();
        Ok(Lap {
            seconds,
            megabytes: kilobytes.parse().unwrap_or(0.0) / 1024.0,
            evidence: (contender.evidence)(folder.path())?,
        })
    }
}

/// The seconds from start to exit of a command that must succeed.
pub fn timed(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let output = command.stdout(Stdio::null()).output()?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(start.elapsed().as_secs_f64())
}

pub fn time(seconds: f64) -> String {
    if seconds < 0.1 { format!("{:.1} ms", seconds * 1000.0) } else { format!("{seconds:.2} s") }
}

/// The rows of `orders`, or the number in `total`, or the lines of the files named `out…`.
fn evidence(folder: &Path) -> Result<u64> {
    let database = Database::sqlite(folder.join("batch.db"));
    if database.exists() && database.connect()?.has_table("orders")? {
        return Ok(database.connect()?.query_one("SELECT count(*) FROM orders", ())?);
    }
    if let Ok(total) = std::fs::read_to_string(folder.join("total")) {
        return Ok(total.parse()?);
    }
    let files = std::fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<PathBuf>>>()?;
    let outputs = files.iter().filter(|file| {
        file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("out"))
    });
    let lines = |file: &PathBuf| {
        let mut lines = std::io::BufRead::split(crate::plain::open(file)?, b'\n');
        lines.try_fold(0, |count, line| Ok(line.map(|_| count + 1)?))
    };
    outputs.map(lines).sum::<Result<u64>>()
}

/// Leaves the process's peak resident memory in the file `peak`, where Linux tells it.
pub fn leave_peak_memory() -> Result<()> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or_default();
    Ok(std::fs::write("peak", peak.trim().trim_end_matches(" kB"))?)
}
