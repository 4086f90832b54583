//! Reading a pipe, a terminal or a device, whose next byte may never come.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::item::Context;
use crate::model::Stop;

/// A stop is a bare flag, so a wait looks at it this often.
const POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// Opens a file without waiting for a FIFO to have a writer. A regular file reads as usual.
pub(super) fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(path)
}

/// Whether nothing has come for a moment, so that a read may have to wait for long.
pub(super) fn is_silent(file: &File) -> io::Result<bool> {
    match poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&POLL)) {
        Ok(ready) => Ok(ready == 0),
        Err(Errno::INTR) => Ok(true),
        Err(error) => Err(error.into()),
    }
}

/// What ends a wait for input: a stop, or the failure of a later stage.
#[derive(Clone, Default)]
pub(super) struct Interrupt([Stop; 2]);

impl Interrupt {
    pub fn of(context: &Context<'_>) -> Self {
        Self([context.scope.stop.clone(), context.scope.stop_reading.clone()])
    }
}

/// A file from [`open`] that is not a regular one.
pub(super) struct Pipe {
    file: File,
    interrupt: Interrupt,
    /// Until a FIFO has had a writer, it reads as if it had ended.
    has_had_writer: bool,
}

impl Pipe {
    pub fn new(file: File, interrupt: &Interrupt) -> Self {
        Self { file, interrupt: interrupt.clone(), has_had_writer: false }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.has_had_writer {
                match self.file.read(buffer) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    outcome => return outcome,
                }
            }
            self.interrupt.0.iter().try_for_each(Stop::check).map_err(io::Error::other)?;
            self.has_had_writer |= !is_silent(&self.file)?;
        }
    }
}
