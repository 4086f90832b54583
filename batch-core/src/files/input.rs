//! Reading one version of a file.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::StepFiles;
use super::local::{LocalFile, age_of, checksum_of, is_ours, version_of};
use super::open_files::writer_of;
use crate::model::{FileRole, FileVersion};
use crate::{Action, Error, Result};

/// How long a file must have stayed as it is before its end is believed.
const QUIET: Duration = Duration::from_millis(500);
/// The same for text that stops within a line, as an upload mostly does.
const QUIET_WITHIN_LINE: Duration = Duration::from_secs(2);
/// How long a process that writes nothing may keep the file open.
const OPEN_AND_QUIET: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

/// An ordinary file that gives no byte of another version than the one that was opened.
///
/// At its end it notes that the step has read that version.
pub(crate) struct InputFile {
    file: File,
    name: LocalFile,
    version: FileVersion,
    step: Arc<StepFiles>,
    is_text: bool,
    position: u64,
    hasher: crc32fast::Hasher,
    last_byte: u8,
    has_ended: bool,
}

impl InputFile {
    /// The end of a file that is not plain text shows in its format.
    pub fn new(
        file: File,
        name: LocalFile,
        is_text: bool,
        step: Arc<StepFiles>,
    ) -> io::Result<Self> {
        let version = version_of(&file.metadata()?);
        let (position, hasher) = Default::default();
        Ok(Self {
            file,
            name,
            version,
            step,
            is_text,
            position,
            hasher,
            last_byte: b'\n',
            has_ended: false,
        })
    }

    pub(super) fn name(&self) -> &LocalFile {
        &self.name
    }

    /// It has a checksum once the file has been read to its end.
    pub(super) fn version(&self) -> &FileVersion {
        &self.version
    }

    fn read_checked(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let length = self.file.read(buffer)?;
        self.position += length as u64;
        self.hasher.update(&buffer[..length]);
        self.last_byte = buffer[..length].last().copied().unwrap_or(self.last_byte);
        // After the read, since a write dates the file before it changes any byte.
        self.check_unchanged()?;
        if length == 0 && !buffer.is_empty() && !self.has_ended {
            self.wait_until_whole()?;
            self.version.checksum = Some(self.hasher.clone().finalize());
            self.step.note(&self.name, FileRole::Read, self.version.clone());
            self.has_ended = true;
        }
        Ok(length)
    }

    /// A file that another has replaced, by a rename, is still open here as it was.
    pub fn check_unchanged(&mut self) -> Result<()> {
        let checksum = self.version.checksum;
        let now = FileVersion { checksum, ..version_of(&self.file.metadata()?) };
        if now == self.version {
            return Ok(());
        }
        // A rename or a `chmod` looks just like a write that put the time back.
        if now.has_tag_of(&self.version) && self.still_starts_as_read()? {
            self.version = now;
            return Ok(());
        }
        Err(changed_while_read())
    }

    fn still_starts_as_read(&mut self) -> Result<bool> {
        self.file.rewind()?;
        let checksum = checksum_of((&self.file).take(self.position), &self.step.stop)?;
        Ok(checksum == self.hasher.clone().finalize())
    }

    /// The end of a file that is still being uploaded is not its end.
    fn wait_until_whole(&mut self) -> Result<()> {
        if !self.step.waits_for_uploads {
            return Ok(());
        }
        // UTF-16 ends a line with a zero byte.
        let is_within_line = self.is_text && !b"\n\r\0".contains(&self.last_byte);
        let quiet = if is_within_line { QUIET_WITHIN_LINE } else { QUIET };
        let metadata = self.file.metadata()?;
        let mut wait = quiet.saturating_sub(age_of(&metadata));
        if !wait.is_zero() && self.step.is_own(&self.name, &self.version)? {
            return Ok(());
        }
        let history = self.step.history.clone().filter(|_| !wait.is_zero() && is_ours(&metadata));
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
            match writer_of(&self.name.path, &self.version) {
                None if start.elapsed() >= wait => return self.check_unchanged(),
                Some(process) if start.elapsed() >= OPEN_AND_QUIET => {
                    return Err(Error::changed(format!(
                        "process {process} has the file open for writing, so it may not be whole"
                    ))
                    .suggest("once that has closed it, go on", [Action::Restart])
                    .suggest("take the file as it is", [Action::AcceptChanges]));
                }
                _ => self.step.stop.sleep(POLL)?,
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
        self.read_checked(buffer).map_err(io::Error::other)
    }
}
