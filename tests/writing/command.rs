//! Running another program.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use batch_core::ErrorKind;
use batch_core::prelude::*;
use batch_core::testing::Test;

use crate::support::{AGAIN, names, text, this_test_again};

#[test]
fn arguments_are_plain_text() {
    let mut test = Test::new();
    let out = test.path("out.txt");
    let program =
        Program::new("printf").args(["%s|", "a b", "*", "$HOME; echo `x`"]).stdout_to(&out);
    test.run(run_command::with(program)).completed();
    assert_eq!(text(out), "a b|*|$HOME; echo `x`|");
    assert_eq!(names(test.path("")), ["out.txt"]);
}

#[test]
fn a_failure_has_the_status_and_the_complaint_and_no_output() {
    let mut test = Test::new();
    let script = Program::new("sh").args(["-c", "echo half; echo $WHY >&2; exit 3"]);
    let error = test
        .run(run_command::with(script.env("WHY", "no luck").stdout_to(test.path("out"))))
        .failed();
    assert!(error.contains("`sh` failed (exit status: 3). It said: \"no luck\""), "{error}");
    assert!(names(test.path("")).is_empty());
    let missing = Program::new(test.path("missing"));
    assert!(test.run(run_command::with(missing)).failed().contains("cannot start"));
}

/// A program with a child. Both ignore SIGTERM, and hold the named pipe that is returned open.
fn stubborn(test: &Test) -> (Program, PathBuf) {
    let pipe = test.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let script =
        Program::new("sh").args(["-c", "trap '' TERM; exec >pipe; sleep 60 & echo up; wait"]);
    (script.current_dir(test.path("")), pipe)
}

/// Calls `end` once the program is up, and waits until no process holds the pipe.
fn assert_all_end(pipe: &Path, end: impl FnOnce()) {
    let mut pipe = BufReader::new(std::fs::File::open(pipe).unwrap());
    pipe.read_line(&mut String::new()).unwrap();
    let start = Instant::now();
    end();
    pipe.read_to_end(&mut Vec::new()).unwrap();
    assert!(start.elapsed() < Duration::from_secs(50), "the child slept to its end");
}

fn app() -> App {
    App::new().repository(Database::in_memory())
}

#[test]
fn a_time_out_ends_the_program_and_its_children() {
    let test = Test::new();
    let (program, pipe) = stubborn(&test);
    let running = app().start(run_command::with(program.timeout(Duration::from_secs(1))));
    assert_all_end(&pipe, || ());
    assert!(running.wait().err().unwrap().to_string().contains("`sh` was ended after 1s"));
}

#[test]
fn so_does_a_stop() {
    let test = Test::new();
    let (program, pipe) = stubborn(&test);
    let running = app().start(run_command::with(program));
    assert_all_end(&pipe, || running.stop());
    assert_eq!(running.wait().err().unwrap().kind(), ErrorKind::Stopped);
}

#[test]
fn so_does_a_sigkill_of_the_job() {
    if let Ok(program) = std::env::var(AGAIN) {
        app().launch(run_command::with(serde_json::from_str(&program).unwrap())).unwrap();
    } else {
        let test = Test::new();
        let (program, pipe) = stubborn(&test);
        let mut job = this_test_again("");
        job.env(AGAIN, serde_json::to_string(&program).unwrap()).env("TMPDIR", test.path(""));
        let mut job = job.stdout(Stdio::null()).spawn().unwrap();
        assert_all_end(&pipe, || job.kill().unwrap());
        job.wait().unwrap();
    }
}
