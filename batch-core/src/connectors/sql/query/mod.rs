mod kept;
mod keys;
mod page_bytes;
mod pager;
mod pages;
mod unlogged;

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::kept::{Kept, KeptPages};
use self::keys::{KeyPart, KeyedQuery};
use self::pager::Pager;
use self::pages::{Pages, empty_page};
use crate::database::driver::Access;
use crate::database::{Connection, Database};
use crate::item::{Context, Description, Effects, Fault, Reader, Source, Trail};
use crate::record::{Row, Rows};
use crate::{Error, ErrorKind, Frame, RecordError, Result};

/// Reads the rows of a query in the order of a unique key, a page at a time, on a connection of its own.
///
/// An attempt at the step reads one snapshot of the database.
/// A restart goes on after the last committed key, up to the highest key that there was at the first
/// start. So the step may update or delete the rows that it has read, as long as it leaves their keys
/// alone. A key that is NULL or not unique fails the step. Every page runs the query again, so index the key.
///
/// ```
/// use batch_core::connectors::Query;
///
/// #[derive(serde::Deserialize)]
/// struct Order {
///     id: i64,
///     email: String,
/// }
///
/// let reader = Query::<Order>::new("SELECT id, email FROM orders WHERE country = $1", ["id"]).bind("DE");
/// ```
pub struct Query<T> {
    query: KeyedQuery,
    /// Reported by `open`, so that building a reader cannot fail.
    unbound: Option<Error>,
    origin: Origin,
    most_rows: usize,
    snapshot: Snapshot,
    cursor: Option<Cursor>,
    item: PhantomData<fn() -> T>,
}

#[derive(Debug)]
enum Origin {
    Step,
    Named(String),
    Given(Database),
}

/// Which rows are read from one state of the database.
#[derive(PartialEq)]
enum Snapshot {
    EachPage,
    EachAttempt,
    KeptIn(PathBuf),
}

/// How far a [`Query`] has read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueryPosition {
    key: Vec<String>,
    /// None if there was no row at the start.
    highest: Option<Vec<KeyPart>>,
    last: Option<Vec<KeyPart>>,
    rows: u64,
    /// Where the first row's key begins with an integer, which gives the progress.
    lowest: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kept: Option<Kept>,
    /// The unlogged tables that the query read at the start, if they had rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unlogged: Vec<String>,
}

impl<T> Query<T> {
    /// Reads this query, whose rows the `key` columns tell apart. It must select them.
    pub fn new(sql: impl Into<String>, key: impl IntoIterator<Item: Into<String>>) -> Self {
        let key = key.into_iter().map(Into::into).collect();
        let query = KeyedQuery { sql: sql.into(), parameters: Row::default(), key };
        Self {
            query,
            unbound: None,
            origin: Origin::Step,
            most_rows: usize::MAX,
            snapshot: Snapshot::EachAttempt,
            cursor: None,
            item: PhantomData,
        }
    }

    /// Fills the placeholders: `$1, $2, …` from a tuple or a lone value, `:name` from a struct or map.
    #[must_use]
    pub fn bind(mut self, parameters: impl Serialize) -> Self {
        match Row::of(&parameters) {
            Ok(parameters) => self.query.parameters = parameters,
            Err(error) => self.unbound = Some(error),
        }
        self
    }

    /// Reads from this database instead of the step's.
    #[must_use]
    pub fn database(self, database: Database) -> Self {
        Self { origin: Origin::Given(database), ..self }
    }

    /// Reads from a database that the `App` or the environment names.
    #[must_use]
    pub fn named_database(self, name: impl Into<String>) -> Self {
        Self { origin: Origin::Named(name.into()), ..self }
    }

    /// Fetches at most this many rows at a time. By default a page is as many as fill 1 MB.
    #[must_use]
    pub fn page_size(self, rows: usize) -> Self {
        Self { most_rows: rows.max(1), ..self }
    }

    /// Reads each page as the database is by then, rather than all from one snapshot.
    ///
    /// This suits a long step that works off a queue, and should see the rows that others cancel.
    #[must_use]
    pub fn without_snapshot(self) -> Self {
        Self { snapshot: Snapshot::EachPage, ..self }
    }

    /// Has restarts read the same snapshot as the first attempt, from a copy in this folder.
    ///
    /// All the rows are copied before the first is given. The copy is removed when the step completes.
    #[must_use]
    pub fn keep_snapshot_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { snapshot: Snapshot::KeptIn(folder.into()), ..self }
    }

    /// Connects, and finds where to start.
    fn begin(
        &self,
        database: &Database,
        from: Option<QueryPosition>,
        context: &Context<'_>,
    ) -> Result<(QueryPosition, Supply)> {
        if let Some(position @ QueryPosition { kept: Some(kept), rows, .. }) = &from {
            let mut pages = kept.open(*rows, context)?;
            let accepts_loss = context.accepts_changes();
            pages.take_if(|pages| accepts_loss && !pages.reads_whole());
            match pages {
                Some(pages) => return Ok((position.clone(), Supply::Copy(pages))),
                None if !accepts_loss => return Err(kept.lost()),
                None => {}
            }
        }
        let connection = database.connect_read_only()?;
        let holds_snapshot = self.snapshot != Snapshot::EachPage;
        // Only within a transaction can the start see which tables the query reads.
        connection.driver().allow_long_transactions();
        connection.driver().begin(Access::Read)?;
        let mut position = QueryPosition { kept: None, ..self.start(&connection, from, context)? };
        if !holds_snapshot {
            connection.driver().rollback()?;
        }
        let pages = Pages::new(connection, self.query.clone(), &position, self.most_rows);
        let Snapshot::KeptIn(folder) = &self.snapshot else {
            return Ok((position, Supply::Database(Pager::start(pages, holds_snapshot)?)));
        };
        let kept = position.kept.insert(Kept::write(pages, position.rows, folder, context)?);
        let pages = kept.open(position.rows, context)?.ok_or_else(|| kept.lost())?;
        Ok((position, Supply::Copy(pages)))
    }

    fn start(
        &self,
        connection: &Connection,
        from: Option<QueryPosition>,
        context: &Context<'_>,
    ) -> Result<QueryPosition> {
        let key = self.query.key.clone();
        match from {
            Some(position) if position.key == key => {
                unlogged::check_rest_is_there(&position, connection, context).map(|()| position)
            }
            Some(position) if !context.accepts_changes() => Err(Error::with_kind(
                ErrorKind::Changed,
                format!(
                    "the query was read by the key ({}), and now has the key ({})",
                    position.key.join(", "),
                    key.join(", ")
                ),
            )),
            _ => {
                let highest = self.query.survey(connection)?;
                let unlogged = unlogged::tables(highest.is_some(), connection, context)?;
                Ok(QueryPosition {
                    key,
                    highest,
                    last: None,
                    rows: 0,
                    lowest: None,
                    kept: None,
                    unlogged,
                })
            }
        }
    }
}

fn not_open() -> Error {
    Error::new("the query has not been opened")
}

/// A failure of the query as a whole is no record's fault, whatever the database calls it.
fn fatal(error: Error) -> Error {
    error.without_record()
}

impl<T: DeserializeOwned + Send + 'static> Reader for Query<T> {
    type Item = T;
    type Error = RecordError;
    type Checkpoint = QueryPosition;

    const EFFECTS: Effects = Effects::Pure;
    const MAY_STALL: bool = false;

    fn open(&mut self, from: Option<QueryPosition>, context: &Context<'_>) -> Result<()> {
        if let Some(error) = &self.unbound {
            return Err(error.clone().context("the query's parameters"));
        }
        let database = match &self.origin {
            Origin::Step => context.database().clone(),
            Origin::Named(name) => context.named_database(name)?,
            Origin::Given(database) => context.cancellable(database),
        };
        let (position, supply) = self.begin(&database, from, context).map_err(fatal)?;
        self.cursor = Some(Cursor {
            position,
            supply,
            source: Arc::new(Source {
                name: format!("the query on {database}"),
                unit: "row",
                frame: Frame::lines(),
            }),
            page: empty_page(),
            key_columns: Vec::new(),
            next: 0,
            end: 0,
            row_size: 0,
        });
        Ok(())
    }

    fn read(
        &mut self,
        trail: &mut Trail,
        _context: &Context<'_>,
    ) -> Result<Option<T>, Fault<RecordError>> {
        let cursor = self.cursor.as_mut().ok_or_else(not_open)?;
        let Some(row) = cursor.advance(&self.query)? else { return Ok(None) };
        trail.note_with(&cursor.source, cursor.position.rows, cursor.row_size, |raw| {
            cursor.page.write_json(row, raw)
        });
        cursor.page.decode(row).map(Some).map_err(Fault::classify)
    }

    fn checkpoint(&mut self) -> Result<QueryPosition> {
        let cursor = self.cursor.as_mut().ok_or_else(not_open)?;
        cursor.note_last_key(&self.query)?;
        Ok(cursor.position.clone())
    }

    fn progress(&self) -> Option<f64> {
        let position = &self.cursor.as_ref()?.position;
        let above_lowest = |key: &Option<Vec<KeyPart>>| match key.as_deref()? {
            [KeyPart::Integer(number), ..] => Some(*number as f64 - position.lowest? as f64 + 1.0),
            _ => None,
        };
        Some((above_lowest(&position.last)? / above_lowest(&position.highest)?).clamp(0.0, 1.0))
    }

    fn describe() -> Description {
        Description::new("Query").giving::<T>()
    }
}

impl<T> std::fmt::Debug for Query<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Query")
            .field("sql", &self.query.sql)
            .field("key", &self.query.key)
            .finish_non_exhaustive()
    }
}

struct Cursor {
    supply: Supply,
    source: Arc<Source>,
    position: QueryPosition,
    page: Rows,
    key_columns: Vec<usize>,
    next: usize,
    end: usize,
    row_size: usize,
}

enum Supply {
    Database(Pager),
    Copy(KeptPages),
}

impl Cursor {
    /// The index in `page` of the next row.
    #[inline]
    fn advance(&mut self, query: &KeyedQuery) -> Result<Option<usize>> {
        if self.next == self.end {
            self.turn_page(query).map_err(fatal)?;
            if self.next == self.end {
                return Ok(None);
            }
        }
        self.next += 1;
        self.position.rows += 1;
        Ok(Some(self.next - 1))
    }

    fn note_last_key(&mut self, query: &KeyedQuery) -> Result<()> {
        if let Some(row) = self.next.checked_sub(1) {
            self.position.last = Some(query.key_at(&self.page, row, &self.key_columns)?);
        }
        Ok(())
    }

    fn turn_page(&mut self, query: &KeyedQuery) -> Result<()> {
        self.note_last_key(query)?;
        (self.next, self.end) = (0, 0);
        let already_read = match &mut self.supply {
            Supply::Database(pager) => pager.next(&mut self.page).map(|()| 0)?,
            Supply::Copy(pages) => pages.next(&mut self.page)?,
        };
        if self.page.is_empty() {
            return Ok(());
        }
        self.key_columns = query.columns_in(&self.page)?;
        (self.next, self.end) = (already_read, self.page.len());
        self.row_size = self.page.values().size() / self.end;
        if self.position.rows == 0
            && let [KeyPart::Integer(lowest), ..] =
                query.key_at(&self.page, 0, &self.key_columns)?[..]
        {
            self.position.lowest = Some(lowest);
        }
        Ok(())
    }
}
