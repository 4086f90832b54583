//! Files that a job's own readers, writers and tasklets handle.

use std::fs::File;
use std::io::Write;

use batch_tests::for_pairings;
use batch_tests::program::Pairing;

use crate::changed_inputs::{deliver, long_lines};
use crate::{fixture, held_at, in_table, kill_at, release};

for_pairings!([OneSqlite, TwoSqlite, SqliteAndPostgres]:
    a_reader_with_state_does_not_resume_in_another_version,
    a_file_that_a_tasklet_has_loaded_counts_as_read,
);

fn load(by: &str) -> String {
    format!("run load-own --input a.txt --deletes --by {by}")
}

#[test]
fn a_file_that_is_cut_short_under_a_reader_function_fails_the_step() {
    for by in ["iterator", "state"] {
        let program = fixture(Pairing::OneSqlite);
        program.write("a.txt", long_lines(1..=3000));
        let job = held_at(&program, "process-2", &load(by));
        File::options()
            .write(true)
            .open(program.path("a.txt"))
            .unwrap()
            .set_len(2_000_001)
            .unwrap();
        release(&program, "process-2");
        job.wait().exits(1).logs("a.txt").logs("changed while it was being read");
        let ids = in_table(&program);
        assert!(ids.iter().copied().eq(1..=ids.len() as u32), "{ids:?}");
    }
}

#[test]
fn a_reader_with_state_does_not_mix_two_deliveries() {
    let program = fixture(Pairing::OneSqlite);
    program.write("a.txt", "1\n2\n3\n");
    let job = held_at(&program, "process-2", &load("state"));
    deliver(&program, "a.txt", "5\n6\n7\n");
    release(&program, "process-2");
    job.wait().exits(1).logs("changed while it was being read");
    assert!([1, 2].starts_with(&in_table(&program)));
}

fn a_reader_with_state_does_not_resume_in_another_version(pairing: Pairing) {
    let program = fixture(pairing);
    program.write("a.txt", "1\n2\n3\n");
    program.write("process-3.fail", "");
    program.run(&load("state")).exits(1);
    deliver(&program, "a.txt", "1\n2\n3\n");
    program.run(&load("state")).exits(1).logs("process-3 failed");
    deliver(&program, "a.txt", "5\n6\n7\n");
    for _ in 0..2 {
        program.run(&load("state")).exits(1).logs("a.txt has changed since");
    }
    program.run("restart 4 --accept-changes").exits(0).logs("a.txt was not deleted");
    assert_eq!(in_table(&program), [1, 2, 7]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_reader_function_is_not_given_a_stalled_upload() {
    let program = fixture(Pairing::OneSqlite);
    let mut upload = File::create(program.path("a.txt")).unwrap();
    upload.write_all(b"1\n123").unwrap();
    program.run(&load("iterator")).exits(1).logs("has the file open for writing");
    assert!(in_table(&program).is_empty());
}

#[test]
fn the_input_of_a_reader_function_is_not_replaced() {
    let program = fixture(Pairing::OneSqlite);
    program.write("a.txt", "1 one\n");
    program.run("run copy-own --input a.txt --output a.txt").exits(1).logs("in_place");
    assert_eq!(program.read("a.txt"), "1 one\n");
}

fn a_file_that_a_tasklet_has_loaded_counts_as_read(pairing: Pairing) {
    let (program, command) = (fixture(pairing), "run load-own --input a.txt --by tasklet");
    program.write("a.txt", "1\n");
    kill_at(&program, "loaded", command);
    deliver(&program, "a.txt", "2\n");
    program.run(command).exits(1).logs("a.txt has other content than when step `load-by-tasklet`");
    deliver(&program, "a.txt", "1\n");
    program.run(command).exits(0);
    for _before_and_after_pruning in 0..2 {
        deliver(&program, "a.txt", "1\n");
        program.run(command).exits(4);
        deliver(&program, "a.txt", "2\n");
        program.run(command).exits(1).logs("content differs");
        program.run("prune --older-than 0").exits(0);
    }
    assert_eq!(in_table(&program), [1]);
}

#[test]
fn a_file_delivered_again_while_a_tasklet_loads_it_is_not_deleted() {
    let program = fixture(Pairing::OneSqlite);
    program.write("a.txt", "1\n");
    let job = held_at(&program, "process-1", &load("tasklet"));
    deliver(&program, "a.txt", "2\n");
    release(&program, "process-1");
    job.wait().exits(0).logs("a.txt was not deleted");
    assert_eq!((in_table(&program), program.read("a.txt")), (vec![1], "2\n".into()));
}

#[test]
fn what_the_job_wrote_itself_is_moved_however_often_it_has_restarted() {
    let (program, command) = (fixture(Pairing::OneSqlite), "run send-own --output ids");
    program.write("a.txt", "1\n2\n3\n");
    for point in ["process-2.fail", "exported.fail"] {
        program.write(point, "");
        program.run(command).exits(1);
        program.remove(point);
    }
    program.run(command).exits(0);
    assert_eq!(program.read("outbox/ids"), "1\n2\n3\n");
    assert_eq!(program.read("outbox/summary"), "done");
}

#[test]
fn a_reader_function_may_take_the_path_of_a_file_that_is_not_there() {
    let program = fixture(Pairing::OneSqlite);
    program.run(&load("iterator")).exits(1).logs("reader `own_lines`").logs("No such file");
}
