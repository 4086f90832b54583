//! SIGTERM, SIGINT and `stop`.

use batch_tests::for_pairings;
use batch_tests::process::Signal;
use batch_tests::program::Pairing;

use crate::*;

const HEARD: &str = "is stopping";

for_pairings!([OneSqlite, OnePostgres]: a_stop_lets_a_tasklet_finish_for_good);

#[test]
fn a_signal_stops_a_chunk_at_its_next_item() {
    for signal in [Signal::TERM, Signal::INT] {
        let program = fixture(Pairing::OneSqlite);
        program.write("process-6.hold", "");
        let mut job = held_at(&program, "process-5", BOTH);
        job.signal(signal);
        job.wait_for_log(HEARD);
        release(&program, "process-5");
        job.wait().exits(3).prints("STOPPED");
        assert_eq!(in_table(&program), [1, 2, 3]);

        release(&program, "process-6");
        program.run(BOTH).exits(0);
        assert_filled(&program, BOTH);
        assert_eq!(program.statuses(), ["STOPPED", "COMPLETED"]);
    }
}

#[test]
fn a_chunk_that_is_being_written_still_commits() {
    let program = fixture(Pairing::OneSqlite);
    let mut job = held_at(&program, "write-5", TABLE);
    job.signal(Signal::TERM);
    job.wait_for_log(HEARD);
    release(&program, "write-5");
    job.wait().exits(3);
    assert_eq!(in_table(&program), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_signal_ends_a_back_off() {
    let program = fixture(Pairing::OneSqlite);
    program.write("process-5.fail", "");
    let mut job = program.start(TABLE);
    wait_at(&program, "process-5", &mut job);
    job.signal(Signal::TERM);
    let signalled = std::time::Instant::now();
    job.wait().exits(3);
    assert!(signalled.elapsed().as_secs() < 50, "it sat out the back-off of a minute");
    assert_eq!(program.read("process-5.reached").lines().count(), 1);

    program.remove("process-5.fail");
    program.run(TABLE).exits(0);
    assert_filled(&program, TABLE);
}

#[test]
fn a_second_signal_exits_at_once() {
    let program = fixture(Pairing::OneSqlite);
    let mut job = held_at(&program, "write-5", BOTH);
    job.signal(Signal::INT);
    job.wait_for_log(HEARD);
    job.signal(Signal::TERM);
    assert!(job.wait().died_of(Signal::TERM));

    release(&program, "write-5");
    program.run(BOTH).exits(0);
    assert_filled(&program, BOTH);
}

#[test]
fn a_signal_ends_the_wait_for_a_database_that_another_job_holds() {
    let program = fixture(Pairing::TwoSqlite);
    let _holder = held_at(&program, "write-5", TABLE);
    let mut waiter = program.start(FILE);
    let signal = program.path("target.db-wait");
    waiter.wait_for("it waits", || signal.exists());
    waiter.signal(Signal::TERM);
    waiter.wait().exits(3);
}

fn a_stop_lets_a_tasklet_finish_for_good(pairing: Pairing) {
    let program = fixture(pairing);
    let mut job = held_at(&program, "first", "run errands");
    program.run("stop 1").exits(0).prints("asked to stop");
    job.wait_for_log(HEARD);
    release(&program, "first");
    job.wait().exits(3);

    program.write("first.fail", "");
    let steps = &program.json("run errands")["steps"];
    assert_eq!([&steps[0]["execution"], &steps[1]["execution"]], [1, 2]);
}

#[test]
fn a_stop_that_a_dead_owner_never_heard_does_not_stop_the_next() {
    let program = fixture(Pairing::OneSqlite);
    let mut owner = held_at(&program, "write-5", TABLE);
    owner.freeze();
    program.run("stop 1").exits(0);
    owner.kill();
    release(&program, "write-5");
    program.run(TABLE).exits(0);
}
