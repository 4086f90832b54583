//! An owner freezes, loses its lock, and wakes to find that another process has its instance.

use std::path::Path;

use batch_core::database::rusqlite;
use batch_tests::for_pairings;
use batch_tests::process::{Signal, wait_until};
use batch_tests::program::{Pairing, Program};

use crate::*;

for_pairings!(all: waking_beside_the_successor);
for_pairings!([OneSqlite, TwoSqlite, TwoPostgres]: waking_after_a_new_instance_has_run, waking_after_abandon);
for_pairings!([OneSqlite, OnePostgres]: waking_after_the_successor_has_published, a_lost_lock_is_taken_again);
for_pairings!([SqliteAndPostgres, OnePostgres, TwoPostgres]: an_open_transaction_does_not_hold_the_successor_up);

/// Takes only the instance's lock away, as a tidy-up script or a firewall might.
fn break_lock(program: &Program) {
    if program.repository.is_none() {
        let lock = program.list("").into_iter().find(|name| name.starts_with("batch.db-lock-"));
        return program.remove(&lock.unwrap());
    }
    let sql = "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks
               WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    assert_eq!(program.repository().connect().unwrap().execute(sql, ()).unwrap(), 1);
}

/// It goes on from the point as soon as it is woken.
fn frozen_without_its_lock(program: &Program, point: &str, command: &str) -> Process {
    let mut owner = held_at(program, point, command);
    // Frozen while it reports progress, it would keep every other writer out of the repository.
    wait_until("it is frozen outside a transaction", || {
        owner.freeze();
        let is_outside = program.repository.is_some() || is_writable(&program.path("batch.db"));
        if !is_outside {
            owner.signal(Signal::CONT);
        }
        is_outside
    });
    release(program, point);
    break_lock(program);
    owner
}

fn is_writable(database: &Path) -> bool {
    let connection = rusqlite::Connection::open(database).unwrap();
    connection.execute_batch("PRAGMA busy_timeout = 0; BEGIN IMMEDIATE").is_ok()
}

fn wake_in_vain(mut owner: Process) {
    owner.signal(Signal::CONT);
    owner.wait().exits(1).logs("another process has taken this instance over");
}

fn waking_beside_the_successor(pairing: Pairing) {
    let program = fixture(pairing);
    // Inside the writer, nothing but the commit itself is left to refuse the chunk.
    let owner = frozen_without_its_lock(&program, "write-4", BOTH);
    let successor = held_at(&program, "process-4", BOTH);
    wake_in_vain(owner);
    assert_eq!(in_table(&program), [1, 2, 3]);
    assert_eq!(program.statuses(), ["CRASHED", "RUNNING"]);

    release(&program, "process-4");
    successor.wait().exits(0);
    assert_filled(&program, BOTH);
}

fn waking_after_the_successor_has_published(pairing: Pairing) {
    for (command, point) in [(FILE, "process-6"), (BOTH, "write-10")] {
        let program = fixture(pairing);
        let owner = frozen_without_its_lock(&program, point, command);
        let completed = program.json(command);
        wake_in_vain(owner);
        assert_filled(&program, command);
        assert_eq!(program.json("show 2"), completed);
        program.run(command).exits(4);
    }
}

fn waking_after_a_new_instance_has_run(pairing: Pairing) {
    let program = fixture(pairing);
    let owner = frozen_without_its_lock(&program, "write-4", BOTH);
    program.execute("DELETE FROM ids");
    program.run(&format!("{BOTH} --new")).exits(0);
    wake_in_vain(owner);
    assert_eq!(in_table(&program), Vec::from_iter(1..=10));
}

fn waking_after_abandon(pairing: Pairing) {
    let program = fixture(pairing);
    let owner = frozen_without_its_lock(&program, "write-4", TABLE);
    program.run("abandon 1").exits(0);
    wake_in_vain(owner);
    assert_eq!(in_table(&program), [1, 2, 3]);
}

fn an_open_transaction_does_not_hold_the_successor_up(pairing: Pairing) {
    let program = fixture(pairing);
    let owner = frozen_without_its_lock(&program, "written-4-6", TABLE);
    program.run(TABLE).exits(0);
    wake_in_vain(owner);
    assert_filled(&program, TABLE);
}

fn a_lost_lock_is_taken_again(pairing: Pairing) {
    let program = fixture(pairing);
    let mut owner = held_at(&program, "process-5", TABLE);
    break_lock(&program);
    owner.wait_for("it has its lock again", || program.statuses() == ["RUNNING"]);
    program.run(TABLE).exits(5);
    release(&program, "process-5");
    owner.wait().exits(0);
    assert_filled(&program, TABLE);
}
