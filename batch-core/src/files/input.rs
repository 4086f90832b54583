//! Reading one version of a file.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::Xxh3Default;

use super::{Checksum, Cursor, FileRef, StepFiles};
use crate::format::StoredBytes;
use crate::model::{FileRole, FileVersion};
use crate::{Action, Error, Result};

/// How long a file must have stayed as it is before its end is believed.
const QUIET: Duration = Duration::from_millis(500);
/// The same for text that stops within a line, as an upload mostly does.
const QUIET_WITHIN_LINE: Duration = Duration::from_secs(2);
/// How long a process that writes nothing may keep the file open.
const OPEN_AND_QUIET: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

/// A file that gives no byte of another version than the one that was opened.
///
/// [`Context::open`](crate::item::Context::open) gives one. It has no buffer of its own.
pub struct InputFile {
    cursor: Cursor,
    name: FileRef,
    /// It has a checksum once the file has been read to its end.
    version: FileVersion,
    step: Arc<StepFiles>,
    is_text: bool,
    /// As far as it has been read with no gap.
    start: Checksum,
    has_gaps: bool,
    last_byte: u8,
}

impl InputFile {
    /// At its end it notes that the step has read this version. The end of a file that is not plain
    /// text shows in its format.
    pub(crate) fn open(name: &FileRef, is_text: bool, step: &Arc<StepFiles>) -> Result<Self> {
        let cursor = name.open()?;
        let version = cursor.file.version().map_err(|error| error.context(&name.location))?;
        let (name, step, start) = (name.clone(), step.clone(), Checksum::default());
        // Before a link in its path can be turned.
        name.key();
        Ok(Self { cursor, name, version, step, is_text, start, has_gaps: false, last_byte: b'\n' })
    }

    /// For code that may read any part of it, and that keeps its own place across a restart.
    pub(crate) fn open_for_seeking(name: &FileRef, step: &Arc<StepFiles>) -> Result<Self> {
        let mut input = Self::open(name, true, step)?;
        if !input.is_stream() {
            step.add_input(name);
            input.wait_until_whole().map_err(|error| error.context(&name.location))?;
            if !input.is_version_begun()? {
                input.note_accepted();
            }
            step.note(name, FileRole::Read, input.version.clone());
        }
        Ok(input)
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.version.size
    }

    /// Counts all of it as read, and gives a hash that any other content would change.
    ///
    /// A local file is read through for that, so a copy of it is the same. Any other is known by its
    /// name and version, since its decoder may need only a small part.
    pub(crate) fn take_whole(&mut self) -> Result<u64> {
        let (mut hasher, stop) = (Xxh3Default::new(), self.step.locator.stop.clone());
        if self.name.location.as_local().is_some() {
            Checksum::of_each(&mut *self, &stop, |block| {
                hasher.update(block);
                Ok(())
            })?;
            self.rewind()?;
        } else {
            self.wait_until_whole()?;
            self.step.note(&self.name, FileRole::Read, self.version.clone());
            // A tag may be a time, which other files have too.
            let (name, FileVersion { size, tag, .. }) = (self.name.key(), &self.version);
            hasher.update(format!("{name} {size} {tag}").as_bytes());
        }
        Ok(hasher.digest())
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.cursor.file.is_stream()
    }

    pub(super) fn name(&self) -> &FileRef {
        &self.name
    }

    pub(super) fn is_replaced(&self) -> Result<bool> {
        Ok(self.name.find()?.is_some_and(|found| !found.version.has_tag_of(&self.version)))
    }

    /// Whether it has the content that the step's last commit has read. Fails if not, unless the
    /// operator accepts that.
    pub(super) fn is_version_begun(&self) -> Result<bool> {
        let Some(before) = self.step.version_read_before(&self.name)? else { return Ok(true) };
        let is_same = self.name.found(self.version.clone()).is(&before)?;
        if is_same || self.step.accepts_changes {
            return Ok(is_same);
        }
        Err(Error::changed(format!(
            "{} has changed since this step began to read it, so the reader's state may no longer \
             be its place in the file",
            self.name.location
        )))
    }

    /// What the reader has passed over may never have been read, so the file must not be deleted.
    pub(super) fn note_accepted(&self) {
        self.step.note(&self.name, FileRole::Accepted, self.version.clone());
    }

    fn read_stream(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            self.step.locator.stop.check()?;
            self.step.stop_reading.check()?;
            if self.cursor.file.is_ready()? {
                return Ok(self.cursor.read(buffer)?);
            }
        }
    }

    fn read_checked(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let known = self.start.length.checked_sub(self.cursor.position);
        let length = self.cursor.read(buffer)?;
        self.has_gaps |= known.is_none();
        if let Some(new @ [.., last]) =
            known.and_then(|known| buffer[..length].get(known as usize..))
        {
            self.start.extend(new);
            self.last_byte = *last;
        }
        // After the read, since a write dates the file before it changes any byte.
        self.check_unchanged()?;
        if length == 0 && known == Some(0) && !buffer.is_empty() && self.version.checksum.is_none()
        {
            self.wait_until_whole()?;
            self.version.checksum = Some(self.start.crc);
            self.step.note(&self.name, FileRole::Read, self.version.clone());
        }
        Ok(length)
    }

    /// A file that another has replaced, by a rename, is still open here as it was.
    pub(crate) fn check_unchanged(&mut self) -> Result<()> {
        let now = self.cursor.file.version()?;
        if now.is_untouched_since(&self.version) {
            return Ok(());
        }
        // A rename or a `chmod` looks just like a write that put the time back.
        let start = Cursor::new(&mut *self.cursor.file).take(self.start.length);
        if now.has_tag_of(&self.version)
            && !self.has_gaps
            && Checksum::of(start, &self.step.locator.stop)? == self.start
        {
            self.version.touched = now.touched;
            return Ok(());
        }
        Err(changed_while_read())
    }

    /// The end of a file that is still being uploaded is not its end.
    fn wait_until_whole(&mut self) -> Result<()> {
        if !self.step.waits_for_uploads {
            return Ok(());
        }
        // UTF-16 ends a line with a zero byte.
        let is_within_line = self.is_text && !b"\n\r\0".contains(&self.last_byte);
        let quiet = if is_within_line { QUIET_WITHIN_LINE } else { QUIET };
        let mut wait = quiet.saturating_sub(self.cursor.file.age());
        if !wait.is_zero() && self.step.is_own(&self.name, &self.version)? {
            return Ok(());
        }
        let history =
            self.step.history.clone().filter(|_| !wait.is_zero() && self.cursor.file.is_ours());
        if history.as_ref().is_some_and(|it| it.fresh().is_trusted(&self.name, &self.version)) {
            wait = Duration::ZERO;
        }
        self.wait_for_writers(wait)?;
        history.inspect(|it| it.fresh().has_stayed(&self.name, &self.version));
        Ok(())
    }

    fn wait_for_writers(&mut self, wait: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            match self.name.storage.writer_of(&self.name.location, &self.version) {
                None if start.elapsed() >= wait => return self.check_unchanged(),
                Some(process) if start.elapsed() >= OPEN_AND_QUIET => {
                    return Err(Error::changed(format!(
                        "process {process} has the file open for writing, so it may not be whole"
                    ))
                    .suggest("once that has closed it, go on", [Action::Restart])
                    .suggest("take the file as it is", [Action::AcceptChanges]));
                }
                _ => self.step.locator.stop.sleep(POLL)?,
            }
            self.check_unchanged()?;
        }
    }
}

pub(super) fn changed_while_read() -> Error {
    Error::changed(
        "the file changed while it was being read, and nothing of the change is committed. To \
         deliver a file, write it under another name and then rename it",
    )
    .suggest("once it is whole, go on", [Action::Restart])
}

impl Read for InputFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read =
            if self.is_stream() { self.read_stream(buffer) } else { self.read_checked(buffer) };
        read.map_err(io::Error::other)
    }
}

impl Seek for InputFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.cursor.seek(to)
    }
}

impl StoredBytes for InputFile {
    fn position(&self) -> u64 {
        self.cursor.position.min(self.size())
    }

    fn has_stalled(&self) -> bool {
        self.is_stream() && !self.cursor.file.is_ready().unwrap_or(true)
    }
}
