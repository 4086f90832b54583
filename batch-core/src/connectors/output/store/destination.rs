//! The real names of the output.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::compress::unpack;
use crate::connectors::disk::{At, Stamp, create_folders, folder_of, if_found, refuse_special};
use crate::connectors::format::{Compression, is_compressed};
use crate::connectors::pattern::TEMPORARY_MARK;
use crate::connectors::workspace::Workspace;
use crate::item::Context;
use crate::{Error, RecordError, Result};

/// How many files a writer makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Single,
    Appended,
    Numbered,
    PerItem,
}

pub struct Destination {
    pub shape: Shape,
    folder: PathBuf,
    /// The last part of the path as it was given.
    name: String,
    /// Where a single file goes, at the end of any symbolic link.
    single: Option<PathBuf>,
}

impl Destination {
    /// Creates the folder, and fails now if publishing is bound to.
    pub fn prepare(path: &Path, shape: Shape) -> Result<Self> {
        let resolve = |folder: &Path| {
            create_folders(folder)?;
            folder.canonicalize().at(folder)
        };
        if shape == Shape::PerItem {
            return Ok(Self { shape, folder: resolve(path)?, name: "files".into(), single: None });
        }
        let text = path.as_os_str().to_string_lossy();
        let name = path.file_name().and_then(|name| name.to_str());
        let Some(name) = name.filter(|name| text.ends_with(name)) else {
            return Err(Error::new(format!("{text:?} does not end in a file's name, in UTF-8")));
        };
        Compression::of(path)?;
        let mut folder = resolve(folder_of(path))?;
        let mut single = (shape != Shape::Numbered).then(|| folder.join(name));
        if let Some(file) = &mut single
            && let Some(found) = if_found(fs::metadata(path)).at(path)?
        {
            refuse_special(path, &found)?;
            *file = path.canonicalize().at(path)?;
            folder = folder_of(file).to_owned();
        }
        Ok(Self { shape, folder, name: name.to_owned(), single })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn claim_workspace(&self, context: &Context<'_>) -> Result<Workspace> {
        Workspace::claim(&self.folder, &self.name, context)
            .map_err(|error| error.context(self.path(&self.name(0)).display()))
    }

    /// The name of the file that follows `before` others: `orders-00001.csv.gz` if they are numbered.
    pub fn name(&self, before: u64) -> String {
        if self.shape != Shape::Numbered {
            return self.name.clone();
        }
        let mut stem = Path::new(&self.name);
        for _ in 0..=usize::from(is_compressed(stem)) {
            stem = stem.file_stem().map_or(stem, Path::new);
        }
        let (stem, extensions) = self.name.split_at(stem.as_os_str().len());
        format!("{stem}-{:05}{extensions}", before + 1)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.single.clone().unwrap_or_else(|| self.folder.join(name))
    }

    /// The stamp of the file to append to, unless that is missing or has no bytes.
    pub fn stamp(&self) -> Result<Option<Stamp>> {
        Ok(Stamp::of(&self.path(&self.name))?.filter(|stamp| stamp.length > 0))
    }

    /// The text of the file to append to.
    pub fn existing_text(&self) -> Result<Box<dyn Read>> {
        let (path, compression) = (self.path(&self.name), Compression::of(self.name.as_ref())?);
        File::open(&path).and_then(|file| unpack(compression, file)).at(&path)
    }

    /// The files with higher numbers that follow on from the output's, the highest first.
    pub fn surplus(&self, files: u64) -> Vec<PathBuf> {
        if self.shape != Shape::Numbered {
            return Vec::new();
        }
        let paths = (files..).map(|before| self.path(&self.name(before)));
        let mut surplus: Vec<_> = paths.take_while(|path| path.is_file()).collect();
        surplus.reverse();
        surplus
    }
}

/// Checks that a name made from data stays inside the folder, and means the same on every system.
pub fn check_name(name: &str) -> Result<(), RecordError> {
    let is_odd = |part: &str| {
        matches!(part, "" | "." | "..")
            || part.contains(TEMPORARY_MARK)
            || part.contains(|c: char| c.is_control() || c == '\\' || (cfg!(windows) && c == ':'))
    };
    if name.split('/').any(is_odd) {
        return Err(RecordError::Refused(format!(
            "{name:?} cannot name an output file. Use a relative path with no empty part, `.`, \
             `..`, backslash or control character"
        )));
    }
    Ok(())
}
