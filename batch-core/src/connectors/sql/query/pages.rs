//! Fetches the rows of a query from its database, a page at a time.

use super::keys::{KeyPart, KeyedQuery};
use crate::Result;
use crate::database::Connection;
use crate::record::Rows;

const PAGE_BYTES: usize = 1 << 20;
/// Small, in case the rows are huge. Later pages grow until they fill `PAGE_BYTES`.
const FIRST_PAGE_ROWS: usize = 16;

pub(super) fn empty_page() -> Rows {
    Rows::with_budget(PAGE_BYTES)
}

pub(super) struct Pages {
    /// Closed with the last page, which ends its snapshot.
    connection: Option<Connection>,
    query: KeyedQuery,
    /// The key of the last row that was given.
    after: Option<Vec<KeyPart>>,
    highest: Option<Vec<KeyPart>>,
    page_rows: usize,
    most_rows: usize,
}

impl Pages {
    pub fn new(
        connection: Connection,
        query: KeyedQuery,
        position: &super::QueryPosition,
        most_rows: usize,
    ) -> Self {
        Self {
            connection: position.highest.is_some().then_some(connection),
            query,
            after: position.last.clone(),
            highest: position.highest.clone(),
            page_rows: FIRST_PAGE_ROWS,
            most_rows,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.connection.is_none()
    }

    /// Replaces `page` with the next rows. There are none only at the end.
    pub fn next(&mut self, page: &mut Rows) -> Result<()> {
        page.clear();
        let (Some(connection), Some(highest)) = (&self.connection, &self.highest) else {
            return Ok(());
        };
        // The extra row is only there to show that the one before it has a key of its own.
        let limit = self.page_rows.min(self.most_rows) + 1;
        self.query.fetch(connection, self.after.as_deref(), highest, limit, page)?;
        let fetched = page.len();
        let key_columns = if fetched > 0 { self.query.columns_in(page)? } else { Vec::new() };
        self.query.check_keys(page, &key_columns)?;
        if fetched < limit && !page.is_full() {
            self.connection = None;
            return Ok(());
        }
        self.page_rows = (PAGE_BYTES / (page.values().size() / fetched)).max(1);
        self.after = Some(self.query.key_at(page, fetched - 2, &key_columns)?);
        page.truncate(fetched - 1);
        Ok(())
    }
}
