//! Checks, as the body comes to each step, that the instance's files are as it left them.

use std::sync::Arc;

use super::target::Target;
use super::{Attempt, JobRun, Setup, Unit, advice};
use crate::files::{History, Locator, Stale, Tracker, changed_input, keys_in};
use crate::listener::Listeners;
use crate::model::{BranchPath, FileNote, FileRole, Stop};
use crate::repository::{FILE_PAGE, NoteOwner, StepHistory, StoredNote};
use crate::step::{StepDefinition, Task};
use crate::{Action, Error, Repository, Result, Status};

pub(super) fn history(
    attempt: &Attempt,
    setup: &Setup,
    repository: &Arc<Repository>,
    stop: &Stop,
    listeners: Listeners,
) -> Arc<History> {
    let storages = setup.services.plugins.storages.clone();
    let locator = Locator { storages, stop: stop.clone(), waits: true };
    Arc::new(History {
        repository: repository.clone(),
        instance: attempt.instance.clone(),
        execution: attempt.execution,
        accepts_changes: attempt.options.accepts_changes,
        is_test: setup.is_test,
        warn: Box::new(move |warning| {
            tracing::warn!("{warning}");
            listeners.keep_warning(warning);
        }),
        parameters: keys_in(&attempt.arguments, &locator),
        locator,
        passage: Default::default(),
        fresh: Default::default(),
    })
}

fn is_tasklet(step: &StepDefinition) -> bool {
    (step.outline)().stages.is_empty()
}

impl JobRun {
    /// Refuses a restart before anything runs, where that can be told so early.
    pub(super) fn check_files_ahead(&self) -> Result<()> {
        let Unit::Job(job) = self.attempt.unit else { return Ok(()) };
        let definition = |history: &StepHistory| Some(job.step_at(&history.site)?.0);
        let mut steps = Vec::from_iter(self.histories.values());
        steps.sort_by_key(|history| &history.step);
        let is_crashed_tasklet = |history: &&&StepHistory| {
            history.status == Status::Crashed && definition(history).is_some_and(is_tasklet)
        };
        for history in steps.iter().filter(is_crashed_tasklet) {
            self.files.credit_crashed_tasklet(&self.note_owner(&history.step, 0))?;
        }
        let will_answer = |history: &&StepHistory| {
            history.status == Status::Completed
                && history.rerun == 0
                && !self.reruns.contains(&history.step)
                && definition(history).is_some_and(|step| !step.rerun)
        };
        steps.into_iter().filter(will_answer).try_for_each(|it| self.check_files_of(&it.step))
    }

    /// Lets a completed step answer, unless what it read has changed or what it wrote is lost.
    pub(super) fn pass_completed(&self, step: &str) -> Result<()> {
        self.check_files_of(step)?;
        self.files.pass(step)
    }

    /// Refuses to give a step another version of a file than an earlier step has read.
    pub(super) fn watch_files(&self, step: &StepDefinition, task: &Task) -> Result<Tracker<'_>> {
        let history = &self.files;
        let is_tasklet = is_tasklet(step);
        let (arguments, tasklet) = (&task.arguments, is_tasklet.then_some(step.path));
        let tracker =
            Tracker::new(history, arguments, tasklet, step.path_arguments, step.gives_paths)?;
        // A tasklet may be there to fetch the file anew, or to delete it.
        for page in tracker.given.chunks(FILE_PAGE).filter(|_| !is_tasklet) {
            history.check_given(page, |stale| self.refuse_or_accept(stale))?;
        }
        tracker.start(&self.note_owner(&task.address.step, task.generation))?;
        Ok(tracker)
    }

    /// Brings the repository's notes up to date with a step that has ended.
    pub(super) fn note_files(
        &self,
        tracker: &Tracker<'_>,
        task: &Task,
        target: &Target<'_>,
        generation: u64,
        result: Option<&serde_json::Value>,
    ) -> Result<()> {
        let step = &task.address.step;
        let owner = NoteOwner {
            branch_path: task.branch_path.clone(),
            ..self.note_owner(step, generation)
        };
        if target.is_foreign() {
            self.repository.mirror_notes(target.ledger(), &owner)?;
        }
        tracker.end(&owner, result)?;
        self.files.pass(step)
    }

    /// The job has dealt with the version that it read, so it completes.
    pub(super) fn warn_of_unread_input(&self) -> Result<()> {
        if let Some(path) =
            changed_input(&self.repository, &self.attempt.instance, &self.files.locator.storages)?
        {
            (self.files.warn)(format!("{path} now has content that this job has not read"));
        }
        Ok(())
    }

    fn check_files_of(&self, step: &str) -> Result<()> {
        let history = &self.files;
        history.ledger().visit_notes(&history.instance, Some(step), |page| {
            self.refuse_or_accept(history.stale(page)?)
        })
    }

    fn refuse_or_accept(&self, stale: Vec<Stale>) -> Result<()> {
        for stale in stale {
            let StoredNote { step, generation, note, .. } = &stale.stored;
            if !self.attempt.options.accepts_changes {
                let error = Error::changed(stale.problem())
                    .suggest("put the file back as it was", [])
                    .suggest("do that step again", [Action::RERUN])
                    .suggest("go on without that", [Action::AcceptChanges]);
                return Err(advice::for_step(error, step));
            }
            (self.files.warn)(format!("{}, which was accepted", stale.problem()));
            let version = stale.found.map(|found| found.version).unwrap_or_default();
            let accepted = FileNote { role: FileRole::Accepted, version, ..note.clone() };
            self.files.store(&self.note_owner(step, *generation), [accepted])?;
        }
        Ok(())
    }

    fn note_owner(&self, step: &str, generation: u64) -> NoteOwner {
        NoteOwner {
            address: self.address(step, step),
            generation,
            branch_path: BranchPath::default(),
        }
    }
}
