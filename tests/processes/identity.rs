//! What the example jobs cannot show of the command line.

use batch_tests::process::{Ended, Process};
use batch_tests::program::{Pairing, Program};

use crate::fixture;

fn with_cold_store(program: &Program, command: &str) -> Ended {
    Process::start(program.command(command).env("BATCH_DATABASE_COLD_STORE", "cold.db")).wait()
}

#[test]
fn the_order_and_spelling_of_parameters_make_no_new_instance() {
    let program = fixture(Pairing::OneSqlite);
    with_cold_store(&program, "run quotient --a -6 --b 2").exits(0);
    with_cold_store(&program, "run quotient --b 2 --a -6").exits(4);
    with_cold_store(&program, "run quotient --b=02 --a=-6").exits(4);
    assert_eq!(program.statuses(), ["COMPLETED"]);
}

#[test]
fn a_named_database_comes_from_its_variable() {
    let mut program = fixture(Pairing::OneSqlite);
    program.run("run quotient --a 6 --b 2").exits(1).logs("BATCH_DATABASE_COLD_STORE");
    assert_eq!(program.list(""), [""; 0]);
    with_cold_store(&program, "run quotient --a 6 --b 2").exits(0);
    program.database = Some("cold.db".into());
    assert_eq!(program.query::<i32>("SELECT value FROM quotient"), [3]);
}

#[test]
fn a_panic_is_a_failed_step() {
    let program = fixture(Pairing::OneSqlite);
    let failed = with_cold_store(&program, "run quotient --a 1 --b 0 --json").exits(1).json();
    assert_eq!(failed["steps"][0]["status"], "FAILED");
    assert!(failed["error"].as_str().unwrap().contains("divide by zero"), "{failed}");
}

#[test]
fn only_restart_passes_a_pause() {
    let program = fixture(Pairing::OneSqlite);
    program.run("run approval").exits(3).logs("restart 1");
    program.run("run approval").exits(3);
    program.run("restart 1").exits(0);
    assert_eq!(program.statuses(), ["STOPPED", "STOPPED", "COMPLETED"]);
}
