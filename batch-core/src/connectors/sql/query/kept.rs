//! A copy of a query's rows on disk, from which every attempt at the step reads.
//!
//! The file is a list of pages. Each begins with its length and its CRC-32.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::page_bytes;
use super::pages::{Pages, empty_page};
use crate::connectors::disk::{self, At};
use crate::item::Context;
use crate::record::Rows;
use crate::{Action, Error, Result};

/// Which copy a checkpoint counts on, and the numbers of the query's rows that it holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Kept {
    path: PathBuf,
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
        context.check_path(folder)?;
        let folder = std::path::absolute(folder).at(folder)?;
        disk::create_folders(&folder)?;
        let own = |step_id| disk::temporary_path(&folder, "snapshot", step_id);
        for abandoned in context.abandoned_step_ids() {
            context.scope.files.remove_when_complete(own(*abandoned));
        }
        let own = own(context.step_id());
        disk::create_private_folder(&own)?;
        // A name of its own, so that an earlier owner of the step cannot write to it.
        let path = own.join(uuid::Uuid::new_v4().to_string());
        let mut file = BufWriter::new(File::create_new(&path).at(&path)?);
        let (mut page, mut end_row) = (empty_page(), first_row);
        while !pages.has_ended() {
            context.check_stop()?;
            pages.next(&mut page)?;
            let bytes = page_bytes::encode(&page);
            let head = [bytes.len() as u64, crc32fast::hash(&bytes).into()];
            file.write_all(head.map(u64::to_le_bytes).as_flattened()).at(&path)?;
            file.write_all(&bytes).at(&path)?;
            end_row += page.len() as u64;
        }
        file.flush().and_then(|()| file.get_ref().sync_all()).at(&path)?;
        [&own, &folder].into_iter().try_for_each(|folder| disk::sync_folder(folder))?;
        Ok(Self { path, first_row, end_row })
    }

    /// Goes on after this many rows of the query. `None` if the copy is gone.
    pub fn open(&self, rows_read: u64, context: &Context<'_>) -> Result<Option<KeptPages>> {
        context.scope.files.remove_when_complete(disk::folder_of(&self.path).to_owned());
        let file = disk::if_found(File::open(&self.path)).at(&self.path)?;
        Ok(file.map(|file| KeptPages {
            file: BufReader::new(file),
            kept: self.clone(),
            row: self.first_row,
            rows_read,
        }))
    }

    pub fn lost(&self) -> Error {
        Error::changed(format!(
            "the query's snapshot in {} is gone or damaged",
            self.path.display()
        ))
        .suggest("start the step over", [Action::RERUN])
        .suggest("take the remaining rows from a new snapshot", [Action::AcceptChanges])
    }
}

pub(super) struct KeptPages {
    file: BufReader<File>,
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
        is_whole && self.file.rewind().is_ok()
    }

    fn read_page(&mut self) -> Result<Vec<u8>> {
        let mut read = |length: u64| {
            let mut bytes = Vec::new();
            (&mut self.file).take(length).read_to_end(&mut bytes).at(&self.kept.path).map(|_| bytes)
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
