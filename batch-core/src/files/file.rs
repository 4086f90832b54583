//! A file in its store: its name, and what is there now.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::DerefMut;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::Checksum;
use crate::model::{FileNote, FileRole, FileVersion, Stop};
use crate::policy::Outage;
use crate::storage::{Location, Metadata, OpenFile, Storage, Storages};
use crate::{Error, Result};

/// Finds the store of a path or a URL.
#[derive(Clone, Default)]
pub(crate) struct Locator {
    pub storages: Storages,
    pub stop: Stop,
    /// Whether to wait out an outage on the spot. A step goes back to its checkpoint instead.
    pub waits: bool,
}

impl Locator {
    pub fn file(&self, path: impl AsRef<Path>) -> Result<FileRef> {
        let location = Location::new(path);
        let (storage, stop) = (self.storages.find(&location)?, self.stop.clone());
        Ok(FileRef { location, storage, stop, waits: self.waits, key: OnceLock::new() })
    }

    pub fn find(&self, path: impl AsRef<Path>) -> Result<Option<Found>> {
        self.file(path)?.find()
    }
}

/// The name of a file or a folder, which may not exist.
#[derive(Clone)]
pub(crate) struct FileRef {
    pub location: Location,
    pub storage: Arc<dyn Storage>,
    stop: Stop,
    waits: bool,
    key: OnceLock<String>,
}

impl FileRef {
    /// Another name in the same store.
    pub fn at(&self, location: Location) -> Self {
        let (storage, stop) = (self.storage.clone(), self.stop.clone());
        Self { location, storage, stop, waits: self.waits, key: OnceLock::new() }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.at(self.location.join(name))
    }

    pub fn folder(&self) -> Self {
        self.at(self.location.parent().unwrap_or_else(|| self.location.clone()))
    }

    /// With no link, `.` or `..` in it.
    pub fn canonical(&self) -> Self {
        self.at(self.storage.canonical(&self.location))
    }

    /// See [`FileNote::key`].
    pub fn key(&self) -> &str {
        self.key.get_or_init(|| {
            // A link at the end is not followed: it is the link that is listed, moved and deleted.
            let real = match self.location.parent().zip(self.location.file_name()) {
                Some((folder, name)) => self.storage.canonical(&folder).join(name),
                None => self.storage.canonical(&self.location),
            };
            format!("{:032x}", xxhash_rust::xxh3::xxh3_128(real.as_os_str().as_encoded_bytes()))
        })
    }

    /// Has it count as the file that was noted under this key.
    pub fn with_key(self, key: String) -> Self {
        Self { key: key.into(), ..self }
    }

    /// `None` for a path that is not UTF-8, which no step can be given either.
    pub fn note(&self, role: FileRole, version: FileVersion) -> Option<FileNote> {
        let path = self.location.absolute().ok()?.to_str()?.to_owned();
        Some(FileNote { role, key: self.key().to_owned(), path, version })
    }

    /// Puts its name in front of any error.
    pub fn ask<T>(&self, question: impl Fn(&dyn Storage, &Location) -> Result<T>) -> Result<T> {
        let mut outage = Outage::default();
        loop {
            match question(&*self.storage, &self.location).map_err(|it| it.context(&self.location))
            {
                Err(error) if self.waits => outage.wait_out(error, &self.stop)?,
                answer => return answer,
            }
        }
    }

    pub fn stat(&self) -> Result<Option<Metadata>> {
        self.ask(Storage::metadata)
    }

    /// `None` if no ordinary file is there.
    pub fn find(&self) -> Result<Option<Found>> {
        let Some(Metadata::File(version)) = self.stat()? else { return Ok(None) };
        Ok(Some(self.found(version)))
    }

    /// The same, but fails for what replacing, moving or deleting would destroy.
    pub fn find_ordinary(&self) -> Result<Option<Found>> {
        let problem = match self.stat()? {
            None | Some(Metadata::Broken) => return Ok(None),
            Some(Metadata::File(_)) if self.is_live_database() => {
                "is an SQLite database in use, and is not replaced. Give another path"
            }
            Some(Metadata::File(version)) => return Ok(Some(self.found(version))),
            Some(_) => "is a folder, a device or a pipe. Give the path of an ordinary file",
        };
        Err(Error::new(format!("{} {problem}", self.location)))
    }

    pub fn found(&self, version: FileVersion) -> Found {
        Found { file: self.clone(), version, checksum: OnceLock::new() }
    }

    /// Known by SQLite's log: opening and closing the database would drop this process's locks on it.
    pub fn is_live_database(&self) -> bool {
        self.location.as_local().is_some() && {
            let mut log = self.canonical().location.to_path_buf().into_os_string();
            log.push("-wal");
            matches!(self.storage.metadata(&Location::new(log)), Ok(Some(_)))
        }
    }

    pub fn open(&self) -> Result<Cursor> {
        self.ask(open)
    }

    pub fn sync_folder(&self) -> Result<()> {
        self.storage.sync_folder(&self.location)
    }
}

fn open(storage: &dyn Storage, location: &Location) -> Result<Cursor> {
    Cursor::of_whole(storage.open(location)?.ok_or_else(no_such_file)?, location)
}

impl Cursor {
    /// Fails, in reading, where the file ends before its size.
    pub fn of_whole(file: Box<dyn OpenFile>, location: &Location) -> Result<Self> {
        // What is under /sys is shorter than it says.
        let size = if location.as_local().is_some() { 0 } else { file.version()?.size };
        Ok(Self { size, ..Self::new(file) })
    }
}

pub(crate) fn no_such_file() -> Error {
    io::Error::from(rustix::io::Errno::NOENT).into()
}

/// An ordinary file as it was found.
pub(crate) struct Found {
    pub file: FileRef,
    pub version: FileVersion,
    checksum: OnceLock<Checksum>,
}

impl Found {
    /// Whether it has the content of `known`. It is read only if its tag cannot tell.
    pub fn is(&self, known: &FileVersion) -> Result<bool> {
        let is_untouched = known.touched.is_none() || known.touched == self.version.touched;
        match known.checksum {
            Some(crc) if !(is_untouched && self.version.has_tag_of(known)) => {
                self.has(Checksum { length: known.size, crc })
            }
            _ => Ok(self.version.has_tag_of(known)),
        }
    }

    pub fn has(&self, content: Checksum) -> Result<bool> {
        Ok(self.version.size == content.length && self.checksum()? == content)
    }

    /// Whether it came or changed at or after this time.
    pub fn is_touched_since(&self, time: i64) -> bool {
        self.version.touched >= Some(time)
    }

    pub fn checksum(&self) -> Result<Checksum> {
        if let Some(&checksum) = self.checksum.get() {
            return Ok(checksum);
        }
        let read =
            self.file.ask(|storage, file| Checksum::of(open(storage, file)?, &self.file.stop))?;
        Ok(*self.checksum.get_or_init(|| read))
    }

    pub fn note(&self, role: FileRole, checksum: Option<u32>) -> Option<FileNote> {
        self.file.note(role, FileVersion { checksum, ..self.version.clone() })
    }
}

/// Reads an open file in order.
pub(crate) struct Cursor<F = Box<dyn OpenFile>> {
    pub file: F,
    pub position: u64,
    /// An end before this is a download that has broken off.
    size: u64,
}

impl<F> Cursor<F> {
    pub fn new(file: F) -> Self {
        Self { file, position: 0, size: 0 }
    }
}

impl<F: DerefMut<Target: OpenFile>> Read for Cursor<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(self.position, buffer).map_err(io::Error::other)?;
        if length == 0 && !buffer.is_empty() && self.position < self.size {
            let problem = format!("it ended after {} of {} bytes", self.position, self.size);
            return Err(io::Error::other(Error::transient(problem)));
        }
        self.position += length as u64;
        Ok(length)
    }
}

impl<F: DerefMut<Target: OpenFile>> Seek for Cursor<F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            _ if self.file.is_stream() => return Err(io::ErrorKind::NotSeekable.into()),
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => {
                self.file.version().map_err(io::Error::other)?.size.checked_add_signed(offset)
            }
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
