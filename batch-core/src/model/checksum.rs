//! What tells one content from another.

use std::io::Read;

use serde::{Deserialize, Serialize};

use super::Stop;
use crate::Result;

/// The length and the checksum of a file, or of its start.
///
/// It is CRC-32 because its whole state is its value: it can go on from a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checksum {
    pub length: u64,
    pub crc: u32,
}

impl Checksum {
    pub fn of(content: impl Read, stop: &Stop) -> Result<Self> {
        Self::of_each(content, stop, |_| Ok(()))
    }

    /// Also gives `visit` all of the content, a block at a time.
    pub fn of_each(
        mut content: impl Read,
        stop: &Stop,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Self> {
        let (mut checksum, mut block) = (Self::default(), vec![0; 64 << 10]);
        loop {
            stop.check()?;
            let length @ 1.. = content.read(&mut block)? else { return Ok(checksum) };
            checksum.extend(&block[..length]);
            visit(&block[..length])?;
        }
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.crc);
        hasher.update(bytes);
        *self = Self { length: self.length + bytes.len() as u64, crc: hasher.finalize() };
    }
}
