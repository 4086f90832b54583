//! Finding, moving, deleting and unzipping.

use std::fs;
use std::io::{Cursor, Write};

use batch_core::prelude::*;
use batch_core::testing::{Point, Test};
use zip::write::SimpleFileOptions;

use crate::support::{names, text};

#[test]
fn a_job_deletes_just_the_files_that_it_found() {
    #[job]
    fn tidy(pattern: PathBuf) -> JobResult<Vec<PathBuf>> {
        let files = find_files(&pattern)?;
        delete_files(&files)?;
        Ok(files)
    }

    let mut test = Test::new();
    let (b, a) = (test.file("b.csv", "old"), test.file("a.csv", "old"));
    let pattern = test.path("*.csv");
    test.crash::<delete_files>(Point::BeforeCommit(2));
    assert_eq!(test.run(tidy::with(pattern.clone())).status, Status::Crashed);
    assert!(names(test.path("")).is_empty());
    test.file("a.csv", "the next delivery");
    test.file("c.csv", "new");
    assert_eq!(test.run(tidy::with(pattern)).completed(), [a, b]);
    assert_eq!(names(test.path("")), ["a.csv", "c.csv"]);
}

#[test]
fn nothing_is_deleted_if_the_list_has_a_folder() {
    let mut test = Test::new();
    let files = [test.file("folder/a", ""), test.path("folder")].map(Location::from);
    assert!(test.run(delete_files::with(&files)).failed().contains("is a folder"));
    assert!(files[0].exists());
}

#[test]
fn a_move_survives_a_crash_at_any_point() {
    for point in [Point::BeforeCommit(1), Point::AfterCommit(1), Point::BeforeCommit(2)] {
        let mut test = Test::new();
        let (from, to) = (test.file("a.csv", "data"), test.path("done/2027"));
        test.crash::<move_file>(point);
        assert_eq!(test.run(move_file::with(&from, &to)).status, Status::Crashed);
        let has_moved = !from.exists();
        if has_moved {
            test.file("a.csv", "the next delivery");
        }
        assert_eq!(test.run(move_file::with(&from, &to)).completed(), to.join("a.csv"));
        assert_eq!(text(to.join("a.csv")), "data");
        assert_eq!(from.exists(), has_moved);
    }
}

#[test]
fn a_move_loses_no_file_and_does_not_pretend() {
    let mut test = Test::new();
    let (from, to) = (test.file("a", "new"), test.file("b", "old"));
    assert!(
        test.run(rename_file::with(&from, &to)).failed().contains("exists, with other content")
    );
    let missing = test.path("missing");
    assert!(test.run(rename_file::with(&missing, &to)).failed().contains("no such file"));
    test.run(move_file::with(&from, from.parent().unwrap())).completed();
    assert_eq!((text(&from), text(&to)), ("new".into(), "old".into()));

    test.file("b", "new");
    test.run(rename_file::with(&from, &to)).completed();
    assert_eq!(names(test.path("")), ["b"]);
}

#[test]
fn a_move_tells_apart_files_that_end_in_their_own_crc() {
    let mut test = Test::new();
    let (old, new) = (b"a\x43\xBE\xB7\xE8", b"b\xF9\xEF\xBE\x71");
    let (from, to) = (test.file("from", new), test.file("to", old));
    assert!(test.run(rename_file::with(&from, &to)).failed().contains("with other content"));
    assert_eq!(std::fs::read(to).unwrap(), old);
}

/// A link is copied, as a file on another file system is.
#[test]
fn a_move_by_copying_keeps_the_time_and_leaves_nothing_behind() {
    let mut test = Test::new();
    let (real, link, to) = (test.file("real", "data"), test.path("link"), test.path("done/link"));
    std::os::unix::fs::symlink("real", &link).unwrap();
    test.run(rename_file::with(&link, &to)).completed();
    assert_eq!(names(test.path("")), ["done/link", "real"]);
    let modified = |path: &Path| path.metadata().unwrap().modified().unwrap();
    assert_eq!((text(&to), modified(&to)), ("data".into(), modified(&real)));
}

#[test]
fn a_folder_given_as_a_parameter_is_a_folder_even_if_it_is_missing() {
    #[job]
    fn archive(file: PathBuf, done: PathBuf) -> JobResult<PathBuf> {
        let moved = move_file(&file, &done)?;
        Ok(moved)
    }

    let mut test = Test::new();
    let file = test.file("a.csv", "data");
    assert!(
        test.run(archive::with(file.clone(), test.path("b.csv")))
            .failed()
            .contains("`rename_file`")
    );
    test.run(archive::with(file, test.path("done/"))).completed();
    assert_eq!(names(test.path("")), ["done/a.csv"]);
}

#[test]
fn partitions_that_move_to_one_name_lose_no_file() {
    #[job]
    fn gather(files: Vec<PathBuf>, done: PathBuf) -> JobResult {
        partition(files, |file| move_file(file, &done))?;
        Ok(())
    }

    let mut test = Test::new();
    let files = Vec::from_iter((0..4).map(|n| test.file(&format!("{n}/a.csv"), n.to_string())));
    test.run(gather::with(files, test.path("done"))).failed();
    assert_eq!(names(test.path("")).iter().filter(|name| name.ends_with("a.csv")).count(), 4);
}

/// Each file holds its own name. A name that starts with `@` is a link.
fn archive(names: &[&str]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for name in names {
        if name.starts_with('@') {
            zip.add_symlink(name, "..", options).unwrap();
        } else {
            zip.start_file(name, options).unwrap();
            write!(zip, "content of {name}").unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn unzip_gives_the_files_also_after_a_crash() {
    let mut test = Test::new();
    let zip = test.file("in.zip", archive(&["b.csv", "a\\c.csv", "__MACOSX/._b.csv"]));
    let folder = test.path("out");
    test.crash::<unzip>(Point::BeforeCommit(1));
    assert_eq!(test.run(unzip::with(&zip, &folder)).status, Status::Crashed);
    let files = test.run(unzip::with(&zip, &folder)).completed();
    assert_eq!(files, [folder.join("a/c.csv"), folder.join("b.csv")]);
    assert_eq!(names(&folder), ["a/c.csv", "b.csv"]);
    assert_eq!(text(&files[1]), "content of b.csv");
}

#[test]
fn a_bad_archive_unpacks_nothing() {
    let mut corrupt = archive(&["a", "b"]);
    let content = corrupt.windows(12).position(|bytes| bytes == b"content of b").unwrap();
    corrupt[content] ^= 1;
    let cases = [
        (archive(&["a", "../b"]), "leads out of the folder"),
        (archive(&["a", "@b"]), "is a link"),
        (archive(&["a", "./a"]), "the same name"),
        (archive(&["a", "a/b"]), "the same name"),
        (archive(&["a", "b", "c"]), "the limit is 30"),
        (archive(&["a"])[..60].to_vec(), "not a whole zip archive"),
        (corrupt, "in.zip: b: "),
    ];
    for (bytes, expected) in cases {
        let mut test = Test::new();
        let (zip, folder) = (test.file("in.zip", bytes), test.path("out"));
        let error = test.run(unzip_up_to::with(&zip, &folder, 30)).failed();
        assert!(error.contains(expected), "{error}");
        fs::remove_file(zip).unwrap();
        assert!(names(test.path("")).iter().all(|name| name == "out/"));
    }
}
