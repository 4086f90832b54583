//! Every later version must read and resume what a release left in `tests/fixtures/VERSION`.
//!
//! Write a version's fixture just before its release, and never afterwards:
//!
//! ```sh
//! BATCH_WRITE_FIXTURE=1 cargo test -p batch-tests --test upgrade
//! ```
//!
//! This suite changes the working directory, so it has one test and a process to itself.

mod jobs;

use std::{env, fs};

use batch_core::database::rusqlite;
use batch_core::prelude::*;
use batch_core::{ErrorKind, Execution, HistoryFilter, Repository, Stage};
use jobs::{Broken, close_day};

const DAY: Date = Date::constant(2027, 1, 2);
const ORDERS: &str = "id,cents\n1,10\n2,2O\n3,30\n4,-40\n5,50\n6,60\n7,70\n8,\n9,90\n";

#[test]
fn the_failed_run_of_each_release_is_read_and_resumed() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let current = fixtures.join(env!("CARGO_PKG_VERSION"));
    if env::var_os("BATCH_WRITE_FIXTURE").is_some() {
        write_fixture(&current);
    }
    assert!(current.is_dir(), "this version has no fixture; see the top of {}", file!());

    for fixture in fs::read_dir(fixtures).unwrap() {
        let (fixture, folder) = (fixture.unwrap().path(), tempfile::tempdir().unwrap());
        println!("{}", fixture.display());
        copy_folder(&fixture, folder.path());
        env::set_current_dir(&folder).unwrap();
        check_history();
        check_resumption();
    }
}

fn app(broken: Broken) -> App {
    let database = Database::sqlite("batch.db");
    App::new().job::<close_day>().resource(broken).repository(database.clone()).database(database)
}

fn write_fixture(fixture: &Path) {
    let folder = tempfile::tempdir().unwrap();
    env::set_current_dir(&folder).unwrap();
    fs::write("orders.csv", ORDERS).unwrap();
    app(Broken(true)).launch(close_day::with(DAY)).unwrap_err();

    // The place of a query's row names the database by its whole path.
    let prefix = format!("{}/", env::current_dir().unwrap().display());
    let connection = rusqlite::Connection::open("batch.db").unwrap();
    for table in ["_batch_execution", "_batch_step_execution"] {
        let shorten = format!("UPDATE {table} SET error = replace(error, ?1, '')");
        connection.execute(&shorten, [&prefix]).unwrap();
    }
    connection.execute_batch("VACUUM").unwrap();
    connection.close().unwrap();

    let stored = fs::read("batch.db").unwrap();
    let own_name = folder.path().file_name().unwrap().to_str().unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains(own_name), "an absolute path was stored");
    assert!(!Path::new("batch.db-wal").exists(), "the repository is still open");
    if fixture.exists() {
        fs::remove_dir_all(fixture).unwrap();
    }
    copy_folder(folder.path(), fixture);
}

fn check_history() {
    let repository = app(Broken(false)).open_repository().unwrap();
    let history = repository.history(&HistoryFilter::default()).unwrap();
    let [failed] = &history[..] else { panic!("{history:?}") };
    assert_eq!((failed.job.as_str(), failed.status), ("close-day", Status::Failed));
    assert_eq!(failed.parameters["day"], "2027-01-02");
    assert!(failed.error.as_ref().unwrap().contains("the ledger is closed"));
    let steps = ["prepare", "load", "export"].map(|name| failed.step(name).unwrap());
    assert_eq!(
        steps.map(|step| (step.status, step.counts.written, step.counts.skipped)),
        [(Status::Completed, 0, 0), (Status::Failed, 4, 2), (Status::Failed, 6, 0)]
    );

    let skips = skips(&repository, failed);
    let [unreadable, negative] = &skips[..] else { panic!("{skips:?}") };
    assert_eq!((unreadable.stage, unreadable.place.as_str()), (Stage::Read, "orders.csv, line 3"));
    assert_eq!(unreadable.frame.opening, "id,cents\n");
    assert_eq!((negative.stage, negative.error.as_str()), (Stage::Process, "a negative amount"));
    assert!(!Path::new("entries.csv").exists());
}

fn check_resumption() {
    let app = app(Broken(false));
    let finished = app.launch(close_day::with(DAY)).unwrap();
    assert_eq!(finished.result, "prepared");

    let connection = Database::sqlite("batch.db").connect().unwrap();
    let entries: Vec<(i64, i64)> =
        connection.query("SELECT id, balance FROM entries ORDER BY id", ()).unwrap();
    assert_eq!(entries, [(1, 10), (3, 40), (5, 90), (6, 150), (7, 220), (9, 310)]);

    let rows: String = (1..=8).map(|id| format!("{DAY},{id},{}\n", id * (id + 1) / 2)).collect();
    let expected = format!("day,id,balance\n{rows}8 entries\n");
    assert_eq!(fs::read_to_string("entries.csv").unwrap(), expected);

    let skips = skips(&app.open_repository().unwrap(), &finished.execution);
    let records: Vec<_> = skips.iter().map(|skip| skip.text().trim_end().to_owned()).collect();
    assert_eq!(records, ["2,2O", "4,-40", "8,"]);
    assert_eq!(app.launch(close_day::with(DAY)).unwrap_err().kind(), ErrorKind::AlreadyComplete);
}

fn skips(repository: &Repository, execution: &Execution) -> Vec<SkippedRecord> {
    repository.skips(execution).map(Result::unwrap).collect()
}

/// Leaves out empty folders, as git does.
fn copy_folder(from: &Path, to: &Path) {
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() {
            copy_folder(&source, &target);
        } else {
            fs::create_dir_all(to).unwrap();
            fs::copy(source, target).unwrap();
        }
    }
}
