//! SQLite: a file, with lock files beside it while they are held.

mod attached;
mod binding;
mod column;
mod connection;
mod file;
mod foreign_keys;
mod loader;
mod lock;
mod queue;
mod syntax;
#[cfg(test)]
mod tests;
mod wal_checkpointer;

use std::fmt;
use std::path::{Path, PathBuf};

use connection::SqliteConnection;
use lock::FileLock;
use tempfile::TempDir;

use super::driver::{Access, Cancellation, Capabilities, Driver, HeldLock, RawConnection, Syntax};
use super::{Connection, Database, Transaction};
use crate::{Error, Result};

impl Database {
    /// The SQLite file at this path, which is created by the first connection.
    pub fn sqlite(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self::new(SqliteFile::Lasting(
            std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
        ))
    }

    /// A new, empty SQLite database for a test, which vanishes with its last clone.
    ///
    /// It is a temporary file that is never synced: SQLite's own in-memory databases cannot be read
    /// while a transaction writes to them.
    pub fn in_memory() -> Self {
        Self::new(SqliteFile::Temporary(TempDir::with_prefix("batch-").map_err(Error::from)))
    }
}

impl Transaction {
    /// Lends the native connection, which `work` must neither commit nor roll back. Fails on any database but SQLite.
    ///
    /// ```
    /// # let database = batch_core::database::Database::in_memory();
    /// let last = database.transaction(|transaction| transaction.sqlite(|native| Ok(native.last_insert_rowid())))?;
    /// # assert_eq!(last, 0);
    /// # Ok::<(), batch_core::Error>(())
    /// ```
    pub fn sqlite<T>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.with_raw(|raw: &SqliteConnection| raw.call(work))
    }
}

pub(super) fn open(address: &str) -> Result<Database> {
    let in_url =
        address.strip_prefix("sqlite:").map(|path| path.strip_prefix("//").unwrap_or(path));
    // Such a text must not become a file's name, or be shown as one.
    let has_password = address.split_once('@').is_some_and(|(before, _)| before.contains(':'));
    let is_url = address.contains("://") || has_password && !Path::new(address).is_absolute();
    let problem = match in_url.unwrap_or(address) {
        "" => {
            "the database's location is empty. Give the path of an SQLite file, or a `postgres://` URL"
        }
        ":memory:" => return Ok(Database::in_memory()),
        path if in_url.is_some() && path.contains('?') => {
            "an `sqlite:` URL takes no options. Remove the part from `?` on"
        }
        _ if in_url.is_none() && is_url => {
            "the database's location looks like a mistyped URL. Give a `postgres://` URL, or begin it with `sqlite:` if it is a path"
        }
        path => return Ok(Database::sqlite(path)),
    };
    Err(Error::usage(problem))
}

enum SqliteFile {
    Lasting(PathBuf),
    /// A failure to make the folder is reported by the first use.
    Temporary(Result<TempDir>),
}

impl SqliteFile {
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

impl Driver for SqliteFile {
    fn syntax(&self) -> &dyn Syntax {
        &syntax::SqliteSyntax
    }

    fn capabilities(&self) -> Capabilities {
        // At this size, handing a batch over costs nothing and it still fits the processor's cache.
        Capabilities { is_embedded: true, most_connections: usize::MAX, batch_bytes: 700_000 }
    }

    fn identity(&self) -> String {
        self.real_path().map_or_else(|_| self.to_string(), |path| path.display().to_string())
    }

    fn exists(&self) -> bool {
        self.real_path().is_ok_and(|path| path.exists())
    }

    fn connect(
        &self,
        access: Access,
        cancellation: &Cancellation,
    ) -> Result<Box<dyn RawConnection>> {
        let durable = matches!(self, Self::Lasting(_));
        if access == Access::Read && !self.exists() {
            return Err(Error::new(format!("cannot read {self}: there is no such file")));
        }
        let (path, name) = (self.real_path()?, self.to_string());
        Ok(Box::new(SqliteConnection::open(&path, name, access, durable, cancellation)?))
    }

    fn try_lock(&self, key: &str, _: &Cancellation) -> Result<Option<Box<dyn HeldLock>>> {
        let path = self.lock_path(key)?;
        let lock = FileLock::try_take(&path, &self.real_path()?)
            .map_err(|error| Error::from(error).context(path.display()))?;
        Ok(lock.map(|lock| Box::new(lock) as _))
    }

    fn is_locked(&self, key: &str, _: &Connection) -> Result<bool> {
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
