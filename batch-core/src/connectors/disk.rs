//! Changes to the file system that survive a power loss.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::pattern::TEMPORARY_MARK;
use crate::model::Stop;
use crate::{Error, Result};

/// Names the file in an I/O error.
pub(super) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::from(error).context(path.display()))
    }
}

/// Tells whether a file has been written to, or replaced, since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub(super) length: u64,
    modified: Duration,
}

impl Stamp {
    /// `None` if there is no such file.
    pub(super) fn of(path: &Path) -> Result<Option<Self>> {
        let Some(found) = if_found(fs::metadata(path)).at(path)? else { return Ok(None) };
        refuse_special(path, &found)?;
        let modified = found.modified().at(path)?.duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(Some(Self { length: found.len(), modified }))
    }

    pub(super) fn digest(self) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(&self.modified.as_nanos().to_le_bytes(), self.length)
    }
}

/// `None` where the file is not there.
pub(super) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The folder that holds `path`; `.` for a bare name.
pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the names in a folder durable.
pub(super) fn sync_folder(folder: &Path) -> Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) { File::open(folder).and_then(|open| open.sync_all()).at(folder) } else { Ok(()) }
}

/// Creates a folder and those above it, durably.
pub(super) fn create_folders(folder: &Path) -> Result<()> {
    let missing = |above: &&Path| !above.as_os_str().is_empty() && !above.is_dir();
    let created: Vec<_> = folder.ancestors().take_while(missing).collect();
    fs::create_dir_all(folder).at(folder)?;
    created.into_iter().try_for_each(|new| sync_folder(folder_of(new)))
}

/// Creates a folder that only this user can enter, unless it is there.
pub(super) fn create_private_folder(folder: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).at(folder)
}

/// A hidden path in `folder` for what one step is making under `name`. No pattern matches it.
pub(super) fn temporary_path(folder: &Path, name: &str, step_id: u128) -> PathBuf {
    // The whole must fit in the 255 bytes that a file's name may have.
    const LONGEST: usize = 160;
    let shown = &name[..name.floor_char_boundary(LONGEST)];
    let hash = crc32fast::hash(name.as_bytes());
    // Without the bits that a rerun changes, so that it clears away what it replaces.
    let step = step_id >> 32;
    folder.join(format!(".{shown}{TEMPORARY_MARK}-{step:024x}-{hash:08x}"))
}

/// Keeps other steps from publishing in the folder between a check and a rename.
///
/// The holder may be frozen for good, so the wait has an end.
pub(super) fn take_turn(folder: &Path, stop: &Stop) -> Result<Option<File>> {
    const LONGEST_WAIT: Duration = Duration::from_secs(10);
    let (Ok(folder), start) = (File::open(folder), Instant::now()) else { return Ok(None) };
    while matches!(folder.try_lock(), Err(TryLockError::WouldBlock))
        && start.elapsed() < LONGEST_WAIT
    {
        stop.sleep(Duration::from_millis(5))?;
    }
    Ok(Some(folder))
}

pub(super) fn is_same_content(one: &Path, other: &Path) -> io::Result<bool> {
    let (mut one, mut other) =
        (BufReader::new(File::open(one)?), BufReader::new(File::open(other)?));
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left == right);
        }
        one.consume(length);
        other.consume(length);
    }
}

/// Renames a synced file to `target`, with the permissions of any file that it replaces.
///
/// The caller syncs the target's folder.
pub(super) fn replace(source: &Path, target: &Path) -> Result<()> {
    if let Some(old) = if_found(fs::metadata(target)).at(target)? {
        refuse_special(target, &old)?;
        let file = File::open(source).at(source)?;
        inherit_access(&file, &old).and_then(|()| file.sync_all()).at(target)?;
    }
    fs::rename(source, target).at(target)
}

/// Renaming a file over a device, a pipe or the repository would destroy it.
pub(super) fn refuse_special(path: &Path, metadata: &fs::Metadata) -> Result<()> {
    if !metadata.is_file() {
        return Err(Error::new(format!(
            "{} is a folder, a device or a pipe. Give the path of an ordinary file",
            path.display()
        )));
    }
    if crate::files::is_sqlite_in_use(path) {
        return Err(Error::new(format!(
            "{} is an SQLite database in use, and is not replaced. Give another path",
            path.display()
        )));
    }
    Ok(())
}

#[cfg(unix)]
fn inherit_access(file: &File, old: &fs::Metadata) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    let new = file.metadata()?;
    let mut mode = old.mode() & 0o777;
    // Only root may give a file away. What the old group could do must not pass to another group.
    if (new.uid(), new.gid()) != (old.uid(), old.gid())
        && fchown(file, Some(old.uid()), Some(old.gid())).is_err()
        && fchown(file, None, Some(old.gid())).is_err()
    {
        mode = mode & !0o070 | (mode & 0o007) << 3;
    }
    // Some file systems give all files one mode, and refuse to set it.
    if new.mode() & 0o777 == mode {
        return Ok(());
    }
    file.set_permissions(fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn inherit_access(_file: &File, _old: &fs::Metadata) -> io::Result<()> {
    Ok(())
}
