//! A binary of jobs, with a working directory and databases of its own.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use batch_core::database::Database;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

use crate::postgres::TestDatabase;
use crate::process::{Ended, Process};

/// Where the repository is, and where the steps write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    OneSqlite,
    TwoSqlite,
    SqliteAndPostgres,
    PostgresAndSqlite,
    OnePostgres,
    TwoPostgres,
}

/// Makes a module of tests from each `fn(Pairing)`, with one test for each pairing in the list.
#[macro_export]
macro_rules! for_pairings {
    ($pairings:tt: $($test:ident),+ $(,)?) => { $($crate::for_pairings!(@module $test $pairings);)+ };
    (@module $test:ident all) => {
        $crate::for_pairings!(@module $test [
            OneSqlite, TwoSqlite, SqliteAndPostgres, PostgresAndSqlite, OnePostgres, TwoPostgres
        ]);
    };
    (@module $test:ident [$($pairing:ident),+]) => {
        #[allow(non_snake_case, reason = "a test is named after its pairing")]
        mod $test { $($crate::for_pairings!(@test $test $pairing);)+ }
    };
    (@test $test:ident OneSqlite) => { $crate::for_pairings!(@function $test OneSqlite); };
    (@test $test:ident TwoSqlite) => { $crate::for_pairings!(@function $test TwoSqlite); };
    (@test $test:ident $pairing:ident) => {
        $crate::for_pairings!(@function $test $pairing #[ignore = "needs PostgreSQL"]);
    };
    (@function $test:ident $pairing:ident $(#[$attribute:meta])?) => {
        #[test]
        $(#[$attribute])?
        fn $pairing() {
            super::$test($crate::program::Pairing::$pairing);
        }
    };
}

pub struct Program {
    binary: PathBuf,
    folder: TempDir,
    /// Given as `BATCH_REPOSITORY`.
    pub repository: Option<String>,
    /// Given as `BATCH_DATABASE`.
    pub database: Option<String>,
    /// Those of the two that are on PostgreSQL, the repository first.
    pub on_postgres: Vec<TestDatabase>,
}

impl Program {
    pub fn new(binary: impl Into<PathBuf>, pairing: Pairing) -> Self {
        Self::with_databases(binary, pairing, TestDatabase::create)
    }

    pub fn with_databases(
        binary: impl Into<PathBuf>,
        pairing: Pairing,
        create: impl Fn() -> TestDatabase,
    ) -> Self {
        let mut on_postgres = Vec::new();
        let mut postgres = || Some(on_postgres.push_mut(create()).url().to_owned());
        let sqlite = Some("target.db".to_owned());
        let (repository, database) = match pairing {
            Pairing::OneSqlite => (None, None),
            Pairing::TwoSqlite => (None, sqlite),
            Pairing::SqliteAndPostgres => (None, postgres()),
            Pairing::PostgresAndSqlite => (postgres(), sqlite),
            Pairing::OnePostgres => (postgres(), None),
            Pairing::TwoPostgres => (postgres(), postgres()),
        };
        let folder = TempDir::with_prefix("batch-test-").unwrap();
        Self { binary: binary.into(), folder, repository, database, on_postgres }
    }

    /// In the working directory, as the program itself would spell it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    /// Dated as a file that was delivered a while ago, so that no reader waits for more of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let mut file = std::fs::File::create(self.path(name)).unwrap();
        file.write_all(content.as_ref()).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
    }

    /// The names in a folder, hidden ones included.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        self.command_under(&[], arguments)
    }

    /// As the last arguments of another program, such as a shell or a tracer.
    pub fn command_under(&self, wrapper: &[&str], arguments: &str) -> Command {
        let mut words = wrapper.iter().copied().chain(self.binary.to_str());
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(arguments.split_whitespace()).current_dir(self.path(""));
        // A contributor's own settings must never lead a test to a real database.
        for (name, _) in std::env::vars_os() {
            if ["BATCH_", "PG"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.envs(self.repository.iter().map(|location| ("BATCH_REPOSITORY", location)));
        command.envs(self.database.iter().map(|location| ("BATCH_DATABASE", location)));
        command
    }

    pub fn start(&self, arguments: &str) -> Process {
        Process::start(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).wait()
    }

    /// What a command that must succeed prints with `--json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("--json {arguments}")).exits(0).json()
    }

    /// Of all executions, the earliest first.
    #[track_caller]
    pub fn statuses(&self) -> Vec<String> {
        let status = |execution: &Value| execution["status"].as_str().unwrap().to_owned();
        self.history().iter().map(status).collect()
    }

    /// The earliest first.
    #[track_caller]
    pub fn history(&self) -> Vec<Value> {
        self.json("history --limit 100000").as_array().unwrap().iter().rev().cloned().collect()
    }

    pub fn repository(&self) -> Database {
        self.locate(self.repository.as_deref().unwrap_or("batch.db"))
    }

    /// The database that steps write to.
    pub fn target(&self) -> Database {
        self.database.as_deref().map_or_else(|| self.repository(), |given| self.locate(given))
    }

    fn locate(&self, location: &str) -> Database {
        match location.contains("://") {
            true => location.parse().unwrap(),
            false => Database::sqlite(self.path(location)),
        }
    }

    /// In the target.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.target().connect().unwrap().execute_batch(sql).unwrap();
    }

    /// In the target.
    #[track_caller]
    pub fn query<T: DeserializeOwned>(&self, sql: &str) -> Vec<T> {
        self.target().connect().unwrap().query(sql, ()).unwrap()
    }
}

/// Read, written, filtered and skipped, over all the steps of an execution in JSON.
pub fn counts(execution: &Value) -> [u64; 4] {
    let steps = execution["steps"].as_array().unwrap();
    ["read", "written", "filtered", "skipped"]
        .map(|count| steps.iter().map(|step| step[count].as_u64().unwrap()).sum())
}
