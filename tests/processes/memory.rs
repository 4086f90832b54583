//! The peak memory of a process whose records or items are large. Run with `--nocapture` to see it.

use std::io::{BufWriter, Write};

use batch_tests::program::{Pairing, counts};

use crate::*;

const LIMIT_IN_KB: u64 = 128_000;

/// Runs the case with the default chunk size, and with one that means "everything".
fn check(case: &str, lines: impl Iterator<Item: AsRef<[u8]>>, written: u64) {
    let program = fixture(Pairing::OneSqlite);
    let mut input = BufWriter::new(std::fs::File::create(program.path("in.txt")).unwrap());
    for line in lines {
        input.write_all(line.as_ref()).and_then(|()| input.write_all(b"\n")).unwrap();
    }
    drop(input.into_inner().unwrap());
    for chunk in [1000, u32::MAX] {
        let ended =
            program.run(&format!("--json run bulky --case {case} --chunk {chunk}")).exits(0);
        assert_eq!(counts(&ended.json())[1], written);
        let peak = ended.stderr.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        let peak: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
        println!("{case}, in chunks of {chunk}: {} MB", peak / 1000);
        assert!(peak < LIMIT_IN_KB, "{case} took {peak} kB in chunks of {chunk}");
    }
}

fn no_input() -> impl Iterator<Item = String> {
    std::iter::empty()
}

#[test]
#[ignore = "writes 1.4 GB"]
fn records_of_7_mb() {
    let line = "x".repeat(7_000_000);
    check("long-lines", std::iter::repeat_n(&line, 100), 100);
    check("long-lines-in-turn", std::iter::repeat_n(&line, 100), 100);
}

#[test]
fn items_of_7_mb_from_a_function() {
    check("long-items", no_input(), 100);
}

#[test]
#[ignore = "is slow without optimization"]
fn rows_of_5000_columns() {
    let header = (0..5000).map(|column| format!("column_{column}")).collect::<Vec<_>>().join(",");
    let row = ["1"; 5000].join(",");
    check("wide-rows", std::iter::once(&header).chain(std::iter::repeat_n(&row, 1000)), 1000);
}

#[test]
#[ignore = "is slow without optimization"]
fn groups_of_2000() {
    let rows = (0..2_000_000).map(|row| format!("{},a,b", row / 2000));
    check("groups", std::iter::once("key,left,right".to_owned()).chain(rows), 1000);
}

#[test]
fn a_flat_processor_that_makes_3_000_000_items() {
    check("flat", no_input(), 3_000_000);
}

#[test]
fn a_flat_processor_that_makes_them_of_one_record() {
    check("flat-of-one", no_input(), 3_000_000);
}

#[test]
fn a_processor_that_makes_100_kb_an_item() {
    for case in ["pages", "late-pages", "pages-at-once"] {
        check(case, no_input(), 5000);
    }
}

#[test]
fn a_processor_whose_items_hide_their_100_kb() {
    for case in ["opaque-pages", "late-opaque-pages"] {
        check(case, no_input(), 5000);
    }
}

#[test]
fn many_small_items_from_concurrent_calls() {
    check("notes-at-once", no_input(), 50_000);
}
