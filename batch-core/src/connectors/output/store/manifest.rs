//! The list of the files that are whole. It is in the workspace, so that the checkpoint does not grow.

use std::io::{BufReader, Read};

use serde::{Deserialize, Serialize};

use super::partial::{PartialFile, damaged};
use crate::connectors::workspace::Workspace;
use crate::files::Checksum;
use crate::{Error, Result};

pub const MANIFEST: &str = "manifest";

/// A whole file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WholeFile {
    pub name: String,
    #[serde(rename = "extent")]
    pub checksum: Checksum,
}

pub fn add(manifest: &mut PartialFile, entry: &WholeFile) -> Result<()> {
    serde_json::to_writer(&mut manifest.buffer, entry).map_err(Error::wrap)?;
    manifest.buffer.push(b'\n');
    manifest.write_if_full()
}

pub fn entries(
    workspace: &Workspace,
    checksum: Checksum,
) -> Result<impl Iterator<Item = Result<WholeFile>> + use<>> {
    let location = workspace.location(MANIFEST);
    let file = workspace.open(MANIFEST)?.ok_or_else(|| damaged(&location, "deleted"))?;
    let entries = serde_json::Deserializer::from_reader(BufReader::new(file.take(checksum.length)));
    let named =
        move |error: serde_json::Error| Error::from(std::io::Error::from(error)).context(&location);
    Ok(entries.into_iter().map(move |entry| entry.map_err(&named)))
}
