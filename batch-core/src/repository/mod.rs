//! What is stored: the history of jobs in the repository, and each step's ledger in its own database.

mod files;
mod history;
mod instances;
mod ledger;
mod mirror;
mod prune;
mod routes;
mod rows;
#[cfg(feature = "serve")]
mod schedules;
mod schema;
mod skips;
mod spellings;
mod steps;
mod store;
mod totals;

pub(crate) use files::{FILE_PAGE, NoteOwner, StoredNote};
pub use history::HistoryFilter;
pub(crate) use history::Overview;
pub(crate) use instances::{Identity, Instance};
pub(crate) use ledger::{Checkpoint, Claim, Ledger, LedgerStep, Owner, StepAddress};
pub(crate) use routes::{NumberedRound, Placement, Route, StoredSite};
pub(crate) use skips::{NewSkip, SkipCursor};
pub(crate) use steps::{NewStep, StepHistory, is_named, keys_named, step_name};
#[cfg(feature = "serve")]
pub(crate) use totals::{JobTotal, Span};

use crate::database::Database;
use crate::{Action, Error, Result};
use store::Store;

/// The record of instances, executions and steps, in any [`Database`].
///
/// Its methods block. In an async service, call them (and drop it) in `spawn_blocking`.
///
/// ```no_run
/// use batch_core::{HistoryFilter, Repository};
///
/// let repository = Repository::open(&"batch.db".parse()?)?;
/// for execution in repository.history(&HistoryFilter::default().job("import"))? {
///     println!("{} {}", execution.id, execution.status);
/// }
/// # Ok::<(), batch_core::Error>(())
/// ```
pub struct Repository {
    /// The ledgers of the steps that use this database, and copies of the others.
    ledger: Ledger,
}

impl Repository {
    /// Opens a repository that exists.
    pub fn open(database: &Database) -> Result<Self> {
        Self::open_if_exists(database)?.ok_or_else(|| {
            Error::new(format!("there is no repository at {database}"))
                .suggest("run a job first", [])
                .suggest("name another", [Action::SetRepository])
        })
    }

    pub(crate) fn open_if_exists(database: &Database) -> Result<Option<Self>> {
        if !database.exists() {
            return Ok(None);
        }
        // A connection that may write would convert a file that is somebody else's.
        if database.capabilities().is_embedded
            && !database.connect_read_only()?.has_table("_batch_schema")?
        {
            return Ok(None);
        }
        let store = Store::connect(database)?;
        if schema::version(&store, &schema::REPOSITORY)? == 0 {
            return Ok(None);
        }
        Self::migrate(store).map(Some)
    }

    pub(crate) fn open_or_create(database: &Database) -> Result<Self> {
        let store = Store::connect(database)?;
        if schema::version(&store, &schema::REPOSITORY)? == 0 {
            tracing::info!("creating the repository {database}");
        }
        Self::migrate(store)
    }

    fn migrate(store: Store) -> Result<Self> {
        schema::migrate(&store, &[&schema::LEDGER, &schema::REPOSITORY])?;
        Ok(Self { ledger: Ledger::in_store(store)? })
    }

    pub(crate) fn database(&self) -> &Database {
        self.ledger.database()
    }

    /// Has an outage reported rather than waited out, for a caller that only looks.
    pub(crate) fn give_up_at_once(&mut self) {
        self.ledger.store.waits_out_outages = false;
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn store(&self) -> &Store {
        &self.ledger.store
    }
}

/// The time as stored: fixed width, so that text order is time order.
fn stamp(time: jiff::Timestamp) -> String {
    format!("{time:.6}")
}

fn now() -> String {
    stamp(jiff::Timestamp::now())
}

/// PostgreSQL's text cannot hold a NUL, which an error about a bad record may quote.
pub(crate) fn storable(text: &str) -> String {
    text.replace('\0', "\\0")
}

fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| Error::new(error).context("a `_batch_` table holds invalid JSON"))
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::new)
}
