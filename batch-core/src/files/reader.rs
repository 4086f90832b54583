//! The files whose paths a `#[reader]` function takes.
//!
//! The function opens them itself. They are read once more here, which gives them the checks of a
//! built-in reader's input.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::StepFiles;
use super::input::{InputFile, changed_while_read};
use super::local::{Found, LocalFile, checksum_of, is_sqlite_in_use};
use crate::model::{FileRole, FileVersion};
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct ReaderFiles {
    step: Arc<StepFiles>,
    inputs: Vec<InputFile>,
    /// The function would see a file that is renamed over its input.
    reopens: bool,
}

impl ReaderFiles {
    /// For a function that keeps its file open, and whose items a restart compares.
    pub fn opened_once(paths: Vec<Option<&Path>>, step: &Arc<StepFiles>) -> Result<Self> {
        let mut inputs = Vec::new();
        for path in paths.into_iter().flatten() {
            inputs.extend(read_whole(path, step).map_err(|error| error.context(path.display()))?);
        }
        Ok(Self { step: step.clone(), inputs, reopens: false })
    }

    /// For a function with state, which means nothing in another version of its file.
    pub fn opened_at_each_call(
        paths: Vec<Option<&Path>>,
        step: &Arc<StepFiles>,
        resumes: bool,
    ) -> Result<Self> {
        let files = Self { reopens: true, ..Self::opened_once(paths, step)? };
        for input in files.inputs.iter().filter(|_| resumes) {
            let content = |version: &FileVersion| (version.size, version.checksum);
            let before = step.version_read_before(input.name())?;
            if before.is_none_or(|before| content(&before) == content(input.version())) {
                continue;
            }
            if !step.accepts_changes {
                return Err(Error::changed(format!(
                    "{} has changed since this step began to read it, so the reader's state may \
                     no longer be its place in the file",
                    input.name().path.display()
                )));
            }
            files.note_accepted();
        }
        Ok(files)
    }

    /// Call it after reading, and before any of that commits.
    pub fn check_unchanged(&mut self) -> Result<()> {
        for input in &mut self.inputs {
            let is_other = |found: Found| !found.version.has_tag_of(input.version());
            let is_replaced = self.reopens && Found::at(&input.name().path)?.is_some_and(is_other);
            let checked =
                if is_replaced { Err(changed_while_read()) } else { input.check_unchanged() };
            checked.map_err(|error| error.context(input.name().path.display()))?;
        }
        Ok(())
    }

    /// What the reader has passed over may never have been read, so the files must not be deleted.
    pub fn note_accepted(&self) {
        for input in &self.inputs {
            self.step.note(input.name(), FileRole::Accepted, input.version().clone());
        }
    }
}

/// `None` for a database, and for all that is no readable file: the function knows what to do then.
fn read_whole(path: &Path, step: &Arc<StepFiles>) -> Result<Option<InputFile>> {
    const SQLITE: &[u8; 16] = b"SQLite format 3\0";
    if !path.is_file() || is_sqlite_in_use(path) {
        return Ok(None);
    }
    let (Ok(mut file), mut start) = (File::open(path), [0; SQLITE.len()]) else { return Ok(None) };
    if file.read_exact(&mut start).is_ok() && start == *SQLITE {
        return Ok(None);
    }
    file.rewind()?;
    step.add_input(path);
    let mut input = InputFile::new(file, LocalFile::at(path), true, step.clone())?;
    checksum_of(&mut input, &step.stop)?;
    Ok(Some(input))
}
