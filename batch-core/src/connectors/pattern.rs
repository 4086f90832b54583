//! Finding the files that a pattern names.

use std::collections::HashSet;
use std::ffi::OsStr;

use glob::{MatchOptions, Pattern};

use crate::files::{FileRef, Found, no_such_file};
use crate::storage::{Caller, Location, Metadata};
use crate::{Error, Result};

/// The files that match a pattern such as `in/*.csv`, sorted by path. At least one.
///
/// A name with a wildcard in it never matches a hidden file.
pub(crate) fn matching_files(pattern: &FileRef) -> Result<Vec<Found>> {
    let shown = &pattern.location;
    let files = match pattern.stat()? {
        Some(Metadata::File(version)) => vec![pattern.found(version)],
        Some(Metadata::Folder) => {
            let example = shown.join("*.csv");
            return Err(Error::new(format!(
                "{shown} is a folder. Give a pattern for its files, such as '{example}'"
            )));
        }
        _ => search(pattern).map_err(|error| error.context(shown))?,
    };
    if files.is_empty() { Err(Error::new(format!("no file matches {shown}"))) } else { Ok(files) }
}

fn search(pattern: &FileRef) -> Result<Vec<Found>> {
    // The longest leading folder that exists is taken literally, whatever characters are in its name.
    let mut folder = pattern.folder();
    while folder.location.parent().is_some() && folder.stat()? != Some(Metadata::Folder) {
        folder = folder.folder();
    }
    let parts = pattern.location.strip_prefix(&folder.location).map_err(Error::wrap)?;
    let start = folder.at(folder.location.strip_prefix(".").unwrap_or(&folder.location).into());
    let mut search = Search::default();
    search.visit(&start, &Vec::from_iter(parts))?;
    search.files.sort_by(|one, other| one.file.location.cmp(&other.file.location));
    Ok(search.files)
}

#[derive(Default)]
struct Search {
    files: Vec<Found>,
    /// Each real folder, with the number of parts that were left to match in it. Links can loop.
    visited: HashSet<(Location, usize)>,
}

impl Search {
    fn visit(&mut self, folder: &FileRef, parts: &[&OsStr]) -> Result<()> {
        let [part, rest @ ..] = parts else { return Ok(()) };
        if !self.visited.insert((folder.canonical().location, parts.len())) {
            return Ok(());
        }
        let text = part.to_string_lossy();
        let Some(wildcard) = text.find(['*', '?', '[', ']']) else {
            let next = folder.join(part);
            return if rest.is_empty() {
                self.add(&next, next.stat()?)
            } else {
                self.visit(&next, rest)
            };
        };
        let is_recursive = text == "**";
        if is_recursive {
            self.visit(folder, rest)?;
        }
        let wanted = Pattern::new(if is_recursive { "*" } else { &text }).map_err(Error::wrap)?;
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let mut listed = folder.ask(|storage, folder| storage.list(folder, &text[..wildcard]))?;
        listed.retain(|(name, _)| wanted.matches_with(&name.to_string_lossy(), options));
        // A folder that two names lead to must go by the same one each time.
        listed.sort_by(|one, other| one.0.cmp(&other.0));
        let rest = if is_recursive { parts } else { rest };
        listed.into_iter().try_for_each(|(name, metadata)| match metadata {
            Metadata::Folder => self.visit(&folder.join(name), rest),
            _ if rest.is_empty() => self.add(&folder.join(name), Some(metadata)),
            _ => Ok(()),
        })
    }

    fn add(&mut self, file: &FileRef, metadata: Option<Metadata>) -> Result<()> {
        match metadata {
            _ if file.location.iter().any(Caller::is_hidden_name) => {}
            Some(Metadata::File(version)) => self.files.push(file.found(version)),
            // A match that cannot be examined, such as a dangling link, must not be passed over.
            Some(Metadata::Broken) => {
                return file.stat().and(Err(no_such_file().context(&file.location)));
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    fn matching_files(pattern: PathBuf) -> Result<Vec<PathBuf>> {
        let found = super::matching_files(&crate::files::Locator::default().file(pattern)?)?;
        Ok(found.into_iter().map(|found| found.file.location.into()).collect())
    }

    #[test]
    fn matches_are_sorted_files_that_are_neither_hidden_nor_unfinished() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("day [1]");
        std::fs::create_dir_all(folder.join("folder.csv")).unwrap();
        for name in ["b.csv", "a.csv", "._a.csv", ".c.csv.batch-tmp"] {
            std::fs::write(folder.join(name), "").unwrap();
        }
        let found = |pattern: &str| matching_files(folder.join(pattern));
        assert_eq!(found("*").unwrap(), [folder.join("a.csv"), folder.join("b.csv")]);
        assert_eq!(found("._a.csv").unwrap(), [folder.join("._a.csv")]);
        assert!(found("*.xml").unwrap_err().to_string().starts_with("no file matches"));
        assert!(found("folder.csv").unwrap_err().to_string().contains("is a folder"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn names_that_are_not_utf8_match_and_links_double_nothing() {
        use std::os::unix::ffi::OsStrExt;

        let root = tempfile::tempdir().unwrap();
        let path = |name: &[u8]| root.path().join(OsStr::from_bytes(name));
        let files = [path(b"M\xE4rz.csv"), path(b"d\xE9c/a.csv")];
        std::fs::create_dir(path(b"d\xE9c")).unwrap();
        for file in files.iter().chain([&path(b"\xFF.txt")]) {
            std::fs::write(file, "").unwrap();
        }
        std::os::unix::fs::symlink(".", path(b"loop")).unwrap();
        let found = |pattern: &str| matching_files(root.path().join(pattern)).unwrap();
        assert_eq!(found("*.csv"), files[..1]);
        assert_eq!(found("*/a.csv"), files[1..]);
        assert_eq!(found("**/*.csv"), files);
        assert_eq!(found("**/**/*.csv"), files);
    }
}
