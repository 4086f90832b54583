//! Kills a job at random moments, and gives the same command again until it completes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::process::Signal;
use crate::program::{Program, counts};

/// Longer than chunks may share a commit. After such a freeze a commit is due at once, so kills
/// fall around commits however fast the machine and however small the input.
pub const FREEZE: Duration = Duration::from_millis(110);

/// Runs `command` once in peace, and then under fire in fresh programs from `prepare`, until it has
/// been killed `BATCH_TEST_KILLS` times, at least once with part of its records committed.
///
/// `outcome` must then give what it gave after the clean run, and so must the counts and the
/// skipped records. `after_kill` gets the killed program and the clean outcome. Returns the clean
/// run's counts and outcome.
pub fn soak<T: PartialEq>(
    command: &str,
    prepare: impl Fn() -> Program,
    outcome: impl Fn(&Program) -> T,
    after_kill: impl Fn(&Program, &T),
) -> ([u64; 4], T) {
    let wanted = std::env::var("BATCH_TEST_KILLS").map_or(3, |kills| kills.parse().unwrap());
    let clean = prepare();
    let start = Instant::now();
    let clean_counts = counts(&clean.json(command));
    let mut window = start.elapsed() / 2;
    let (clean_outcome, clean_skips) = (outcome(&clean), skips(&clean, &1.into()));

    let (mut kills, mut midway, mut rounds) = (0, 0, 0);
    while kills < wanted || midway == 0 {
        assert!(rounds < wanted + 100, "the kills never found the job half done");
        let program = prepare();
        while is_killed(&program, command, window) {
            after_kill(&program, &clean_outcome);
            kills += 1;
            // The window follows the machine's speed, so that the job neither starves nor escapes.
            window = window.mul_f64(1.1);
        }
        window = window.mul_f64(0.6);
        rounds += 1;

        let history = program.history();
        let (last, crashed) = history.split_last().unwrap();
        assert_eq!(last["status"], "COMPLETED");
        assert!(crashed.iter().all(|execution| execution["status"] == "CRASHED"), "{history:#?}");
        assert_eq!(counts(last), clean_counts, "{history:#?}");
        assert!(outcome(&program) == clean_outcome, "the outcome differs after {history:#?}");
        assert_eq!(skips(&program, &last["id"]), clean_skips);
        let is_midway = |execution: &&Value| (1..clean_counts[0]).contains(&counts(execution)[0]);
        midway += crashed.iter().filter(is_midway).count();
    }
    println!("soak: {kills} kills, {midway} with the job half done, {rounds} runs: {command}");
    (clean_counts, clean_outcome)
}

/// Otherwise the instance has completed.
fn is_killed(program: &Program, command: &str, window: Duration) -> bool {
    let mut process = program.start(command);
    let moment = || window.mul_f64(fastrand::f64());
    sleep(moment());
    if fastrand::bool() {
        process.freeze();
        sleep(FREEZE);
        process.signal(Signal::CONT);
        sleep(moment() / 2);
    }
    let ended = process.kill();
    // 4, if the last kill came between the final commit and the exit.
    assert!(ended.died_of(Signal::KILL) || matches!(ended.status.code(), Some(0 | 4)), "{ended:?}");
    ended.died_of(Signal::KILL)
}

/// Without the working directory, which differs from run to run.
fn skips(program: &Program, execution: &Value) -> String {
    let listed = program.run(&format!("skips {execution} --json")).exits(0).stdout;
    listed.replace(program.path("").to_str().unwrap(), "")
}
