//! A copy of a query's rows on disk, from which every attempt at the step reads.
//!
//! The file is a list of pages. Each begins with its length and its CRC-32.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::page_bytes;
use super::pages::{Pages, empty_page};
use crate::connectors::workspace::Workspace;
use crate::files::Cursor;
use crate::item::Context;
use crate::record::Rows;
use crate::storage::Location;
use crate::{Action, Error, Result};

const WORKSPACE: &str = "snapshot";
/// Shows that the workspace has been cleared. Another query of the step may have its copy there.
const BEGUN: &str = "begun";

/// Which copy a checkpoint counts on, and the numbers of the query's rows that it holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Kept {
    folder: Location,
    name: String,
    first_row: u64,
    end_row: u64,
}

impl Kept {
    /// Copies all that `pages` has left, which begins with the row of this number.
    pub fn write(
        mut pages: Pages,
        first_row: u64,
        folder: &Path,
        context: &Context<'_>,
    ) -> Result<Self> {
        let folder = context.file(folder)?;
        let mut workspace = Workspace::claim(&folder, WORKSPACE, context)?;
        if workspace.open(BEGUN)?.is_none() {
            workspace.staging.clear()?;
            workspace.create(BEGUN)?.sync()?;
        }
        // A name of its own, so that no checkpoint of an earlier copy can mean it.
        let name = uuid::Uuid::new_v4().to_string();
        let (mut file, named) =
            (workspace.create(&name)?, |error: Error| error.context(&folder.location));
        let (mut page, mut end_row) = (empty_page(), first_row);
        while !pages.has_ended() {
            context.check_stop()?;
            pages.next(&mut page)?;
            let bytes = page_bytes::encode(&page);
            let head = [bytes.len() as u64, crc32fast::hash(&bytes).into()];
            file.append(head.map(u64::to_le_bytes).as_flattened()).map_err(named)?;
            file.append(&bytes).map_err(named)?;
            end_row += page.len() as u64;
        }
        file.sync().and_then(|()| workspace.staging.sync()).map_err(named)?;
        Ok(Self { folder: folder.location.absolute()?, name, first_row, end_row })
    }

    /// Goes on after this many rows of the query. `None` if the copy is gone.
    pub fn open(&self, rows_read: u64, context: &Context<'_>) -> Result<Option<KeptPages>> {
        let workspace = Workspace::claim(&context.file(&self.folder)?, WORKSPACE, context)?;
        let file = workspace.open(&self.name)?;
        context.scope.files.remove_when_complete(workspace.staging);
        Ok(file.map(|file| KeptPages { file, kept: self.clone(), row: self.first_row, rows_read }))
    }

    pub fn lost(&self) -> Error {
        Error::changed(format!("the query's snapshot in {} is gone or damaged", self.folder))
            .suggest("start the step over", [Action::RERUN])
            .suggest("take the remaining rows from a new snapshot", [Action::AcceptChanges])
    }
}

pub(super) struct KeptPages {
    file: Cursor,
    kept: Kept,
    /// The number of the next page's first row.
    row: u64,
    rows_read: u64,
}

impl KeptPages {
    /// Replaces `page` with the next that has a new row, and returns the index of that row.
    pub fn next(&mut self, page: &mut Rows) -> Result<usize> {
        while self.row < self.kept.end_row {
            page_bytes::decode(&self.read_page()?, page)?;
            let first = self.row;
            self.row += page.len() as u64;
            if self.row > self.rows_read.max(first) {
                return Ok(self.rows_read.saturating_sub(first) as usize);
            }
        }
        page.clear();
        Ok(0)
    }

    /// Whether all of it can be read. Call it before `next`, which then begins at the start.
    pub fn reads_whole(&mut self) -> bool {
        let rows_read = std::mem::replace(&mut self.rows_read, u64::MAX);
        let is_whole = self.next(&mut empty_page()).is_ok();
        (self.row, self.rows_read) = (self.kept.first_row, rows_read);
        self.file.position = 0;
        is_whole
    }

    fn read_page(&mut self) -> Result<Vec<u8>> {
        let mut read = |length: u64| {
            let mut bytes = Vec::new();
            let read = (&mut self.file).take(length).read_to_end(&mut bytes);
            read.map(|_| bytes).map_err(|error| Error::from(error).context(&self.kept.folder))
        };
        let head = read(16)?;
        let &[length, checksum] = head.as_chunks().0 else { return Err(self.kept.lost()) };
        let bytes = read(u64::from_le_bytes(length))?;
        match u64::from(crc32fast::hash(&bytes)) == u64::from_le_bytes(checksum) {
            true => Ok(bytes),
            false => Err(self.kept.lost()),
        }
    }
}
