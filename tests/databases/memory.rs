//! Memory does not grow with the number or the size of rows. Each test runs itself as a process of its own, to measure it.

use std::sync::Arc;

use batch_core::prelude::*;
use batch_core::testing::Test;
use batch_tests::postgres::TestDatabase;

use crate::{prepare, test_on};

const DATABASE: &str = "BATCH_TEST_MEASURED_DATABASE";
const ROWS: u64 = 100_000;
/// Of 1 MB each.
const LARGE_ROWS: u64 = 260;

#[writer]
fn discard(_rows: &[(u64, String)]) {}

fn rows(count: u64, size: usize) -> Query<(u64, String)> {
    Query::new("SELECT id, $2 AS text FROM t WHERE id <= $1", ["id"])
        .bind((count, "x".repeat(size)))
}

#[step(chunk = 1_000_000)]
fn read_large_rows() -> impl ChunkStep {
    read(rows(LARGE_ROWS, 1 << 20)).write(discard::with())
}

#[step]
fn read_rows(count: u64) -> impl ChunkStep {
    read(rows(count, 1000).named_database("source")).write(discard::with())
}

/// The items are small, and only what the writer makes of them is large.
#[reader]
fn sharing_one_text() -> impl Iterator<Item = (u64, Arc<str>)> {
    let text = Arc::<str>::from("x".repeat(1 << 20));
    (0..LARGE_ROWS).map(move |id| (id, text.clone()))
}

#[step(chunk = 1_000_000)]
fn write_large_rows(upsert: bool) -> impl ChunkStep {
    let table = Table::new("large");
    read(sharing_one_text::with()).write(if upsert { table.upsert(["id"]) } else { table })
}

fn peak_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

fn many_rows(source: &Database) {
    let [few, many] = [ROWS / 10, ROWS].map(|rows| {
        let mut test = Test::new().named_database("source", source.clone());
        assert_eq!(test.run(read_rows::with(rows)).completed().read, rows);
        peak_kilobytes()
    });
    assert!(many < few + 25_000, "90 MB more of rows took the peak from {few} kB to {many} kB");
}

fn large_rows(database: &Database) {
    let mut test = test_on(database, "CREATE TABLE large (id BIGINT PRIMARY KEY, text TEXT)");
    assert_eq!(test.run(read_large_rows::with()).completed().read, LARGE_ROWS);
    assert!(peak_kilobytes() < 128_000, "the query took {} kB", peak_kilobytes());
    for upsert in [false, true] {
        assert_eq!(test.run(write_large_rows::with(upsert)).completed().written, LARGE_ROWS);
        assert!(peak_kilobytes() < 128_000, "the table took {} kB", peak_kilobytes());
    }
}

fn measure<T>(test_name: &str, work: fn(&Database), create: fn() -> (String, T)) {
    if let Ok(location) = std::env::var(DATABASE) {
        return work(&location.parse().unwrap());
    }
    let (location, _kept) = create();
    let fill = format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY);
         WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {ROWS}) INSERT INTO t SELECT id FROM n"
    );
    prepare(&location.parse().unwrap(), &fill);
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--include-ignored", "--exact", &format!("memory::{test_name}")]);
    let output = command.env(DATABASE, location).output().unwrap();
    crate::assert_mentions(String::from_utf8_lossy(&output.stdout), &["1 passed"]);
}

fn sqlite() -> (String, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (folder.path().join("source.db").display().to_string(), folder)
}

fn postgres() -> (String, TestDatabase) {
    let database = TestDatabase::create();
    (database.url().to_owned(), database)
}

#[test]
fn many_rows_on_sqlite() {
    measure("many_rows_on_sqlite", many_rows, sqlite);
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn many_rows_on_postgres() {
    measure("many_rows_on_postgres", many_rows, postgres);
}

#[test]
fn large_rows_on_sqlite() {
    measure("large_rows_on_sqlite", large_rows, sqlite);
}

#[test]
#[ignore = "needs the server of scripts/test-servers"]
fn large_rows_on_postgres() {
    measure("large_rows_on_postgres", large_rows, postgres);
}
