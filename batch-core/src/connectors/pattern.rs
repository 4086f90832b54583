//! Finding the files that a pattern names.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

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
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut files = Vec::new();
    for found in glob::glob_with(&escape_folder(pattern)?, options).map_err(Error::wrap)? {
        let path = found.map_err(Error::wrap)?;
        // A match that cannot be examined, such as a dangling link, must not be passed over.
        let metadata = path.metadata().map_err(|error| Error::from(error).context(path.display()));
        if !is_temporary(&path) && metadata?.is_file() {
            files.push(path);
        }
    }
    files.sort();
    // `**/**` finds a file more than once.
    files.dedup();
    Ok(files)
}

/// Takes the longest leading folder that exists literally, whatever characters are in its name.
fn escape_folder(pattern: &Path) -> Result<String> {
    let text = |path: &Path| {
        path.to_str().map(str::to_owned).ok_or_else(|| Error::new("a pattern must be valid UTF-8"))
    };
    let folder = pattern.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let rest = pattern.strip_prefix(folder).map_err(Error::wrap)?;
    text(&Path::new(&Pattern::escape(&text(folder)?)).join(rest))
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
}
