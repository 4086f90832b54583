//! Handlers that try a failed call again, and handlers of a nested job's own failure.

use batch_core::prelude::*;

use crate::operator::*;
use crate::support::*;

#[job]
fn twice() -> JobResult {
    if fill("a").is_err() {
        fill("a")?;
    }
    Ok(())
}

#[job]
fn inner() -> JobResult {
    fill("a")?;
    act("after")
}

#[job]
fn nested_twice() -> JobResult {
    if inner().is_err() {
        inner()?;
    }
    Ok(())
}

#[job]
fn partitions_twice() -> JobResult {
    if partition(["a", "b"], |name| fill(name)).is_err() {
        partition(["a", "b"], |name| fill(name))?;
    }
    Ok(())
}

#[test]
fn a_second_try_does_not_repeat_what_the_first_has_committed() {
    for (call, failure, rows) in [
        (twice::with(), "a3", "a"),
        (nested_twice::with(), "after", "a"),
        (partitions_twice::with(), "b3", "a b"),
    ] {
        let night = Night::new();
        night.world.fail(failure, 1);
        let error = night.app.launch(call.clone()).unwrap_err().to_string();
        assert!(error.contains("resume the first call with `Launch::restart(1)`"), "{error}");
        night.app.launch(call).unwrap();
        assert_eq!(night.rows(), filled(rows));
    }
}

#[test]
fn a_second_try_runs_if_the_first_has_committed_nothing() {
    let night = Night::new();
    night.world.fail("a1", 1);
    night.app.launch(twice::with()).unwrap();
    assert_eq!(night.rows(), filled("a"));
}

#[job]
fn attempts() -> JobResult {
    for _attempt in 1..=3 {
        match fill("a") {
            Ok(_) => return Ok(()),
            Err(_) => act("wait")?,
        }
    }
    Err("it never worked".into())
}

#[test]
fn a_loop_of_attempts_is_refused_and_can_resume_the_first_or_start_from_nothing() {
    for (option, rows) in [(".carry_over", 4), (".leave_behind", 6)] {
        let night = Night::new();
        night.world.fail("a3", 1);
        night.app.launch(attempts::with()).unwrap_err();
        night.follow(attempts::with(), &night.refusal(attempts::with()), option).unwrap();
        assert_eq!(night.rows().len(), rows);
    }
}

#[job]
fn never_balances() -> JobResult {
    act("check")?;
    Err("the books are off".into())
}

#[job]
fn alerts() -> JobResult {
    if let Err(failure) = never_balances() {
        act("alert")?;
        return Err(failure);
    }
    Ok(())
}

#[job]
fn goes_on() -> JobResult {
    if alerts().is_err() {
        act("fallback")?;
    }
    Ok(())
}

#[test]
fn a_handler_alerts_each_time_that_a_nested_job_fails_by_itself() {
    let night = Night::new();
    for _ in 0..3 {
        night.app.launch(alerts::with()).unwrap_err();
    }
    assert_eq!(night.world.log(), names("check alert alert alert"));
}

#[test]
fn it_does_not_alert_again_once_the_job_has_gone_on_from_that_failure() {
    let night = Night::failing_at("fallback", goes_on::with());
    night.app.launch(goes_on::with()).unwrap();
    assert_eq!(night.world.log(), names("check alert fallback"));
}

#[job]
fn with_fallback() -> JobResult {
    if fill("a").is_err() {
        fill("b")?;
    }
    act("last")
}

#[test]
fn a_failure_stays_final_after_the_repository_is_lost() {
    for (failure, kept) in [("a1", 0), ("a3", 2)] {
        let night = Night::new();
        night.world.fail(failure, 1);
        night.fail_at("b3", with_fallback::with());
        let night = night.without_repository();
        night.fail_at("last", Launch::from(with_fallback::with()).accept_changes());
        night.app.launch(with_fallback::with()).unwrap();
        assert_eq!(night.rows(), [&filled("a")[..kept], &filled("b")].concat());
    }
}

#[job]
fn with_alert() -> JobResult {
    if let Err(failure) = fill("a") {
        act("alert")?;
        return Err(failure);
    }
    Ok(())
}

#[test]
fn a_failure_that_was_only_reported_resumes_after_the_repository_is_lost() {
    let night = Night::failing_at("a3", with_alert::with()).without_repository();
    night.app.launch(Launch::from(with_alert::with()).accept_changes()).unwrap();
    assert_eq!((night.rows(), night.world.log()), (filled("a"), names("alert")));
}
