//! What a step's own code does with files, as far as that shows from outside.
//!
//! Only the built-in connectors say what they read and write. For the rest there are the paths in a
//! step's arguments and result, and a look at the instance's files before and after a tasklet.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::history::NOTES_TO_A_COMMIT;
use super::{FileRef, Found, History, Locator};
use crate::model::{Arguments, FileNote, FileRole, FileVersion};
use crate::repository::{FILE_PAGE, NoteOwner};
use crate::storage::{Location, Metadata, clock};
use crate::threads::locked;
use crate::{ErrorKind, Result};

/// The files around one run of a step.
pub(crate) struct Tracker<'a> {
    history: &'a History,
    /// Its name, if the step is a tasklet.
    tasklet: Option<&'static str>,
    gives_paths: bool,
    began: i64,
    pub given: Vec<Found>,
    folders: Vec<FileRef>,
    /// What may be the paths of files that a tasklet is to write.
    absent: Vec<FileRef>,
    /// A tasklet may also touch a file whose path it was not given.
    recent: Vec<Found>,
}

impl<'a> Tracker<'a> {
    pub fn new(
        history: &'a History,
        arguments: &Arguments,
        tasklet: Option<&'static str>,
        path_arguments: &[&str],
        gives_paths: bool,
    ) -> Result<Self> {
        let (mut given, mut folders, mut absent, mut recent) = (vec![], vec![], vec![], vec![]);
        let files = arguments.iter().flat_map(|(name, value)| {
            files_in(value, path_arguments.contains(&name.as_str()), &history.locator)
        });
        for file in files {
            match if_known(file.stat())?.flatten() {
                // The key is taken now, since the step may remove a link that is in the path.
                Some(Metadata::File(version)) => _ = given.push_mut(file.found(version)).file.key(),
                _ if tasklet.is_none() => {}
                Some(Metadata::Folder) => folders.push(file),
                _ => absent.push(file),
            }
        }
        if tasklet.is_some() {
            let files = locked(&history.passage).recent.clone();
            for (key, path) in files {
                recent
                    .extend(if_known(history.locator.file(path)?.with_key(key).find())?.flatten());
            }
        }
        Ok(Self { history, tasklet, gives_paths, began: clock(), given, folders, absent, recent })
    }

    /// Stores what a tasklet is given, which after a crash is all that says what it may have changed.
    pub fn start(&self, owner: &NoteOwner) -> Result<()> {
        if self.tasklet.is_none() {
            return Ok(());
        }
        let files = self.given.iter().map(|found| found.note(FileRole::Given, None));
        let folder = |folder: &FileRef| folder.note(FileRole::GivenFolder, FileVersion::default());
        self.history.store(owner, files.chain(self.folders.iter().map(folder)).flatten())
    }

    /// `result` is the step's, if it has completed.
    pub fn end(&self, owner: &NoteOwner, result: Option<&Value>) -> Result<()> {
        let Some(tasklet) = self.tasklet else {
            let mut pages = self.given.chunks(FILE_PAGE);
            return pages.try_for_each(|page| self.note_inputs(owner, page, result.is_some()));
        };
        for files in self.given.chunks(NOTES_TO_A_COMMIT) {
            self.history.store(owner, changes_to(files)?)?;
        }
        let given: HashSet<_> = self.given.iter().map(|found| found.file.key()).collect();
        let others = self.recent.iter().filter(|found| !given.contains(found.file.key()));
        let mut emptied = BTreeSet::new();
        for page in changes_to(others)?.chunks(FILE_PAGE) {
            let changes = self.history.plausible(page.to_vec())?;
            let removed = changes.iter().filter(|note| note.role == FileRole::Removed);
            emptied.extend(removed.filter_map(|note| Location::new(&note.path).parent()));
            self.history.store(owner, changes)?;
        }
        // The recent files are only a sample of what a clean-up removes.
        if !emptied.is_empty() {
            emptied.extend(self.folders.iter().flat_map(|folder| folder.location.absolute()));
            self.history.credit_changes_in(owner, &Vec::from_iter(emptied))?;
        }
        let Some(result) = result else { return Ok(()) };
        self.given.chunks(FILE_PAGE).try_for_each(|page| self.presume_read(owner, page))?;
        let look_at = |file: &FileRef| -> Result<_> {
            let found = if_known(file.find())?.flatten();
            if let Some(new) = found.as_ref().filter(|found| self.is_new(found)) {
                self.history.fresh().add(file, new.version.clone(), tasklet);
            }
            Ok(found)
        };
        let mut arguments = self.given.iter().map(|found| &found.file).chain(&self.absent);
        arguments.try_for_each(|file| look_at(file).map(drop))?;
        let mut named = Vec::new();
        for file in files_in(result, self.gives_paths, &self.history.locator) {
            if let Some(found) = look_at(&file)?.filter(|it| !given.contains(it.file.key())) {
                let role = if self.is_new(&found) { FileRole::Made } else { FileRole::Listed };
                named.extend(found.note(role, None));
            }
            if named.len() == NOTES_TO_A_COMMIT {
                self.history.store(owner, named.drain(..))?;
            }
        }
        self.history.store(owner, named)
    }

    /// Whether it came or changed while the step ran. A store whose clock is ahead dates an earlier
    /// delivery in the future.
    fn is_new(&self, found: &Found) -> bool {
        let is_ahead =
            found.version.touched.map(i128::from) > Some(Timestamp::now().as_nanosecond());
        found.is_touched_since(self.began) && !(is_ahead && found.file.location.scheme().is_some())
    }

    /// Text in an argument may name a file by chance, or name a program. So this takes only the
    /// job's parameters, and what it has listed or written.
    fn presume_read(&self, owner: &NoteOwner, page: &[Found]) -> Result<()> {
        use FileRole::{Given, Listed, Made, Published, Read};

        let (history, mut files) = (self.history, Vec::new());
        for Found { file, version, .. } in page {
            let found = if_known(file.find())?.flatten();
            files.extend(
                found.filter(|it| it.version.has_tag_of(version) && !file.is_live_database()),
            );
        }
        let keys = Vec::from_iter(files.iter().map(|found| found.file.key()));
        let (known, read) = (
            history.noted_as(&[Listed, Made, Published], &keys)?,
            history.noted_as(&[Read], &keys)?,
        );
        let is_input =
            |key| (known.contains(key) || history.parameters.contains(key)) && !read.contains(key);
        let inputs = files.iter().filter(|found| is_input(found.file.key()));
        history.store(owner, inputs.filter_map(|found| found.note(Given, history.checksum(found))))
    }

    /// A `Reader` of the user's own says nothing of its file, nor a writer. A file that the job has
    /// listed is taken for read, and so is a parameter of the job that the step has left as it was.
    /// Any other that has changed in place is taken for the step's output.
    fn note_inputs(&self, owner: &NoteOwner, page: &[Found], has_completed: bool) -> Result<()> {
        use FileRole::{Appended, Given, Listed, Made, Published, Read};

        let history = self.history;
        let keys = Vec::from_iter(page.iter().map(|found| found.file.key()));
        let (listed, mut reported) = (history.noted_as(&[Listed], &keys)?, HashSet::new());
        for role in [Read, Published, Appended] {
            let notes = history.ledger().notes_by(owner, role, &keys)?;
            reported.extend(notes.into_iter().filter(|it| it.is_final).map(|it| it.note.key));
        }
        let mut inferred = Vec::new();
        for before in page.iter().filter(|found| !reported.contains(found.file.key())) {
            let (key, now) = (before.file.key(), before.file.find()?);
            let unchanged = now.as_ref().filter(|now| now.version.has_tag_of(&before.version));
            let is_input =
                listed.contains(key) || unchanged.is_some() && history.parameters.contains(key);
            if has_completed && is_input && !before.file.is_live_database() {
                inferred.extend(before.note(Read, unchanged.and_then(|now| history.checksum(now))));
                continue;
            }
            inferred.extend(before.note(Given, None));
            let is_output = |now: &&Found| {
                has_completed
                    && !is_input
                    && unchanged.is_none()
                    && now.version.is_in_file_of(&before.version)
            };
            inferred.extend(now.as_ref().filter(is_output).and_then(|now| now.note(Made, None)));
        }
        history.store(owner, inferred)
    }
}

impl History {
    /// Takes what has changed, among the files that a tasklet was given, for its work before a crash.
    pub fn credit_crashed_tasklet(&self, owner: &NoteOwner) -> Result<()> {
        let mut folders = Vec::new();
        self.ledger().visit_notes(&self.instance, Some(&owner.address.step), |page| {
            let mut given = Vec::new();
            for FileNote { role, key, path, version } in page.into_iter().map(|stored| stored.note)
            {
                match role {
                    FileRole::GivenFolder => folders.push(Location::new(path)),
                    FileRole::Given => {
                        given.push(self.locator.file(path)?.with_key(key).found(version))
                    }
                    _ => {}
                }
            }
            self.store(owner, changes_to(&given)?)
        })?;
        if folders.is_empty() { Ok(()) } else { self.credit_changes_in(owner, &folders) }
    }

    fn credit_changes_in(&self, owner: &NoteOwner, folders: &[Location]) -> Result<()> {
        self.ledger().visit_notes(&self.instance, None, |mut page| {
            page.retain(|it| {
                folders.iter().any(|folder| Path::new(&it.note.path).starts_with(folder))
            });
            let changes = self.stale(page)?.into_iter().map(|stale| match stale.found {
                Some(Found { version, .. }) => {
                    FileNote { role: FileRole::Made, version, ..stale.stored.note }
                }
                None => FileNote { role: FileRole::Removed, ..stale.stored.note },
            });
            self.store(owner, self.plausible(changes.collect())?)
        })
    }

    /// Those of these changes that a tasklet could make without being given the file's path. It
    /// knows neither a parameter of the job nor a listed file.
    fn plausible(&self, mut changes: Vec<FileNote>) -> Result<Vec<FileNote>> {
        let keys = Vec::from_iter(changes.iter().map(|note| &*note.key));
        let listed = self.noted_as(&[FileRole::Listed], &keys)?;
        changes.retain(|it| !(self.parameters.contains(&it.key) || listed.contains(&it.key)));
        Ok(changes)
    }
}

/// The keys of the files that these arguments would name, if they were paths.
pub(crate) fn keys_in(arguments: &Arguments, locator: &Locator) -> HashSet<String> {
    let files = arguments.values().flat_map(|value| files_in(value, true, locator));
    files.map(|file| file.key().to_owned()).collect()
}

/// A stored path is mere text, so this is all the text in the value that could be one. But a URL may
/// be an API's, which must get no request, so it counts only if the value's type is one of paths.
fn files_in(value: &Value, has_paths: bool, locator: &Locator) -> impl Iterator<Item = FileRef> {
    const LONGEST: usize = 4096;
    let (mut texts, mut left) = (Vec::new(), vec![value]);
    while let Some(value) = left.pop() {
        match value {
            Value::String(text) if (1..LONGEST).contains(&text.len()) => texts.push(text),
            Value::Array(elements) => left.extend(elements),
            Value::Object(fields) => left.extend(fields.values()),
            _ => {}
        }
    }
    let files = texts.into_iter().filter_map(|text| locator.file(text).ok());
    files.filter(move |file| has_paths || file.location.scheme().is_none())
}

/// Text that a store refuses names no file. But an outage or a stop says nothing of the text.
fn if_known<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::Failed => Ok(None),
        answer => answer.map(Some),
    }
}

fn changes_to<'a>(files: impl IntoIterator<Item = &'a Found>) -> Result<Vec<FileNote>> {
    let mut changes = Vec::new();
    for Found { file, version: before, .. } in files {
        changes.extend(match if_known(file.find())? {
            Some(None) => file.note(FileRole::Removed, FileVersion::default()),
            Some(Some(now)) if !now.version.has_tag_of(before) => now.note(FileRole::Made, None),
            _ => None,
        });
    }
    Ok(changes)
}
