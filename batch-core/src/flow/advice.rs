//! Completes an error's advice: the step that it means, and what it would repeat.

use std::collections::BTreeMap;

use super::{Attempt, Failure, JobRun, Options, Unit};
use crate::database::Database;
use crate::item::Services;
use crate::repository::StepHistory;
use crate::{Action, Error, ErrorKind, Repository, Result};

/// How many steps a message lists.
const MOST_LISTED: usize = 5;

/// Names the step in its error's advice. A refusal that has none gets the usual ways on.
pub(super) fn for_step(mut error: Error, key: &str) -> Error {
    if error.kind() == ErrorKind::Changed && error.advice().is_empty() {
        error = error
            .suggest("put back what has changed", [])
            .suggest("go on regardless", [Action::AcceptChanges])
            .suggest("start the step over", [Action::RERUN]);
    }
    let actions = error.advice_mut().iter_mut().flat_map(|advice| &mut advice.actions);
    actions.filter(|action| **action == Action::RERUN).for_each(|action| *action = rerun(key));
    error
}

fn rerun(step: &str) -> Action {
    Action::Rerun { step: Some(step.to_owned()) }
}

/// The job's error, with the way on where mending the cause and restarting would not do.
pub(super) fn on_failure(run: &JobRun, failure: &Failure) -> Error {
    let error = failure.to_error();
    let Some(key) = &failure.step else { return error };
    let (repository, instance) = (&run.repository, &run.attempt.instance);
    if repository.is_settled(instance, key).unwrap_or(false) {
        return error
            .advise("This failure is final, since the job went on by a route that could succeed")
            .suggest("start the step over", [rerun(key)]);
    }
    let element = key.rsplit_once('[').and_then(|(_, rest)| rest.split([']', '~']).next());
    match &element.and_then(|element| repository.step_listing(instance, element).ok()?) {
        None => error,
        Some(step) => {
            error.advise(format_args!("A restart keeps the list that step `{step}` made")).suggest(
                "to go on without this element, remove it and make the list again",
                [rerun(step)],
            )
        }
    }
}

/// The error with which an execution ends, whatever made it.
pub(super) fn on_end(run: &JobRun, mut error: Error) -> Error {
    let Attempt { unit, instance, database, options, .. } = &run.attempt;
    if error.kind() == ErrorKind::Changed {
        error.advice_mut().iter_mut().for_each(|advice| keep_options(&mut advice.actions, options));
    }
    let (repository, services) = (&*run.repository, &*run.setup.services);
    Committed { repository, instance, unit: *unit, services, database }.warn_of_repeats(error)
}

/// A refused execution stores nothing of what it was to carry over or leave behind, so the next
/// restart must ask for that again, and with it for any acceptance of changes.
fn keep_options(actions: &mut Vec<Action>, options: &Options) {
    if actions.first() != Some(&Action::Restart) {
        return;
    }
    let carried = options.carried_over.iter().cloned();
    let carried = carried.map(|(old, new)| Action::CarryOver { old, new });
    let left = options.left_behind.iter().cloned().map(|step| Action::LeaveBehind { step });
    let given = carried.chain(left).chain(options.accepts_changes.then_some(Action::AcceptChanges));
    let missing: Vec<_> = given.filter(|option| !actions.contains(option)).collect();
    actions.splice(1..1, missing);
}

/// The work of an instance, for saying how much of it some advice would repeat.
pub(crate) struct Committed<'a> {
    pub repository: &'a Repository,
    pub instance: &'a str,
    pub unit: Unit,
    pub services: &'a Services,
    /// The database of the steps that name no other.
    pub database: &'a Database,
}

impl Committed<'_> {
    /// Adds to each advice what it would do again, how much, and where.
    pub fn warn_of_repeats(&self, mut error: Error) -> Error {
        error.advice_mut().iter_mut().for_each(|it| it.repeats = self.repeated_by(&it.actions));
        error
    }

    fn repeated_by(&self, actions: &[Action]) -> Vec<String> {
        let (mut rerun, mut left, mut starts_anew) = (Vec::new(), Vec::new(), false);
        for action in actions {
            match action {
                Action::Rerun { step } => rerun.extend(step),
                Action::LeaveBehind { step } => left.push(step),
                _ => starts_anew |= matches!(action, Action::NewInstance | Action::Abandon),
            }
        }
        if rerun.is_empty() && left.is_empty() && !starts_anew {
            return Vec::new();
        }
        let Ok(histories) = self.repository.step_histories(self.instance) else {
            return vec![
                "That would repeat what is committed, which could not be looked up".into(),
            ];
        };
        let mut steps: Vec<_> = histories.values().filter(|step| step.has_committed).collect();
        steps.sort_by_key(|step| step.order);
        let work_of = |names: &[&String]| {
            let is_named =
                |it: &&StepHistory| names.contains(&&it.step) || names.contains(&&it.site);
            self.describe(steps.iter().copied().filter(is_named))
        };
        let all = starts_anew.then(|| match histories.is_empty() && self.is_pruned() {
            true => Some("all that this one did, of which pruning has left no count".to_owned()),
            false => self.describe(steps.iter().copied()),
        });
        [
            ("A rerun undoes nothing, and repeats", work_of(&rerun)),
            ("Leaving a step behind undoes nothing, and can repeat", work_of(&left)),
            ("A new instance undoes nothing, and repeats", all.flatten()),
        ]
        .into_iter()
        .filter_map(|(warning, work)| Some(format!("{warning} {}", work?)))
        .collect()
    }

    fn is_pruned(&self) -> bool {
        matches!(self.repository.instance(self.instance), Ok(Some(it)) if it.execution.is_none())
    }

    /// The sites that have written the most come first. `None` if nothing would be there twice.
    fn describe<'a>(&self, steps: impl Iterator<Item = &'a StepHistory>) -> Option<String> {
        let mut by_site = BTreeMap::<_, Vec<_>>::new();
        steps.for_each(|step| by_site.entry(&*step.site).or_default().push(step));
        let mut sites: Vec<_> = by_site.into_values().collect();
        sites.sort_by_key(|steps| (std::cmp::Reverse(written(steps)), steps[0].order));
        let mut parts: Vec<_> =
            sites.iter().filter_map(|steps| self.describe_site(steps)).collect();
        if parts.len() > MOST_LISTED {
            let others = parts.split_off(MOST_LISTED).len();
            parts.push(format!("the work of {others} more steps"));
        }
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    fn describe_site(&self, steps: &[&StepHistory]) -> Option<String> {
        let name = if let [only] = steps { &only.step } else { &steps[0].site };
        let step = match self.unit {
            Unit::Job(job) => job.step_at(&steps[0].site).map(|(step, _)| step),
            Unit::Step(step) => Some(step),
            Unit::Pause => None,
        };
        let database = match step.and_then(|step| step.database) {
            Some(name) => self.services.database(name).map_or(name.to_owned(), |it| it.to_string()),
            None => self.database.to_string(),
        };
        let written = written(steps);
        let items =
            format!("the {written} item{} that `{name}`", if written == 1 { "" } else { "s" });
        match step.and_then(|step| (step.outline)().stages.pop()) {
            None if written == 0 => Some(format!("whatever `{name}` did (database: {database})")),
            None => Some(format!("{items} wrote (database: {database})")),
            Some(_) if written == 0 => None,
            // A file that is written anew has each item once.
            Some(writer) if writer.only_writes_files => {
                let appended = |step: &&StepHistory| -> Option<Result<String>> {
                    self.repository.file_appended_to(self.instance, &step.step).transpose()
                };
                Some(format!("{items} appended to {}", steps.iter().find_map(appended)?.ok()?))
            }
            Some(writer) => {
                Some(format!("{items} wrote through `{}` (database: {database})", writer.name))
            }
        }
    }
}

fn written(steps: &[&StepHistory]) -> u64 {
    steps.iter().map(|step| step.committed_items).sum()
}
