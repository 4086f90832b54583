//! What an instance has done with files so far, and whether they are still as it left them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use super::local::Found;
use crate::model::{FileNote, FileRole, Stop};
use crate::repository::{Ledger, NoteOwner, StoredNote};
use crate::threads::locked;
use crate::{Error, Repository, Result};

pub(crate) struct History {
    pub repository: Arc<Repository>,
    pub instance: String,
    pub execution: u64,
    pub stop: Stop,
    pub accepts_changes: bool,
    pub is_test: bool,
    pub warn: Box<dyn Fn(String) + Send + Sync>,
    /// The keys of the files that the job's parameters name.
    pub parameters: HashSet<String>,
    pub route: Mutex<Route>,
}

/// How far an execution has come.
#[derive(Default)]
pub(crate) struct Route {
    /// The steps that it has passed, each with its place in that order.
    passed: HashMap<String, usize>,
    /// Those whose output no deletion has checked yet.
    unchecked: Vec<String>,
    /// Some of the files that the latest steps have read or written.
    pub(super) recent: VecDeque<String>,
}

/// A file that is not what a completed step has read or published.
pub(crate) struct Stale {
    pub stored: StoredNote,
    pub found: Option<Found>,
}

impl Stale {
    pub fn problem(&self) -> String {
        let FileNote { path, role, .. } = &self.stored.note;
        let what = match (role, &self.found) {
            (FileRole::Read, _) => "has other content than when step `STEP` read it",
            (_, Some(_)) => "has other content than when step `STEP` wrote it",
            (_, None) => "is gone, and step `STEP` wrote it",
        };
        format!("{path} {}", what.replace("STEP", &self.stored.step))
    }
}

/// All the notes of an instance on some files.
pub(crate) struct Notes(HashMap<String, Vec<StoredNote>>);

impl Notes {
    fn load(ledger: &Ledger, instance: &str, keys: &[&str]) -> Result<Self> {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for stored in ledger.notes_on(instance, keys)? {
            by_key.entry(stored.note.key.clone()).or_default().push(stored);
        }
        Ok(Self(by_key))
    }

    pub fn on(&self, key: &str) -> &[StoredNote] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, key: &str, role: FileRole) -> bool {
        self.on(key).iter().any(|stored| stored.note.role == role)
    }
}

impl History {
    pub fn ledger(&self) -> &Ledger {
        self.repository.ledger()
    }

    /// For at most a page of files.
    pub fn notes<'a>(&self, keys: impl IntoIterator<Item = &'a str>) -> Result<Notes> {
        Notes::load(self.ledger(), &self.instance, &Vec::from_iter(keys))
    }

    pub fn store(
        &self,
        owner: &NoteOwner,
        notes: impl IntoIterator<Item = FileNote>,
    ) -> Result<()> {
        const NOTES_TO_A_COMMIT: usize = 10_000;
        let mut notes = notes.into_iter().peekable();
        while notes.peek().is_some() {
            self.ledger()
                .store_notes(owner, &Vec::from_iter(notes.by_ref().take(NOTES_TO_A_COMMIT)))?;
        }
        Ok(())
    }

    /// The step has ended, or has answered from the repository.
    pub fn pass(&self, step: &str) -> Result<()> {
        const RECENT: usize = 200;
        let sample = self.ledger().some_files_of(&self.instance, step)?;
        let mut route = locked(&self.route);
        let place = route.passed.len();
        route.passed.entry(step.to_owned()).or_insert(place);
        if !sample.is_empty() {
            route.unchecked.push(step.to_owned());
        }
        sample.into_iter().for_each(|path| route.recent.push_front(path));
        route.recent.truncate(RECENT);
        Ok(())
    }

    pub fn has_passed(&self, step: &str) -> bool {
        locked(&self.route).passed.contains_key(step)
    }

    /// Whether the job went on to change the file itself. What a step before it does on a restart
    /// is no such change: that takes away what the step had read.
    pub fn is_superseded(&self, stored: &StoredNote, others: &[StoredNote]) -> bool {
        let passed = &locked(&self.route).passed;
        let is_later =
            |other: &StoredNote| match (passed.get(&other.step), passed.get(&stored.step)) {
                _ if other.step == stored.step => {
                    stored.note.role == FileRole::Read && stored.generation == other.generation
                }
                (None, _) => true,
                (Some(other), own) => own.is_some_and(|own| other > own),
            };
        others.iter().any(|other| other.note.role.changes_file() && is_later(other))
    }

    /// Those of a page of notes that no longer hold. An input that is gone leaves nothing unread.
    pub fn stale(&self, page: Vec<StoredNote>) -> Result<Vec<Stale>> {
        let mut differing = Vec::new();
        for stored in page.into_iter().filter(|stored| stored.is_final) {
            let FileNote { role, path, version, .. } = &stored.note;
            if *role != FileRole::Read && !role.is_output() {
                continue;
            }
            let found = Found::at(path)?;
            let holds = match &found {
                Some(found) if *role == FileRole::Appended && found.version.size > version.size => {
                    true
                }
                Some(found) => found.is(version, &self.stop)?,
                None => *role == FileRole::Read,
            };
            differing.extend((!holds).then_some(Stale { stored, found }));
        }
        let notes = self.notes(differing.iter().map(|stale| &*stale.stored.note.key))?;
        differing.retain(|Stale { stored, found }| {
            let now = found.as_ref().map(|found| found.version.clone()).unwrap_or_default();
            let others = notes.on(&stored.note.key);
            let accepts = |other: &StoredNote| {
                (other.note.role, &other.step) == (FileRole::Accepted, &stored.step)
                    && other.is_final
                    && other.note.version.has_tag_of(&now)
            };
            !(self.is_superseded(stored, others) || others.iter().any(accepts))
        });
        Ok(differing)
    }

    /// Fails if an output that this execution has passed, since it last asked, is lost or changed.
    pub(super) fn check_outputs(&self) -> Result<()> {
        let steps = locked(&self.route).unchecked.clone();
        for step in steps.iter().filter(|_| !self.accepts_changes) {
            self.ledger().visit_notes(&self.instance, Some(step), |mut page| {
                page.retain(|stored| stored.note.role.is_output());
                self.stale(page)?.first().map_or(Ok(()), |stale| {
                    Err(Error::changed(format!(
                        "nothing is deleted, because {}. Put it back, or see the other choices \
                         with `restart ID`",
                        stale.problem()
                    )))
                })
            })?;
        }
        let checked: HashSet<_> = steps.into_iter().collect();
        locked(&self.route).unchecked.retain(|step| !checked.contains(step));
        Ok(())
    }
}

/// The first input of a completed instance that now has content which the instance has not read.
pub(crate) fn changed_input(repository: &Repository, instance: &str) -> Result<Option<String>> {
    let stop = repository.database().stop();
    let mut changed = None;
    repository.ledger().visit_notes(instance, None, |mut page| {
        page.retain(|it| changed.is_none() && it.is_final && it.note.role == FileRole::Read);
        let keys = Vec::from_iter(page.iter().map(|stored| &*stored.note.key));
        let notes = Notes::load(repository.ledger(), instance, &keys)?;
        for StoredNote { note, .. } in &page {
            let others = || notes.on(&note.key).iter().map(|stored| &stored.note);
            // What the job wrote itself is no input, and the next instance may have written it again.
            let is_own =
                others().any(|it| it.role.changes_file() && it.version.has_tag_of(&note.version));
            let Some(found) = Found::at(&note.path)?.filter(|_| !is_own) else { continue };
            let mut is_known = false;
            for known in others().filter(|it| it.role == FileRole::Read || it.role.is_output()) {
                is_known = is_known || found.is(&known.version, stop)?;
            }
            if !is_known {
                changed.get_or_insert_with(|| note.path.clone());
            }
        }
        Ok(())
    })?;
    Ok(changed)
}
