//! Outputs that are lost, damaged, or aimed at by two runs.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use batch_tests::for_pairings;
use batch_tests::program::{Pairing, Program};

use crate::{fixture, held_at, kill_at, release};

for_pairings!([OneSqlite, TwoSqlite, OnePostgres, SqliteAndPostgres]:
    no_input_is_deleted_once_its_output_is_lost,
);

const COPY: &str = "run copy-and-delete --input a.txt --output out/ids.txt";

fn with_input(pairing: Pairing) -> (Program, String) {
    let (program, ids) =
        (fixture(pairing), String::from_iter((1..=2000).map(|id| format!("{id}\n"))));
    program.write("a.txt", &ids);
    (program, ids)
}

fn lose_output(program: &Program) {
    fs::remove_dir_all(program.path("out")).unwrap();
}

fn no_input_is_deleted_once_its_output_is_lost(pairing: Pairing) {
    let after_a_failure = |program: &Program| {
        program.write("published.fail", "");
        program.run(COPY).exits(1);
        program.remove("published.fail");
        lose_output(program);
    };
    let after_a_crash = |program: &Program| {
        kill_at(program, "published", COPY);
        lose_output(program);
    };
    let during_the_run = |program: &Program| {
        let job = held_at(program, "published", COPY);
        lose_output(program);
        release(program, "published");
        job.wait().exits(1).logs("nothing is deleted");
    };
    for lose in [&after_a_failure as &dyn Fn(&Program), &after_a_crash, &during_the_run] {
        let (program, ids) = with_input(pairing);
        lose(&program);
        program.run(COPY).exits(1).logs("out/ids.txt is gone").logs("restart 2 --rerun copy-ids");
        assert_eq!(program.read("a.txt"), ids);
        program.run("restart 2 --rerun copy-ids").exits(0);
        assert_eq!((program.read("out/ids.txt"), program.path("a.txt").exists()), (ids, false));
    }
}

#[test]
fn an_output_that_the_job_removed_itself_is_not_missed() {
    let tidy = "run copy-and-tidy --input a.txt";
    for interruption in ["none", "failure", "crash"] {
        let (program, _) = with_input(Pairing::OneSqlite);
        if interruption == "failure" {
            program.write("removed.fail", "");
            program.run(tidy).exits(1);
            program.remove("removed.fail");
        } else if interruption == "crash" {
            kill_at(&program, "removed", tidy);
        }
        program.run(tidy).exits(0);
        assert!(!program.path("a.txt").exists());
    }
}

#[test]
fn a_byte_that_changes_in_unfinished_output_fails_the_step() {
    let lines = String::from_iter((1..=20_000).map(|id| format!("{id:<999}\n")));
    // Only the start of a large file is read back if nobody has opened it since.
    for (line, byte) in [(1001, 0), (19_001, 0), (19_001, 18_000_000)] {
        let (program, point) = (fixture(Pairing::OneSqlite), format!("process-{line}"));
        program.write("a.txt", &lines);
        let job = held_at(&program, &point, "run duplicate --input a.txt");
        let hidden = program.path(&format!("out/{}/1/files/lines.txt", program.list("out")[0]));
        File::options().write(true).open(hidden).unwrap().write_at(b"7", byte).unwrap();
        release(&program, &point);
        job.wait().exits(1).logs("lines.txt, was changed");
        assert!(!program.path("out/lines.txt").exists());
    }
}

#[test]
fn a_large_output_that_nobody_touches_is_published_also_after_a_crash() {
    let lines = String::from_iter((1..=20_000).map(|id| format!("{id:<999}\n")));
    for crashes in [false, true] {
        let program = fixture(Pairing::OneSqlite);
        program.write("a.txt", &lines);
        if crashes {
            kill_at(&program, "process-19001", "run duplicate --input a.txt");
        }
        program.run("run duplicate --input a.txt").exits(0);
        assert!(program.read("out/lines.txt") == lines);
    }
}

#[test]
fn a_step_whose_processor_has_effects_does_not_start_over_unasked() {
    let (program, _) = with_input(Pairing::OneSqlite);
    kill_at(&program, "process-1001", COPY);
    lose_output(&program);
    program.run(COPY).exits(1).logs("was deleted").logs("--rerun copy-ids");
}

#[test]
fn of_two_running_instances_the_later_to_publish_fails() {
    let rival = "run copy-and-delete --input b.txt --output out/ids.txt";

    let (program, _) = with_input(Pairing::OneSqlite);
    program.write("b.txt", "77\n");
    // With a repository of its own, as on another machine.
    let first = held_at(&program, "process-1001", COPY);
    program.run(&format!("--repository other.db {rival}")).exits(0);
    release(&program, "process-1001");
    first.wait().exits(1).logs("has been written by something else since this step began");
    assert_eq!(
        (program.read("out/ids.txt"), program.path("a.txt").exists()),
        ("77\n".into(), true)
    );

    let (program, ids) = with_input(Pairing::OneSqlite);
    program.write("b.txt", "77\n");
    let first = held_at(&program, "published", COPY);
    program.run(rival).exits(1).logs("execution 1, which is still running");
    assert_eq!(program.read("out/ids.txt"), ids);
    release(&program, "published");
    first.wait().exits(0);
    program.run(rival).exits(0);
    assert_eq!(program.read("out/ids.txt"), "77\n");
}
