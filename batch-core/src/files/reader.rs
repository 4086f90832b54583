//! The files whose paths a `#[reader]` function takes.
//!
//! The function opens them itself. They are read once more here, which gives them the checks of a
//! built-in reader's input.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::input::{InputFile, changed_while_read};
use super::{Checksum, FileRef, StepFiles};
use crate::Result;

#[derive(Default)]
pub(crate) struct ReaderFiles {
    inputs: Vec<InputFile>,
    /// The function would see a file that is renamed over its input.
    reopens: bool,
}

impl ReaderFiles {
    /// For a function that keeps its file open, and whose items a restart compares.
    pub fn opened_once(paths: Vec<Option<&Path>>, step: &Arc<StepFiles>) -> Result<Self> {
        let mut inputs = Vec::new();
        let files = paths.into_iter().flatten().filter_map(|path| step.locator.file(path).ok());
        for file in files.filter(|file| is_plain_file(file).unwrap_or(false)) {
            step.add_input(&file);
            let input = inputs.push_mut(InputFile::open(&file, true, step)?);
            Checksum::of(input, &step.locator.stop).map_err(|it| it.context(&file.location))?;
        }
        Ok(Self { inputs, reopens: false })
    }

    /// For a function with state, which means nothing in another version of its file.
    pub fn opened_at_each_call(
        paths: Vec<Option<&Path>>,
        step: &Arc<StepFiles>,
        resumes: bool,
    ) -> Result<Self> {
        let files = Self { reopens: true, ..Self::opened_once(paths, step)? };
        for input in files.inputs.iter().filter(|_| resumes) {
            if !input.is_version_begun()? {
                files.note_accepted();
            }
        }
        Ok(files)
    }

    /// Call it after reading, and before any of that commits.
    pub fn check_unchanged(&mut self) -> Result<()> {
        for input in &mut self.inputs {
            let is_replaced = self.reopens && input.is_replaced()?;
            let checked =
                if is_replaced { Err(changed_while_read()) } else { input.check_unchanged() };
            checked.map_err(|error| error.context(&input.name().location))?;
        }
        Ok(())
    }

    pub fn note_accepted(&self) {
        self.inputs.iter().for_each(InputFile::note_accepted);
    }
}

/// Not so for a database, nor for all that is no readable file: the function knows what to do then.
/// A URL may be an API's. If it is a file's, the function opens it with `Context::open`, which checks.
fn is_plain_file(file: &FileRef) -> Result<bool> {
    const SQLITE: &[u8] = b"SQLite format 3\0";
    if file.location.scheme().is_some() || file.find()?.is_none() || file.is_live_database() {
        return Ok(false);
    }
    let mut start = Vec::new();
    file.open()?.take(SQLITE.len() as u64).read_to_end(&mut start)?;
    Ok(start != SQLITE)
}
