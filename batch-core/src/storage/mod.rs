//! Where files live: a [`Location`] names one, and a [`Storage`] holds it.
//!
//! A store only moves bytes. Patterns, file versions, checksums, compression and the rules for
//! replacing a file are the framework's, and so the same on every store. To add one, implement
//! [`Storage`], give it to [`Plugin::storage`](crate::Plugin::storage), and test it with
//! [`Test::check_storage`](crate::testing::Test::check_storage). `tests/support/flat_store.rs` in
//! the source repository is a whole example.

mod caller;
mod local;
mod location;
mod registry;

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

pub use caller::Caller;
pub(crate) use caller::TEMPORARY_MARK;
pub(crate) use local::{TemporaryFile, clock, temporary_file};
pub use location::Location;
pub(crate) use registry::Storages;

use crate::Result;
pub use crate::model::FileVersion;

/// The files under one URL scheme. A store that is read-only fails `stage` and `delete`.
///
/// Give an outage the kind [`Transient`](crate::ErrorKind::Transient), and the job waits it out.
/// The provided methods are for what only some stores can do or know.
#[allow(unused_variables)]
pub trait Storage: Send + Sync + 'static {
    /// What is there now. A store with no real folders may say `None` of a folder.
    fn metadata(&self, location: &Location) -> Result<Option<Metadata>>;

    /// The names directly in a folder, in any order, or at least those that start with `prefix`.
    /// Empty if there is no such folder.
    fn list(&self, folder: &Location, prefix: &str) -> Result<Vec<(OsString, Metadata)>>;

    /// Opens the version that is there now, if there is one.
    fn open(&self, file: &Location) -> Result<Option<Box<dyn OpenFile>>>;

    /// Takes over what earlier owners of the step have staged in this hidden folder, if anything.
    /// Fails with [`Replaced`](crate::ErrorKind::Replaced) if a later epoch has it. What an
    /// abandoned instance has left is taken over with the epoch `u64::MAX`, and discarded.
    fn stage(&self, folder: &Location, caller: &Caller) -> Result<Box<dyn Staging>>;

    /// Deletes each file that is still this version, and says of each why it stays, if it does.
    /// One that is gone counts as deleted.
    fn delete(
        &self,
        files: &[(&Location, &FileVersion)],
        caller: &Caller,
    ) -> Result<Vec<Option<KeepReason>>>;

    /// Moves this version to a name that is free. `false` if it has changed nothing, for whatever
    /// reason: the framework then copies and deletes.
    fn rename(
        &self,
        from: &Location,
        version: &FileVersion,
        to: &Location,
        caller: &Caller,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Puts back a file that `delete` had set aside when the process died. If its name has been
    /// taken since, says where the file is.
    fn recover(&self, file: &Location, caller: &Caller) -> Result<Option<Location>> {
        Ok(None)
    }

    /// Makes what was published, moved or deleted in this folder durable, unless it is at once.
    fn sync_folder(&self, folder: &Location) -> Result<()> {
        Ok(())
    }

    /// One spelling for all that lead to the same place, which need not exist. A store with links,
    /// or with several names for a host, needs its own, or one file counts as several.
    fn canonical(&self, location: &Location) -> Location {
        location
            .parent()
            .zip(location.file_name())
            .map_or_else(|| location.join(""), |(folder, name)| folder.join(name))
    }

    /// A process that has this version open, and may still add to it.
    fn writer_of(&self, file: &Location, version: &FileVersion) -> Option<u32> {
        None
    }
}

/// What has a name in a store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metadata {
    /// An ordinary file.
    File(FileVersion),
    /// A folder, or the start of longer names up to a slash.
    Folder,
    /// A pipe or a device, which has no version and can be read once.
    Stream,
    /// A name that leads nowhere, such as a dangling link.
    Broken,
}

/// Why a file is not moved or deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeepReason {
    /// Another version has taken its name.
    OtherVersion,
    /// This process has it open for writing.
    OpenIn(u32),
    /// An earlier version, which a crash left under a hidden name, is in the way.
    Blocked,
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherVersion => f.write_str("it is not the version that this job has read"),
            Self::Blocked => f.write_str("an earlier version has the hidden name that it needs"),
            Self::OpenIn(process) => write!(f, "process {process} has it open for writing"),
        }
    }
}

/// A file that is open for reading.
pub trait OpenFile: Send + Sync {
    /// Reads from this offset, mostly where the last read ended. Gives 0 only at the end.
    ///
    /// It never gives bytes of another version unnoticed: either it fails with
    /// [`Changed`](crate::ErrorKind::Changed), or `version` differs afterwards.
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// The version that is being read. It is asked for after every read.
    fn version(&self) -> Result<FileVersion>;

    /// How long ago it was last written. The end of a young file is believed only after a wait, so
    /// a store whose files appear whole says `Duration::MAX`.
    fn age(&self) -> Duration {
        Duration::ZERO
    }

    /// Whether it belongs to the user that the job runs as, so that a tasklet may have written it.
    fn is_ours(&self) -> bool {
        false
    }

    /// Whether it is a [`Metadata::Stream`], which ignores offsets.
    fn is_stream(&self) -> bool {
        false
    }

    /// Whether a stream has something to read, or has ended. It may wait some milliseconds.
    fn is_ready(&self) -> Result<bool> {
        Ok(true)
    }
}

/// The unfinished files of one writer, which nobody else sees. A name may have slashes in it.
///
/// Once a later epoch has taken them over, an earlier owner can neither change nor publish them.
pub trait Staging: Send + Sync {
    /// Removes all its files, and gives the time by the clock of [`FileVersion::touched`].
    /// It is called before the first `create`.
    fn clear(&mut self) -> Result<i64>;

    /// Starts a file. A name that is taken is a [`Duplicate`](crate::RecordError::Duplicate), and
    /// one that the store cannot hold is [`Refused`](crate::RecordError::Refused).
    fn create(&mut self, name: &str) -> Result<Box<dyn StagedFile>>;

    /// Opens a file to go on with it. It will be cut back to `length`, so no more need survive.
    fn resume(&mut self, name: &str, length: u64) -> Result<Option<Box<dyn StagedFile>>>;

    /// Opens a file that has been synced, to read it.
    fn open(&self, name: &str) -> Result<Option<Box<dyn OpenFile>>>;

    /// Removes a file, if it is there.
    fn remove(&mut self, name: &str) -> Result<()>;

    /// Removes each file under `folder/` whose whole name `keep` refuses.
    fn retain(&mut self, folder: &str, keep: &dyn Fn(&str) -> bool) -> Result<()>;

    /// Makes the names of the files durable, unless they are at once.
    fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    /// Moves a synced file to `to`, where it appears whole, and gives its version there. `None`,
    /// with nothing changed, unless what is there is `replaces`: that version, or no file.
    ///
    /// Even after a crash within this call, `open` finds the file only if it was not published.
    fn publish(
        &mut self,
        name: &str,
        to: &Location,
        replaces: Option<&FileVersion>,
    ) -> Result<Option<FileVersion>>;

    /// Removes all that this owner and earlier ones have left, and nothing of a later one.
    fn discard(&mut self) -> Result<()>;

    /// Whether a later epoch has taken over, which explains any other failure.
    fn is_taken_over(&self) -> bool;
}

/// An unfinished file. Dropping it loses nothing while its [`Staging`] lives.
#[allow(unused_variables)]
pub trait StagedFile: OpenFile {
    /// Adds to its end.
    fn append(&mut self, bytes: &[u8]) -> Result<()>;

    /// Cuts it back to this length.
    fn truncate(&mut self, length: u64) -> Result<()>;

    /// Makes all of it durable, so that another process can resume it.
    fn sync(&mut self) -> Result<()>;

    /// Says that it is whole, and will be synced soon.
    fn start_sync(&mut self) {}

    /// Gives it the permissions and time of a file in the same store, of which it is a copy.
    fn copy_attributes(&mut self, original: &Location) -> Result<()> {
        Ok(())
    }

    /// Starts to watch whether anything else opens it, which saves reading it back.
    fn watch(&self) -> Option<FileWatch> {
        None
    }
}

/// Ends a [watch](StagedFile::watch), and gives `true` if nothing else can have changed the file.
pub type FileWatch = Box<dyn FnOnce() -> bool + Send + Sync>;
