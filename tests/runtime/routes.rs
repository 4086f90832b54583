//! Which failure reruns, and which changes a restart refuses.

use batch_core::prelude::*;
use batch_core::testing::Point;

use crate::support::*;

#[job]
fn alerting() -> JobResult {
    if let Err(failure) = load(6) {
        act(&format!("alert after {}", failure.counts.written))?;
        return Err(failure);
    }
    act("after")?;
    Ok(())
}

#[test]
fn a_step_resumes_after_a_handler_that_only_alerts_and_each_failure_alerts() {
    let (world, mut test) = world_and_test();
    world.fail("write 3", 2);
    world.fail("write 5", 1);
    for _ in 0..3 {
        assert!(test.run(alerting::with()).failed().starts_with("step `load`"));
    }
    test.run(alerting::with()).completed();
    assert_eq!(world.log(), ["alert after 2", "alert after 2", "alert after 4", "after"]);
    assert_eq!(ids(&test), up_to(6));
}

#[job]
fn falling_back() -> JobResult {
    match load(6) {
        Ok(_) => act("usual")?,
        Err(failure) => act(&format!("fallback at {}", failure.counts.written))?,
    }
    act("after")?;
    Ok(())
}

#[test]
fn a_failure_is_final_once_a_route_that_can_succeed_has_begun() {
    let (world, mut test) = world_and_test();
    world.fail("write 3", 1);
    world.fail("fallback at 2", 1);
    world.fail("after", 1);
    test.run(falling_back::with()).failed();
    test.run(falling_back::with()).failed();
    test.run(falling_back::with()).completed();
    assert_eq!((world.log(), ids(&test)), (vec!["fallback at 2".into(), "after".into()], up_to(2)));
}

#[step]
fn wait_for_stop(context: &Context<'_>, #[resource] world: &World) -> Result<(), String> {
    world.note("waiting");
    context.sleep(std::time::Duration::from_secs(60)).map_err(|error| error.to_string())
}

#[job]
fn catches_everything() -> JobResult {
    if wait_for_stop().is_err() {
        act("caught")?;
    }
    Ok(())
}

#[test]
fn a_stop_cannot_be_caught() {
    let (world, app) = world_and_app();
    let running = app.start(catches_everything::with());
    world.wait_for("waiting");
    app.stop(running.id().unwrap()).unwrap();
    assert_eq!(running.wait().unwrap_err().kind(), batch_core::ErrorKind::Stopped);
    assert_eq!(world.log(), ["waiting"]);
}

#[job]
fn adjustable(
    #[param(identifying = false)] last: u32,
    #[param(identifying = false)] detour: bool,
) -> JobResult {
    if detour {
        act("detour")?;
    } else {
        load(last)?;
    }
    Ok(())
}

#[test]
fn other_arguments_are_refused_only_once_the_step_has_committed() {
    let (world, mut test) = world_and_test();
    world.fail("write 1", 1);
    world.fail("write 3", 1);
    test.run(adjustable::with(9, false)).failed();
    assert!(test.run(adjustable::with(4, false)).failed().contains("write 3 failed"));
    let error = test.run(adjustable::with(6, false)).failed();
    assert!(
        error.contains("`last` = 4, and would now get 6") && error.contains(".accept_changes()"),
        "{error}"
    );
    test.run(Launch::restart(3).accept_changes()).completed();
    assert_eq!(ids(&test), up_to(6));
}

#[test]
fn a_route_that_leaves_a_half_done_step_is_refused_before_it_does_anything() {
    let (world, mut test) = world_and_test();
    test.crash::<load>(Point::AfterCommit(1));
    test.run(adjustable::with(4, false));
    assert!(
        test.run(adjustable::with(4, true))
            .failed()
            .contains("step `load` has committed part of its work")
    );
    assert!(world.log().is_empty());
    test.run(Launch::restart(2).accept_changes()).completed();
    assert_eq!(world.log(), ["detour"]);
}

mod before {
    use super::*;

    #[processor]
    fn remember(id: u32, #[state] last: &mut u32) -> u32 {
        *last = id;
        id
    }

    #[step(chunk = 2)]
    fn copy() -> impl ChunkStep {
        read(numbers::with(4)).process(remember::with()).write(store::with())
    }

    #[step]
    pub fn look_up() -> u32 {
        7
    }

    #[job]
    pub fn nightly() -> JobResult {
        look_up()?;
        copy()?;
        Ok(())
    }
}

mod other_state {
    use super::*;

    #[processor]
    fn remember(id: u32, #[state] all: &mut Vec<u32>) -> u32 {
        all.push(id);
        id
    }

    #[step(chunk = 2)]
    pub fn copy() -> impl ChunkStep {
        read(numbers::with(4)).process(remember::with()).write(store::with())
    }

    #[job]
    pub fn nightly() -> JobResult {
        act("added before")?;
        super::before::look_up()?;
        copy()?;
        act("added after")?;
        Ok(())
    }
}

mod other_result {
    use super::other_state::copy;
    use super::*;

    #[step]
    fn look_up() -> String {
        String::new()
    }

    #[job]
    pub fn nightly() -> JobResult {
        look_up()?;
        copy()?;
        Ok(())
    }
}

#[test]
fn stored_values_that_no_longer_decode_are_refused_by_name() {
    let (world, app) = world_and_app();
    world.fail("write 3", 1);
    app.launch(before::nightly::with()).unwrap_err();
    let error = app.launch(other_result::nightly::with()).unwrap_err().to_string();
    assert!(error.contains("step `look-up`: its stored result no longer decodes"), "{error}");
    let error = app.launch(other_state::nightly::with()).unwrap_err().to_string();
    assert!(error.contains("step `copy`: the state of `remember` no longer decodes"), "{error}");
    let finished = app.launch(Launch::from(other_state::nightly::with()).accept_changes()).unwrap();
    assert_eq!(finished.execution.counts().written, 4);
    assert_eq!(world.log(), ["added before", "added after"]);
}

#[test]
fn two_jobs_of_one_name_are_refused_before_anything_runs() {
    let (_, app) = world_and_app();
    let app = app.job::<before::nightly>().job::<other_state::nightly>();
    assert!(
        app.launch(before::nightly::with())
            .unwrap_err()
            .to_string()
            .contains("both be stored as `nightly`")
    );
    assert!(app.open_repository().is_err());
}

#[step(chunk = 2)]
fn import(input: &Path) -> impl ChunkStep {
    read(Csv::<Id>::from(input)).write(Table::new("ids"))
}

#[test]
fn a_change_in_consumed_input_is_refused_and_a_mended_line_resumes() {
    let (_, mut test) = world_and_test();
    let input = id_file(&test, ["1", "2", "3", "4", "5", "six", "7", "8"]);
    test.run(import::with(&input)).failed();
    id_file(&test, 0..=8);
    assert!(test.run(import::with(&input)).failed().contains("ids.csv"));
    assert_eq!(ids(&test), up_to(4));
    id_file(&test, 1..=8);
    test.run(import::with(&input)).completed();
    assert_eq!(ids(&test), up_to(8));
}
