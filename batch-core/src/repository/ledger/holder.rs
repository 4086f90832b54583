//! Which instance may write to a database under a job and its parameters.
//!
//! Two repositories know nothing of each other, and a lock can be lost. This row cannot, and an
//! instance that it does not name can claim no step.

use serde::Deserialize;

use super::{Ledger, StepAddress, replaced};
use crate::database::{Connection, Transaction};
use crate::repository::rows::upsert;
use crate::repository::{Repository, schema};
use crate::{Action, Error, ErrorKind, Result};

#[derive(Deserialize)]
struct Holder {
    instance: String,
    search_path: String,
    abandoned: bool,
}

/// What an instance has committed in one database.
#[derive(Deserialize)]
pub(crate) struct Work {
    pub instance: String,
    pub created_at: String,
    pub written: u64,
}

impl Ledger {
    /// The instance that last began to use this database under the identity.
    pub fn holder(&self, identity: &str) -> Result<Option<String>> {
        Ok(self.store.read(|connection| load(connection, identity))?.map(|holder| holder.instance))
    }

    /// Makes the instance the holder, and keeps the one before it from committing any more.
    pub fn hold(&self, address: &StepAddress, execution: u64, accepts_changes: bool) -> Result<()> {
        let StepAddress { identity, instance, .. } = address;
        let (holder, search_path) = self
            .store
            .read(|connection| Ok((load(connection, identity)?, search_path(connection)?)))?;
        let has_moved = |holder: &Holder| {
            self.store.read(|it| Ok(!is_same_path(it, &holder.search_path, &search_path)?))
        };
        match &holder {
            Some(holder) if holder.instance != *instance => {}
            Some(holder) if holder.search_path == search_path => return Ok(()),
            Some(holder)
                if !accepts_changes && has_moved(holder)? && self.has_work_of(instance)? =>
            {
                return Err(moved(holder, &search_path, execution));
            }
            _ => {}
        }
        let previous = self.store.write(|transaction| {
            let previous = load(transaction.connection(), identity)?;
            let columns = "identity; instance, search_path, abandoned";
            upsert(transaction, "_batch_holder", columns, (identity, instance, &search_path, 0))?;
            Ok(previous)
        })?;
        // Only now: a claim that this misses will find the new holder.
        let mut others = holder.into_iter().chain(previous).filter(|it| it.instance != *instance);
        others.try_for_each(|other| self.store.write(|it| end_claims(it, &other.instance)))
    }

    /// Keeps an instance that is being given up from committing any more, should its process be alive.
    pub fn shut_out(&self, identity: &str, instance: &str) -> Result<()> {
        schema::migrate(&self.store, &[&schema::LEDGER])?;
        let sql = "UPDATE _batch_holder SET abandoned = 1 WHERE identity = $1 AND instance = $2";
        self.store.write(|transaction| transaction.execute(sql, (identity, instance)))?;
        self.store.write(|transaction| end_claims(transaction, instance))
    }

    /// The last instance to commit here under the identity, unless `own` has come here since.
    fn latest_work(&self, identity: &str, own: &str) -> Result<Option<Work>> {
        let sql = "SELECT instance, created_at,
                       (SELECT sum(written) FROM _batch_checkpoint WHERE instance = c.instance) AS written
                   FROM _batch_checkpoint c WHERE identity = $1 AND (sequence > 0 OR instance = $2)
                   ORDER BY created_at DESC LIMIT 1";
        let latest: Option<Work> =
            self.store.read(|connection| connection.query_optional(sql, (identity, own)))?;
        Ok(latest.filter(|work| work.instance != own))
    }

    pub fn has_work_of(&self, instance: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM _batch_checkpoint WHERE instance = $1 AND sequence > 0 LIMIT 1";
        Ok(self.store.read(|connection| connection.query_optional::<u8>(sql, instance))?.is_some())
    }

    /// Whether a process holds the identity's lock in this database.
    pub fn is_locked(&self, identity: &str) -> Result<bool> {
        self.store.read(|connection| connection.sees_lock(identity))
    }

    /// The refusal, when the holder of that lock has another repository.
    pub fn running_elsewhere(&self, job: &str) -> Error {
        let database = self.database();
        let message = format!(
            "`{job}` is already running with these parameters in {database}, from another repository"
        );
        Error::with_kind(ErrorKind::AlreadyRunning, message)
    }
}

impl Repository {
    /// The latest work under the identity, if it is of an instance that this repository does not know.
    pub(crate) fn unknown_work(
        &self,
        ledger: &Ledger,
        identity: &str,
        own: &str,
    ) -> Result<Option<Work>> {
        let Some(work) = ledger.latest_work(identity, own)? else { return Ok(None) };
        Ok(self.instance(&work.instance)?.is_none().then_some(work))
    }

    /// Fails if another execution has taken this one's instance over.
    pub(crate) fn check_is_current(&self, execution: u64) -> Result<()> {
        if self.is_current(execution)? { Ok(()) } else { Err(replaced()) }
    }
}

/// Call it once the step's claim is committed, on the connection that is to do its work.
pub(super) fn check(connection: &Connection, address: &StepAddress, execution: u64) -> Result<()> {
    let Some(holder) = load(connection, &address.identity)? else { return Ok(()) };
    if holder.instance != address.instance || holder.abandoned {
        return Err(replaced());
    }
    match search_path(connection)? {
        path if is_same_path(connection, &holder.search_path, &path)? => Ok(()),
        path => Err(moved(&holder, &path, execution)),
    }
}

/// It is empty on a database that has none.
fn search_path(connection: &Connection) -> Result<String> {
    connection.syntax().search_path().map_or(Ok(String::new()), |path| path.current(connection))
}

/// Whether two search paths lead to the same schemas by now.
fn is_same_path(connection: &Connection, one: &str, other: &str) -> Result<bool> {
    match connection.syntax().search_path() {
        Some(path) if one != other => {
            Ok(path.effective(one, connection)? == path.effective(other, connection)?)
        }
        _ => Ok(one == other),
    }
}

fn load(connection: &Connection, identity: &str) -> Result<Option<Holder>> {
    connection.query_optional(
        "SELECT instance, search_path, abandoned <> 0 AS abandoned FROM _batch_holder WHERE identity = $1",
        identity,
    )
}

fn end_claims(transaction: &Transaction, instance: &str) -> Result<()> {
    let sql =
        "UPDATE _batch_checkpoint SET epoch = epoch + 1 WHERE instance = $1 AND result IS NULL";
    transaction.execute(sql, instance).map(drop)
}

fn moved(holder: &Holder, search_path: &str, execution: u64) -> Error {
    Error::changed(format!(
        "this instance has run with the search path `{}`, and would now have `{search_path}`, so its \
         rows could end up in two schemas", holder.search_path)).suggest("give the earlier search path", []).suggest("go on regardless", [Action::AcceptChanges]).in_execution(execution)
}
