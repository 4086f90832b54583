//! An open file: an input, a pipe, or unfinished output.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::disk::{At, folder_of, if_found, nanoseconds, sync_folder, touched, version_of};
use crate::Result;
use crate::storage::{FileVersion, FileWatch, Location, OpenFile, StagedFile};

const WRITEBACK: u64 = 2 << 20;

/// Unfinished output is locked while open, which tells a later owner that this one lives. It is
/// open for appending, so if anything else cuts it short, its length stays wrong.
pub struct LocalFile {
    file: File,
    path: PathBuf,
    is_stream: bool,
    length: u64,
    written_back: u64,
}

impl LocalFile {
    fn new(file: File, path: &Path) -> io::Result<Box<Self>> {
        let metadata = file.metadata()?;
        let (path, is_stream, length) = (path.to_owned(), !metadata.is_file(), metadata.len());
        Ok(Box::new(Self { file, path, is_stream, length, written_back: length }))
    }

    /// Does not wait for a FIFO to have a writer.
    pub fn open(path: &Path) -> io::Result<Option<Box<dyn OpenFile>>> {
        let flags = OFlags::NONBLOCK.bits().cast_signed();
        let file = if_found(File::options().read(true).custom_flags(flags).open(path))?;
        file.map(|file| Ok(Self::new(file, path)? as _)).transpose()
    }

    pub fn create(path: &Path) -> io::Result<Box<dyn StagedFile>> {
        Ok(Self::new(create_locked(path)?, path)?)
    }

    pub fn resume(path: &Path, length: u64) -> Result<Option<Box<dyn StagedFile>>> {
        let opened = if_found(File::options().read(true).append(true).open(path)).at(path)?;
        let Some(mut file) = opened else { return Ok(None) };
        let is_locked = file.try_lock().is_ok();
        // Had we been replaced before the lock, this could by now be the published file.
        fs::metadata(path).at(path)?;
        if !is_locked {
            file = detach(file, path, length).at(path)?;
            sync_folder(folder_of(path))?;
        }
        Ok(Some(Self::new(file, path).at(path)?))
    }
}

fn create_locked(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).append(true).create_new(true).open(path)?;
    // Where locks do not work, a later owner cannot get one either, and plays safe.
    let _ = file.try_lock();
    Ok(file)
}

/// Puts a copy under the file's name, so that a frozen owner that still has it open writes into nothing.
fn detach(old: File, path: &Path, length: u64) -> io::Result<File> {
    let mut copy =
        tempfile::Builder::new().prefix(".copy").make_in(folder_of(path), create_locked)?;
    io::copy(&mut old.take(length), copy.as_file_mut())?;
    copy.as_file().sync_data()?;
    Ok(copy.persist(path)?)
}

impl OpenFile for LocalFile {
    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        loop {
            let read = if self.is_stream {
                self.file.read(buffer)
            } else {
                self.file.read_at(buffer, offset)
            };
            match read {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    self.is_ready()?
                }
                read => return Ok(read?),
            };
        }
    }

    fn version(&self) -> Result<FileVersion> {
        Ok(version_of(&self.file.metadata()?))
    }

    fn age(&self) -> Duration {
        let Ok(metadata) = self.file.metadata() else { return Duration::ZERO };
        // A copy or an archive can bring a time in the future along, but not the time of its arrival.
        let since_touched = || {
            let since = nanoseconds(SystemTime::now()).saturating_sub(touched(&metadata));
            Duration::from_nanos(since.try_into().unwrap_or(0))
        };
        metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_else(since_touched)
    }

    fn is_ours(&self) -> bool {
        self.file.metadata().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw())
    }

    fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// A FIFO that has had no writer yet would read as if it had ended, but is not ready.
    fn is_ready(&self) -> Result<bool> {
        const POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
        match poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&POLL)) {
            Err(Errno::INTR) => Ok(false),
            ready => Ok(ready.map_err(io::Error::from)? > 0),
        }
    }
}

impl StagedFile for LocalFile {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes)?;
        self.length += bytes.len() as u64;
        if self.length - self.written_back >= WRITEBACK {
            self.start_sync();
        }
        Ok(())
    }

    fn truncate(&mut self, length: u64) -> Result<()> {
        (self.length, self.written_back) = (length, self.written_back.min(length));
        Ok(self.file.set_len(length)?)
    }

    fn sync(&mut self) -> Result<()> {
        self.written_back = self.length;
        Ok(self.file.sync_data()?)
    }

    /// Sets the disk to work without waiting for it, so that a sync finds little left to do.
    fn start_sync(&mut self) {
        #[cfg(target_os = "linux")]
        {
            let length = std::num::NonZeroU64::new(self.length - self.written_back);
            let advice = rustix::fs::Advice::DontNeed;
            // Only advice: an error in the writing shows at the sync.
            let _ = rustix::fs::fadvise(&self.file, self.written_back, length, advice);
        }
        self.written_back = self.length;
    }

    fn copy_attributes(&mut self, original: &Location) -> Result<()> {
        // Not every file system keeps these.
        if let Ok(metadata) = fs::metadata(original) {
            let _ = self.file.set_permissions(metadata.permissions());
            let _ = metadata.modified().and_then(|time| self.file.set_modified(time));
        }
        Ok(self.file.sync_all()?)
    }

    fn watch(&self) -> Option<FileWatch> {
        super::watcher::start(&self.file, &self.path)
    }
}

impl Drop for LocalFile {
    fn drop(&mut self) {
        // Closing alone would leave the lock with a child process that is just being started.
        let _ = self.file.unlock();
    }
}
