//! Identity, and launching from Rust.

use std::time::Duration;

use batch_core::prelude::*;
use batch_core::{ErrorKind, HistoryFilter};

use crate::support::*;

#[job]
fn daily(
    day: u32,
    #[param(identifying = false)] note: Option<String>,
) -> JobResult<Option<String>> {
    act(&format!("day {day}"))?;
    Ok(note)
}

fn kind<T: std::fmt::Debug>(launched: batch_core::Result<T>) -> ErrorKind {
    launched.unwrap_err().kind()
}

#[test]
fn a_completed_instance_never_runs_again_even_after_prune() {
    let (world, app) = world_and_app();
    app.launch(daily::with(27, None)).unwrap();
    assert_eq!(kind(app.launch(daily::with(27, Some("again".into())))), ErrorKind::AlreadyComplete);
    world.fail("day 28", 1);
    assert_eq!(kind(app.launch(daily::with(28, None))), ErrorKind::Failed);
    assert_eq!(app.prune(Duration::from_secs(3600)).unwrap(), 0);
    assert_eq!(app.prune(Duration::ZERO).unwrap(), 1);
    assert_eq!(kind(app.launch(daily::with(27, None))), ErrorKind::AlreadyComplete);
    assert_eq!(
        app.launch(daily::with(28, Some("mended".into()))).unwrap().result.as_deref(),
        Some("mended")
    );
    let history = app.open_repository().unwrap().history(&HistoryFilter::default()).unwrap();
    assert_eq!(
        Vec::from_iter(history.iter().map(|run| (run.id, run.status))),
        [(3, Status::Completed), (2, Status::Failed)]
    );
    assert_eq!(history[0].instance, history[1].instance);
}

#[job]
fn serial() -> JobResult {
    act("one")?;
    act("two")?;
    Ok(())
}

#[test]
fn a_job_without_identity_resumes_or_else_starts_the_next_instance() {
    let (world, app) = world_and_app();
    world.fail("two", 1);
    app.launch(serial::with()).unwrap_err();
    app.launch(serial::with()).unwrap();
    app.launch(serial::with()).unwrap();
    assert_eq!(world.log(), ["one", "two", "one", "two"]);
}

#[test]
fn after_abandon_a_launch_starts_afresh() {
    let (world, app) = world_and_app();
    let app = app.job::<serial>();
    world.fail("two", 1);
    app.launch(serial::with()).unwrap_err();
    app.abandon(1).unwrap();
    assert!(app.launch(Launch::restart(1)).unwrap_err().to_string().contains("abandoned"));
    app.launch(serial::with()).unwrap();
    assert_eq!(world.log(), ["one", "one", "two"]);
    assert_eq!(kind(app.abandon(2)), ErrorKind::AlreadyComplete);
}

#[step]
fn hold(#[resource] world: &World) {
    world.note("holding");
    world.wait_for("release");
}

#[job]
fn held(day: u32) -> JobResult {
    hold()?;
    act(&format!("after {day}"))?;
    Ok(())
}

#[test]
fn of_many_launches_at_once_one_runs() {
    let (world, app) = world_and_app();
    let launches: Vec<_> = (0..8).map(|_| app.start(held::with(1))).collect();
    let refused = launches
        .iter()
        .filter(|launch| launch.id().is_err_and(|error| error.kind() == ErrorKind::AlreadyRunning));
    assert_eq!(refused.count(), 7);
    assert_eq!(kind(app.abandon(1)), ErrorKind::AlreadyRunning);
    world.note("release");
    assert_eq!(launches.into_iter().flat_map(batch_core::Running::wait).count(), 1);
}

#[test]
fn a_tasklet_that_succeeds_after_a_stop_does_not_run_again() {
    let (world, app) = world_and_app();
    let running = app.start(held::with(1));
    world.wait_for("holding");
    running.stop();
    world.note("release");
    assert_eq!(kind(running.wait()), ErrorKind::Stopped);
    app.launch(held::with(1)).unwrap();
    assert_eq!(world.log(), ["holding", "release", "after 1"]);
}

#[test]
fn a_missing_resource_is_reported_before_anything_is_stored() {
    let app = App::new().repository(Database::in_memory());
    let error = app.launch(serial::with()).unwrap_err().to_string();
    assert!(error.contains("step `act`") && error.contains("World"), "{error}");
    assert!(app.open_repository().is_err());
}

#[test]
fn a_repository_of_a_newer_release_is_refused() {
    let database = Database::in_memory();
    let app = App::new().resource(World::default()).repository(database.clone());
    app.launch(serial::with()).unwrap();
    database.connect().unwrap().execute("UPDATE _batch_schema SET version = 99", ()).unwrap();
    assert!(app.launch(serial::with()).unwrap_err().to_string().contains("newer release"));
}

#[test]
fn a_job_can_be_awaited_and_launched_inside_an_async_runtime() {
    let (world, app) = world_and_app();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        app.start(daily::with(1, None)).await.unwrap();
        app.launch(daily::with(2, None)).unwrap();
    });
    assert_eq!(world.log(), ["day 1", "day 2"]);
}
