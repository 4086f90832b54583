//! SIGKILL at random moments, for connectors that are written on the public API alone.
//!
//! This is a suite of its own, since it runs the fixture and not the examples.
#![cfg(unix)]

use std::collections::BTreeMap;

use batch_tests::flat_store::FlatStore;
use batch_tests::program::{Pairing, Program};
use batch_tests::soak::soak;

const ROWS: u64 = 3000;

fn store(program: &Program) -> FlatStore {
    FlatStore::new(program.path("flat"))
}

/// Converts two files in the flat store, and returns all that is then in it.
fn soak_conversion(options: &str) -> BTreeMap<String, Vec<u8>> {
    let prepare = || {
        let program = Program::new(env!("CARGO_BIN_EXE_batch-fixture"), Pairing::OneSqlite);
        for name in ["a", "b"] {
            let rows = String::from_iter((0..ROWS).map(|id| format!("{id},{name} {id:0400}\n")));
            store(&program).put(&format!("s/in/{name}.csv"), format!("id,note\n{rows}"));
        }
        program
    };
    let objects = |program: &Program| -> BTreeMap<_, _> {
        let store = store(program);
        store.keys().into_iter().map(|key| (key.clone(), store.get(&key).unwrap())).collect()
    };
    let is_absent_or_whole = |program: &Program, whole: &BTreeMap<String, Vec<u8>>| {
        for (key, content) in objects(program) {
            let is_output = !key.starts_with("s/in/") && !key.contains(".batch-tmp");
            assert!(!is_output || whole.get(&key) == Some(&content), "{key} is partial");
        }
    };
    let command =
        format!("run convert-all --pattern flat://s/in/*.csv --output flat://s/out {options}");
    let (counts, objects) = soak(&command, prepare, objects, is_absent_or_whole);
    assert_eq!(counts, [2 * ROWS, 2 * ROWS, 0, 0]);
    objects
}

#[test]
fn a_conversion_in_a_store_that_moves_its_inputs() {
    let objects = soak_conversion("--extension csv --done flat://s/done");
    assert!(objects.keys().eq(["s/done/a.csv", "s/done/b.csv", "s/out/a.csv", "s/out/b.csv"]));
    assert!(objects["s/out/a.csv"] == objects["s/done/a.csv"]);
}

#[test]
fn a_compressed_conversion_in_a_store_that_deletes_its_inputs() {
    let objects = soak_conversion("--extension jsonl.gz");
    assert!(objects.keys().eq(["s/out/a.jsonl.gz", "s/out/b.jsonl.gz"]));
}

#[test]
fn a_conversion_in_a_store_that_rolls_over() {
    assert_eq!(soak_conversion("--extension json --roll-over 700").len(), 10);
}
