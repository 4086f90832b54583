use std::process::{Command, Stdio};

use batch_core::database::Database;

use crate::assert_mentions;

#[test]
fn a_new_file_is_durable_and_enforces_foreign_keys() {
    let folder = tempfile::tempdir().unwrap();
    let connection = Database::sqlite(folder.path().join("new.db")).connect().unwrap();
    let setting = |name| connection.query_one::<String>(&format!("PRAGMA {name}"), ()).unwrap();
    assert_eq!(
        ["journal_mode", "synchronous", "foreign_keys", "page_size"].map(setting),
        ["wal", "2", "1", "16384"]
    );
}

#[test]
fn what_is_no_database_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (csv, text) = (folder.path().join("orders.csv"), "id,name\n1,Ann\n".repeat(20));
    std::fs::write(&csv, &text).unwrap();
    assert_mentions(
        Database::sqlite(&csv).connect().unwrap_err(),
        &["orders.csv is not an SQLite database"],
    );
    assert_eq!(std::fs::read_to_string(&csv).unwrap(), text);
    assert_mentions(
        Database::sqlite(folder.path().join("no/a.db")).connect().unwrap_err(),
        &["no/a.db", "folder"],
    );
    assert_mentions(
        Database::sqlite(folder.path()).connect().unwrap_err(),
        &[&folder.path().display().to_string()],
    );
    assert_mentions(
        Database::sqlite(folder.path().join("a.db")).connect_read_only().unwrap_err(),
        &["a.db", "no such file"],
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

/// The test runs itself as each of the processes.
#[test]
fn sixteen_processes_share_one_new_file() {
    const SHARED: &str = "BATCH_TEST_SHARED_FILE";
    const COMMITS: u32 = 10;
    if let Some(path) = std::env::var_os(SHARED) {
        // All start when the parent closes their input.
        std::io::read_to_string(std::io::stdin()).unwrap();
        let sql = "CREATE TABLE IF NOT EXISTS t (n BIGINT); INSERT INTO t SELECT count(*) FROM t";
        return (0..COMMITS).for_each(|_| {
            Database::sqlite(&path)
                .transaction(|transaction| transaction.execute_batch(sql))
                .unwrap()
        });
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shared.db");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "sqlite_file::sixteen_processes_share_one_new_file"])
        .env(SHARED, &path);
    let mut children: Vec<_> = (0..16)
        .map(|_| command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
        .collect();
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    let distinct = Database::sqlite(&path)
        .connect()
        .unwrap()
        .query_one::<u32>("SELECT count(DISTINCT n) FROM t", ());
    assert_eq!(distinct.unwrap(), 16 * COMMITS);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "only the database is left");
}

#[test]
fn a_number_that_json_cannot_hold_is_refused_inside_a_list() {
    let connection = Database::in_memory().connect().unwrap();
    let echo = |list: [f64; 2]| connection.query_one::<String>("SELECT $1", (Vec::from(list),));
    assert_eq!(echo([1.5, 2.0]).unwrap(), "[1.5,2.0]");
    assert!(echo([1.5, f64::NAN]).unwrap_err().record().is_some());
}
