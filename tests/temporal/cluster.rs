//! A launcher and its workers, which share a database and the data but no working folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use batch_core::database::Connection;
use batch_tests::postgres::TestDatabase;
use batch_tests::process::{Ended, Process, wait_until};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::orders::{self, BAD, FILES, ROWS_PER_FILE};

/// `orders` has no key, so that a row written twice would show. A skip in a step that `brake` names
/// takes longer than chunks share a commit, which keeps the partitions at work, commit after commit.
const SCHEMA: &str = "
    CREATE TABLE orders (id BIGINT, customer TEXT, email TEXT, country TEXT, quantity BIGINT,
        unit_cents BIGINT, total_cents BIGINT, ordered_on DATE, note TEXT);
    CREATE TABLE brake AS SELECT NULL::text AS prefix;
    CREATE FUNCTION brake() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_sleep(0.3) FROM brake WHERE starts_with(NEW.step, prefix);
        RETURN NEW;
    END $$;
    CREATE TRIGGER brake BEFORE INSERT ON _batch_skip FOR EACH ROW EXECUTE FUNCTION brake()";

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Table,
    Files,
}

/// A partition's row in the step's database.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Checkpoint {
    pub step: String,
    pub epoch: u64,
    pub attempt: u64,
    pub read: u64,
}

pub struct Cluster {
    pub temporal: String,
    pub task_queue: String,
    pub connection: Connection,
    pub database: TestDatabase,
    heartbeat_timeout: &'static str,
    target: Target,
    folder: TempDir,
}

impl Cluster {
    pub fn new(target: Target) -> Self {
        let temporal = std::env::var("BATCH_TEST_TEMPORAL");
        Self::on(
            &temporal
                .expect("run `eval \"$(scripts/test-servers start postgres temporal)\"` first"),
            target,
        )
    }

    pub fn on(temporal: &str, target: Target) -> Self {
        let (database, folder) =
            (TestDatabase::create(), TempDir::with_prefix("batch-cluster-").unwrap());
        orders::write_files(&folder.path().join("in"));
        let cluster = Self {
            temporal: temporal.to_owned(),
            task_queue: folder.path().file_name().unwrap().to_str().unwrap().to_owned(),
            connection: database.database().connect().unwrap(),
            database,
            heartbeat_timeout: "3",
            target,
            folder,
        };
        // Any job creates the table that the brake is attached to.
        Process::start(cluster.command("setup").args(["run", "hello"])).wait().exits(0);
        cluster.connection.execute_batch(SCHEMA).unwrap();
        cluster
    }

    /// For a test in which no worker may be taken for lost, even on a busy machine.
    pub fn patient(self) -> Self {
        Self { heartbeat_timeout: "30", ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The program, in a folder of this name, under which PostgreSQL knows it too.
    pub fn command(&self, name: &str) -> Command {
        std::fs::create_dir_all(self.path(name)).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_batch-examples"));
        command
            .current_dir(self.path(name))
            .env_clear()
            .env("BATCH_DATABASE", format!("{}?application_name={name}", self.database.url()))
            .env("BATCH_TEMPORAL_TASK_QUEUE", &self.task_queue)
            .env("BATCH_TEMPORAL_HEARTBEAT_TIMEOUT", self.heartbeat_timeout)
            .args(["--temporal", &self.temporal]);
        command
    }

    pub fn worker(&self, name: &str) -> Process {
        Process::start(self.command(name).args(["worker", "--threads", "1"]))
    }

    pub fn three_workers(&self) -> [Process; 3] {
        ["first", "second", "third"].map(|name| self.worker(name))
    }

    pub fn launcher(&self, max_skips: u64) -> Command {
        let mut command = self.command("launcher");
        match self.target {
            Target::Table => command.args(["run", "import-order-files"]),
            Target::Files => command.args(["run", "convert-order-files", "--output", "../out"]),
        };
        command.arg("--pattern").arg(self.path("in/*.csv"));
        command.args(["--json", "--chunk", "25", "--max-skips", &max_skips.to_string()]);
        command
    }

    pub fn launch(&self) -> Process {
        Process::start(&mut self.launcher(BAD))
    }

    /// A command such as `show 1`, from the launcher's repository alone.
    pub fn ask(&self, arguments: &[&str]) -> Value {
        let mut command = self.command("launcher");
        Process::start(command.env_remove("BATCH_DATABASE").args(arguments).arg("--json"))
            .wait()
            .exits(0)
            .json()
    }

    /// Slows the steps whose names start so, and no others.
    pub fn brake(&self, prefix: Option<&str>) {
        self.connection.execute("UPDATE brake SET prefix = $1", (prefix,)).unwrap();
    }

    pub fn checkpoints(&self) -> Vec<Checkpoint> {
        let sql = "SELECT step, epoch, attempt, read FROM _batch_checkpoint WHERE step LIKE '%]' ORDER BY step";
        self.connection.query(sql, ()).unwrap()
    }

    pub fn checkpoint(&self, step: &str) -> Checkpoint {
        self.checkpoints().into_iter().find(|found| found.step == step).unwrap()
    }

    pub fn rows_read(&self) -> u64 {
        self.checkpoints().iter().map(|checkpoint| checkpoint.read).sum()
    }

    /// Waits until the worker has committed part of a partition and is in the middle of a skip, where
    /// it holds the lock that every other partition needs for its own skips.
    pub fn catch_at_work(&self, name: &str, worker: &Process) -> Checkpoint {
        let sql = "SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND application_name = $1 AND wait_event = 'PgSleep'";
        let mut caught = None;
        wait_until("the worker is part of the way through a partition", || {
            let log = worker.log();
            let is_its = |found: &Checkpoint| log.contains(&format!("step {} starts", found.step));
            let mut begun = self
                .checkpoints()
                .into_iter()
                .filter(|found| (1..ROWS_PER_FILE).contains(&found.read));
            caught = begun.find(is_its);
            caught.is_some() && self.connection.query_one::<u64>(sql, name).unwrap() > 0
        });
        caught.unwrap()
    }

    /// The launcher completes, and every record is in the output, or among the skips, exactly once.
    #[track_caller]
    pub fn assert_exact(&self, launcher: Process) -> Ended {
        let launcher = launcher.wait().exits(0);
        let id = launcher.json()["id"].to_string();
        let shown = self.ask(&["show", &id]);
        let rows = FILES * ROWS_PER_FILE;
        assert_eq!(
            ["read", "written", "skipped"].map(|count| total(&shown, count)),
            [rows, rows - BAD, BAD]
        );
        let skips = self.ask(&["skips", &id]);
        let mut places: Vec<_> =
            skips.as_array().unwrap().iter().map(|skip| skip["place"].to_string()).collect();
        assert_eq!(places.len() as u64, BAD);
        places.dedup();
        assert_eq!(places.len() as u64, BAD);
        match self.target {
            Target::Table => {
                let ids: Vec<u64> =
                    self.connection.query("SELECT id FROM orders ORDER BY id", ()).unwrap();
                assert!(
                    ids == orders::good_ids(),
                    "the table's {} rows are not the input's",
                    ids.len()
                );
            }
            Target::Files => {
                assert_eq!(
                    names_in(&self.path("out")),
                    (0..FILES).map(orders::file_name).collect::<Vec<_>>()
                );
                for file in 0..FILES {
                    let text =
                        std::fs::read_to_string(self.path("out").join(orders::file_name(file)));
                    assert!(text.unwrap() == orders::priced(file), "file {file} is wrong");
                }
            }
        }
        launcher
    }
}

/// One of the counts, over the steps of an execution.
pub fn total(execution: &Value, count: &str) -> u64 {
    execution["steps"].as_array().unwrap().iter().map(|step| step[count].as_u64().unwrap()).sum()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
