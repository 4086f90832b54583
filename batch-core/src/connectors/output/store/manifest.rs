//! The list of the files that are whole. It is on disk, so that the checkpoint does not grow.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::partial::{Extent, Partial};
use crate::connectors::disk::At;
use crate::{Error, Result};

/// A whole file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub extent: Extent,
}

pub fn add(manifest: &mut Partial, entry: &Entry) -> Result<()> {
    serde_json::to_writer(&mut manifest.buffer, entry).map_err(Error::wrap)?;
    manifest.buffer.push(b'\n');
    manifest.write_if_full()
}

pub fn entries(path: &Path, extent: Extent) -> Result<impl Iterator<Item = Result<Entry>>> {
    let file = BufReader::new(File::open(path).at(path)?.take(extent.length));
    let entries = serde_json::Deserializer::from_reader(file).into_iter();
    Ok(entries.map(|entry| entry.map_err(|error| Error::new(error).context(path.display()))))
}
