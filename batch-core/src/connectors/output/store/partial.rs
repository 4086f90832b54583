//! A file that only grows, and that can be cut back to an earlier length.

use std::io::{self, Read, Seek, Write};

use crate::connectors::workspace::Workspace;
use crate::files::{Checksum, Cursor};
use crate::model::Stop;
use crate::storage::{FileWatch, Location, StagedFile};
use crate::{Action, Error, Result};

/// Small enough to stay in the processor's cache between filling, hashing and writing.
const BUFFER: usize = 128 << 10;
/// A smaller file is read back sooner than a watch is begun and ended.
const WATCHED: u64 = 16 << 20;

/// Fails unless the file starts with this.
pub fn verify_start(
    file: impl Read,
    start: Checksum,
    location: &Location,
    stop: &Stop,
) -> Result<()> {
    match Checksum::of(file.take(start.length), stop).map_err(|error| error.context(location))? {
        found if found == start => Ok(()),
        found if found.length < start.length => Err(damaged(location, "shortened")),
        _ => Err(damaged(location, "changed")),
    }
}

pub fn damaged(location: &Location, how: &str) -> Error {
    Error::changed(format!("the output written so far, {location}, was {how}"))
        .suggest("put it back", [])
        .suggest("write it all again", [Action::RERUN])
}

/// An unfinished file, with a buffer and a checksum.
pub struct PartialFile {
    pub location: Location,
    file: Box<dyn StagedFile>,
    /// What follows the `written` bytes. Formats serialize straight into it.
    pub buffer: Vec<u8>,
    written: u64,
    /// Covers what is written, and perhaps some of the buffer.
    hashed: Checksum,
    synced: bool,
    /// With what had been written when it began.
    watch: Option<(FileWatch, Checksum)>,
}

impl PartialFile {
    pub fn create(name: &str, workspace: &mut Workspace) -> Result<Self> {
        Ok(Self::new(workspace.location(name), workspace.create(name)?, Checksum::default()))
    }

    /// Opens a file that starts with `checksum`, and drops the rest.
    pub fn resume(name: &str, checksum: Checksum, workspace: &mut Workspace) -> Result<Self> {
        let location = workspace.location(name);
        let file = workspace.staging.resume(name, checksum.length)?;
        let file = file.ok_or_else(|| damaged(&location, "deleted"))?;
        let mut partial = Self::new(location, file, checksum);
        if checksum.length >= WATCHED {
            partial.watch(Checksum::default());
        }
        verify_start(
            Cursor::new(&mut *partial.file),
            checksum,
            &partial.location,
            &workspace.caller.stop,
        )?;
        partial.truncate(checksum.length)?;
        Ok(partial)
    }

    fn new(location: Location, file: Box<dyn StagedFile>, hashed: Checksum) -> Self {
        let (buffer, written) = (Vec::new(), hashed.length);
        Self { location, file, buffer, written, hashed, synced: false, watch: None }
    }

    pub fn checksum(&mut self) -> Checksum {
        self.hashed.extend(&self.buffer[(self.hashed.length - self.written) as usize..]);
        self.hashed
    }

    /// Returns to an earlier `checksum()`.
    pub fn cut_back(&mut self, checksum: Checksum) -> Result<()> {
        if checksum.length < self.written {
            self.truncate(checksum.length)?;
        }
        self.buffer.truncate((checksum.length - self.written) as usize);
        self.hashed = checksum;
        Ok(())
    }

    fn truncate(&mut self, length: u64) -> Result<()> {
        self.file.truncate(length).map_err(|error| error.context(&self.location))?;
        (self.written, self.synced) = (length, false);
        self.watch.take_if(|(_, unwatched)| length < unwatched.length);
        Ok(())
    }

    #[inline]
    pub fn write_if_full(&mut self) -> Result<()> {
        if self.buffer.len() < BUFFER { Ok(()) } else { self.write_out() }
    }

    fn write_out(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let length = self.checksum().length;
        self.file.append(&self.buffer).map_err(|error| error.context(&self.location))?;
        self.buffer.clear();
        if self.written < WATCHED && WATCHED <= length {
            self.watch(self.hashed);
        }
        (self.written, self.synced) = (length, false);
        Ok(())
    }

    /// Writes all of it out, but does not wait for a sync.
    pub fn close(&mut self) -> Result<()> {
        self.write_out()?;
        self.buffer = Vec::new();
        self.file.start_sync();
        Ok(())
    }

    pub fn sync(&mut self) -> Result<()> {
        self.write_out()?;
        if !self.synced {
            self.file.sync().map_err(|error| error.context(&self.location))?;
            self.synced = true;
        }
        Ok(())
    }

    fn watch(&mut self, unwatched: Checksum) {
        self.watch = self.file.watch().map(|watch| (watch, unwatched));
    }

    /// If nobody else has opened the file since some point: what was written before that.
    pub fn end_watch(&mut self) -> Option<Checksum> {
        self.watch
            .take()
            .and_then(|(was_left_alone, unwatched)| was_left_alone().then_some(unwatched))
    }

    /// Reads all of it from the start.
    pub fn read(&mut self) -> Result<impl Read + Seek> {
        self.write_out()?;
        Ok(Cursor::new(&mut *self.file).take(self.written))
    }
}

impl Write for PartialFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        self.write_if_full().map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
