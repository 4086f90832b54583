//! Advice in terms of the dashboard's buttons and fields.

use crate::error::explain;
use crate::launch::as_command;
use crate::{Action, Advice};

pub(super) fn with_buttons(message: &str, advice: &[Advice]) -> String {
    explain(message, advice, |advice| match how(&advice.actions) {
        Some(how) if how.is_empty() => advice.purpose.clone(),
        Some(how) => format!("{} {how}", advice.purpose),
        None => format!("{} on the command line", advice.worded(as_command)),
    })
}

/// The steps that the advice would run again.
pub(super) fn reruns(advice: &[Advice]) -> impl Iterator<Item = &str> {
    advice.iter().flat_map(|advice| &advice.actions).filter_map(|action| match action {
        Action::Rerun { step } => step.as_deref(),
        _ => None,
    })
}

/// `None` for what the dashboard has no form for.
fn how(actions: &[Action]) -> Option<String> {
    use Action::*;
    Some(match actions {
        [] | [ShowGraph] => String::new(),
        [Restart] => "with “Restart”".into(),
        [Restart, AcceptChanges] => "with “Restart with…” and “Accept changes”".into(),
        [Restart, Rerun { step: Some(step) }] => {
            format!("with “Restart with…”, choosing `{step}` to run again")
        }
        [Restart, AcceptChanges, Rerun { step: Some(step) }] => {
            format!("with “Restart with…” and “Accept changes”, choosing `{step}` to run again")
        }
        [Run] => "with “Launch”".into(),
        [NewInstance] => "with “Launch” and “Start a new instance”".into(),
        [Abandon] => "with “Abandon”".into(),
        [Abandon, Run] => "with “Abandon”, then “Launch”".into(),
        [ListSkips] => "under “Skipped records”".into(),
        [ListSteps] => "under “Steps”".into(),
        [ListExecutions] => "under “History”".into(),
        _ => return None,
    })
}
