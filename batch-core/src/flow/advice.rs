//! Tells the operator the ways on, as commands that can be pasted.

use super::{Failure, JobRun};
use crate::{Error, ErrorKind};

/// What a refusal says in place of the commands, where it does not know the execution or the step.
const RESTART: &str = "`restart ID";
const RERUN: &str = "--rerun STEP";

/// Puts the real execution and step into a step's refusal, and adds the ways on if it names none.
pub(super) fn on_refusal(mut error: Error, execution: u64, key: &str) -> Error {
    if error.kind() != ErrorKind::Changed {
        return error;
    }
    if !error.to_string().contains("`restart ") {
        error = error.advise(format_args!(
            "Put back what has changed; or go on regardless with {RESTART} --accept-changes`; or \
             start the step over with {RESTART} {RERUN}`"
        ));
    }
    let message = error.to_string().replace(RESTART, &format!("`restart {execution}"));
    Error::changed(message.replace(RERUN, &format!("--rerun {}", shell_word(key))))
}

/// The job's error, with the way on where mending the cause and restarting would not do.
pub(super) fn on_failure(run: &JobRun, failure: &Failure) -> Error {
    let error = Error::new(failure);
    let Some(key) = &failure.step else { return error };
    let (repository, instance) = (&run.repository, &run.attempt.instance);
    let rerun = |key| format!("`restart {} --rerun {}`", run.attempt.execution, shell_word(key));
    if repository.is_settled(instance, key).unwrap_or(false) {
        return error.advise(format_args!(
            "This failure is final, since the job went on by a route that could succeed. {} starts \
             the step over, and what it wrote stays",
            rerun(key)
        ));
    }
    let element = key.rsplit_once('[').and_then(|(_, rest)| rest.split([']', '~']).next());
    match &element.and_then(|element| repository.step_listing(instance, element).ok()?) {
        None => error,
        Some(step) => error.advise(format_args!(
            "A restart keeps the list that step `{step}` made: to go on without this element, \
             remove it and make the list again with {}",
            rerun(step)
        )),
    }
}

fn shell_word(key: &str) -> String {
    match key.chars().all(|c| c.is_alphanumeric() || "-_/".contains(c)) {
        true => key.to_owned(),
        false => format!("'{}'", key.replace('\'', r"'\''")),
    }
}
