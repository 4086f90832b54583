//! The ways on from an error, as data. Each way in to the framework puts them in its own words.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// One way on from an [`Error`](crate::Error), added by [`suggest`](crate::Error::suggest).
///
/// It displays in terms of the Rust API. The command line gives a command to paste in its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// What it is for, such as "start the step over".
    pub purpose: String,
    /// What to ask of the framework, in order. Empty for what is done by hand.
    pub actions: Vec<Action>,
    /// The execution to act on. The framework fills it in.
    pub execution: Option<u64>,
    /// Sentences on the committed work that it would do again. The framework fills them in.
    pub repeats: Vec<String>,
}

/// Something that an operator can ask of the framework.
///
/// `AcceptChanges`, `Rerun`, `CarryOver` and `LeaveBehind` are options of the `Restart` or `Run`
/// before them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Resume the execution's instance.
    Restart,
    /// Launch the job with the same parameters.
    Run,
    /// Go on although something has changed.
    AcceptChanges,
    /// Run a step again from its beginning.
    Rerun {
        /// The step's name. The framework replaces `None` with that of the step that has failed.
        step: Option<String>,
    },
    /// Give what a step has committed to a call.
    CarryOver {
        /// The step's name.
        old: String,
        /// The call's name.
        new: String,
    },
    /// Go on without a step.
    LeaveBehind {
        /// The step's name.
        step: String,
    },
    /// Start a new instance with the same parameters.
    NewInstance,
    /// Give the execution's instance up.
    Abandon,
    /// List the execution's skipped records.
    ListSkips,
    /// List the steps that have run in the execution's instance.
    ListSteps,
    /// List the repository's executions.
    ListExecutions,
    /// Show the calls in the job's body.
    ShowGraph,
    /// Name the repository.
    SetRepository,
    /// Name the steps' database.
    SetDatabase,
}

impl Action {
    /// Runs the step that has failed again from its beginning.
    pub const RERUN: Self = Self::Rerun { step: None };

    pub(crate) fn is_option(&self) -> bool {
        use Action::{AcceptChanges, CarryOver, LeaveBehind, Rerun};
        matches!(self, AcceptChanges | Rerun { .. } | CarryOver { .. } | LeaveBehind { .. })
    }
}

/// How one way in names an action, given the execution's id. `None` if it has no such thing.
pub(crate) type Wording = fn(&Action, &str) -> Option<String>;

impl Advice {
    /// The purpose, and how to achieve it.
    pub(crate) fn worded(&self, wording: Wording) -> String {
        let id = self.execution.map_or("ID".to_owned(), |id| id.to_string());
        let spell = |actions: &[Action]| -> Option<String> {
            let words: Option<String> = actions.iter().map(|it| wording(it, &id)).collect();
            Some(format!("`{}`", words?))
        };
        let requests = self.actions.chunk_by(|_, next| next.is_option()).map(spell);
        match requests.collect::<Option<Vec<_>>>().filter(|requests| !requests.is_empty()) {
            Some(requests) => format!("{} with {}", self.purpose, requests.join(", then ")),
            None => self.purpose.trim_end_matches(',').to_owned(),
        }
    }
}

impl Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(in_rust))
    }
}

/// The message, then the ways on, then what they would repeat.
pub(crate) fn explain(
    message: &str,
    advice: &[Advice],
    word: impl Fn(&Advice) -> String,
) -> String {
    let ways = advice.iter().map(word).collect::<Vec<_>>().join("; or ");
    let mut letters = ways.chars();
    let Some(first) = letters.next() else { return message.to_owned() };
    let message = message.trim_end_matches('.');
    let mut sentences =
        vec![message.to_owned(), format!("{}{}", first.to_uppercase(), letters.as_str())];
    for sentence in advice.iter().flat_map(|advice| &advice.repeats) {
        if !sentences.contains(sentence) {
            sentences.push(sentence.clone());
        }
    }
    sentences.join(". ")
}

fn in_rust(action: &Action, id: &str) -> Option<String> {
    Some(match action {
        Action::Restart => format!("Launch::restart({id})"),
        Action::Run => "Launch::from(call)".into(),
        Action::AcceptChanges => ".accept_changes()".into(),
        Action::Rerun { step } => format!(".rerun({:?})", step.as_deref().unwrap_or("STEP")),
        Action::CarryOver { old, new } => format!(".carry_over({old:?}, {new:?})"),
        Action::LeaveBehind { step } => format!(".leave_behind({step:?})"),
        Action::NewInstance => "Launch::new_instance".into(),
        Action::Abandon => format!("App::abandon({id})"),
        Action::ListSkips => "Repository::skips".into(),
        Action::ListSteps => format!("Repository::execution({id})"),
        Action::ListExecutions => "Repository::history".into(),
        Action::ShowGraph => return None,
        Action::SetRepository => "App::repository".into(),
        Action::SetDatabase => "App::database".into(),
    })
}
