//! SQLite: a file, with lock files beside it while they are held.

mod attached;
mod driver;
mod file;
mod foreign_keys;
mod lending;
mod lock;
mod queue;
mod wal_checkpointer;

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use driver::{SqliteDriver, bind};
pub(crate) use lending::{Borrower, lend};
use lock::FileLock;
use tempfile::TempDir;

use super::driver::{Access, Backend, Driver, HeldLock};
use super::{Dialect, Interrupt};
use crate::{Error, Result};

pub(super) enum SqliteFile {
    Lasting(PathBuf),
    /// A failure to make the folder is reported by the first use.
    Temporary(Result<TempDir>),
}

impl SqliteFile {
    pub fn at(path: &Path) -> Self {
        Self::Lasting(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
    }

    pub fn temporary() -> Self {
        Self::Temporary(TempDir::with_prefix("batch-").map_err(Error::from))
    }

    /// With links resolved, so that every way to one file leads to the same locks.
    fn real_path(&self) -> Result<PathBuf> {
        let path = match self {
            Self::Lasting(path) => path.clone(),
            Self::Temporary(folder) => {
                folder.as_ref().map_err(Error::clone)?.path().join("batch.db")
            }
        };
        let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(in_real_folder).ok_or_else(|| {
            Error::new(format!(
                "cannot open {self}: its folder does not exist, or may not be entered"
            ))
        })
    }

    fn lock_path(&self, key: &str) -> Result<PathBuf> {
        let digest = xxhash_rust::xxh3::xxh3_128(key.as_bytes());
        Ok(beside(&self.real_path()?, &format!("-lock-{digest:032x}")))
    }
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

impl Backend for SqliteFile {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn identity(&self) -> String {
        self.real_path().map_or_else(|_| self.to_string(), |path| path.display().to_string())
    }

    fn exists(&self) -> bool {
        self.real_path().is_ok_and(|path| path.exists())
    }

    fn connect(&self, access: Access, interrupt: &Interrupt) -> Result<Box<dyn Driver>> {
        let durable = matches!(self, Self::Lasting(_));
        if access == Access::Read && !self.exists() {
            return Err(Error::new(format!("cannot read {self}: there is no such file")));
        }
        let (path, name) = (self.real_path()?, self.to_string());
        Ok(Box::new(SqliteDriver::open(&path, name, access, durable, interrupt)?))
    }

    fn try_lock(&self, key: &str, _: &Interrupt) -> Result<Option<Box<dyn HeldLock>>> {
        let path = self.lock_path(key)?;
        let lock = FileLock::try_take(&path, &self.real_path()?)
            .map_err(|error| Error::from(error).context(path.display()))?;
        Ok(lock.map(|lock| Box::new(lock) as _))
    }

    fn is_locked(&self, key: &str, _: &super::Connection) -> Result<bool> {
        let path = self.lock_path(key)?;
        FileLock::is_taken(&path).map_err(|error| Error::from(error).context(path.display()))
    }

    fn request_stop(&self, key: &str) -> Result<()> {
        let path = self.lock_path(key)?;
        FileLock::request_stop(&path).map_err(|error| Error::from(error).context(path.display()))
    }
}

impl fmt::Display for SqliteFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lasting(path) => path.display().fmt(f),
            Self::Temporary(_) => f.write_str(":memory:"),
        }
    }
}
