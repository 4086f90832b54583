//! A file that only grows, and that can be cut back to an earlier length.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sentry::Sentry;
use crate::connectors::disk::{At, folder_of, if_found, sync_folder};
use crate::files::checksum_of;
use crate::model::Stop;
use crate::{Action, Error, Result};

/// Small enough to stay in the processor's cache between filling, hashing and writing.
const BUFFER: usize = 128 << 10;
const WRITEBACK: u64 = 2 << 20;
/// A smaller file is read back sooner than a sentry is posted and dismissed.
const WATCHED: u64 = 16 << 20;

/// The length and the checksum of the start of a file.
///
/// The checksum is CRC-32 because its whole state is its value: it can go on from a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub length: u64,
    pub crc: u32,
}

impl Extent {
    pub fn extend(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.crc);
        hasher.update(bytes);
        *self = Self { length: self.length + bytes.len() as u64, crc: hasher.finalize() };
    }

    /// Fails unless the file at `path` is exactly this.
    pub fn verify_whole(self, path: &Path, stop: &Stop) -> Result<()> {
        self.verify_with(self, path, stop)
    }

    /// The same, for a file of which only `start` can have been changed.
    pub fn verify_with(self, start: Self, path: &Path, stop: &Stop) -> Result<()> {
        let file = if_found(File::open(path)).at(path)?.ok_or_else(|| damaged(path, "deleted"))?;
        start.verify_start(&file, path, stop)?;
        self.verify_length(path)
    }

    pub fn verify_length(self, path: &Path) -> Result<()> {
        match if_found(fs::metadata(path)).at(path)? {
            None => Err(damaged(path, "deleted")),
            Some(found) if found.len() != self.length => Err(damaged(path, "changed")),
            Some(_) => Ok(()),
        }
    }

    fn verify_start(self, file: &File, path: &Path, stop: &Stop) -> Result<()> {
        let mut start = file.take(self.length);
        let crc = checksum_of(&mut start, stop).map_err(|error| error.context(path.display()))?;
        if start.limit() > 0 {
            return Err(damaged(path, "shortened"));
        }
        if crc == self.crc { Ok(()) } else { Err(damaged(path, "changed")) }
    }
}

pub fn damaged(path: &Path, how: &str) -> Error {
    Error::changed(format!("the output written so far, {}, was {how}", path.display()))
        .suggest("put it back", [])
        .suggest("write it all again", [Action::RERUN])
}

/// An unfinished file. It is locked while open, which tells a later owner that this one lives.
///
/// It is open for appending, so if anything else cuts it short, its length stays wrong.
pub struct Partial {
    path: PathBuf,
    file: File,
    /// What follows the `written` bytes. Formats serialize straight into it.
    pub buffer: Vec<u8>,
    written: u64,
    /// Covers what is written, and perhaps some of the buffer.
    hashed: Extent,
    written_back: u64,
    synced: bool,
    /// With what had been written when it was posted.
    sentry: Option<(Sentry, Extent)>,
}

impl Partial {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).create_new(true).open(path)?;
        // Where locks do not work, a later owner cannot get one either, and plays safe.
        let _ = file.try_lock();
        Ok(Self::new(path, file, Extent::default()))
    }

    /// Opens a file that starts with `extent`, and drops the rest.
    pub fn resume(path: &Path, extent: Extent, stop: &Stop) -> Result<Self> {
        let opened = if_found(File::options().read(true).append(true).open(path)).at(path)?;
        let mut file = opened.ok_or_else(|| damaged(path, "deleted"))?;
        let locked: Result<(), TryLockError> = file.try_lock();
        // Had we been replaced before the lock, this could by now be the published file.
        fs::metadata(path).at(path)?;
        let sentry = (extent.length >= WATCHED).then(|| Sentry::post(&file, path)).flatten();
        extent.verify_start(&file, path, stop)?;
        if locked.is_err() {
            file = detach(file, path, extent.length).at(path)?;
            sync_folder(folder_of(path))?;
        }
        let mut partial = Self::new(path, file, extent);
        partial.sentry = sentry.map(|sentry| (sentry, Extent::default()));
        partial.truncate(extent.length)?;
        Ok(partial)
    }

    fn new(path: &Path, file: File, hashed: Extent) -> Self {
        let (path, written) = (path.to_owned(), hashed.length);
        let buffer = Vec::new();
        Self {
            path,
            file,
            buffer,
            written,
            hashed,
            written_back: written,
            synced: false,
            sentry: None,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn extent(&mut self) -> Extent {
        self.hashed.extend(&self.buffer[(self.hashed.length - self.written) as usize..]);
        self.hashed
    }

    /// Returns to an earlier `extent()`.
    pub fn cut_back(&mut self, extent: Extent) -> Result<()> {
        if extent.length < self.written {
            self.truncate(extent.length)?;
        }
        self.buffer.truncate((extent.length - self.written) as usize);
        self.hashed = extent;
        Ok(())
    }

    fn truncate(&mut self, length: u64) -> Result<()> {
        self.file.set_len(length).at(&self.path)?;
        self.file.seek(SeekFrom::Start(length)).at(&self.path)?;
        (self.written, self.synced) = (length, false);
        self.written_back = self.written_back.min(length);
        self.sentry.take_if(|(_, unwatched)| length < unwatched.length);
        Ok(())
    }

    #[inline]
    pub fn write_if_full(&mut self) -> Result<()> {
        if self.buffer.len() < BUFFER { Ok(()) } else { self.write_out() }
    }

    pub fn write_out(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let length = self.extent().length;
        self.file.write_all(&self.buffer).at(&self.path)?;
        self.buffer.clear();
        if self.written < WATCHED && WATCHED <= length {
            self.sentry = Sentry::post(&self.file, &self.path).map(|sentry| (sentry, self.hashed));
        }
        (self.written, self.synced) = (length, false);
        if self.written - self.written_back >= WRITEBACK {
            self.start_writeback();
        }
        Ok(())
    }

    /// Sets the disk to work without waiting for it, so that a sync finds little left to do.
    pub fn start_writeback(&mut self) {
        #[cfg(target_os = "linux")]
        {
            let length = std::num::NonZeroU64::new(self.written - self.written_back);
            let advice = rustix::fs::Advice::DontNeed;
            // Only advice: an error in the writing shows at the sync.
            let _ = rustix::fs::fadvise(&self.file, self.written_back, length, advice);
        }
        self.written_back = self.written;
    }

    pub fn sync(&mut self) -> Result<()> {
        self.write_out()?;
        if !self.synced {
            self.file.sync_data().at(&self.path)?;
            (self.written_back, self.synced) = (self.written, true);
        }
        Ok(())
    }

    /// If nobody else has opened the file since some point: the sentry, and what was written before.
    pub fn dismiss_sentry(&mut self) -> Option<(Sentry, Extent)> {
        self.sentry.take().filter(|(sentry, _)| sentry.has_seen_nobody())
    }

    /// Reads all of it from the start.
    pub fn read(&mut self) -> Result<io::Take<File>> {
        self.write_out()?;
        Ok(File::open(&self.path).at(&self.path)?.take(self.written))
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        // Closing alone would leave the lock with a child process that is just being started.
        let _ = self.file.unlock();
    }
}

/// Puts a copy under the file's name, so that a frozen owner that still has it open writes into nothing.
fn detach(mut old: File, path: &Path, length: u64) -> io::Result<File> {
    let mut builder = tempfile::Builder::new();
    let mut copy = builder.prefix(".copy").make_in(folder_of(path), |new| File::create_new(new))?;
    let _ = copy.as_file().try_lock();
    old.rewind()?;
    io::copy(&mut old.take(length), copy.as_file_mut())?;
    copy.as_file().sync_data()?;
    Ok(copy.persist(path)?)
}
