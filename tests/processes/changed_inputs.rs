//! Inputs that are delivered again, cut short, overwritten or still on their way.

use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeInclusive;
use std::time::Duration;

use batch_tests::for_pairings;
use batch_tests::program::{Pairing, Program};

use crate::{fixture, held_at, in_table, release};

for_pairings!([OneSqlite, TwoSqlite, OnePostgres, SqliteAndPostgres]:
    a_file_delivered_again_between_runs_is_refused_and_never_deleted,
    a_completed_instance_does_not_pass_for_one_with_other_content,
);

const LOAD: &str = "run load-one --input a.txt";

/// 20,000 of these are more than a reader takes in ahead of the writer.
pub fn long_lines(ids: RangeInclusive<u32>) -> String {
    ids.map(|id| format!("{id:<999}\n")).collect()
}

fn with_inbox(pairing: Pairing) -> Program {
    let program = fixture(pairing);
    fs::create_dir(program.path("in")).unwrap();
    program.write("in/a", "1\n2\n");
    program.write("in/b", "3\n4\n");
    program
}

pub fn deliver(program: &Program, name: &str, content: &str) {
    program.write("upload", content);
    fs::rename(program.path("upload"), program.path(name)).unwrap();
}

fn inboxes() -> impl Iterator<Item = String> {
    let each = ["delete", "move", "delete --own-reader", "move --own-reader"];
    each.into_iter().map(|then| format!("run inbox --then {then}"))
}

fn a_file_delivered_again_between_runs_is_refused_and_never_deleted(pairing: Pairing) {
    for command in inboxes() {
        let program = with_inbox(pairing);
        program.write("process-3.fail", "");
        program.run(&command).exits(1);
        program.remove("process-3.fail");
        deliver(&program, "in/a", "5\n6\n");
        for _ in 0..2 {
            program.run(&command).exits(1).logs("in/a has other content than when step");
            assert_eq!((in_table(&program), program.list("in").len()), (vec![1, 2], 2));
        }
        program.run("restart 3 --accept-changes").exits(0).logs("in/a was not ");
        assert_eq!((in_table(&program), program.list("in")), (vec![1, 2, 3, 4], vec!["a".into()]));
    }
}

#[test]
fn the_advised_rerun_reads_the_new_delivery_and_then_deletes_it() {
    let program = with_inbox(Pairing::OneSqlite);
    program.write("loaded.fail", "");
    program.run("run inbox --then delete").exits(1);
    program.remove("loaded.fail");
    deliver(&program, "in/a", "5\n6\n");
    let step = format!("load-file[{}]", program.path("in/a").display());
    program.run("run inbox --then delete").exits(1).logs(&format!("--rerun '{step}'"));
    program.run(&format!("restart 2 --rerun {step}")).exits(0);
    assert_eq!((in_table(&program), program.list("in").len()), (vec![1, 2, 3, 4, 5, 6], 0));
}

#[test]
fn a_file_delivered_again_during_the_run_stays() {
    for command in inboxes() {
        for point in ["process-1", "process-3", "loaded"] {
            let program = with_inbox(Pairing::OneSqlite);
            let job = held_at(&program, point, &command);
            deliver(&program, "in/a", "5\n6\n");
            release(&program, point);
            job.wait().exits(0).logs("in/a was not ");
            assert_eq!(in_table(&program), [1, 2, 3, 4]);
            assert_eq!((program.list("in").len(), program.read("in/a")), (1, "5\n6\n".into()));
            program.run("show 1").exits(0).prints("in/a was not ");
        }
    }
}

#[test]
fn the_same_content_delivered_again_is_no_change() {
    for command in inboxes() {
        let program = with_inbox(Pairing::OneSqlite);
        program.write("loaded.fail", "");
        program.run(&command).exits(1);
        program.remove("loaded.fail");
        deliver(&program, "in/a", "1\n2\n");
        program.run(&command).exits(0);
        assert_eq!((in_table(&program), program.list("in").len()), (vec![1, 2, 3, 4], 0));
    }
}

#[test]
fn a_mended_file_is_read_and_deleted() {
    for command in inboxes() {
        let program = with_inbox(Pairing::OneSqlite);
        program.write("in/b", "3\nfour\n");
        program.run(&command).exits(1);
        program.write("in/b", "3\n4\n");
        program.run(&command).exits(0);
        assert_eq!((in_table(&program), program.list("in").len()), (vec![1, 2, 3, 4], 0));
    }
}

#[test]
fn a_file_that_changes_while_it_is_read_commits_nothing_new() {
    let cut_short = |file: &mut File| file.set_len(15_000_500).unwrap();
    let overwrite =
        |file: &mut File| file.write_all(long_lines(30_001..=50_000).as_bytes()).unwrap();
    let keep_the_time = |file: &mut File| {
        let time = file.metadata().unwrap().modified().unwrap();
        overwrite(file);
        file.set_modified(time).unwrap();
    };
    for change in [&cut_short as &dyn Fn(&mut File), &overwrite, &keep_the_time] {
        let program = fixture(Pairing::OneSqlite);
        program.write("a.txt", long_lines(1..=20_000));
        let job = held_at(&program, "process-1001", LOAD);
        change(&mut File::options().write(true).open(program.path("a.txt")).unwrap());
        release(&program, "process-1001");
        job.wait().exits(1).logs("a.txt, line").logs("changed while it was being read");
        let ids = in_table(&program);
        assert!(ids.len() < 15_000 && ids.iter().copied().eq(1..=ids.len() as u32));
    }
}

#[test]
fn a_file_that_is_renamed_while_it_is_read_is_read_whole() {
    let program = fixture(Pairing::OneSqlite);
    program.write("a.txt", long_lines(1..=20_000));
    let job = held_at(&program, "process-1001", LOAD);
    deliver(&program, "a.txt", "7\n");
    release(&program, "process-1001");
    job.wait().exits(0).logs("a.txt now has content that this job has not read");
    assert!(in_table(&program).into_iter().eq(1..=20_000));
}

#[test]
#[cfg(target_os = "linux")]
fn an_upload_that_has_stalled_gives_no_torn_record() {
    let program = fixture(Pairing::OneSqlite);
    let mut upload = File::create(program.path("a.txt")).unwrap();
    upload.write_all(b"1\n123").unwrap();
    program.run(LOAD).exits(1).logs("has the file open for writing");
    upload.write_all(b"4567\n").unwrap();
    drop(upload);
    program.run(LOAD).exits(0);
    assert_eq!(in_table(&program), [1, 1_234_567]);
}

#[test]
fn an_upload_that_opens_the_file_for_each_piece_gives_no_torn_record() {
    let program = fixture(Pairing::OneSqlite);
    let append = |piece: &str| {
        let file = File::options().create(true).append(true).open(program.path("a.txt"));
        file.unwrap().write_all(piece.as_bytes()).unwrap();
    };
    append("1234");
    let (mut job, mut lines) = (program.start(LOAD), 1);
    while job.is_running() {
        append("567\n1234");
        lines += 1;
        std::thread::sleep(Duration::from_millis(100));
    }
    job.wait().exits(1).logs("changed while it was being read");
    append("567\n");
    program.run(LOAD).exits(0);
    assert_eq!(in_table(&program), vec![1_234_567; lines]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_open_for_writing_is_not_deleted() {
    let program = with_inbox(Pairing::OneSqlite);
    let _upload = File::options().append(true).open(program.path("in/a")).unwrap();
    program.run("run sweep --pattern in/*").exits(0).logs("has it open for writing");
    assert_eq!(program.list("in"), ["a"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_opened_after_it_was_read_is_not_deleted_before_the_first_write() {
    let program = with_inbox(Pairing::OneSqlite);
    let job = held_at(&program, "loaded", "run inbox --then delete");
    let mut upload = File::options().append(true).open(program.path("in/b")).unwrap();
    release(&program, "loaded");
    job.wait().exits(0).logs("in/b was not deleted: process");
    upload.write_all(b"5\n").unwrap();
    assert_eq!((program.list("in"), program.read("in/b")), (vec!["b".into()], "3\n4\n5\n".into()));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "makes 100,000 files"]
fn deleting_very_many_files_takes_little_memory() {
    let program = with_inbox(Pairing::OneSqlite);
    for number in 0..100_000 {
        File::create(program.path(&format!("in/orders-of-shop-{number}.csv"))).unwrap();
    }
    let job = held_at(&program, "swept", "run sweep --pattern in/*");
    let peak = job.peak_megabytes();
    assert!(peak < 128 && program.list("in").is_empty(), "{peak} MB");
}

fn a_completed_instance_does_not_pass_for_one_with_other_content(pairing: Pairing) {
    let program = fixture(pairing);
    program.write("a.txt", "1\n");
    program.run(LOAD).exits(0);
    for _before_and_after_pruning in 0..2 {
        deliver(&program, "a.txt", "1\n");
        program.run(LOAD).exits(4);
        deliver(&program, "a.txt", "2\n");
        for command in [LOAD, &format!("{LOAD} --ok-if-complete")] {
            program.run(command).exits(1).logs("a.txt").logs("content differs");
        }
        program.run("prune --older-than 0").exits(0);
    }
    program.remove("a.txt");
    program.run(LOAD).exits(4);
    assert_eq!(in_table(&program), [1]);
}

#[test]
fn every_spelling_of_a_path_is_one_instance() {
    let program = with_inbox(Pairing::OneSqlite);
    std::os::unix::fs::symlink("in", program.path("folder")).unwrap();
    std::os::unix::fs::symlink("in/a", program.path("file")).unwrap();
    program.write("a", "");
    let load = |path: &str| program.run(&format!("run load-one --input {path}"));
    program.write("in/a", long_lines(1..=1500));
    program.write("process-1001.fail", "");
    load("folder/a").exits(1);
    program.remove("process-1001.fail");
    load("in/../in/a").exits(0);
    for path in ["in/a", "file", "folder/a", "folder/../in/a"] {
        load(path).exits(4);
    }
    assert!(in_table(&program).into_iter().eq(1..=1500));
}

#[test]
fn a_link_that_leads_to_another_file_is_other_content() {
    let program = with_inbox(Pairing::OneSqlite);
    let load = |path: &str| program.run(&format!("run load-one --input {path}"));
    std::os::unix::fs::symlink("in/a", program.path("latest")).unwrap();
    load("latest").exits(0);
    program.remove("latest");
    std::os::unix::fs::symlink("in/b", program.path("latest")).unwrap();
    load("latest").exits(1).logs("content differs");
    load("latest --new").exits(0);
    load("in/a").exits(4);
    load("in/b").exits(4);
    assert_eq!(in_table(&program), [1, 2, 3, 4]);
}

#[test]
fn a_link_is_deleted_after_its_file() {
    let program = with_inbox(Pairing::OneSqlite);
    std::os::unix::fs::symlink("a", program.path("in/link")).unwrap();
    program.run("run sweep --pattern in/*").exits(0);
    assert!(program.list("in").is_empty());
}
