//! Crashes, failures and restarts.

use std::fs;

use batch_core::item::Writer;
use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::{AGAIN, Row, files, names, rows, text, this_test_again};

/// Also checks that, whenever a run starts, every file under a real name is whole.
fn check<W: Writer<Row>>(name: &str, make: impl Fn(PathBuf) -> W) {
    let seen = std::cell::RefCell::new(Vec::new());
    let make = |test: &Test| {
        seen.borrow_mut()
            .extend(files(test.path("")).into_iter().filter(|file| !file.0.contains(".batch-tmp")));
        make(test.path(name))
    };
    Test::new().check_writer(&rows(["é", "東京", "😀", "z"]), make, |test| {
        let whole = files(test.path(""));
        assert!(!whole.is_empty() && whole.keys().all(|name| !name.contains(".batch-tmp")));
        for (name, bytes) in seen.take() {
            assert_eq!(whole.get(&name), Some(&bytes), "{name} was seen partial");
        }
        whole
    });
}

fn check_every_format(ending: &str) {
    for format in ["csv", "jsonl", "json", "xml"] {
        check(&format!("out.{format}{ending}"), FileWriter::to);
    }
    check(&format!("out{ending}"), |path| LinesWriter::to(path).encoding("utf-16le"));
    check(&format!("out{ending}"), |path| {
        FixedWidthWriter::to(path).footer(|count| count.to_string())
    });
}

#[test]
fn a_crash_at_any_point_changes_nothing_in_a_plain_file() {
    check_every_format("");
}

#[test]
fn a_crash_at_any_point_changes_nothing_in_a_gzip_file() {
    check_every_format(".gz");
}

#[test]
fn a_crash_at_any_point_changes_nothing_in_a_zstd_file() {
    check_every_format(".zst");
}

#[test]
fn a_crash_at_any_point_changes_nothing_in_several_files() {
    check("out.csv", |path| CsvWriter::to(path).append());
    check("out.json", |path| FileWriter::to(path).roll_over(3));
    check("out", |path| {
        FileWriter::to(path).file_per_item(|row: &Row| format!("{}/a.xml", row.id))
    });
}

#[reader]
fn ids(last: u32) -> impl Iterator<Item = u32> {
    1..=last
}

#[step(chunk = 2)]
fn in_fours(path: &Path) -> impl ChunkStep {
    read(ids::with(10)).write(LinesWriter::to(path).roll_over(4))
}

#[test]
fn rolling_over_goes_on_after_a_failure() {
    let mut test = Test::new();
    let path = test.path("ids.txt");
    test.fail::<in_fours>(Point::Item(5));
    test.run(in_fours::with(&path)).failed();
    test.run(in_fours::with(&path)).completed();
    let written: Vec<_> = files(test.path("")).into_values().collect();
    assert_eq!(written, ["1\n2\n3\n4\n", "5\n6\n7\n8\n", "9\n10\n"].map(str::as_bytes));
}

#[test]
fn a_restart_refuses_shortened_output_and_resumes_once_it_is_back() {
    let mut test = Test::new();
    let path = test.path("ids.txt");
    test.crash::<in_fours>(Point::AfterCommit(1));
    test.run(in_fours::with(&path));
    let partial = |test: &Test| {
        test.path(&names(test.path("")).into_iter().find(|name| name.ends_with("1.txt")).unwrap())
    };
    fs::write(partial(&test), "1\n").unwrap();
    let error = test.run(in_fours::with(&path)).failed();
    assert!(error.contains("ids-00001.txt, was shortened"), "{error}");
    fs::write(partial(&test), "1\n2\n").unwrap();
    test.run(in_fours::with(&path)).completed();
    assert_eq!(text(test.path("ids-00001.txt")), "1\n2\n3\n4\n");
}

#[test]
fn a_rerun_clears_away_the_output_that_was_refused() {
    #[job]
    fn export(path: PathBuf) -> JobResult {
        in_fours(&path)?;
        Ok(())
    }

    let mut test = Test::new();
    test.crash::<in_fours>(Point::AfterCommit(1));
    test.run(export::with(test.path("ids.txt")));
    let partial = names(test.path("")).into_iter().find(|name| name.ends_with("1.txt"));
    fs::remove_file(test.path(&partial.unwrap())).unwrap();
    let refused = test.run(export::with(test.path("ids.txt")));
    let id = refused.execution.id;
    assert!(refused.failed().contains("was deleted"));
    test.run(Launch::restart(id).rerun("in-fours")).completed();
    assert_eq!(names(test.path("")), ["ids-00001.txt", "ids-00002.txt", "ids-00003.txt"]);
}

#[step(chunk = 1000)]
fn many(path: &Path) -> impl ChunkStep {
    read(ids::with(40_000))
        .process(wide::with())
        .write(LinesWriter::to(path))
        .skip(100_000, when!(_))
}

#[processor(pure)]
fn wide(id: u32) -> String {
    format!("{id:099}")
}

/// A limit on the size of files stands in for the disk. It holds for a whole process.
#[test]
fn a_full_disk_fails_the_step_and_skips_nothing() {
    if std::env::var_os(AGAIN).is_some() {
        let (mut test, usual) = (Test::new(), getrlimit(Resource::Fsize));
        let path = test.path("wide.txt");
        setrlimit(Resource::Fsize, Rlimit { current: Some(3_000_050), ..usual }).unwrap();
        let outcome = test.run(many::with(&path));
        assert!(outcome.skips.is_empty() && !path.exists());
        assert!(outcome.failed().contains("wide.txt: File too large"));

        setrlimit(Resource::Fsize, usual).unwrap();
        test.run(many::with(&path)).completed();
        assert!(text(path).lines().eq((1..=40_000).map(wide)));
    } else {
        let output = this_test_again("trap '' XFSZ;").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
    }
}

#[test]
fn no_hidden_folder_outlives_its_use() {
    #[job]
    fn export(path: PathBuf) -> JobResult {
        in_fours(&path)?;
        Ok(())
    }

    let mut test = Test::new();
    let call = export::with(test.path("ids.txt"));
    test.fail::<in_fours>(Point::Item(1));
    test.run(call.clone()).failed();
    assert_eq!(names(test.path("")), [""; 0]);

    test.crash::<in_fours>(Point::AfterCommit(1));
    test.run(call.clone());
    assert!(names(test.path("")).iter().any(|name| name.contains(".batch-tmp")));
    test.run(Launch::from(call).new_instance()).completed();
    assert_eq!(names(test.path("")), ["ids-00001.txt", "ids-00002.txt", "ids-00003.txt"]);
}
