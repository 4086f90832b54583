//! One output file in the making, compressed or not.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::compress::{BLOCK, pack};
use super::partial::{Extent, Partial};
use crate::Result;
use crate::connectors::disk::{At, folder_of, if_found};
use crate::connectors::format::Compression;
use crate::model::Stop;

/// How far a [`Draft`] has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DraftMark {
    pub file: Extent,
    /// The text that is compressed already, and the text that waits in the spool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text: Option<(Extent, Extent)>,
}

pub struct Draft {
    file: Partial,
    spool: Option<Spool>,
}

/// Text that waits to be compressed. Unlike the file, it can be cut back to any byte.
struct Spool {
    compression: Compression,
    packed: Extent,
    waiting: Partial,
}

impl Draft {
    /// Starts on a new `file`, which is the `number`th of its writer.
    pub fn start(file: Partial, spools: &Path, number: u64) -> Result<Self> {
        let (compression, packed) = (Compression::of(file.path())?, Extent::default());
        if compression == Compression::None {
            return Ok(Self { file, spool: None });
        }
        let waiting = new_spool(&spool_path(spools, number, packed))?;
        Ok(Self { file, spool: Some(Spool { compression, packed, waiting }) })
    }

    pub fn resume(
        path: &Path,
        spools: &Path,
        number: u64,
        mark: DraftMark,
        stop: &Stop,
    ) -> Result<Self> {
        let file = Partial::resume(path, mark.file, stop)?;
        let spool = mark.text.map(|(packed, waiting)| -> Result<_> {
            let waiting = Partial::resume(&spool_path(spools, number, packed), waiting, stop)?;
            Ok(Spool { compression: Compression::of(path)?, packed, waiting })
        });
        Ok(Self { file, spool: spool.transpose()? })
    }

    /// Where the text goes.
    #[inline]
    pub fn text(&mut self) -> &mut Partial {
        match &mut self.spool {
            Some(spool) => &mut spool.waiting,
            None => &mut self.file,
        }
    }

    pub fn spool(&self) -> Option<&Path> {
        self.spool.as_ref().map(|spool| spool.waiting.path())
    }

    pub fn mark(&mut self) -> DraftMark {
        let text = self.spool.as_mut().map(|spool| (spool.packed, spool.waiting.extent()));
        DraftMark { file: self.file.extent(), text }
    }

    /// Returns to a mark taken since the last `sync`.
    pub fn cut_back(&mut self, mark: DraftMark) -> Result<()> {
        self.text().cut_back(mark.text.map_or(mark.file, |(_, waiting)| waiting))
    }

    /// Compresses the full blocks and makes everything durable. Says whether there is a new spool.
    ///
    /// The old spool stays: it is the last checkpoint's until the next one has been committed.
    pub fn sync(&mut self, number: u64) -> Result<bool> {
        let mut moved = false;
        if let Some(spool) = &mut self.spool {
            moved = spool.waiting.extent().length >= BLOCK;
            if moved {
                let rest = spool.pack_full_blocks(&mut self.file)?;
                let spools = folder_of(spool.waiting.path());
                spool.waiting = new_spool(&spool_path(spools, number, spool.packed))?;
                spool.waiting.buffer = rest;
            }
            spool.waiting.sync()?;
        }
        self.file.sync()?;
        Ok(moved)
    }

    /// The whole file, written out but not synced.
    pub fn close(mut self) -> Result<Partial> {
        if let Some(spool) = &mut self.spool {
            let rest = spool.pack_full_blocks(&mut self.file)?;
            spool.pack(&rest, true, &mut self.file)?;
        }
        self.file.write_out()?;
        self.file.buffer = Vec::new();
        self.file.start_writeback();
        Ok(self.file)
    }
}

impl Spool {
    /// Returns the text that is left over.
    fn pack_full_blocks(&mut self, file: &mut Partial) -> Result<Vec<u8>> {
        let expected = self.waiting.extent();
        let mut text = self.waiting.read()?;
        let (mut block, mut found) = (Vec::new(), Extent::default());
        loop {
            block.clear();
            (&mut text).take(BLOCK).read_to_end(&mut block).at(self.waiting.path())?;
            found.extend(&block);
            if (block.len() as u64) < BLOCK {
                break;
            }
            self.pack(&block, false, file)?;
        }
        if found != expected {
            return Err(super::partial::damaged(self.waiting.path(), "changed"));
        }
        Ok(block)
    }

    fn pack(&mut self, block: &[u8], is_last: bool, file: &mut Partial) -> Result<()> {
        self.packed.extend(block);
        pack(self.compression, block, self.packed, is_last, &mut file.buffer).at(file.path())?;
        file.write_if_full()
    }
}

fn spool_path(spools: &Path, number: u64, packed: Extent) -> PathBuf {
    spools.join(format!("{number}-{}", packed.length / BLOCK))
}

fn new_spool(path: &Path) -> Result<Partial> {
    // One left by work that was never committed is unlinked, not emptied: its owner may still live.
    if_found(fs::remove_file(path)).and_then(|_| Partial::create(path)).at(path)
}
