//! `--rerun`, and the messages that advise it.

use batch_core::prelude::*;
use batch_core::testing::Point;

use crate::support::*;

#[job]
fn rounds() -> JobResult {
    for name in ["a", "b", "c"] {
        act(name)?;
    }
    act("last")
}

#[test]
fn a_restart_finishes_a_rerun_that_failed_midway_and_leaves_other_calls_alone() {
    let (world, mut test) = world_and_test();
    test.run(rounds::with()).completed();
    world.take_log();
    world.fail("b", 1);
    test.run(Launch::restart(1).rerun("act")).failed();
    test.run(rounds::with()).completed();
    assert_eq!(world.take_log(), ["a", "b", "c"]);
    test.run(Launch::restart(1).rerun("act#2")).completed();
    assert_eq!(world.take_log(), ["last"]);
}

#[job]
fn each_size(#[param(identifying = false)] last: u32) -> JobResult {
    for name in ["it's"] {
        act(name)?;
        load(last)?;
    }
    Ok(())
}

#[test]
fn a_refusal_advises_a_rerun_of_that_one_round() {
    let (_, mut test) = world_and_test();
    test.crash::<load>(Point::AfterCommit(1));
    test.run(each_size::with(4));
    let error = test.run(each_size::with(6)).failed();
    assert!(error.contains(r#"`Launch::restart(2).rerun("load[it's]")`"#), "{error}");
}

#[reader]
fn noted(#[resource] world: &World) -> Vec<u32> {
    world.log().iter().map(|id| id.parse().unwrap()).collect()
}

#[step(chunk = 1)]
fn load_noted() -> impl ChunkStep {
    read(noted::with()).write(store::with())
}

#[test]
fn a_refusal_by_any_reader_names_the_ways_on() {
    let (world, mut test) = world_and_test();
    world.note(1);
    test.crash::<load_noted>(Point::AfterCommit(1));
    test.run(load_noted::with());
    world.take_log();
    world.note(2);
    let error = test.run(load_noted::with()).failed();
    assert!(error.contains("`Launch::restart(2).accept_changes()`"), "{error}");
    assert_eq!(error.matches(r#"`Launch::restart(2).rerun("load-noted")`"#).count(), 1, "{error}");
}

#[step]
fn load_file(file: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(file)).write(Table::new("ids"))
}

#[job]
fn load_files(pattern: PathBuf) -> JobResult {
    partition(find_files(&pattern)?, |file| load_file(file))?;
    Ok(())
}

#[test]
fn a_failed_partition_says_how_to_go_on_without_its_file() {
    let (_, mut test) = world_and_test();
    test.file("good.csv", "id\n1\n");
    let (bad, call) = (test.file("bad.csv", "id\nx\n"), load_files::with(test.path("*.csv")));
    test.run(call.clone()).failed();
    std::fs::remove_file(bad).unwrap();
    let error = test.run(call).failed();
    assert!(error.contains(r#"`Launch::restart(2).rerun("find-files")`"#), "{error}");
    test.run(Launch::restart(2).rerun("find-files")).completed();
    assert_eq!(ids(&test), [1]);
}

#[job]
fn gives_up_late() -> JobResult {
    let mut first_failure = None;
    if let Err(failure) = load(4) {
        act(&failure.message)?;
        first_failure = Some(failure);
    }
    first_failure.map_or(Ok(()), Err)
}

#[test]
fn a_final_failure_says_that_a_restart_does_not_resume_it() {
    let (world, mut test) = world_and_test();
    world.fail("write 1", 1);
    assert!(test.run(gives_up_late::with()).failed().contains("This failure is final"));
    assert!(
        test.run(gives_up_late::with()).failed().contains(r#"`Launch::restart(2).rerun("load")`"#)
    );
    test.run(Launch::restart(2).rerun("load")).completed();
    assert_eq!(ids(&test), up_to(4));
}
