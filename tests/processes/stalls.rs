//! Input that is slow to come, or never comes.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use batch_tests::process::Signal;
use batch_tests::program::Pairing;

use crate::*;

const CSV: &str = "run stream --from csv";
const LINES: &str = "run stream --from lines";
const FUNCTION: &str = "run stream --from function";

fn with_fifo() -> Program {
    let program = fixture(Pairing::TwoSqlite);
    program.execute("CREATE TABLE ids (id BIGINT)");
    assert!(Command::new("mkfifo").arg(program.path("in")).status().unwrap().success());
    program
}

/// The FIFO stays open for as long as the result is kept.
fn feed(program: &Program, header: &str, last: u32) -> File {
    let mut fifo = File::options().write(true).open(program.path("in")).unwrap();
    let ids: String = (1..=last).map(|id| format!("{id}\n")).collect();
    fifo.write_all(format!("{header}{ids}").as_bytes()).unwrap();
    fifo
}

fn wait_for_rows(program: &Program, job: &mut Process, rows: usize) {
    job.wait_for("the whole chunks commit", || in_table(program).len() == rows);
}

#[test]
fn a_failed_write_is_reported_while_the_fifo_stays_open() {
    let program = with_fifo();
    program.write("write-15.fail", "");
    let job = program.start(LINES);
    let _open = feed(&program, "", 25);
    job.wait().exits(1).logs("write-15 failed");
    assert_eq!(in_table(&program).len(), 10);
}

#[test]
fn a_failed_write_frees_the_database_while_a_users_reader_is_stuck() {
    let program = with_fifo();
    program.write("write-15.hold", "");
    program.write("write-15.fail", "");
    let mut job = held_at(&program, "read-25", FUNCTION);
    wait_at(&program, "write-15", &mut job);
    release(&program, "write-15");
    job.wait_for_log("write-15 failed");
    program.execute("INSERT INTO ids VALUES (0)");
    release(&program, "read-25");
    job.wait().exits(1);
    assert_eq!(in_table(&program), Vec::from_iter(0..=10));
}

#[test]
fn whole_chunks_commit_while_a_pipe_is_silent() {
    for (command, header) in [(CSV, "id\n"), (LINES, "")] {
        let program = with_fifo();
        let mut job = program.start(command);
        let open = feed(&program, header, 995);
        wait_for_rows(&program, &mut job, 990);
        drop(open);
        job.wait().exits(0);
        assert_eq!(in_table(&program), Vec::from_iter(1..=995));
    }
}

#[test]
fn a_record_that_comes_in_two_goes_commits_without_waiting_for_more() {
    let program = with_fifo();
    let mut job = program.start(LINES);
    let mut open = feed(&program, "", 19);
    open.write_all(b"          2").unwrap();
    wait_for_rows(&program, &mut job, 10);
    open.write_all(b"0\n").unwrap();
    wait_for_rows(&program, &mut job, 20);
}

#[test]
fn whole_chunks_commit_while_a_users_reader_is_stuck() {
    let program = with_fifo();
    let mut job = held_at(&program, "read-995", FUNCTION);
    wait_for_rows(&program, &mut job, 990);
}

#[test]
fn a_signal_ends_the_wait_for_a_fifos_writer() {
    let program = with_fifo();
    let mut job = program.start(LINES);
    job.wait_for_log("step load-lines starts");
    job.signal(Signal::TERM);
    job.wait().exits(3).prints("STOPPED");
}

#[test]
fn a_signal_ends_the_wait_for_more_input_and_the_same_input_resumes() {
    let program = with_fifo();
    let mut job = program.start(LINES);
    let open = feed(&program, "", 25);
    wait_for_rows(&program, &mut job, 20);
    job.signal(Signal::TERM);
    job.wait().exits(3).prints("STOPPED");
    drop(open);

    let job = program.start(LINES);
    feed(&program, "", 45);
    job.wait().exits(0);
    assert_eq!(in_table(&program), Vec::from_iter(1..=45));
}

#[test]
fn a_stop_ends_the_wait_for_standard_input() {
    let program = with_fifo();
    let from_fifo = ["sh", "-c", r#"exec "$0" "$@" < in"#];
    let command = format!("{LINES} --input /dev/stdin");
    let mut job = Process::start(&mut program.command_under(&from_fifo, &command));
    let _open = feed(&program, "", 25);
    wait_for_rows(&program, &mut job, 20);
    program.run("stop 1").exits(0);
    job.wait().exits(3);
}

#[test]
fn standard_input_is_read_to_its_end_after_its_writer_has_gone() {
    for (last, rows) in [("25", 25), ("0", 0)] {
        let program = with_fifo();
        let script = format!(r#"seq 1 {last} | "$0" "$@""#);
        let command = format!("{LINES} --input /dev/stdin");
        Process::start(&mut program.command_under(&["sh", "-c", &script], &command))
            .wait()
            .exits(0);
        assert_eq!(in_table(&program).len(), rows);
    }
}

#[test]
fn a_signal_ends_a_program_that_ignores_it() {
    let program = fixture(Pairing::OneSqlite);
    let mut job = program.start("run stubborn");
    job.wait_for_log("begun\n");
    job.signal(Signal::TERM);
    job.wait().exits(3).prints("STOPPED");
}
