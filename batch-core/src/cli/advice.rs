//! Errors with their advice as commands.

use crate::error::explain;
use crate::launch::as_command;
use crate::{Advice, Error, Execution};

/// The error's text, with its advice.
pub(super) fn worded(error: &Error) -> String {
    with_commands(error.message(), error.advice())
}

/// The execution, with its advice added to the text of its error.
pub(super) fn in_error(execution: Execution) -> Execution {
    let error = execution.error.as_ref().map(|error| with_commands(error, &execution.advice));
    Execution { error, ..execution }
}

fn with_commands(message: &str, advice: &[Advice]) -> String {
    explain(message, advice, |advice| advice.worded(as_command))
}
