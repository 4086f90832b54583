//! The graph of a body has every route that the body can take.

use super::bodies::{call, outline, restarted};
use super::*;

#[test]
fn an_outcome_in_a_variable_may_be_tested_and_then_passed_on() {
    #[job]
    fn alerting() -> JobResult<u32> {
        let outcome = call(7);
        if outcome.is_err() {
            call(0)?;
        }
        outcome
    }
    #[job]
    fn borrowing() -> JobResult<u32> {
        let outcome = call(7);
        if let Err(failure) = &outcome {
            call(u32::from(failure.message.is_empty()))?;
        }
        let number = outcome?;
        Ok(number)
    }
    assert_eq!(outline::<alerting>(), "0 <outcome.is_err()>{yes: 1! fail; no: }");
    assert_eq!(restarted(alerting::with()), (vec![0, 7], 7));
    assert_eq!(restarted(borrowing::with()), (vec![0, 7], 7));
}

#[test]
fn a_handler_that_replaces_the_outcome_can_succeed() {
    #[job]
    fn replacing() -> JobResult<u32> {
        let mut outcome = call(7);
        if outcome.is_err() {
            outcome = Ok(call(0)?);
        }
        outcome
    }
    assert_eq!(outline::<replacing>(), "0 <outcome.is_err()>{yes: 1; no: }");
    assert_eq!(failing_at(&[7]).0.run(replacing::with()).completed(), 0);
}

#[test]
fn a_chain_of_tests_with_an_else_handles_the_failure() {
    #[job]
    fn chained(first: u32) -> JobResult<u32> {
        if let Ok(number) = call(first)
            && number > 0
            && !(call(2).is_err() || number > 9)
        {
            call(3)
        } else {
            call(4)
        }
    }
    for (faults, passed) in [(&[][..], &[1, 2, 3][..]), (&[1], &[4]), (&[2], &[1, 4])] {
        let (mut test, service) = failing_at(faults);
        test.run(chained::with(1)).completed();
        assert_eq!(service.passed(), passed);
    }
}

#[test]
fn an_assignment_is_drawn_in_the_order_in_which_it_runs() {
    #[job]
    fn assigning() -> JobResult<u32> {
        let mut slots = [0, 0];
        slots[call(1)? as usize] = call(2)?;
        Ok(slots[1])
    }
    let (mut test, service) = failing_at(&[]);
    assert_eq!((test.run(assigning::with()).completed(), service.passed()), (2, vec![2, 1]));
    assert_eq!(outline::<assigning>(), "1 0");
}

#[test]
fn a_test_for_success_needs_no_else_if_the_outcome_is_then_passed_on() {
    #[job]
    fn celebrating() -> JobResult<u32> {
        let outcome = call(7);
        if let Ok(number) = &outcome {
            call(number + 1)?;
        }
        outcome
    }
    #[job]
    fn alerting() -> JobResult<u32> {
        let outcome = call(7);
        if outcome.is_ok() {
            call(8)?;
        } else {
            call(0)?;
        }
        outcome
    }
    assert_eq!(restarted(celebrating::with()), (vec![7, 8], 7));
    assert_eq!(outline::<alerting>(), "0 <outcome.is_ok()>{yes: 1; no: 2! fail}");
    assert_eq!(restarted(alerting::with()), (vec![0, 7, 8], 7));
}
