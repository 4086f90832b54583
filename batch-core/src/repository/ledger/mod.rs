//! A step's checkpoint. It lives in the step's own database, and commits with the step's data.

mod fragile;
mod holder;
mod witness;

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use witness::Witness;

use super::rows::{each_count, insert_new};
use super::steps::from_json_text;
use super::store::Store;
use super::{from_json, now, schema, to_json};
use crate::database::{Connection, Database, Transaction};
use crate::model::Labels;
use crate::{Counts, Error, ErrorKind, Result};

/// The ledger tables of one database.
pub(crate) struct Ledger {
    pub(super) store: Store,
    pub database_id: String,
    witness: Mutex<Witness>,
}

/// Names one step of one instance, in any database.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StepAddress {
    pub job: String,
    pub identity: String,
    pub instance: String,
    pub step: String,
    /// Steps of one family, the partitions of a call, share their skip limits.
    pub family: String,
}

/// Who runs a step. A later owner can take it from an earlier one, but not the other way round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub execution: u64,
    /// Counts the remote workers that were given the step within the execution.
    pub attempt: u32,
}

/// What a step has committed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Checkpoint {
    /// The database whose copy is the truth.
    pub database_id: String,
    /// Who claimed the step last.
    pub owner: Owner,
    /// Counts claims. Only the holder of the latest can commit.
    pub epoch: u64,
    /// Counts commits. It never goes back, so a restored backup shows.
    pub sequence: u64,
    /// Counts the times that the step was started over.
    pub generation: u64,
    /// This is a copy, and the truth may be ahead of it.
    pub lagging: bool,
    /// Labels of the arguments that may not change.
    pub arguments: BTreeMap<String, String>,
    pub state: Option<Value>,
    /// Present once the step is complete.
    pub result: Option<Value>,
    pub progress: Option<f64>,
    pub counts: Counts,
}

impl Checkpoint {
    pub fn has_committed(&self) -> bool {
        self.state.is_some() || self.result.is_some()
    }
}

/// What a ledger alone can tell of a step.
#[derive(Deserialize)]
pub(crate) struct LedgerStep {
    pub step: String,
    pub created_at: String,
    #[serde(deserialize_with = "from_json_text")]
    pub arguments: Option<Labels>,
    pub generation: u64,
    pub has_committed: bool,
    pub is_complete: bool,
}

#[derive(Deserialize)]
struct Row {
    database_id: String,
    execution: u64,
    attempt: u32,
    epoch: u64,
    sequence: u64,
    generation: u64,
    lagging: bool,
    arguments: String,
    state: Option<String>,
    result: Option<String>,
    progress: Option<f64>,
    #[serde(flatten)]
    counts: Counts,
}

impl Ledger {
    pub fn open(database: &Database) -> Result<Self> {
        let store = Store::connect(database)?;
        schema::migrate(&store, &[&schema::LEDGER])?;
        Self::in_store(store)
    }

    /// Creates nothing, so that a database given by mistake is left as it was.
    pub fn open_if_exists(database: &Database) -> Result<Option<Self>> {
        if !database.exists() {
            return Ok(None);
        }
        let store = Store::connect(database)?;
        (schema::version(&store, &schema::LEDGER)? > 0).then(|| Self::in_store(store)).transpose()
    }

    pub(super) fn in_store(store: Store) -> Result<Self> {
        let missing = || Error::new(format!("the `_batch_` tables of {} are gone", store.database));
        let database_id = store.read(schema::database_id)?.ok_or_else(missing)?;
        Ok(Self { database_id, store, witness: Mutex::default() })
    }

    pub fn database(&self) -> &Database {
        &self.store.database
    }

    pub fn checkpoint(&self, address: &StepAddress) -> Result<Option<Checkpoint>> {
        self.store.read(|connection| load(connection, address))
    }

    pub fn steps_of(&self, instance: &str) -> Result<Vec<LedgerStep>> {
        let sql =
            "SELECT step, created_at, arguments, generation, result IS NOT NULL AS is_complete,
                          state IS NOT NULL OR result IS NOT NULL AS has_committed
                   FROM _batch_checkpoint WHERE instance = $1";
        self.store.read(|connection| connection.query(sql, instance))
    }

    /// Shuts out every owner of the step before this one, and ends its transaction.
    pub fn revoke(&self, address: &StepAddress, owner: Owner) -> Result<()> {
        let take = |transaction: &mut Transaction| {
            Claim::take(transaction, &self.database_id, address, owner, 0).map(drop)
        };
        match self.store.with_connection(take) {
            Err(error) if error.kind() == ErrorKind::Replaced => Ok(()),
            outcome => outcome,
        }
    }

    /// Leaves the step free for any owner to claim, unless it has been claimed since `epoch`.
    pub fn disown(&self, address: &StepAddress, epoch: u64) -> Result<()> {
        let sql = "UPDATE _batch_checkpoint SET epoch = epoch + 1, execution = 0, attempt = 0
                   WHERE instance = $1 AND step = $2 AND epoch = $3";
        let row = (&address.instance, &address.step, epoch);
        self.store.write(|transaction| transaction.execute(sql, row).map(drop))
    }

    /// Keeps the executions before this one from committing any more for that instance.
    pub fn fence(&self, instance: &str, execution: u64) -> Result<()> {
        let sql = "UPDATE _batch_checkpoint SET epoch = epoch + 1, execution = $2
                   WHERE instance = $1 AND execution < $2";
        self.store.write(|transaction| transaction.execute(sql, (instance, execution)).map(drop))
    }
}

pub(super) fn load(connection: &Connection, address: &StepAddress) -> Result<Option<Checkpoint>> {
    let row: Option<Row> = connection.query_optional(
        "SELECT database_id, execution, attempt, epoch, sequence, generation, lagging <> 0 AS lagging, arguments, state,
                result, progress, c.read, written, filtered, skipped, retried, chunks
         FROM _batch_checkpoint c WHERE instance = $1 AND step = $2",
        (&address.instance, &address.step),
    )?;
    let Some(row) = row else { return Ok(None) };
    Ok(Some(Checkpoint {
        database_id: row.database_id,
        owner: Owner { execution: row.execution, attempt: row.attempt },
        epoch: row.epoch,
        sequence: row.sequence,
        generation: row.generation,
        lagging: row.lagging,
        arguments: from_json(&row.arguments)?,
        state: row.state.as_deref().map(from_json).transpose()?,
        result: row.result.as_deref().map(from_json).transpose()?,
        progress: row.progress,
        counts: row.counts,
    }))
}

/// Makes sure that the step has a row.
pub(super) fn create(
    transaction: &Transaction,
    address: &StepAddress,
    database_id: &str,
) -> Result<()> {
    let StepAddress { instance, step, job, identity, .. } = address;
    let columns = "instance, step; job, identity, database_id, created_at";
    let row = (instance, step, job, identity, database_id, now());
    insert_new(transaction, "_batch_checkpoint", columns, row)
}

/// Writes `checkpoint` over the row, if that has the given epoch and sequence, and the SQL condition
/// `unless` is false.
pub(super) fn replace(
    transaction: &Transaction,
    address: &StepAddress,
    (epoch, sequence): (u64, u64),
    checkpoint: &Checkpoint,
    unless: Option<&str>,
) -> Result<bool> {
    #[derive(Serialize)]
    struct Update<'a> {
        instance: &'a str,
        step: &'a str,
        epoch: u64,
        old_sequence: u64,
        sequence: u64,
        generation: u64,
        arguments: String,
        state: Option<String>,
        result: Option<String>,
        progress: Option<f64>,
        #[serde(flatten)]
        counts: Counts,
    }
    let update = Update {
        instance: &address.instance,
        step: &address.step,
        epoch,
        old_sequence: sequence,
        sequence: checkpoint.sequence,
        generation: checkpoint.generation,
        arguments: to_json(&checkpoint.arguments)?,
        state: checkpoint.state.as_ref().map(Value::to_string),
        result: checkpoint.result.as_ref().map(Value::to_string),
        progress: checkpoint.progress.filter(|share| share.is_finite()),
        counts: checkpoint.counts,
    };
    let table = transaction.connection().own_table("_batch_checkpoint")?;
    let counts =
        each_count(transaction.connection().rules(), |column, name| format!("{column} = :{name}"));
    let unless = unless.map_or(String::new(), |condition| format!("AND NOT ({condition})"));
    let changed = transaction.execute(
        &format!("UPDATE {table}
         SET sequence = :sequence, generation = :generation, arguments = :arguments, state = :state,
             result = :result, progress = :progress, {counts}
         WHERE instance = :instance AND step = :step AND epoch = :epoch AND sequence = :old_sequence {unless}"),
        update,
    )?;
    Ok(changed == 1)
}

/// The right to commit for a step, until somebody claims it again.
pub(crate) struct Claim {
    pub address: StepAddress,
    /// As of the last commit.
    pub checkpoint: Checkpoint,
    /// The step accepts that a crash repeats what it writes to a foreign table.
    pub is_at_least_once: bool,
    /// The instance has written to an unlogged table of this database.
    has_unlogged_rows: bool,
    /// The database may have tables that a commit does not make safe.
    asks_for_tables: bool,
}

impl Claim {
    /// Takes the step from any earlier owner, and starts it over if `generation` is a later one.
    ///
    /// Updating the row waits for a commit that is still landing, so the checkpoint read is final.
    pub fn take(
        transaction: &mut Transaction,
        database_id: &str,
        address: &StepAddress,
        owner: Owner,
        generation: u64,
    ) -> Result<Self> {
        // Found now, before the step can change the search path.
        transaction.connection().own_table("_batch_checkpoint")?;
        // Looked at first, so that an owner that was replaced does not evict its successor.
        if load(transaction.connection(), address)?.is_some_and(|found| found.owner > owner) {
            return Err(replaced());
        }
        let driver = transaction.connection().driver();
        driver.allow_long_transactions();
        driver.evict_and_hold(&format!("{}/{}", address.instance, address.step))?;
        create(transaction, address, database_id)?;
        let claimed = transaction.execute(
            "UPDATE _batch_checkpoint SET epoch = epoch + 1, execution = $3, attempt = $4
             WHERE instance = $1 AND step = $2 AND (execution < $3 OR execution = $3 AND attempt <= $4)",
            (&address.instance, &address.step, owner.execution, owner.attempt),
        )?;
        let checkpoint = load(transaction.connection(), address)?
            .filter(|_| claimed == 1)
            .ok_or_else(replaced)?;
        let (address, [is_at_least_once, has_unlogged_rows, asks_for_tables]) =
            (address.clone(), [false; 3]);
        let mut claim =
            Self { address, checkpoint, is_at_least_once, has_unlogged_rows, asks_for_tables };
        if claim.checkpoint.generation < generation {
            super::skips::forget(transaction, &claim.address)?;
            let blank = Checkpoint {
                generation,
                owner,
                epoch: claim.checkpoint.epoch,
                ..Checkpoint::default()
            };
            claim.checkpoint = claim.write(transaction, blank)?;
        }
        transaction.commit()?;
        Ok(claim)
    }

    /// Writes the next checkpoint. This is the last statement before a commit, so it also proves
    /// that the transaction is alive and the claim still holds.
    pub fn write(&mut self, transaction: &Transaction, mut next: Checkpoint) -> Result<Checkpoint> {
        next.sequence = self.checkpoint.sequence + 1;
        let expected = (self.checkpoint.epoch, self.checkpoint.sequence);
        let unless = self.fragile_tables_test(transaction);
        match replace(transaction, &self.address, expected, &next, unless)? {
            true => Ok(next),
            false if unless.is_none() => Err(replaced()),
            false => {
                self.asks_for_tables = true;
                self.account_for_tables(transaction, next.result.is_some())?;
                self.write(transaction, next)
            }
        }
    }
}

pub(super) fn replaced() -> Error {
    Error::with_kind(
        ErrorKind::Replaced,
        "another process has taken this instance over; this one commits nothing more",
    )
}
