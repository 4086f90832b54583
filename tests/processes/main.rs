//! Processes that are held at a chosen item, and then signalled, raced or cut off.
#![cfg(unix)]

mod cancelling;
mod changed_inputs;
mod changed_outputs;
mod changed_routes;
mod crowds;
mod failovers;
mod file_costs;
mod fragile_tables;
mod identity;
mod kills;
mod lost_replies;
#[cfg(target_os = "linux")]
mod memory;
mod own_files;
mod replaced_databases;
mod rivals;
mod search_paths;
mod signals;
mod sqlite_files;
mod stalls;
#[cfg(target_os = "linux")]
mod sync_order;
mod takeovers;

use batch_tests::process::Process;
use batch_tests::program::{Pairing, Program};

/// Ids 1 to 10, in chunks of 3.
const TABLE: &str = "run fill --into table";
const FILE: &str = "run fill --into file";
const BOTH: &str = "run fill --into both";

fn fixture(pairing: Pairing) -> Program {
    Program::new(env!("CARGO_BIN_EXE_batch-fixture"), pairing)
}

/// Starts a command, and returns once it waits at the point.
fn held_at(program: &Program, point: &str, command: &str) -> Process {
    program.write(&format!("{point}.hold"), "");
    let mut process = program.start(command);
    wait_at(program, point, &mut process);
    process
}

fn wait_at(program: &Program, point: &str, process: &mut Process) {
    let mark = program.path(&format!("{point}.reached"));
    process.wait_for(&format!("it reached {point}"), || mark.exists());
}

fn release(program: &Program, point: &str) {
    program.remove(&format!("{point}.hold"));
}

fn kill_at(program: &Program, point: &str, command: &str) {
    held_at(program, point, command).kill();
    release(program, point);
    program.remove(&format!("{point}.reached"));
}

fn in_table(program: &Program) -> Vec<u32> {
    program.query("SELECT id FROM ids ORDER BY id")
}

fn in_file(program: &Program) -> Vec<u32> {
    assert_eq!(program.list("out"), ["ids.jsonl"]);
    program.read("out/ids.jsonl").lines().map(|line| line.parse().unwrap()).collect()
}

/// Asserts that what this command writes to holds the ids 1 to 10, once each.
#[track_caller]
fn assert_filled(program: &Program, command: &str) {
    let all: Vec<u32> = (1..=10).collect();
    if command != FILE {
        assert_eq!(in_table(program), all);
    }
    if command != TABLE {
        assert_eq!(in_file(program), all);
    }
}
