//! Finding the files that a pattern names.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::disk::{At, if_found};
use crate::{Error, Result};

/// Is part of the name of every unfinished output, which also starts with a dot.
pub(crate) const TEMPORARY_MARK: &str = ".batch-tmp";

/// The files that match a pattern such as `in/*.csv`, sorted by path. At least one.
///
/// A name with a wildcard in it never matches a hidden file.
pub(crate) fn matching_files(pattern: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let pattern = pattern.as_ref();
    if pattern.is_dir() {
        return Err(Error::new(format!(
            "{} is a folder. Give a pattern for its files, such as '{}'",
            pattern.display(),
            pattern.join("*.csv").display()
        )));
    }
    let files = any_matching_files(pattern).map_err(|error| error.context(pattern.display()))?;
    if files.is_empty() {
        return Err(Error::new(format!("no file matches {}", pattern.display())));
    }
    Ok(files)
}

fn any_matching_files(pattern: &Path) -> Result<Vec<PathBuf>> {
    if pattern.is_file() {
        return Ok(vec![pattern.to_owned()]);
    }
    // The longest leading folder that exists is taken literally, whatever characters are in its name.
    let folder = pattern.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let parts: Vec<_> = pattern.strip_prefix(folder).map_err(Error::wrap)?.iter().collect();
    let mut search = Search::default();
    search.visit(folder.strip_prefix(".").unwrap_or(folder), &parts)?;
    search.files.sort();
    Ok(search.files)
}

/// The library's own walk panics on a name that is not UTF-8, and goes round a loop of links.
#[derive(Default)]
struct Search {
    files: Vec<PathBuf>,
    /// Each real folder, with the number of parts that were left to match in it.
    visited: HashSet<(PathBuf, usize)>,
}

impl Search {
    fn visit(&mut self, path: &Path, parts: &[&OsStr]) -> Result<()> {
        let here = Path::new(".").join(path);
        let [part, rest @ ..] = parts else {
            // A match that cannot be examined, such as a dangling link, must not be passed over.
            if !is_temporary(path) && here.metadata().at(path)?.is_file() {
                self.files.push(path.to_owned());
            }
            return Ok(());
        };
        if !here.is_dir() || !self.visited.insert((here.canonicalize().at(path)?, parts.len())) {
            return Ok(());
        }
        let text = part.to_string_lossy();
        if Pattern::escape(&text) == text {
            let next = path.join(part);
            return if_found(next.symlink_metadata())
                .at(&next)?
                .map_or(Ok(()), |_| self.visit(&next, rest));
        }
        let is_recursive = text == "**";
        if is_recursive {
            self.visit(path, rest)?;
        }
        let wanted = Pattern::new(if is_recursive { "*" } else { &text }).map_err(Error::wrap)?;
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let names = here.read_dir().and_then(|all| all.map(|one| Ok(one?.file_name())).collect());
        let mut names: Vec<_> = names.at(path)?;
        // A folder that two names lead to must go by the same one each time.
        names.sort();
        names
            .iter()
            .filter(|name| wanted.matches_with(&name.to_string_lossy(), options))
            .try_for_each(|name| {
                self.visit(&path.join(name), if is_recursive { parts } else { rest })
            })
    }
}

fn is_temporary(path: &Path) -> bool {
    path.iter()
        .map(|part| part.to_string_lossy())
        .any(|part| part.starts_with('.') && part.contains(TEMPORARY_MARK))
}

#[cfg(test)]
mod tests {
    use super::*;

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
