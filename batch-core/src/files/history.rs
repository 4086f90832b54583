//! What an instance has done with files so far, and whether they are still as it left them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use super::fresh::FreshFiles;
use super::{Found, Locator};
use crate::model::{FileNote, FileRole, FileVersion};
use crate::repository::{FILE_PAGE, Ledger, NoteOwner, StoredNote};
use crate::storage::Storages;
use crate::threads::locked;
use crate::{Action, Error, Repository, Result};

pub(super) const NOTES_TO_A_COMMIT: usize = 10_000;

pub(crate) struct History {
    pub repository: Arc<Repository>,
    pub instance: String,
    pub execution: u64,
    pub locator: Locator,
    pub accepts_changes: bool,
    pub is_test: bool,
    pub warn: Box<dyn Fn(String) + Send + Sync>,
    /// The keys of the files that the job's parameters name.
    pub parameters: HashSet<String>,
    pub passage: Mutex<Passage>,
    pub fresh: Mutex<FreshFiles>,
}

/// How far an execution has come.
#[derive(Default)]
pub(crate) struct Passage {
    /// The steps that it has passed, each with its place in that order.
    passed: HashMap<String, usize>,
    /// Those whose output no deletion has checked yet.
    unchecked: Vec<String>,
    /// The keys and paths of some of the files that the latest steps have read or written.
    pub(super) recent: VecDeque<(String, String)>,
    /// For a file that several steps read: the version that was last compared with their notes.
    compared: HashMap<String, FileVersion>,
    /// The versions of the job's parameters whose checksums are known.
    summed: HashMap<String, FileVersion>,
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
            (FileRole::Read | FileRole::Given, _) => {
                "has other content than when step `STEP` read it"
            }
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

    /// Whether the file is to count as read by the step of this note. A tasklet's does not if the
    /// reading is another step's business.
    fn counts_as_read(&self, StoredNote { note, step, .. }: &StoredNote) -> bool {
        let is_reader = |other: &StoredNote| match other.note.role {
            FileRole::Given => !other.is_final && other.step != *step,
            role => role == FileRole::Read,
        };
        note.role == FileRole::Read
            || note.is_presumed_read() && !self.on(&note.key).iter().any(is_reader)
    }
}

impl History {
    pub fn ledger(&self) -> &Ledger {
        self.repository.ledger()
    }

    pub(super) fn fresh(&self) -> MutexGuard<'_, FreshFiles> {
        locked(&self.fresh)
    }

    /// `None` if the file cannot be read: the step may have had no need to, and no right to.
    pub(super) fn checksum(&self, found: &Found) -> Option<u32> {
        let known = locked(&self.passage).summed.get(found.file.key()).cloned();
        if let Some(known) = known.filter(|known| found.version.is_untouched_since(known)) {
            return known.checksum;
        }
        let checksum = found.checksum().ok().map(|checksum| checksum.crc);
        if self.parameters.contains(found.file.key()) {
            let version = FileVersion { checksum, ..found.version.clone() };
            locked(&self.passage).summed.insert(found.file.key().to_owned(), version);
        }
        checksum
    }

    /// For at most a page of files.
    pub fn notes<'a>(&self, keys: impl IntoIterator<Item = &'a str>) -> Result<Notes> {
        Notes::load(self.ledger(), &self.instance, &Vec::from_iter(keys))
    }

    /// Those of at most a page of files that a step has noted in one of these roles.
    pub(super) fn noted_as(&self, roles: &[FileRole], keys: &[&str]) -> Result<HashSet<String>> {
        if keys.is_empty() {
            return Ok(HashSet::new());
        }
        self.ledger().noted_as(&self.instance, roles, keys)
    }

    pub fn store(
        &self,
        owner: &NoteOwner,
        notes: impl IntoIterator<Item = FileNote>,
    ) -> Result<()> {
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
        let mut passage = locked(&self.passage);
        let place = passage.passed.len();
        passage.passed.entry(step.to_owned()).or_insert(place);
        if !sample.is_empty() {
            passage.unchecked.push(step.to_owned());
        }
        for (key, path) in sample {
            passage.recent.retain(|(known, _)| *known != key);
            passage.recent.push_front((key, path));
        }
        passage.recent.truncate(RECENT);
        Ok(())
    }

    /// Gives `refuse` those of a page of files that are not what the steps so far have read.
    ///
    /// Thousands of steps may be given one file, so the notes on it are not compared again for each.
    pub fn check_given(
        &self,
        files: &[Found],
        refuse: impl Fn(Vec<Stale>) -> Result<()>,
    ) -> Result<()> {
        let mut files = Vec::from_iter(files);
        files.retain(|it| locked(&self.passage).compared.get(it.file.key()) != Some(&it.version));
        let notes = self.notes(files.iter().map(|found| found.file.key()))?;
        let place = |stored: &StoredNote| locked(&self.passage).passed.get(&stored.step).copied();
        for Found { file, version, .. } in files {
            let notes = notes.on(file.key());
            let changes = notes.iter().filter(|it| it.note.role.changes_file());
            let last_change = changes.max_by_key(|it| place(it).unwrap_or(usize::MAX));
            let is_needed = |it: &&StoredNote| {
                it.note.role == FileRole::Read
                    && place(it).is_some()
                    && !last_change
                        .is_some_and(|change| self.is_superseded(it, std::slice::from_ref(change)))
            };
            let needed = Vec::from_iter(notes.iter().filter(is_needed).cloned());
            needed.chunks(FILE_PAGE).try_for_each(|page| refuse(self.stale(page.to_vec())?))?;
            if needed.len() > 1 {
                locked(&self.passage).compared.insert(file.key().to_owned(), version.clone());
            }
        }
        Ok(())
    }

    /// Whether the job went on to change the file itself. What a step before it does on a restart
    /// is no such change: that takes away what the step had read.
    pub fn is_superseded(&self, stored: &StoredNote, others: &[StoredNote]) -> bool {
        let passed = &locked(&self.passage).passed;
        let is_later =
            |other: &StoredNote| match (passed.get(&other.step), passed.get(&stored.step)) {
                _ if other.step == stored.step => {
                    matches!(stored.note.role, FileRole::Read | FileRole::Given)
                        && stored.generation == other.generation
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
            if *role != FileRole::Read && !role.is_output() && !stored.note.is_presumed_read() {
                continue;
            }
            let found = self.locator.find(path)?;
            let holds = match &found {
                Some(found) if *role == FileRole::Appended && found.version.size > version.size => {
                    true
                }
                Some(found) => found.is(version)?,
                None => !role.is_output(),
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
            (stored.note.role.is_output() || notes.counts_as_read(stored))
                && !(self.is_superseded(stored, others) || others.iter().any(accepts))
        });
        Ok(differing)
    }

    /// Fails if an output that this execution has passed, since it last asked, is lost or changed.
    pub(super) fn check_outputs(&self) -> Result<()> {
        let steps = locked(&self.passage).unchecked.clone();
        for step in steps.iter().filter(|_| !self.accepts_changes) {
            self.ledger().visit_notes(&self.instance, Some(step), |mut page| {
                page.retain(|stored| stored.note.role.is_output());
                self.stale(page)?.first().map_or(Ok(()), |stale| {
                    Err(Error::changed(format!("nothing is deleted, because {}", stale.problem()))
                        .suggest("put it back", [])
                        .suggest("see the other choices", [Action::Restart]))
                })
            })?;
        }
        let checked: HashSet<_> = steps.into_iter().collect();
        locked(&self.passage).unchecked.retain(|step| !checked.contains(step));
        Ok(())
    }
}

/// The first input of a completed instance that now has content which the instance has not read.
pub(crate) fn changed_input(
    repository: &Repository,
    instance: &str,
    storages: &Storages,
) -> Result<Option<String>> {
    let stop = repository.database().stop().clone();
    let locator = Locator { storages: storages.clone(), stop, waits: true };
    let mut changed = None;
    repository.ledger().visit_notes(instance, None, |mut page| {
        let is_input = |note: &FileNote| note.role == FileRole::Read || note.is_presumed_read();
        page.retain(|it| changed.is_none() && it.is_final && is_input(&it.note));
        let mut differing = Vec::new();
        for stored in page {
            if let Some(found) = locator.find(&stored.note.path)?
                && !found.version.is_untouched_since(&stored.note.version)
            {
                differing.push((stored, found));
            }
        }
        let keys = Vec::from_iter(differing.iter().map(|(stored, _)| &*stored.note.key));
        let notes = Notes::load(repository.ledger(), instance, &keys)?;
        for (stored, found) in differing.iter().filter(|(stored, _)| notes.counts_as_read(stored)) {
            let note = &stored.note;
            let others = || notes.on(&note.key).iter().map(|stored| &stored.note);
            // What the job wrote itself is no input, and the next instance may have written it again.
            let is_own = |other: &FileNote| {
                note.is_presumed_read() || other.version.has_tag_of(&note.version)
            };
            let mut is_known = others()
                .any(|it| it.role.changes_file() && it.role != FileRole::Removed && is_own(it));
            for known in
                others().filter(|it| it.role == FileRole::Read || it.role.is_output()).chain([note])
            {
                is_known = is_known || found.is(&known.version)?;
            }
            if !is_known {
                changed.get_or_insert_with(|| note.path.clone());
            }
        }
        Ok(())
    })?;
    Ok(changed)
}
