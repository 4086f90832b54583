//! Splits, partitions and threads.

use std::time::Duration;

use batch_core::prelude::*;

use crate::support::*;

#[processor(pure)]
fn slow_at_first(row: Id, #[resource] world: &World) -> Result<Id, String> {
    if row.id == 15 {
        std::thread::sleep(Duration::from_millis(30));
    }
    world.check(format!("process {}", row.id)).map(|()| row)
}

#[step(chunk = 10)]
fn threaded(input: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input))
        .process(slow_at_first::with())
        .concurrency(4)
        .write(Table::new("ids"))
}

#[test]
fn a_chunk_that_fails_after_later_ones_were_processed_keeps_the_order() {
    let (world, mut test) = world_and_test();
    let input = id_file(&test, 1..=100);
    world.fail("process 15", 1);
    test.run(threaded::with(&input)).failed();
    assert_eq!(ids(&test), up_to(10));
    test.run(threaded::with(&input)).completed();
    assert_eq!(ids(&test), up_to(100));
}

#[job]
fn both() -> JobResult<u64> {
    let (loaded, ()) = split((load(4), act("beside")))?;
    Ok(loaded.written)
}

#[test]
fn the_other_side_of_a_failed_split_finishes_and_does_not_run_again() {
    let (world, mut test) = world_and_test();
    world.fail("write 3", 1);
    test.run(both::with()).failed();
    assert_eq!(world.log(), ["beside"]);
    let outcome = test.run(both::with());
    assert_eq!((outcome.steps_run(), outcome.result), (vec!["load"], Some(4)));
    assert_eq!((world.log().len(), ids(&test)), (1, up_to(4)));
}

#[job]
fn pair(name: String) -> JobResult {
    act(&format!("{name} 1"))?;
    act(&format!("{name} 2"))?;
    Ok(())
}

#[job]
fn jobs_side_by_side() -> JobResult {
    split((load(4), pair("a".into())))?;
    Ok(())
}

#[test]
fn a_step_beside_a_failure_does_not_make_it_final() {
    for _ in 0..10 {
        let (world, mut test) = world_and_test();
        world.fail("write 3", 1);
        world.fail("a 2", 1);
        assert!(test.run(jobs_side_by_side::with()).failed().contains("1 more failed"));
        test.run(jobs_side_by_side::with()).completed();
        assert_eq!((world.log().len(), ids(&test)), (2, up_to(4)));
    }
}

#[job]
fn parts(#[param(identifying = false)] sizes: Vec<u32>) -> JobResult<u64> {
    let loaded = partition(sizes, |size| load(*size)).threads(1)?;
    Ok(loaded.iter().sum::<Counts>().written)
}

#[test]
fn a_failed_partition_lets_the_others_finish_and_may_not_be_dropped() {
    let (world, mut test) = world_and_test();
    world.fail("write 5", 1);
    assert_eq!(test.run(parts::with(vec![1, 6, 2])).counts.written, 7);
    assert!(test.run(parts::with(vec![1, 2, 3])).failed().contains("`load[6]` has committed part"));
    let outcome = test.run(parts::with(vec![2, 6, 1]));
    assert_eq!((outcome.steps_run(), outcome.result), (vec!["load[6]"], Some(9)));
}

#[step]
fn wait(number: u32, context: &Context<'_>, #[resource] world: &World) -> batch_core::Result<()> {
    world.note(number);
    context.sleep(Duration::from_secs(60))
}

#[job]
fn waiting() -> JobResult {
    partition(1..=5u32, |number| wait(*number)).threads(3)?;
    Ok(())
}

#[test]
fn a_stop_reaches_every_partition_and_starts_no_more() {
    let (world, app) = world_and_app();
    let running = app.start(waiting::with());
    ["1", "2", "3"].into_iter().for_each(|number| world.wait_for(number));
    running.stop();
    running.wait().unwrap_err();
    let steps = app.open_repository().unwrap().execution(1).unwrap().steps;
    assert_eq!(Vec::from_iter(steps.iter().map(|step| step.status)), [Status::Stopped; 3]);
}

#[processor]
fn stamp(
    id: u32,
    #[resource] times: &std::sync::Arc<std::sync::Mutex<Vec<std::time::Instant>>>,
) -> u32 {
    times.lock().unwrap().push(std::time::Instant::now());
    id
}

#[step]
fn throttled() -> impl ChunkStep {
    read(numbers::with(11))
        .process(stamp::with())
        .concurrency(5)
        .rate(100, Duration::from_secs(1))
        .write(store::with())
}

#[test]
fn a_rate_holds_across_concurrent_calls() {
    let times = std::sync::Arc::new(std::sync::Mutex::new(Vec::<std::time::Instant>::new()));
    let mut test = world_and_test().1.resource(times.clone());
    let start = std::time::Instant::now();
    test.run(throttled::with()).completed();
    assert!(times.lock().unwrap()[10] - start >= Duration::from_millis(100));
    assert_eq!(ids(&test), up_to(11));
}
