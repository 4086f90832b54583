//! The world changes at random moments of a run. `BATCH_TEST_DISTURBANCES` makes each test longer.
//!
//! Whatever happens, a run completes with one version of each input, or fails with the cause. And
//! the last version of an input is never deleted unread.

use std::fs::{self, File};
use std::io::Write;
use std::thread::sleep;
use std::time::Instant;

use batch_tests::postgres::OwnServer;
use batch_tests::process::{Ended, Signal};
use batch_tests::program::{Pairing, Program};
use batch_tests::soak::FREEZE;
use fastrand::Rng;

use crate::orders::{self, HEADER};
use crate::{binary, examples};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Disturbance {
    /// By a rename, with the same content.
    Redeliver,
    /// By a rename, with other content.
    Replace,
    Overwrite,
    Append,
    Truncate,
    RemoveOutput,
    Rival,
    CrashServer,
}

use Disturbance::*;

/// What a failure may give as its cause.
const CAUSES: [&str; 7] = [
    "changed while it was being read",
    "has other content than when",
    "content differs",
    "has changed",
    "is gone",
    "was deleted",
    "No such file or directory",
];

struct Job {
    command: &'static str,
    inputs: &'static [&'static str],
    /// A CSV file. Without one, the rows go to the table `orders`.
    output: Option<&'static str>,
}

const IMPORT: Job = Job {
    command: "run import-order-files --pattern in/*.csv --chunk 50",
    inputs: &["in/a.csv", "in/b.csv"],
    output: None,
};

#[test]
fn an_import() {
    soak(&IMPORT, 1, None, || examples(Pairing::TwoSqlite));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_import_into_a_server_that_crashes() {
    let server = OwnServer::start();
    for (seed, pairing) in [(2, Pairing::SqliteAndPostgres), (3, Pairing::OnePostgres)] {
        let program = || Program::with_databases(binary(), pairing, || server.create_database());
        soak(&IMPORT, seed, Some(&server), program);
    }
}

#[test]
fn a_conversion() {
    let command = "run convert-orders --input in/a.csv --output out/all.csv --chunk 50";
    let job = Job { command, inputs: &["in/a.csv"], output: Some("out/all.csv") };
    soak(&job, 4, None, || examples(Pairing::OneSqlite));
}

#[test]
fn a_merge_that_deletes_its_inputs() {
    let command = "run merge-files --pattern in/*.csv --output out/all.csv";
    let job =
        Job { command, inputs: &["in/a.csv", "in/b.csv", "in/c.csv"], output: Some("out/all.csv") };
    soak(&job, 5, None, || examples(Pairing::OneSqlite));
}

fn soak(job: &Job, seed: u64, server: Option<&OwnServer>, program: impl Fn() -> Program) {
    let wanted = std::env::var("BATCH_TEST_DISTURBANCES").map_or(8, |it| it.parse().unwrap());
    let mut kinds = vec![Redeliver, Replace, Overwrite, Append, Truncate, Rival];
    kinds.extend(job.output.map(|_| RemoveOutput).into_iter().chain(server.map(|_| CrashServer)));
    let mut random = Rng::with_seed(seed);

    let mut calm = World::new(job, program());
    let start = Instant::now();
    let ended = calm.program.run(job.command).exits(0);
    let mut window = start.elapsed();
    assert!(calm.check(&ended));

    let (mut disturbances, mut during, mut completed, mut failed) = (0, 0, 0, 0);
    while disturbances < wanted {
        let mut world = World::new(job, program());
        let mut process = world.program.start(job.command);
        let kind = kinds[disturbances % kinds.len()];
        sleep(window.mul_f64(random.f64()));
        // The window follows the machine's speed, so that most disturbances find the job running.
        during += usize::from(process.is_running());
        window = window.mul_f64(if process.is_running() { 1.02 } else { 0.85 });
        let (is_frozen, is_killed) = (random.bool(), random.u8(..3) == 0);
        if is_frozen || is_killed || kind == RemoveOutput {
            process.freeze();
        }
        if is_killed {
            process.signal(Signal::KILL);
        }
        let rival = (kind == Rival).then(|| world.program.start(job.command));
        world.disturb(kind, &mut random, server);
        disturbances += 1;
        if is_frozen {
            sleep(FREEZE);
        }
        process.signal(Signal::CONT);
        let earlier: Vec<_> = [process].into_iter().chain(rival).map(|it| it.wait()).collect();
        world.has_completed = earlier.iter().any(|ended| ended.status.success());

        let last = world.program.run(job.command);
        let is_harmless = matches!(kind, Redeliver | Rival | CrashServer);
        println!("{kind:?}, frozen: {is_frozen}, killed: {is_killed}");
        let has_completed = world.check(&last);
        assert!(has_completed || !is_harmless, "{earlier:#?}\n{last:#?}");
        *(if has_completed { &mut completed } else { &mut failed }) += 1;
    }
    println!(
        "soak: {disturbances} disturbances, {during} of a running job; {completed} runs completed, \
         {failed} failed with the cause: {}",
        job.command
    );
}

/// A row of an order: its id, and its customer, which names its file and its delivery.
type Rows = Vec<(u64, String)>;

struct World<'a> {
    job: &'a Job,
    program: Program,
    /// For each input, every version that has been under its name.
    versions: Vec<Vec<Rows>>,
    has_completed: bool,
    /// The inputs that were there when a published output was removed.
    spared: Option<Vec<String>>,
}

impl<'a> World<'a> {
    fn new(job: &'a Job, program: Program) -> Self {
        fs::create_dir(program.path("in")).unwrap();
        if job.output.is_none() {
            orders::create_table(&program);
        }
        let first = |input: &&str| {
            let rows = rows(input, "first", 1..=3000);
            program.write(input, format!("{HEADER}{}", csv(&rows)));
            vec![rows]
        };
        let versions = job.inputs.iter().map(first).collect();
        Self { job, program, versions, has_completed: false, spared: None }
    }

    fn disturb(&mut self, kind: Disturbance, random: &mut Rng, server: Option<&OwnServer>) {
        let index = random.usize(..self.versions.len());
        let (name, first) = (self.job.inputs[index], self.versions[index][0].clone());
        let (path, other) =
            (self.program.path(name), rows(name, "other", 1..=random.u64(2900..3100)));
        let whole = |rows: &Rows| format!("{HEADER}{}", csv(rows));
        // The job may have deleted the file, and then there is nothing to add to or cut short.
        let open = || File::options().append(true).open(&path).ok();
        let version = match kind {
            Redeliver | Replace => {
                let rows = if kind == Replace { other } else { first };
                self.program.write("upload", whole(&rows));
                fs::rename(self.program.path("upload"), &path).unwrap();
                Some(rows)
            }
            Overwrite => fs::write(&path, whole(&other)).map(|()| other).ok(),
            Append => open().map(|mut file| {
                let more = rows(name, "first", 3001..=3200);
                file.write_all(csv(&more).as_bytes()).unwrap();
                [first, more].concat()
            }),
            Truncate => open().map(|file| {
                let rows = first[..random.usize(1..first.len())].to_vec();
                file.set_len(whole(&rows).len() as u64).unwrap();
                rows
            }),
            RemoveOutput => {
                if self.program.path(self.job.output.unwrap()).exists() {
                    self.spared = Some(self.program.list("in"));
                }
                _ = fs::remove_dir_all(self.program.path("out"));
                None
            }
            CrashServer => server.map(OwnServer::crash_and_restart).and(None),
            Rival => None,
        };
        self.versions[index].extend(version);
    }

    /// Says whether the instance has completed.
    fn check(&mut self, last: &Ended) -> bool {
        let has_failed = last.status.code() == Some(1);
        assert!(has_failed || matches!(last.status.code(), Some(0 | 4)), "{last:#?}");
        assert!(!has_failed || CAUSES.iter().any(|it| last.stderr.contains(it)), "{last:#?}");
        let has_completed = self.has_completed || !has_failed;
        if let Some(spared) = &self.spared {
            // A job that was past its check of the output when that went cannot know.
            assert!(has_completed || self.program.list("in").len() >= spared.len(), "{last:#?}");
            return has_completed;
        }
        let written = self.written();
        for (name, versions) in self.job.inputs.iter().zip(&self.versions) {
            let own = Vec::from_iter(written.iter().filter(|row| row.1.starts_with(name)).cloned());
            let is_one_version = |version: &Rows| match has_completed {
                true => *version == own,
                false => version.starts_with(&own),
            };
            assert!(versions.iter().any(is_one_version), "{name}: {} rows\n{last:#?}", own.len());
            let is_read = versions.last() == Some(&own);
            assert!(is_read || self.program.path(name).exists(), "{name} is lost\n{last:#?}");
            assert!(
                is_read || has_failed || last.status.success(),
                "{name} is passed over\n{last:#?}"
            );
        }
        has_completed
    }

    fn written(&self) -> Rows {
        let Some(output) = self.job.output else {
            return self.program.query("SELECT id, customer FROM orders ORDER BY id");
        };
        let row = |line: &str| {
            let mut fields = line.split(',');
            (fields.next().unwrap().parse().unwrap(), fields.next().unwrap().to_owned())
        };
        let text = fs::read_to_string(self.program.path(output)).unwrap_or_default();
        text.lines().skip(1).map(row).collect()
    }
}

fn rows(file: &str, delivery: &str, ids: impl Iterator<Item = u64>) -> Rows {
    ids.map(|id| (id, format!("{file} {delivery}"))).collect()
}

fn csv(rows: &Rows) -> String {
    let note = "n".repeat(100);
    let line =
        |(id, customer): &_| format!("{id},{customer},u@example.com,de,1,100,2026-03-01,{note}\n");
    rows.iter().map(line).collect()
}
