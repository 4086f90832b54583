//! A query's memory does not grow with its rows. Each test runs itself as a process of its own, to measure it.

use batch_core::prelude::*;
use batch_core::testing::Test;
use batch_tests::postgres::TestDatabase;

use crate::prepare;

const SOURCE: &str = "BATCH_TEST_SOURCE";
const ROWS: u64 = 100_000;

#[writer]
fn discard(_rows: &[(u64, String)]) {}

#[step]
fn read_rows(count: u64) -> impl ChunkStep {
    let query = Query::<(u64, String)>::new("SELECT id, $2 AS text FROM t WHERE id <= $1", ["id"]);
    read(query.bind((count, "x".repeat(1000))).named_database("source")).write(discard::with())
}

fn peak_kilobytes_after(source: &Database, rows: u64) -> u64 {
    let mut test = Test::new().named_database("source", source.clone());
    assert_eq!(test.run(read_rows::with(rows)).completed().read, rows);
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

fn check<T>(test_name: &str, create: impl FnOnce() -> (String, T)) {
    if let Ok(location) = std::env::var(SOURCE) {
        let [few, many] =
            [ROWS / 10, ROWS].map(|rows| peak_kilobytes_after(&location.parse().unwrap(), rows));
        return assert!(
            many < few + 25_000,
            "90 MB more of rows took the peak from {few} kB to {many} kB"
        );
    }
    let (location, _kept) = create();
    let fill = format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY);
         WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {ROWS}) INSERT INTO t SELECT id FROM n"
    );
    prepare(&location.parse().unwrap(), &fill);
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let output = command
        .args(["--include-ignored", "--exact", test_name])
        .env(SOURCE, location)
        .output()
        .unwrap();
    crate::assert_mentions(String::from_utf8_lossy(&output.stdout), &["1 passed"]);
}

#[test]
fn sqlite() {
    check("memory::sqlite", || {
        let folder = tempfile::tempdir().unwrap();
        (folder.path().join("source.db").display().to_string(), folder)
    });
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn postgres() {
    check("memory::postgres", || {
        let database = TestDatabase::create();
        (database.url().to_owned(), database)
    });
}
