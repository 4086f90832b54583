//! Restarts through branches, loops, nested jobs and pauses, and the restart controls.

use batch_core::ErrorKind;
use batch_core::prelude::*;
use batch_core::testing::Point;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Size {
    Small,
    Large,
}

#[step]
fn decide(number: u32, #[resource] world: &World) -> Result<Size, String> {
    world.act("decide").map(|()| if number < 2 { Size::Small } else { Size::Large })
}

#[job]
fn region(name: String) -> JobResult<usize> {
    act(&format!("open {name}"))?;
    act(&format!("close {name}"))?;
    Ok(name.len())
}

#[job]
fn branching(number: u32, regions: Vec<String>) -> JobResult<usize> {
    act("first")?;
    match decide(number)? {
        Size::Small => act("small")?,
        Size::Large => {
            act("large")?;
            act("large")?;
        }
    }
    let mut letters = 0;
    for name in regions {
        if name == "skip" {
            continue;
        }
        letters += region(name)?;
    }
    if number % 2 == 1 {
        return Ok(letters);
    }
    act("last")?;
    Ok(letters)
}

#[test]
fn failing_each_step_in_turn_gives_the_effects_of_a_clean_run() {
    for seed in 0..batch_tests::rounds(8) {
        let mut random = fastrand::Rng::with_seed(seed);
        let regions = (0..random.usize(..4))
            .map(|_| ["north", "south", "skip"][random.usize(..3)].to_owned());
        let call = branching::with(seed as u32 % 4, regions.collect());
        let (world, mut test) = world_and_test();
        let result = test.run(call.clone()).completed();
        let clean = world.log();
        for action in &clean {
            let (world, mut test) = world_and_test();
            world.fail(action, 1);
            assert!(test.run(call.clone()).failed().ends_with(&format!("{action} failed")));
            assert_eq!(test.run(call.clone()).completed(), result);
            assert_eq!(world.log(), clean, "seed {seed}, failing {action}");
        }
    }
}

#[job]
fn each(#[param(identifying = false)] names: Vec<String>) -> JobResult {
    for name in names {
        act(&name)?;
    }
    Ok(())
}

#[test]
fn a_round_is_known_by_its_element() {
    let (world, mut test) = world_and_test();
    let names = |list: &str| list.split(' ').map(String::from).collect();
    world.fail("c", 1);
    assert_eq!(
        test.run(each::with(names("a b a c"))).steps_run(),
        ["act[a]", "act[b]", "act[a~2]", "act[c]"]
    );
    test.run(each::with(names("new c b a a"))).completed();
    assert_eq!(world.log(), ["a", "b", "a", "new", "c"]);
}

#[job]
fn approval() -> JobResult {
    act("prepare")?;
    pause()?;
    act("pay")?;
    Ok(())
}

#[test]
fn only_a_restart_passes_a_pause_and_only_once_it_was_reached() {
    let (world, mut test) = world_and_test();
    world.fail("prepare", 1);
    world.fail("pay", 1);
    test.run(approval::with()).failed();
    assert_eq!(test.run(Launch::restart(1)).status, Status::Stopped);
    assert_eq!(test.run(approval::with()).status, Status::Stopped);
    test.run(Launch::restart(1)).failed();
    test.run(approval::with()).completed();
    assert_eq!(world.log(), ["prepare", "pay"]);
}

#[step(rerun)]
fn connect(#[resource] world: &World) {
    world.note("connect");
}

#[step(start_limit = 2)]
fn fragile(#[resource] world: &World) -> Result<(), String> {
    world.attempt("fragile")
}

#[job]
fn controlled() -> JobResult {
    connect()?;
    fragile()?;
    Ok(())
}

#[test]
fn a_rerun_step_runs_each_time_and_a_start_limit_holds() {
    let (world, mut test) = world_and_test();
    world.fail("fragile", 2);
    test.run(controlled::with()).failed();
    test.run(controlled::with()).failed();
    assert!(test.run(controlled::with()).failed().contains("start limit of 2"));
    assert_eq!(world.log(), ["connect", "fragile", "connect", "fragile", "connect"]);
}

#[job(restartable = false)]
fn once(day: u32) -> JobResult {
    act(&format!("once {day}"))?;
    Ok(())
}

#[job]
fn around_once() -> JobResult {
    once(1)?;
    Ok(())
}

#[test]
fn a_job_that_may_not_restart_is_refused_also_when_nested() {
    let (world, mut test) = world_and_test();
    world.fail("once 1", 2);
    test.run(once::with(1)).failed();
    assert!(test.try_run(once::with(1)).unwrap_err().to_string().contains("may not restart"));
    test.run(around_once::with()).failed();
    assert!(test.run(around_once::with()).failed().contains("may not restart"));
    test.run(Launch::from(once::with(1)).new_instance()).completed();
}

#[job]
fn two_steps(day: u32) -> JobResult {
    load(3)?;
    act(&format!("report {day}"))?;
    Ok(())
}

#[test]
fn rerun_repeats_one_finished_step_and_undoes_nothing() {
    let (world, mut test) = world_and_test();
    test.run(two_steps::with(1)).completed();
    assert_eq!(test.try_run(Launch::restart(1)).unwrap_err().kind(), ErrorKind::AlreadyComplete);
    assert_eq!(test.try_run(Launch::restart(1).rerun("lod")).unwrap_err().kind(), ErrorKind::Usage);
    let outcome = test.run(Launch::restart(1).rerun("load"));
    assert_eq!((outcome.steps_run(), outcome.counts.written), (vec!["load"], 3));
    assert_eq!((ids(&test), world.log().len()), (vec![1, 2, 3, 1, 2, 3], 1));
}

#[step]
fn count_up(#[state] next: &mut u32, transaction: &Transaction) -> batch_core::Result<Repeat<u32>> {
    *next += 1;
    transaction.execute("INSERT INTO ids VALUES ($1)", *next)?;
    Ok(if *next < 5 { Repeat::Again } else { Repeat::Done(*next) })
}

#[test]
fn a_tasklet_that_repeats_commits_each_round() {
    let (_, mut test) = world_and_test();
    test.crash::<count_up>(Point::BeforeCommit(3));
    test.run(count_up::with());
    assert_eq!(ids(&test), [1, 2]);
    test.crash::<count_up>(Point::AfterCommit(3));
    test.run(count_up::with());
    assert_eq!(test.run(count_up::with()).completed(), 5);
    assert_eq!(ids(&test), up_to(5));
}

#[step]
fn explode() {
    panic!("the {} is gone", "ledger");
}

#[job]
fn index_past_the_end(list: Vec<u32>) -> JobResult<u32> {
    act("before")?;
    Ok(list[3])
}

#[test]
fn a_panic_in_a_tasklet_or_a_body_is_a_failure_with_its_message() {
    let (_, mut test) = world_and_test();
    assert_eq!(test.run(explode::with()).failed(), "step `explode`: panicked: the ledger is gone");
    assert!(test.run(index_past_the_end::with(vec![])).failed().contains("index out of bounds"));
}
