//! What `#[job]` makes of each construct: the calls that run, and the graph.

use batch_core::__private::Node;
use batch_core::Job;

use super::*;

#[step]
pub(super) fn call(number: u32, #[resource] service: &Service) -> Result<u32, Down> {
    service.call(number)
}

/// The graph on one line. A `!` marks a call from which every route fails.
pub(super) fn outline<J: Job>() -> String {
    fn of<J: Job>(nodes: &[Node]) -> String {
        let each = nodes.iter().map(|node| match node {
            Node::Call { site } => {
                format!("{site}{}", if J::JOB.sites[*site].failing { "!" } else { "" })
            }
            Node::Branch { subject, arms } => {
                let arms: Vec<_> = arms
                    .iter()
                    .map(|arm| format!("{}: {}", arm.label, of::<J>(arm.nodes)))
                    .collect();
                format!("<{subject}>{{{}}}", arms.join("; "))
            }
            Node::Each { list, body } => format!("each <{list}>{{{}}}", of::<J>(body)),
            Node::Split { sites } => format!("split {sites:?}"),
            Node::Partition { site, list } => format!("partition {site} <{list}>"),
            Node::Break { depth } => format!("break {depth}"),
            Node::Continue { depth } => format!("continue {depth}"),
            Node::End => "end".to_owned(),
            Node::Fail => "fail".to_owned(),
        });
        each.collect::<Vec<_>>().join(" ")
    }
    of::<J>(J::JOB.nodes)
}

/// The service's calls over a run that fails at 7 and its restart, and the job's result.
pub(super) fn restarted<T: batch_core::item::Stored>(job: Call<T>) -> (Vec<u32>, T) {
    let (mut test, service) = failing_at(&[7]);
    test.run(job.clone()).failed();
    let result = test.run(job).completed();
    (service.passed(), result)
}

#[test]
fn conditions_on_parameters_and_results() {
    #[job]
    fn branching(full: bool) -> JobResult<u32> {
        let first = call(call(1)? + 1)?;
        let doubled = if full { first * 2 } else { first };
        if !full && call(3)? > 0 {
            return Err("not full".into());
        }
        match (doubled, u32::from(full)) {
            (4, n) if n > 0 => call(7),
            _ => Ok(0),
        }
    }
    let expected = "0 1 <!full>{yes: 2; no: } <!full && call(3)? > 0>{yes: fail; no: } \
                    <(doubled, u32::from(full))>{(4, n) if n > 0: 3 end; _: end}";
    assert_eq!(outline::<branching>(), expected);
    assert_eq!(restarted(branching::with(true)), (vec![1, 2, 7], 7));
}

#[test]
fn a_handler_that_can_only_fail_leaves_the_step_to_resume() {
    #[job]
    fn with_if_let() -> JobResult {
        if let Err(failure) = call(7) {
            call(0)?;
            return Err(failure);
        }
        Ok(())
    }
    #[job]
    fn with_variable() -> JobResult {
        let outcome = call(7);
        match outcome {
            Ok(_) => Ok(()),
            Err(failure) => {
                call(0)?;
                Err(failure)
            }
        }?;
        Ok(())
    }
    #[job]
    fn with_let_else() -> JobResult {
        let Ok(_) = call(7).map(|number| number + 1) else {
            call(0)?;
            Err("it failed")?
        };
        Ok(())
    }
    #[job]
    fn with_outcome_kept() -> JobResult {
        let outcome = match call(7).map(drop) {
            Err(failure) => {
                call(0)?;
                JobResult::Err(failure)
            }
            done => done,
        };
        outcome?;
        Ok(())
    }
    assert_eq!(outline::<with_if_let>(), "0 <let Err(failure) = call(7)>{yes: 1! fail; no: }");
    assert_eq!(outline::<with_variable>(), "0 <outcome>{Ok(_): ; Err(failure): 1! fail}");
    for job in [
        with_if_let::with(),
        with_variable::with(),
        with_let_else::with(),
        with_outcome_kept::with(),
    ] {
        assert_eq!(restarted(job).0, [0, 7]);
    }
}

#[test]
fn a_recovery_that_can_succeed_is_followed_again() {
    #[job]
    fn recovering() -> JobResult<u32> {
        if call(1).is_err() {
            return call(7);
        }
        call(2)
    }
    let (mut test, service) = failing_at(&[1, 7]);
    test.run(recovering::with()).failed();
    assert_eq!((test.run(recovering::with()).completed(), service.passed()), (7, vec![7]));
}

#[test]
fn loops_with_patterns_labels_and_plain_sums() {
    #[job]
    fn looping() -> JobResult<u32> {
        let mut total = 0;
        'rows: for (low, high) in [(1, 3), (6, 9), (20, 21)] {
            for number in low..=high {
                match number {
                    2 => continue,
                    8 => break 'rows,
                    _ => total += call(number)?,
                }
            }
        }
        for () in [(); 0] {
            pause()?
        }
        for extra in [100, 200] {
            if extra > 100 {
                break;
            }
            total += extra;
        }
        Ok(total)
    }
    let expected = "each <[(1, 3), (6, 9), (20, 21)]>{each <low..=high>{<number>{2: continue 0; 8: break 1; _: 0}}} \
                    each <[(); 0]>{1}";
    assert_eq!(outline::<looping>(), expected);
    assert_eq!(restarted(looping::with()), (vec![1, 3, 6, 7], 117));
}

#[test]
fn split_partition_and_a_nested_job() {
    #[job]
    fn pair(first: u32) -> JobResult<u32> {
        Ok(call(first)? + call(first + 1)?)
    }
    #[job]
    fn parallel(threads: Option<usize>) -> JobResult<Vec<u32>> {
        let (one, five) = split((call(1), pair(2)))?;
        let list = partition([one + five, 7, 8], |&number| call(number)).threads(1)?;
        let list = partition(&list, |number| call(**number + 10)).threads(threads)?;
        partition(list, |number| pair(number * 10))
    }
    let expected =
        "split [0, 1] partition 2 <[one + five, 7, 8]> partition 3 <&list> partition 4 <list>";
    assert_eq!(outline::<parallel>(), expected);
    let (mut calls, result) = restarted(parallel::with(None));
    calls.sort_unstable();
    assert_eq!(calls, [1, 2, 3, 6, 7, 8, 16, 17, 18, 160, 161, 170, 171, 180, 181]);
    assert_eq!(result, [321, 341, 361]);
}

#[test]
fn a_pause_stops_the_job() {
    #[job(restartable = true)]
    fn pausing() -> JobResult<u32> {
        use self::call as renamed;
        const FIRST: u32 = 1;
        let next = |number: u32| number + 1;
        let call = renamed(FIRST)?;
        pause()?;
        self::call(next(call))
    }
    let (mut test, service) = failing_at(&[]);
    assert_eq!((test.run(pausing::with()).status, service.passed()), (Status::Stopped, vec![1]));
    assert_eq!(outline::<pausing>(), "0 1 2");
}

#[test]
fn a_list_may_have_the_name_of_an_earlier_borrow() {
    #[job]
    fn first_two() -> JobResult {
        let mut all = vec![3, 1, 2];
        let numbers = &mut all;
        numbers.sort_unstable();
        let numbers = all;
        let mut rest = numbers.into_iter();
        let numbers = rest.by_ref().take(3);
        let numbers: Vec<_> = numbers.collect();
        for number in numbers {
            if call(number)? == 2 {
                break;
            }
        }
        Ok(())
    }
    let (mut test, service) = failing_at(&[]);
    test.run(first_two::with()).completed();
    assert_eq!(service.passed(), [1, 2]);
}
