//! Advice as commands that can be pasted. The dashboard gives them where it has no button.

use crate::Action;

pub(crate) fn as_command(action: &Action, id: &str) -> Option<String> {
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
