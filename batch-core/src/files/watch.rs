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
use crate::repository::{FILE_PAGE, NoteOwner, StoredNote};
use crate::threads::locked;

/// The files around one run of a step.
pub(crate) struct Watch<'a> {
    history: &'a History,
    is_tasklet: bool,
    began: i64,
    given: Vec<(LocalFile, FileVersion)>,
    folders: Vec<PathBuf>,
    /// A tasklet may also touch a file whose path it was not given.
    recent: Vec<(LocalFile, FileVersion)>,
}

impl<'a> Watch<'a> {
    pub fn new(history: &'a History, arguments: &Arguments, is_tasklet: bool) -> Self {
        let paths = paths_in(arguments.values());
        let given = Vec::from_iter(paths.iter().filter_map(|path| look_at(path)));
        let (mut folders, mut recent) = (Vec::new(), Vec::new());
        if is_tasklet {
            let named = paths.iter().filter(|path| path.is_dir());
            folders.extend(named.filter_map(|folder| std::path::absolute(folder).ok()));
            let paths: BTreeSet<_> = locked(&history.route).recent.iter().cloned().collect();
            recent.extend(paths.iter().filter_map(|path| look_at(Path::new(path))));
        }
        Self { history, is_tasklet, began: clock(), given, folders, recent }
    }

    pub fn given(&self) -> impl Iterator<Item = &LocalFile> {
        self.given.iter().map(|(file, _)| file)
    }

    /// Stores what a tasklet is given, which after a crash is all that says what it may have changed.
    pub fn start(&self, owner: &NoteOwner) -> Result<()> {
        if !self.is_tasklet {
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
        if !self.is_tasklet {
            let mut pages = self.given.chunks(FILE_PAGE);
            return pages.try_for_each(|page| self.note_inputs(owner, page, result.is_some()));
        }
        self.history.store(owner, self.given.iter().filter_map(change_to))?;
        let given: HashSet<_> = self.given().map(|file| &file.key).collect();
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
        let named = paths_in(result).into_iter().filter_map(look_at);
        let listed = named.filter(|(file, _)| !given.contains(&file.key)).map(|(file, version)| {
            let is_new = version.touched >= Some(self.began);
            file.note(if is_new { FileRole::Made } else { FileRole::Listed }, version)
        });
        self.history.store(owner, listed.flatten())
    }

    /// A reader of the user's own says nothing of its file. One that the job has listed is taken
    /// for read, and so is a parameter of the job that the step has left as it was.
    fn note_inputs(
        &self,
        owner: &NoteOwner,
        page: &[(LocalFile, FileVersion)],
        has_completed: bool,
    ) -> Result<()> {
        let history = self.history;
        let notes = history.notes(page.iter().map(|(file, _)| &*file.key))?;
        let is_reported = |it: &StoredNote| {
            it.step == owner.address.step
                && it.is_final
                && (it.note.role == FileRole::Read || it.note.role.is_output())
        };
        let mut inferred = Vec::new();
        for (file, version) in page.iter().filter(|it| !notes.on(&it.0.key).iter().any(is_reported))
        {
            let unchanged =
                Found::at(&file.path)?.filter(|found| found.version.has_tag_of(version));
            let is_input = notes.has(&file.key, FileRole::Listed)
                || unchanged.is_some() && history.parameters.contains(&file.key);
            inferred.extend(match has_completed && is_input && !is_sqlite_in_use(&file.path) {
                true => {
                    // The step itself may have had no need to open it, and no right to.
                    let checksum = unchanged.and_then(|found| found.checksum(&history.stop).ok());
                    file.note(FileRole::Read, FileVersion { checksum, ..version.clone() })
                }
                false => file.note(FileRole::Given, version.clone()),
            });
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
        let notes = self.notes(changes.iter().map(|note| &*note.key))?;
        changes.retain(|it| {
            !(self.parameters.contains(&it.key) || notes.has(&it.key, FileRole::Listed))
        });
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
