//! The real names of the output.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::connectors::workspace::Workspace;
use crate::files::{FileRef, Found};
use crate::format::compression::{Compression, is_compressed};
use crate::item::Context;
use crate::storage::TEMPORARY_MARK;
use crate::{Error, RecordError, Result};

/// How many files a writer makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputMode {
    Single,
    Appended,
    Numbered,
    PerItem,
}

pub struct Destination {
    pub mode: OutputMode,
    pub folder: FileRef,
    /// The last part of the path as it was given.
    name: String,
    /// Where a single file goes, at the end of any symbolic link.
    single: Option<FileRef>,
}

impl Destination {
    /// Fails now if publishing is bound to.
    pub fn new(file: &FileRef, mode: OutputMode) -> Result<Self> {
        if mode == OutputMode::PerItem {
            return Ok(Self { mode, folder: file.canonical(), name: "files".into(), single: None });
        }
        let text = file.location.to_string_lossy();
        let name = file.location.parent().and(file.location.file_name()).and_then(|it| it.to_str());
        let Some(name) = name.filter(|name| text.ends_with(name)) else {
            return Err(Error::new(format!("{text:?} does not end in a file's name, in UTF-8")));
        };
        Compression::of(&file.location)?;
        if mode == OutputMode::Numbered {
            return Ok(Self {
                mode,
                folder: file.folder().canonical(),
                name: name.into(),
                single: None,
            });
        }
        file.find_ordinary()?;
        let single = file.canonical();
        Ok(Self { mode, folder: single.folder(), name: name.into(), single: Some(single) })
    }

    pub fn claim_workspace(&self, context: &Context<'_>) -> Result<Workspace> {
        Workspace::claim(&self.folder, &self.name, context)
            .map_err(|error| error.context(self.file(&self.name(0)).location))
    }

    /// The name of the file that follows `before` others: `orders-00001.csv.gz` if they are numbered.
    pub fn name(&self, before: u64) -> String {
        if self.mode != OutputMode::Numbered {
            return self.name.clone();
        }
        let mut stem = Path::new(&self.name);
        for _ in 0..=usize::from(is_compressed(stem)) {
            stem = stem.file_stem().map_or(stem, Path::new);
        }
        let (stem, extensions) = self.name.split_at(stem.as_os_str().len());
        format!("{stem}-{:05}{extensions}", before + 1)
    }

    pub fn file(&self, name: &str) -> FileRef {
        self.single.clone().unwrap_or_else(|| self.folder.join(name))
    }

    /// The file to append to, unless that is missing or has no bytes.
    pub fn existing(&self) -> Result<Option<Found>> {
        let file = self.single.as_ref().filter(|_| self.mode == OutputMode::Appended);
        let found = file.map(FileRef::find_ordinary).transpose()?.flatten();
        Ok(found.filter(|found| found.version.size > 0))
    }
}

/// Checks that a name made from data stays inside the folder, and means the same on every system.
pub fn check_name(name: &str) -> Result<(), RecordError> {
    let is_odd = |part: &str| {
        matches!(part, "" | "." | "..")
            || part.contains(TEMPORARY_MARK)
            || part.contains(|c: char| c.is_control() || c == '\\')
    };
    if name.split('/').any(is_odd) {
        return Err(RecordError::Refused(format!(
            "{name:?} cannot name an output file. Use a relative path with no empty part, `.`, \
             `..`, backslash or control character"
        )));
    }
    Ok(())
}
