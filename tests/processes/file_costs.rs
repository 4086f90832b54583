//! The checks on files must not cost a wait, or a search, for each of many. These count system calls.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use batch_tests::process::Process;
use batch_tests::program::{Pairing, Program};

use crate::{fixture, in_table};

/// A wait of half a second is this many sleeps, or fewer on a busy machine.
const SLEEPS_TO_A_WAIT: usize = 25;

fn trace(program: &Program, command: &str) -> String {
    let strace = ["strace", "-fqq", "-otrace", "-etrace=openat,statx,nanosleep,clock_nanosleep"];
    Process::start(&mut program.command_under(&strace, command)).wait().exits(0);
    program.read("trace")
}

fn with_files(count: u32, time: SystemTime) -> Program {
    let program = fixture(Pairing::OneSqlite);
    fs::create_dir(program.path("in")).unwrap();
    for id in 1..=count {
        let name = format!("in/{id}");
        program.write(&name, format!("{id}\n"));
        File::open(program.path(&name)).unwrap().set_modified(time).unwrap();
    }
    program
}

#[test]
#[ignore = "needs strace"]
fn fresh_files_share_one_wait_and_one_search_for_writers_even_if_dated_tomorrow() {
    for ahead in [0, 86_400] {
        let program = with_files(30, SystemTime::now() + Duration::from_secs(ahead));
        let calls = trace(&program, "run inbox --then delete");
        assert!(calls.matches("nanosleep(").count() < 4 * SLEEPS_TO_A_WAIT, "{ahead}");
        // One more, just before the files are deleted.
        assert!((2..=3).contains(&calls.matches("\"/proc\"").count()), "{ahead}");
        assert_eq!((in_table(&program).len(), program.list("in").len()), (30, 0));
    }
}

#[test]
#[ignore = "needs strace"]
fn a_loop_that_fetches_and_loads_waits_only_in_its_first_rounds() {
    let program = fixture(Pairing::OneSqlite);
    let calls = trace(&program, "run pages --last 30");
    assert!(calls.matches("nanosleep(").count() < 14 * SLEEPS_TO_A_WAIT);
    assert!(in_table(&program).into_iter().eq(1..=30) && !program.path("page").exists());
}

#[test]
#[ignore = "needs strace"]
fn a_file_that_every_partition_is_given_is_read_once_and_looked_at_a_few_times_for_each() {
    let program = with_files(40, SystemTime::UNIX_EPOCH);
    program.write("rates", "1\n");
    let calls = trace(&program, "run look-up --table rates");
    let count =
        |call| calls.lines().filter(|it| it.contains(call) && it.contains("rates\"")).count();
    assert_eq!(count("openat("), 1);
    assert!(count("statx(") < 5 * 40, "{}", count("statx("));
}
