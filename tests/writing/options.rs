//! The options that all file writers share, and what they do to files that are there.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use batch_core::prelude::*;
use batch_core::testing::Test;

use crate::support::{Row, names, refusals, rows, text};

#[test]
fn each_numbered_file_has_its_header_and_footer() {
    let mut test = Test::new();
    write_all!(test, 1..=4_i64, i64, "a.b.txt", |path| {
        let footer = |count, total| format!("{count} make {total}");
        LinesWriter::to(path).roll_over(2).header("top").footer_with_total(|n: &i64| *n, footer)
    })
    .completed();
    assert_eq!(names(test.path("")), ["a.b-00001.txt", "a.b-00002.txt"]);
    assert_eq!(text(test.path("a.b-00002.txt")), "top\n3\n4\n2 make 7\n");
}

#[test]
fn a_name_from_data_stays_in_the_folder_and_is_used_once() {
    let mut test = Test::new();
    let (outside, long) = (test.path("outside").display().to_string(), "x".repeat(300));
    let texts =
        ["a", "../outside", &outside, "a", "b/c", "a/d", "b", "", "e\nf", &long, "g/../../h"];
    let outcome = write_all!(test, rows(texts), Row, "out", |path| {
        JsonLinesWriter::to(path).file_per_item(|row: &Row| row.text.clone())
    });
    assert_eq!(names(test.path("")), ["out/a", "out/b/c"]);
    assert_eq!(text(test.path("out/a")), "{\"id\":1,\"text\":\"a\"}\n");
    assert_eq!(outcome.skips.len(), 9);
    assert!(refusals(&outcome.skips).contains("an earlier item has taken the name \"a\""));
}

#[test]
fn appending_writes_the_header_once_in_any_compression() {
    for name in ["a.csv", "a.csv.gz", "a.csv.zst"] {
        let mut test = Test::new();
        for items in [vec![], rows(["a"]), vec![], rows(["b"])] {
            write_all!(test, items, Row, name, |path| FileWriter::to(path).append()).completed();
        }
        assert_eq!(
            read_all!(test, String, name, |path| Lines::from(path)),
            ["id,text", "1,a", "1,b"]
        );
    }
}

#[test]
fn appending_ends_the_last_line_and_refuses_other_columns() {
    let append = |name: &str, old: &str| {
        let mut test = Test::new();
        let path = test.file(name, old);
        let outcome =
            write_all!(test, rows(["b"]), Row, name, |path| FileWriter::to(path).append());
        (text(path), outcome.execution.error.unwrap_or_default())
    };
    assert_eq!(append("a.csv", "\u{feff}id,text\r\n0,a").0, "\u{feff}id,text\r\n0,a\n1,b\n");
    for (name, old, cause) in
        [("a.csv", "text,id\n", "lacks the header line"), ("a.json", "[]", "one record a line")]
    {
        let (content, error) = append(name, old);
        assert!(content == old && error.contains(cause), "{error}");
    }
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_the_link_to_it() {
    let mut test = Test::new();
    let real = test.file("elsewhere/real", "old");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, test.path("link")).unwrap();
    write_all!(test, [1], i32, "link", |path| LinesWriter::to(path)).completed();
    assert!(test.path("link").is_symlink());
    assert_eq!(
        (text(&real).as_str(), real.metadata().unwrap().permissions().mode() & 0o777),
        ("1\n", 0o640)
    );
}

#[test]
fn a_new_file_has_the_usual_permissions_whatever_the_length_of_its_name() {
    let (mut test, name) = (Test::new(), &"é".repeat(127));
    write_all!(test, [1], i32, name, |path| LinesWriter::to(path)).completed();
    let permissions = |path: PathBuf| path.metadata().unwrap().permissions();
    assert_eq!(permissions(test.path(name)), permissions(test.file("usual", "")));
}

#[test]
fn only_an_ordinary_file_is_replaced() {
    let mut test = Test::new();
    test.file("folder/file", "");
    let _socket = std::os::unix::net::UnixListener::bind(test.path("socket")).unwrap();
    for name in ["folder", "socket"] {
        let error = write_all!(test, [1], i32, name, |path| LinesWriter::to(path)).failed();
        assert!(error.contains("is a folder, a device or a pipe"), "{error}");
    }
}

#[test]
fn options_that_make_no_sense_are_named() {
    let mut test = Test::new();
    let errors = [
        (
            write_all!(test, [1], i32, "a", |path| LinesWriter::to(path).roll_over(0)),
            "at least one",
        ),
        (
            write_all!(test, [1], i32, "a", |path| LinesWriter::to(path).roll_over(1).append()),
            "only one of",
        ),
        (
            write_all!(test, [1], i32, "a", |path| LinesWriter::to(path).encoding("morse")),
            "no encoding is named",
        ),
        (
            write_all!(test, [1], i32, "a", |path| LinesWriter::to(path)
                .encoding("ascii")
                .header("é")),
            "the header",
        ),
        (
            write_all!(test, [1], i32, "a", |path| CsvWriter::to(path).delimiter('"')),
            "cannot be a delimiter",
        ),
    ];
    for (outcome, expected) in errors {
        assert!(outcome.skips.is_empty());
        let error = outcome.failed();
        assert!(error.contains(expected), "{error}");
    }
}
