//! One output file in the making, compressed or not.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};

use super::partial::{PartialFile, damaged, verify_start};
use crate::connectors::workspace::Workspace;
use crate::files::Checksum;
use crate::format;
use crate::format::compression::{BLOCK, Compression, pack};
use crate::model::Stop;
use crate::{Error, Result};

/// The folder of the workspace that holds the spools.
pub const SPOOLS: &str = "spools";

/// Makes a binary file of its whole spool.
pub type Assemble<'a> = &'a dyn Fn(&mut dyn format::Spool, &mut (dyn Write + Send)) -> Result<()>;

/// How far a [`Draft`] has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DraftPosition {
    pub file: Checksum,
    /// The text that is compressed already, and the text that waits in the spool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text: Option<(Checksum, Checksum)>,
}

pub struct Draft {
    file: PartialFile,
    spool: Option<Spool>,
}

/// What waits to be compressed or, with no compression, to be assembled. Unlike the file, it can be cut back to any byte.
struct Spool {
    compression: Compression,
    packed: Checksum,
    waiting: PartialFile,
}

impl Draft {
    /// Starts on a new `file`, which is the `number`th of its writer.
    pub fn start(
        file: PartialFile,
        is_assembled: bool,
        number: u64,
        workspace: &mut Workspace,
    ) -> Result<Self> {
        let (compression, packed) = (Compression::of(&file.location)?, Checksum::default());
        if compression == Compression::None && !is_assembled {
            return Ok(Self { file, spool: None });
        }
        let waiting = new_spool(number, packed, workspace)?;
        Ok(Self { file, spool: Some(Spool { compression, packed, waiting }) })
    }

    pub fn resume(
        name: &str,
        number: u64,
        position: DraftPosition,
        workspace: &mut Workspace,
    ) -> Result<Self> {
        let file = PartialFile::resume(name, position.file, workspace)?;
        let spool = position.text.map(|(packed, waiting)| -> Result<_> {
            let waiting = PartialFile::resume(&spool_name(number, packed), waiting, workspace)?;
            Ok(Spool { compression: Compression::of(&file.location)?, packed, waiting })
        });
        Ok(Self { spool: spool.transpose()?, file })
    }

    /// Where the text goes.
    #[inline]
    pub fn text(&mut self) -> &mut PartialFile {
        match &mut self.spool {
            Some(spool) => &mut spool.waiting,
            None => &mut self.file,
        }
    }

    /// The name of its spool, if it has one.
    pub fn spool(&self, number: u64) -> Option<String> {
        self.spool.as_ref().map(|spool| spool_name(number, spool.packed))
    }

    pub fn position(&mut self) -> DraftPosition {
        let text = self.spool.as_mut().map(|spool| (spool.packed, spool.waiting.checksum()));
        DraftPosition { file: self.file.checksum(), text }
    }

    /// Returns to a position taken since the last `sync`.
    pub fn cut_back(&mut self, position: DraftPosition) -> Result<()> {
        self.text().cut_back(position.text.map_or(position.file, |(_, waiting)| waiting))
    }

    /// Compresses the full blocks and makes everything durable. Says whether there is a new spool.
    ///
    /// The old spool stays: it is the last checkpoint's until the next one has been committed.
    pub fn sync(&mut self, number: u64, workspace: &mut Workspace) -> Result<bool> {
        let mut moved = false;
        if let Some(spool) = &mut self.spool {
            moved =
                spool.compression != Compression::None && spool.waiting.checksum().length >= BLOCK;
            if moved {
                let rest = spool.pack_full_blocks(&mut self.file)?;
                spool.waiting = new_spool(number, spool.packed, workspace)?;
                spool.waiting.buffer = rest;
            }
            spool.waiting.sync()?;
        }
        self.file.sync()?;
        Ok(moved)
    }

    /// The whole file, written out but not synced.
    pub fn close(mut self, assemble: Assemble<'_>, stop: &Stop) -> Result<PartialFile> {
        match &mut self.spool {
            Some(Spool { compression, waiting, .. }) if *compression == Compression::None => {
                let (whole, location) = (waiting.checksum(), waiting.location.clone());
                verify_start(waiting.read()?, whole, &location, stop)?;
                let mut spool =
                    BufReader::with_capacity(BLOCK as usize, Stoppable(waiting.read()?, stop));
                assemble(&mut spool, &mut self.file)
                    .map_err(|error| error.context(&self.file.location))?;
            }
            Some(spool) => {
                let rest = spool.pack_full_blocks(&mut self.file)?;
                pack_into(&mut self.file, spool.compression, spool.packed, &rest, true)?;
            }
            None => {}
        }
        self.file.close()?;
        Ok(self.file)
    }
}

impl Spool {
    /// Returns the text that is left over.
    fn pack_full_blocks(&mut self, file: &mut PartialFile) -> Result<Vec<u8>> {
        let (expected, location) = (self.waiting.checksum(), self.waiting.location.clone());
        let mut text = self.waiting.read()?;
        let (mut block, mut found) = (Vec::new(), Checksum::default());
        loop {
            block.clear();
            (&mut text)
                .take(BLOCK)
                .read_to_end(&mut block)
                .map_err(|error| Error::from(error).context(&location))?;
            found.extend(&block);
            if (block.len() as u64) < BLOCK {
                break;
            }
            self.packed = pack_into(file, self.compression, self.packed, &block, false)?;
        }
        if found != expected {
            return Err(damaged(&location, "changed"));
        }
        Ok(block)
    }
}

/// Lets a stop end the assembly of a large file.
struct Stoppable<'a, R>(R, &'a Stop);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}

impl<R: Seek> Seek for Stoppable<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

/// Gives the checksum of the text so far, with this block.
fn pack_into(
    file: &mut PartialFile,
    compression: Compression,
    mut text: Checksum,
    block: &[u8],
    is_last: bool,
) -> Result<Checksum> {
    text.extend(block);
    pack(compression, block, text, is_last, &mut file.buffer)?;
    file.write_if_full().map(|()| text)
}

fn spool_name(number: u64, packed: Checksum) -> String {
    format!("{SPOOLS}/{number}-{}", packed.length / BLOCK)
}

fn new_spool(number: u64, packed: Checksum, workspace: &mut Workspace) -> Result<PartialFile> {
    let name = spool_name(number, packed);
    // One left by work that was never committed is removed, not emptied: its owner may still live.
    workspace.staging.remove(&name)?;
    PartialFile::create(&name, workspace)
}
