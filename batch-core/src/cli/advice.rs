//! Advice as commands that can be pasted.

use crate::error::explain;
use crate::{Action, Advice, Error, Execution};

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
    explain(message, advice, |advice| advice.worded(command))
}

fn command(action: &Action, id: &str) -> Option<String> {
    Some(match action {
        Action::Restart => format!("restart {id}"),
        Action::Run => "run".into(),
        Action::AcceptChanges => " --accept-changes".into(),
        Action::Rerun { step } => format!(" --rerun {}", quoted(step.as_deref().unwrap_or("STEP"))),
        Action::CarryOver { old, new } => format!(" --carry-over {} {}", quoted(old), quoted(new)),
        Action::LeaveBehind { step } => format!(" --leave-behind {}", quoted(step)),
        Action::NewInstance => "run --new".into(),
        Action::Abandon => format!("abandon {id}"),
        Action::ListSkips => format!("skips {id}"),
        Action::ListSteps => format!("show {id}"),
        Action::ListExecutions => "history".into(),
        Action::ShowGraph => "graph".into(),
        Action::SetRepository => "--repository".into(),
        Action::SetDatabase => "--database".into(),
    })
}

/// A step's name as one word of a shell.
fn quoted(name: &str) -> String {
    match name.chars().all(|c| c.is_alphanumeric() || "-_/".contains(c)) {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', r"'\''")),
    }
}
