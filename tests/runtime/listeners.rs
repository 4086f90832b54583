//! What listeners hear, and in which order.

use std::sync::{LazyLock, Mutex};

use batch_core::prelude::*;

use crate::support::*;

fn name(event: &Event<'_>) -> String {
    match event {
        Event::JobStarted { job, .. } => format!("start {job}"),
        Event::JobFinished { execution, .. } => format!("end {}", execution.status),
        Event::StepStarted { step, .. } => format!("start {step}"),
        Event::StepFinished { step, status, .. } => format!("end {step} {status}"),
        Event::ChunkCommitted { counts, .. } => format!("chunk of {}", counts.written),
        Event::ItemFailed { stage, .. } => format!("{stage} failed"),
        Event::Retrying { attempt, .. } => format!("retry {attempt}"),
        Event::Skipped { record, .. } => format!("skip {}", record.text()),
        _ => unreachable!(),
    }
}

#[step(chunk = 1)]
fn bumpy() -> impl ChunkStep {
    read(numbers::with(3))
        .write(store::with())
        .retry(2, when!(error if error.contains('2')))
        .skip(1, when!(_))
}

#[job]
fn eventful() -> JobResult {
    bumpy()?;
    Ok(())
}

#[test]
fn events_come_in_the_documented_order() {
    let (world, test) = world_and_test();
    world.fail("write 2", ALWAYS);
    world.fail("write 3", ALWAYS);
    let heard = world.clone();
    test.listener(move |event| heard.note(name(event))).run(eventful::with()).failed();
    let expected = "start eventful, start bumpy, chunk of 1, retry 1, write failed, skip 2, chunk of 0, write failed, end bumpy FAILED, end FAILED";
    assert_eq!(world.log().join(", "), expected);
}

static HEARD: LazyLock<Mutex<Vec<&str>>> = LazyLock::new(Mutex::default);

fn hear(who: &'static str, event: &Event<'_>) -> Result<(), String> {
    if !matches!(event, Event::StepFinished { .. }) {
        return Ok(());
    }
    HEARD.lock().unwrap().push(who);
    assert!(who != "job", "the job's listener broke");
    if who == "app" { Err("no mail server".into()) } else { Ok(()) }
}

fn of_job(event: &Event<'_>) -> Result<(), String> {
    hear("job", event)
}

#[step(listener = |event| hear("step", event))]
fn quiet() {}

#[job(listener = of_job)]
fn watched() -> JobResult {
    quiet()?;
    Ok(())
}

#[test]
fn a_failed_listener_is_reported_and_the_others_still_run() {
    let outcome = world_and_test().1.listener(|event| hear("app", event)).run(watched::with());
    assert_eq!(*HEARD.lock().unwrap(), ["app", "job", "step"]);
    assert_eq!(outcome.status, Status::Completed);
    assert_eq!(
        outcome.execution.warnings,
        [
            "a listener failed on the end of step `quiet`: no mail server",
            "a listener failed on the end of step `quiet`: panicked: the job's listener broke"
        ]
    );
}

#[step(chunk = 10)]
fn merged(input: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).write(Table::new("ids"))
}

#[test]
fn chunks_that_share_a_commit_are_each_announced() {
    let (world, test) = world_and_test();
    let heard = world.clone();
    let mut test = test.listener(move |event| heard.note(name(event)));
    test.run(merged::with(&id_file(&test, 1..=995))).completed();
    let count = |line: &str| world.log().iter().filter(|heard| *heard == line).count();
    assert_eq!((count("chunk of 10"), count("chunk of 5")), (99, 1));
}

#[test]
fn a_failure_names_its_stage_also_when_a_skip_limit_is_used_up() {
    #[reader]
    fn bad_at(bad: u32) -> impl Iterator<Item = Result<u32, String>> {
        (1..=4).map(move |id| if id >= bad { Err("bad".into()) } else { Ok(id) })
    }

    #[processor]
    fn refuse(id: u32, bad: u32) -> Result<u32, String> {
        if id >= bad { Err("bad".into()) } else { Ok(id) }
    }

    #[writer]
    fn send(_id: &u32) {}

    #[step(chunk = 1)]
    fn in_chunks(reader: u32, processor: u32, limit: u32) -> impl ChunkStep {
        let checked = read(bad_at::with(reader)).skip(limit, when!(_));
        checked.process(refuse::with(processor)).skip(limit, when!(_)).write(store::with())
    }

    #[step]
    fn singly(reader: u32, processor: u32, limit: u32) -> impl ChunkStep {
        let checked = read(bad_at::with(reader)).skip(limit, when!(_));
        checked.process(refuse::with(processor)).skip(limit, when!(_)).write(send::with())
    }

    for (reader, processor, stage) in [(2, 9, "read failed"), (9, 2, "process failed")] {
        for limit in [0, 1] {
            for call in [in_chunks::with, singly::with] {
                let (world, test) = world_and_test();
                let heard = world.clone();
                let mut test = test.listener(move |event| heard.note(name(event)));
                test.run(call(reader, processor, limit)).failed();
                let failures = world.log().into_iter().filter(|line| line.ends_with(" failed"));
                assert_eq!(Vec::from_iter(failures), vec![stage; limit as usize + 1]);
            }
        }
    }
}
