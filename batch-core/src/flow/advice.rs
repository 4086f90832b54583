//! Tells the operator the ways on, as commands that can be pasted, and what each would repeat.

use std::collections::BTreeMap;

use super::{Attempt, Failure, JobRun, Unit};
use crate::database::Database;
use crate::error::shell_word;
use crate::item::Services;
use crate::repository::StepHistory;
use crate::{Error, ErrorKind, Repository, Result};

/// What a refusal says in place of the commands, where it does not know the execution or the step.
const RESTART: &str = "`restart ID";
const RERUN: &str = "--rerun STEP";

/// How many steps a message lists.
const MOST_LISTED: usize = 5;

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
             the step over",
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

/// The error with which an execution ends, whatever made it.
pub(super) fn on_end(run: &JobRun, mut error: Error) -> Error {
    let Attempt { unit, instance, database, .. } = &run.attempt;
    if error.kind() == ErrorKind::Changed {
        error = Error::changed(complete_commands(&error.to_string(), &run.attempt));
    }
    let (repository, services) = (&*run.repository, &*run.setup.services);
    Committed { repository, instance, unit: *unit, services, database }.warn_of_repeats(error)
}

/// A refused execution stores nothing of `--carry-over` and `--leave-behind`, so the next command
/// needs them again, and with them any `--accept-changes`.
fn complete_commands(message: &str, Attempt { execution, options, .. }: &Attempt) -> String {
    let carried = options.carried_over.iter();
    let carried =
        carried.map(|(old, new)| format!(" --carry-over {} {}", shell_word(old), shell_word(new)));
    let left = options.left_behind.iter().map(|key| format!(" --leave-behind {}", shell_word(key)));
    let accepted = options.accepts_changes.then(|| " --accept-changes".to_owned());
    let given: Vec<_> = carried.chain(left).chain(accepted).collect();

    let restart = format!("`restart {execution}");
    let message = message.replace(RESTART, &restart);
    let mut parts = message.split(&restart);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |message, rest| {
        let command = rest.split('`').next().unwrap_or_default();
        let missing =
            given.iter().filter(|option| !format!("{command} ").contains(&format!("{option} ")));
        format!("{message}{restart}{}{rest}", missing.cloned().collect::<String>())
    })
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
    /// Adds to an error what each command that it advises would do again, how much, and where.
    pub fn warn_of_repeats(&self, error: Error) -> Error {
        let message = error.to_string();
        let for_all = ["--new", "`abandon"].into_iter().find(|word| message.contains(word));
        let for_some =
            ["--rerun", "--leave-behind"].map(|word| message.contains(word).then_some(word));
        if for_all.is_none() && for_some == [None, None] {
            return error;
        }
        let Ok(histories) = self.repository.step_histories(self.instance) else {
            return error
                .advise("That would repeat what is committed, which could not be looked up");
        };
        let mut steps: Vec<_> = histories.values().filter(|step| step.has_committed).collect();
        steps.sort_by_key(|step| step.order);
        let of_some = for_some.into_iter().flatten().filter_map(|option| {
            let is_named = |name: &str| {
                let given = format!("{option} {}", shell_word(name));
                [" --", "`"].iter().any(|after| message.contains(&format!("{given}{after}")))
            };
            let named = steps.iter().filter(|step| is_named(&step.step) || is_named(&step.site));
            let verb = if option == "--rerun" { "repeats" } else { "can repeat" };
            Some(format!(
                "`{option}` undoes nothing, and {verb} {}",
                self.describe(named.copied())?
            ))
        });
        let of_all = for_all.and_then(|_| {
            let work = match histories.is_empty() && self.is_pruned() {
                true => "all that this one did, of which `prune` has left no count".to_owned(),
                false => self.describe(steps.iter().copied())?,
            };
            Some(format!("A new instance undoes nothing, and repeats {work}"))
        });
        of_some.chain(of_all).fold(error, Error::advise)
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
            parts.push(format!("the work of {others} more, which `show` lists"));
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
