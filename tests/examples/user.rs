//! A shell in a folder of its own, with the binary on its path and the sample inputs at hand.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use batch_core::database::Database;
use batch_tests::postgres::TestDatabase;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

pub struct User {
    folder: TempDir,
    postgres: Option<TestDatabase>,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl User {
    pub fn on_sqlite() -> Self {
        let user = Self { folder: tempfile::tempdir().unwrap(), postgres: None };
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("data");
        fs::create_dir(user.path("examples")).unwrap();
        let copy = Command::new("cp").arg("-R").arg(samples).arg(user.path("examples")).status();
        assert!(copy.unwrap().success());
        user
    }

    pub fn on_postgres() -> Self {
        Self { postgres: Some(TestDatabase::create()), ..Self::on_sqlite() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a line of shell, which must exit with this status.
    #[track_caller]
    pub fn shell(&self, line: &str, status: i32) -> Printed {
        let programs = Path::new(env!("CARGO_BIN_EXE_batch-examples")).parent().unwrap();
        let output = Command::new("sh")
            .args(["-c", line])
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
            .envs(self.postgres.iter().map(|postgres| ("BATCH_REPOSITORY", postgres.url())))
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{stdout}{stderr}");
        Printed { stdout, stderr }
    }

    #[track_caller]
    pub fn batch(&self, arguments: &str, status: i32) -> Printed {
        self.shell(&format!("batch-examples {arguments}"), status)
    }

    /// One field of each object in the list that a command prints with `--json`.
    #[track_caller]
    pub fn list<T: DeserializeOwned>(&self, arguments: &str, field: &str) -> Vec<T> {
        let printed = self.batch(&format!("{arguments} --json"), 0);
        let objects: Vec<Value> = serde_json::from_str(&printed.stdout).unwrap();
        objects.iter().map(|object| T::deserialize(&object[field]).unwrap()).collect()
    }

    #[track_caller]
    pub fn query<T: DeserializeOwned>(&self, sql: &str) -> Vec<T> {
        let database: Database = match &self.postgres {
            Some(postgres) => postgres.database(),
            None => self.path("batch.db").to_str().unwrap().parse().unwrap(),
        };
        database.connect().unwrap().query(sql, ()).unwrap()
    }

    #[track_caller]
    pub fn count(&self, table: &str) -> i64 {
        self.query(&format!("SELECT count(*) FROM {table}"))[0]
    }
}
