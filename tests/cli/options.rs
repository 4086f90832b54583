//! The global options, their variables, and the two output streams.

use std::process::Stdio;

use batch_tests::process::Process;
use batch_tests::program::Pairing;
use serde_json::Value;

use crate::{IMPORT, LENIENT_IMPORT, bare, examples};

#[test]
fn creating_a_repository_is_announced_once_with_its_full_path() {
    let program = bare(Pairing::OneSqlite);
    let announcement = format!("creating the repository {}", program.path("batch.db").display());
    program.run("run hello").exits(0).logs(&announcement);
    assert!(!program.run("run hello").exits(0).stderr.contains("creating"));
    assert_eq!(program.list(""), ["batch.db"]);
}

#[test]
fn options_go_before_between_or_after() {
    let program = bare(Pairing::OneSqlite);
    let options = "--json --repository jobs.db --database data.db";
    let launches = ["{} run hello", "run {} hello", "run hello {}"];
    for (launch, id) in launches.into_iter().zip(1..) {
        assert_eq!(program.run(&launch.replace("{}", options)).exits(0).json()["id"], id);
    }
    for command in ["jobs", "graph hello", "history", "show 1", "skips 1", "prune"] {
        let before = program.run(&format!("{options} {command}")).exits(0).json();
        assert_eq!(program.run(&format!("{command} {options}")).exits(0).json(), before);
    }
    assert_eq!(program.list(""), ["data.db", "jobs.db"]);
}

#[test]
fn an_option_overrides_its_variable() {
    let mut program = bare(Pairing::OneSqlite);
    (program.repository, program.database) = (Some("a.db".into()), Some("b.db".into()));
    program.run("--repository c.db run hello --database sqlite:d.db").exits(0);
    assert_eq!(program.list(""), ["c.db", "d.db"]);
    program.run("run hello").exits(0);
    assert_eq!(program.list(""), ["a.db", "b.db", "c.db", "d.db"]);
}

#[test]
fn an_empty_variable_is_not_taken_for_the_default() {
    let mut program = bare(Pairing::OneSqlite);
    program.repository = Some(String::new());
    program.run("run hello").exits(2).logs("is empty");
    assert_eq!(program.list(""), [""; 0]);
}

#[test]
fn a_file_that_is_no_database_is_named_and_left_alone() {
    let program = examples(Pairing::OneSqlite);
    let before = (program.list(""), program.read("orders.csv"));
    for command in ["run hello --repository", "history --repository", "run hello --database"] {
        let refused = program.run(&format!("{command} orders.csv")).exits(1);
        refused.logs("orders.csv is not an SQLite database");
    }
    program.run("run hello --repository missing/batch.db").exits(1).logs("folder does not exist");
    assert_eq!((program.list(""), program.read("orders.csv")), before);
}

#[test]
fn a_repository_of_a_newer_release_is_refused() {
    let program = bare(Pairing::OneSqlite);
    program.run("run hello").exits(0);
    program.execute("UPDATE _batch_schema SET version = 1000");
    program.run("run hello").exits(1).logs("newer release");
    program.run("history").exits(1).logs("newer release");
}

#[test]
fn quiet_keeps_results_and_errors() {
    let program = examples(Pairing::OneSqlite);
    assert!(
        !program
            .run(&format!("{IMPORT} --quiet"))
            .exits(1)
            .logs("has no @")
            .stderr
            .contains("INFO")
    );
    let quiet = program.run(&format!("--quiet {LENIENT_IMPORT}")).exits(0).prints("COMPLETED");
    assert_eq!(quiet.stderr, "");
}

#[test]
fn a_json_log_has_one_object_a_line_and_names_job_and_step() {
    let program = examples(Pairing::OneSqlite);
    let by_option = program.run(&format!("{IMPORT} --log-format json"));
    let by_variable =
        Process::start(program.command(IMPORT).env("BATCH_LOG_FORMAT", "json")).wait();
    for ended in [by_option.exits(1), by_variable.exits(1)] {
        let lines: Vec<Value> =
            ended.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(lines.last().unwrap()["level"], "ERROR");
        let spans = &lines.iter().find(|line| line["level"] == "WARN").unwrap()["spans"];
        assert_eq!([&spans[0]["job"], &spans[1]["step"]], ["import-orders", "load"]);
    }
}

#[test]
fn a_reader_that_has_gone_changes_no_exit_status() {
    let program = examples(Pairing::OneSqlite);
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for (command, status) in [
        (IMPORT, 1),
        (LENIENT_IMPORT, 0),
        (&format!("{IMPORT} --json"), 4),
        ("--help", 0),
        ("jobs", 0),
        ("history --json", 0),
        ("skips 2", 0),
        ("skips 2 --json", 0),
        ("skips 2 --raw", 0),
    ] {
        let ended = program.command(command).stdout(closed()).stderr(closed()).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_fails_a_listing_but_not_a_job() {
    let program = examples(Pairing::OneSqlite);
    for (command, status) in [
        (LENIENT_IMPORT, 0),
        (&format!("{IMPORT} --json"), 4),
        (&format!("{IMPORT} --json --ok-if-complete"), 0),
        ("skips 1 --raw", 1),
    ] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let ended = program.command(command).stdout(full).output().unwrap();
        assert_eq!(ended.status.code(), Some(status), "{command}");
        assert!(String::from_utf8_lossy(&ended.stderr).contains("No space left"), "{command}");
    }
}
