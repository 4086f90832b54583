//! Paths, versions, and changes to folders that survive a power loss.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::storage::{Caller, FileVersion};
use crate::{Error, Result};

/// Names the file in an I/O error.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::from(error).context(path.display()))
    }
}

/// `None` where the file is not there.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// The folder that holds `path`; `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The absolute path without links, `.` and `..`, as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    Path::new(".").join(path).canonicalize().unwrap_or_else(|_| {
        match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) => resolve(folder).join(name),
            _ => path.to_owned(),
        }
    })
}

pub fn version_of(metadata: &fs::Metadata) -> FileVersion {
    let modified = metadata.modified().map_or(0, nanoseconds);
    FileVersion::new(metadata.len(), format!("{modified:x}"), touched(metadata))
        .in_file(metadata.ino())
}

pub fn touched(metadata: &fs::Metadata) -> i64 {
    metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec())
}

/// The time by which files are dated, in nanoseconds. On Linux that is up to a tick behind.
pub fn clock() -> i64 {
    #[cfg(target_os = "linux")]
    {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        now.tv_sec * 1_000_000_000 + now.tv_nsec
    }
    #[cfg(not(target_os = "linux"))]
    nanoseconds(SystemTime::now())
}

pub fn nanoseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// Makes the names in a folder durable.
pub fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|open| open.sync_all()).at(folder)
}

/// Creates a folder and those above it, durably.
pub fn create_folders(folder: &Path) -> Result<()> {
    let missing = |above: &&Path| !above.as_os_str().is_empty() && !above.is_dir();
    let created: Vec<_> = folder.ancestors().take_while(missing).collect();
    if !created.is_empty() {
        fs::create_dir_all(folder).at(folder)?;
    }
    created.into_iter().try_for_each(|new| sync_folder(folder_of(new)))
}

/// Keeps other steps from publishing in the folder between a check and a rename.
///
/// The holder may be frozen for good, so the wait has an end.
pub fn lock_folder(folder: &Path, caller: &Caller) -> Result<Option<File>> {
    const LONGEST_WAIT: Duration = Duration::from_secs(10);
    let (Ok(folder), start) = (File::open(folder), Instant::now()) else { return Ok(None) };
    while matches!(folder.try_lock(), Err(TryLockError::WouldBlock))
        && start.elapsed() < LONGEST_WAIT
    {
        caller.stop.sleep(Duration::from_millis(5))?;
    }
    Ok(Some(folder))
}

/// Renames, unless the name is taken. `lock` is for a system that cannot check and rename at once.
pub fn rename_to_free_name(
    from: &Path,
    to: &Path,
    lock: impl FnOnce() -> Result<Option<File>>,
) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        use rustix::io::Errno;

        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // NFS, for one.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            renamed => return Ok(renamed?),
        }
    }
    let _lock = lock().map_err(io::Error::other)?;
    match if_found(to.symlink_metadata())? {
        Some(_) => Err(ErrorKind::AlreadyExists.into()),
        None => fs::rename(from, to),
    }
}
