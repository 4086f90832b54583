//! SIGKILL at random moments, for connectors that are written on the public API alone.
#![cfg(unix)]

use std::collections::BTreeMap;

use batch_core::prelude::{ChunkStep, Csv, FileWriter, Path, read, step};
use batch_core::testing::Test;
use batch_tests::block_format;
use batch_tests::flat_store::FlatStore;
use batch_tests::program::{Pairing, Program};
use batch_tests::soak::soak;

const ROWS: u64 = 3000;

fn store(program: &Program) -> FlatStore {
    FlatStore::new(program.path("flat"))
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Row {
    id: u64,
    note: String,
}

#[step]
fn convert(input: &Path, output: &Path) -> impl ChunkStep {
    read(Csv::<Row>::from(input)).write(FileWriter::to(output))
}

/// The rows of one input, in the format of this extension.
fn sample(name: &str, extension: &str) -> Vec<u8> {
    let rows = String::from_iter((0..ROWS).map(|id| format!("{id},{name} {id:0400}\n")));
    let mut test = Test::new().plugin(block_format::plugin(None));
    let input = test.file("rows.csv", format!("id,note\n{rows}"));
    let output = test.path("sample").with_extension(extension);
    test.run(convert::with(&input, &output)).completed();
    std::fs::read(output).unwrap()
}

/// Converts two files in the flat store, and returns all that is then in it.
fn soak_conversion(from: &str, options: &str) -> BTreeMap<String, Vec<u8>> {
    let samples = ["a", "b"].map(|name| (name, sample(name, from)));
    let prepare = || {
        let program = Program::new(env!("CARGO_BIN_EXE_batch-fixture"), Pairing::OneSqlite);
        for (name, content) in &samples {
            store(&program).put(&format!("s/in/{name}.{from}"), content);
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
        format!("run convert-all --pattern flat://s/in/*.{from} --output flat://s/out {options}");
    let (counts, objects) = soak(&command, prepare, objects, is_absent_or_whole);
    assert_eq!(counts, [2 * ROWS, 2 * ROWS, 0, 0]);
    objects
}

#[test]
fn a_conversion_in_a_store_that_moves_its_inputs() {
    let objects = soak_conversion("csv", "--extension csv --done flat://s/done");
    assert!(objects.keys().eq(["s/done/a.csv", "s/done/b.csv", "s/out/a.csv", "s/out/b.csv"]));
    assert!(objects["s/out/a.csv"] == objects["s/done/a.csv"]);
}

#[test]
fn a_compressed_conversion_in_a_store_that_deletes_its_inputs() {
    let objects = soak_conversion("csv", "--extension jsonl.gz");
    assert!(objects.keys().eq(["s/out/a.jsonl.gz", "s/out/b.jsonl.gz"]));
}

#[test]
fn a_conversion_in_a_store_that_rolls_over() {
    assert_eq!(soak_conversion("csv", "--extension json --roll-over 700").len(), 10);
}

#[test]
fn a_binary_format_as_input_in_a_store() {
    let objects = soak_conversion("blk", "--extension csv");
    assert!(objects.keys().eq(["s/out/a.csv", "s/out/b.csv"]));
    assert!(objects["s/out/b.csv"] == sample("b", "csv"));
}

#[test]
fn a_binary_format_as_output_in_a_store_that_rolls_over() {
    assert_eq!(soak_conversion("csv", "--extension blk --roll-over 700").len(), 10);
}

#[test]
fn a_binary_format_both_ways_on_the_local_disk() {
    let input = sample("a", "blk");
    let prepare = || {
        let program = Program::new(env!("CARGO_BIN_EXE_batch-fixture"), Pairing::OneSqlite);
        // An old file is not taken for one that is still being uploaded.
        let mut file = std::fs::File::create(program.path("a.blk")).unwrap();
        std::io::Write::write_all(&mut file, &input).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        program
    };
    let output = |program: &Program| std::fs::read(program.path("out/a.blk")).ok();
    let is_absent_or_whole = |program: &Program, whole: &Option<Vec<u8>>| {
        assert!(output(program).is_none() || output(program) == *whole, "the output is partial");
    };
    let command = "run convert-all --pattern *.blk --output out --extension blk";
    let (counts, output) = soak(command, prepare, output, is_absent_or_whole);
    assert_eq!(counts, [ROWS, ROWS, 0, 0]);
    assert!(output == Some(input));
}
