//! What a step's own code does with files, as far as that shows from outside.
//!
//! Only the built-in connectors say what they read and write. For the rest there are the paths in a
//! step's arguments and result, and a look at the instance's files before and after a tasklet.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::History;
use super::local::{Found, LocalFile, clock, is_sqlite_in_use};
use crate::Result;
use crate::model::{Arguments, FileNote, FileRole, FileVersion};
use crate::repository::{FILE_PAGE, NoteOwner};
use crate::threads::locked;

/// The files around one run of a step.
pub(crate) struct Watch<'a> {
    history: &'a History,
    /// Its name, if the step is a tasklet.
    tasklet: Option<&'static str>,
    began: i64,
    given: Vec<(LocalFile, FileVersion)>,
    folders: Vec<PathBuf>,
    /// What may be the paths of files that a tasklet is to write.
    absent: Vec<PathBuf>,
    /// A tasklet may also touch a file whose path it was not given.
    recent: Vec<(LocalFile, FileVersion)>,
}

impl<'a> Watch<'a> {
    pub fn new(history: &'a History, arguments: &Arguments, tasklet: Option<&'static str>) -> Self {
        let (mut given, mut folders, mut absent, mut recent) = (vec![], vec![], vec![], vec![]);
        for path in paths_in(arguments.values()) {
            match look_at(path) {
                Some(file) => given.push(file),
                None if tasklet.is_none() => {}
                None if path.is_dir() => folders.extend(std::path::absolute(path).ok()),
                None => absent.push(path.to_owned()),
            }
        }
        if tasklet.is_some() {
            let files = locked(&history.route).recent.clone();
            let version = |file: &LocalFile| Some(Found::at(&file.path).ok()??.version);
            recent.extend(files.into_iter().filter_map(|file| version(&file).map(|it| (file, it))));
        }
        Self { history, tasklet, began: clock(), given, folders, absent, recent }
    }

    pub fn given(&self) -> &[(LocalFile, FileVersion)] {
        &self.given
    }

    /// Stores what a tasklet is given, which after a crash is all that says what it may have changed.
    pub fn start(&self, owner: &NoteOwner) -> Result<()> {
        if self.tasklet.is_none() {
            return Ok(());
        }
        let files =
            self.given.iter().map(|(file, version)| file.note(FileRole::Given, version.clone()));
        let folder = |folder: &PathBuf| {
            LocalFile::at(folder).note(FileRole::GivenFolder, FileVersion::default())
        };
        self.history.store(owner, files.chain(self.folders.iter().map(folder)).flatten())
    }

    /// `result` is the step's, if it has completed.
    pub fn end(&self, owner: &NoteOwner, result: Option<&Value>) -> Result<()> {
        let Some(tasklet) = self.tasklet else {
            let mut pages = self.given.chunks(FILE_PAGE);
            return pages.try_for_each(|page| self.note_inputs(owner, page, result.is_some()));
        };
        self.history.store(owner, self.given.iter().filter_map(change_to))?;
        let given: HashSet<_> = self.given.iter().map(|(file, _)| &file.key).collect();
        let others = self.recent.iter().filter(|(file, _)| !given.contains(&file.key));
        let mut emptied = BTreeSet::new();
        for page in Vec::from_iter(others.filter_map(change_to)).chunks(FILE_PAGE) {
            let changes = self.history.plausible(page.to_vec())?;
            let removed = changes.iter().filter(|note| note.role == FileRole::Removed);
            emptied.extend(
                removed.filter_map(|note| Some(Path::new(&note.path).parent()?.to_owned())),
            );
            self.history.store(owner, changes)?;
        }
        // The recent files are only a sample of what a clean-up removes.
        if !emptied.is_empty() {
            emptied.extend(self.folders.iter().cloned());
            self.history.credit_changes_in(owner, &Vec::from_iter(emptied))?;
        }
        let Some(result) = result else { return Ok(()) };
        self.given.chunks(FILE_PAGE).try_for_each(|page| self.presume_read(owner, page))?;
        let is_new = |version: &FileVersion| version.touched >= Some(self.began);
        let add_if_new = |(file, version): &(LocalFile, FileVersion)| {
            if is_new(version) {
                self.history.fresh().add(file, version.clone(), tasklet);
            }
        };
        let arguments = self.given.iter().map(|(file, _)| &file.path).chain(&self.absent);
        arguments.filter_map(|path| look_at(path)).for_each(|file| add_if_new(&file));
        let named = paths_in([result]).into_iter().filter_map(look_at).inspect(add_if_new);
        let listed = named.filter(|(file, _)| !given.contains(&file.key)).map(|(file, version)| {
            file.note(if is_new(&version) { FileRole::Made } else { FileRole::Listed }, version)
        });
        self.history.store(owner, listed.flatten())
    }

    /// Text in an argument may name a file by chance, or name a program. So this takes only the
    /// job's parameters, and what it has listed or written.
    fn presume_read(&self, owner: &NoteOwner, page: &[(LocalFile, FileVersion)]) -> Result<()> {
        use FileRole::{Given, Listed, Made, Published, Read};

        let unchanged = |(file, version): &(LocalFile, FileVersion)| {
            let found = Found::at(&file.path).ok()??;
            (found.version.has_tag_of(version) && !is_sqlite_in_use(&file.path))
                .then(|| (file.clone(), found))
        };
        let (history, files) = (self.history, Vec::from_iter(page.iter().filter_map(unchanged)));
        let keys = Vec::from_iter(files.iter().map(|(file, _)| &*file.key));
        let (known, read) = (
            history.noted_as(&[Listed, Made, Published], &keys)?,
            history.noted_as(&[Read], &keys)?,
        );
        let is_input =
            |key| (known.contains(key) || history.parameters.contains(key)) && !read.contains(key);
        let notes =
            files.iter().filter(|(file, _)| is_input(&file.key)).filter_map(|(file, found)| {
                let checksum = history.checksum(file, found);
                file.note(Given, FileVersion { checksum, ..found.version.clone() })
            });
        history.store(owner, notes)
    }

    /// A `Reader` of the user's own says nothing of its file, nor a writer. A file that the job has
    /// listed is taken for read, and so is a parameter of the job that the step has left as it was.
    /// Any other that has changed in place is taken for the step's output.
    fn note_inputs(
        &self,
        owner: &NoteOwner,
        page: &[(LocalFile, FileVersion)],
        has_completed: bool,
    ) -> Result<()> {
        use FileRole::{Appended, Given, Listed, Made, Published, Read};

        let history = self.history;
        let keys = Vec::from_iter(page.iter().map(|(file, _)| &*file.key));
        let (listed, mut reported) = (history.noted_as(&[Listed], &keys)?, HashSet::new());
        for role in [Read, Published, Appended] {
            let notes = history.ledger().notes_by(owner, role, &keys)?;
            reported.extend(notes.into_iter().filter(|it| it.is_final).map(|it| it.note.key));
        }
        let mut inferred = Vec::new();
        for (file, version) in page.iter().filter(|(file, _)| !reported.contains(&file.key)) {
            let found = Found::at(&file.path)?;
            let unchanged = found.as_ref().filter(|found| found.version.has_tag_of(version));
            let is_input = listed.contains(&file.key)
                || unchanged.is_some() && history.parameters.contains(&file.key);
            if has_completed && is_input && !is_sqlite_in_use(&file.path) {
                let checksum = unchanged.and_then(|found| history.checksum(file, found));
                inferred.extend(file.note(Read, FileVersion { checksum, ..version.clone() }));
                continue;
            }
            inferred.extend(file.note(Given, version.clone()));
            let is_output = |found: &&Found| {
                has_completed && !is_input && unchanged.is_none() && found.is_same_file_as(version)
            };
            inferred.extend(
                found.as_ref().filter(is_output).and_then(|it| file.note(Made, it.version.clone())),
            );
        }
        history.store(owner, inferred)
    }
}

impl History {
    /// Takes what has changed, among the files that a tasklet was given, for its work before a crash.
    pub fn credit_crashed_tasklet(&self, owner: &NoteOwner) -> Result<()> {
        let mut folders = Vec::new();
        self.ledger().visit_notes(&self.instance, Some(&owner.address.step), |page| {
            let mut changes = Vec::new();
            for FileNote { role, key, path, version } in page.into_iter().map(|stored| stored.note)
            {
                let path = PathBuf::from(path);
                match role {
                    FileRole::GivenFolder => folders.push(path),
                    FileRole::Given => {
                        changes.extend(change_to(&(LocalFile { path, key }, version)))
                    }
                    _ => {}
                }
            }
            self.store(owner, changes)
        })?;
        if folders.is_empty() { Ok(()) } else { self.credit_changes_in(owner, &folders) }
    }

    fn credit_changes_in(&self, owner: &NoteOwner, folders: &[PathBuf]) -> Result<()> {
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
pub(crate) fn keys_in(arguments: &Arguments) -> HashSet<String> {
    paths_in(arguments.values()).into_iter().map(|path| LocalFile::at(path).key).collect()
}

/// A stored path is mere text, so this is all the text in the values that could be one.
fn paths_in<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Path> {
    const LONGEST: usize = 4096;
    let (mut paths, mut left) = (Vec::new(), Vec::from_iter(values));
    while let Some(value) = left.pop() {
        match value {
            Value::String(text) if (1..LONGEST).contains(&text.len()) => {
                paths.push(Path::new(text))
            }
            Value::Array(elements) => left.extend(elements),
            Value::Object(fields) => left.extend(fields.values()),
            _ => {}
        }
    }
    paths
}

fn look_at(path: &Path) -> Option<(LocalFile, FileVersion)> {
    let found = Found::at(path).ok()??;
    Some((LocalFile::at(path), found.version))
}

fn change_to((file, before): &(LocalFile, FileVersion)) -> Option<FileNote> {
    match Found::at(&file.path).ok()? {
        None => file.note(FileRole::Removed, FileVersion::default()),
        Some(found) if found.version.has_tag_of(before) => None,
        Some(found) => file.note(FileRole::Made, found.version),
    }
}
