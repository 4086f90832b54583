//! SIGKILL at chosen items, and at random moments of a step that commits every chunk.

use batch_tests::for_pairings;
use batch_tests::program::{Pairing, Program, counts};
use batch_tests::soak::soak;

use crate::*;

for_pairings!(all: the_same_command_resumes);
for_pairings!([OneSqlite, OnePostgres]: a_frozen_owner_keeps_its_instance);
for_pairings!([OneSqlite, TwoSqlite, TwoPostgres]: dying_while_a_chunk_is_narrowed_down, soak_a_table_and_a_file);

fn the_same_command_resumes(pairing: Pairing) {
    let program = fixture(pairing);
    kill_at(&program, "write-5", BOTH);
    assert_eq!(in_table(&program), [1, 2, 3]);
    assert!(!program.path("out/ids.jsonl").exists());
    assert_eq!(counts(&program.json(BOTH)), [10, 10, 0, 0]);
    assert_filled(&program, BOTH);
    assert_eq!(program.statuses(), ["CRASHED", "COMPLETED"]);
    assert!(!program.list("").iter().any(|name| name.contains("-lock-")));
}

fn a_frozen_owner_keeps_its_instance(pairing: Pairing) {
    let program = fixture(pairing);
    let mut owner = held_at(&program, "write-5", TABLE);
    owner.freeze();
    program.run(TABLE).exits(5).logs("already running").logs("execution 1");
    assert_eq!(program.statuses(), ["RUNNING"]);

    owner.kill();
    release(&program, "write-5");
    assert_eq!(program.statuses(), ["CRASHED"]);
    assert_eq!(counts(&program.json("history --status crashed")[0]), [3, 3, 0, 0]);
    program.run("stop 1").exits(1).logs("CRASHED");
    program.run(TABLE).exits(0);
    assert_filled(&program, TABLE);
}

fn dying_while_a_chunk_is_narrowed_down(pairing: Pairing) {
    let program = fixture(pairing);
    let command = format!("{BOTH} --last 16 --chunk 8");
    program.write("write-10.fail", "");
    program.write("write-15.fail", "");
    // By then 9, 11 and 12 are written and 10 is skipped, all uncommitted.
    kill_at(&program, "written-13-14", &command);
    assert_eq!(in_table(&program).len(), 8);

    assert_eq!(counts(&program.json(&command)), [16, 14, 0, 2]);
    let expected: Vec<_> = (1..=16).filter(|id| ![10, 15].contains(id)).collect();
    assert_eq!((in_table(&program), in_file(&program)), (expected.clone(), expected));
    assert_eq!(program.json("skips 2").as_array().unwrap().len(), 2);
}

fn soak_a_table_and_a_file(pairing: Pairing) {
    let outcome = |program: &Program| (in_table(program), in_file(program));
    let is_absent_or_whole = |program: &Program, (_, whole): &(_, Vec<u32>)| {
        let text = std::fs::read_to_string(program.path("out/ids.jsonl"));
        assert!(text.ok().is_none_or(|text| text.lines().count() == whole.len()));
    };
    let command = format!("{BOTH} --last 150");
    let (_, (table, file)) = soak(&command, || fixture(pairing), outcome, is_absent_or_whole);
    assert!(table == file && table.into_iter().eq(1..=150));
}
