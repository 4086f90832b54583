use super::Graph;
use crate::{Job, JobResult, job, step};

#[step]
fn work() {}

#[step]
fn alert() {}

#[job]
fn nested(is_bad: bool) -> JobResult<Result<(), ()>> {
    work()?;
    if is_bad {
        return Err("bad".into());
    }
    Ok(Ok(()))
}

/// Where the nested job's own failure leads.
fn after_failure<J: Job>() -> String {
    let graph = Graph::of(J::JOB);
    let mut edges = graph.edges.iter();
    let failure =
        edges.find(|edge| graph.vertices[edge.from].label == "is_bad" && edge.label == "yes");
    graph.vertices[failure.unwrap().to].label.clone()
}

#[test]
fn a_nested_jobs_own_failure_leads_to_its_handler_of_any_form() {
    #[job]
    fn if_let() -> JobResult {
        if let Err(failure) = nested(true) {
            alert()?;
            return Err(failure);
        }
        Ok(())
    }
    #[job]
    fn let_else() -> JobResult {
        let Ok(_) = nested(true) else { return alert() };
        Ok(())
    }
    #[job]
    fn wildcard() -> JobResult {
        match split((nested(true), work())) {
            Ok(_) => Ok(()),
            _ => alert(),
        }
    }
    #[job]
    fn held() -> JobResult {
        let outcome = nested(true);
        if outcome.is_err() { alert() } else { Ok(()) }
    }
    assert_eq!(after_failure::<if_let>(), "let Err(failure) = nested(true)");
    assert_eq!(after_failure::<let_else>(), "nested(true)");
    assert_eq!(after_failure::<wildcard>(), "split((nested(true), work()))");
    assert_eq!(after_failure::<held>(), "outcome.is_err()");
}

#[test]
fn a_match_on_a_nested_jobs_result_does_not_handle_its_failure() {
    #[job]
    fn tried() -> JobResult {
        match nested(true)? {
            Ok(()) => Ok(()),
            Err(()) => alert(),
        }
    }
    assert_eq!(after_failure::<tried>(), "failed");
}
