//! A lock that the operating system drops with its holder, on a file that goes when it is released.
//!
//! The holder's lock is exclusive, and one who only looks takes a shared one for an instant. A file
//! that is not empty is a request to stop.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::database::driver::HeldLock;
use crate::{Error, Result};

pub(super) struct FileLock {
    file: File,
    path: PathBuf,
}

impl FileLock {
    /// The file gets the owner and permissions of `database`, so that whoever may use that can take it over.
    pub fn try_take(path: &Path, database: &Path) -> io::Result<Option<Self>> {
        // Only a process that froze in the middle of a look uses up the attempts.
        for _ in 0..2000 {
            let Some((file, is_writable)) = open_or_create(path, database)? else { continue };
            if succeeded(file.try_lock())? {
                // The last holder may have deleted the file since it was opened here.
                if !is_linked(&file, path)? {
                    continue;
                }
                if is_writable {
                    file.set_len(0)?;
                    return Ok(Some(Self { file, path: path.to_owned() }));
                }
                // Another user's process has died, and nobody could ask for a stop through its file.
                std::fs::remove_file(path)?;
            } else if has_holder(&file)? {
                return Ok(None);
            } else {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        Ok(None)
    }

    pub fn is_taken(path: &Path) -> io::Result<bool> {
        if_present(File::open(path))?.map_or(Ok(false), |file| has_holder(&file))
    }

    pub fn request_stop(path: &Path) -> io::Result<()> {
        if_present(File::options().write(true).open(path))?
            .map_or(Ok(()), |mut file| file.write_all(b"stop\n"))
    }
}

impl HeldLock for FileLock {
    fn poll(&mut self) -> Result<bool> {
        if !is_linked(&self.file, &self.path)? {
            return Err(Error::new(format!("the lock file {} was deleted", self.path.display())));
        }
        Ok(self.file.metadata()?.len() > 0)
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // A file that stays behind is harmless: the next holder takes it over.
        if is_linked(&self.file, &self.path).unwrap_or(false) {
            _ = std::fs::remove_file(&self.path);
        }
        // Closing is not enough while a child process that is being started shares the descriptor.
        _ = self.file.unlock();
    }
}

/// The file, and whether it is open for writing. `None` if it was deleted in the meantime.
fn open_or_create(path: &Path, database: &Path) -> io::Result<Option<(File, bool)>> {
    match File::options().read(true).write(true).create_new(true).open(path) {
        Ok(file) => {
            share_like(&file, database);
            return Ok(Some((file, true)));
        }
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        Err(_) => {}
    }
    if_present(match File::options().read(true).write(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            File::open(path).map(|file| (file, false))
        }
        opened => opened.map(|file| (file, true)),
    })
}

/// Goes as far as it may: only root can give a file away.
fn share_like(file: &File, database: &Path) {
    let Ok(database) = database.metadata() else { return };
    _ = file.set_permissions(database.permissions());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        _ = fchown(file, None, Some(database.gid()));
        _ = fchown(file, Some(database.uid()), None);
    }
}

fn has_holder(file: &File) -> io::Result<bool> {
    let free = succeeded(file.try_lock_shared())?;
    if free {
        file.unlock()?;
    }
    Ok(!free)
}

fn succeeded(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Whether `path` still leads to the open file.
fn is_linked(file: &File, path: &Path) -> io::Result<bool> {
    let Some(named) = if_present(same_file::Handle::from_path(path))? else { return Ok(false) };
    Ok(named == same_file::Handle::from_file(file.try_clone()?)?)
}
