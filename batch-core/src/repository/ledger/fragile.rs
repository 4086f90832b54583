//! Tables that a commit does not make safe: a foreign or attached one commits apart from the checkpoint,
//! and an unlogged one is emptied by a crash of its server or by a failover.
//!
//! A step that writes to an unlogged table notes that, with the token that is then in
//! `_batch_canary`. That table is unlogged too, so the token vanishes exactly when the rows do.

use std::collections::BTreeSet;

use super::{Claim, Ledger, StepAddress};
use crate::database::{Connection, FragileTable, Transaction};
use crate::{Action, Error, Result};

impl Claim {
    /// Call it before each commit of the step's work.
    pub fn account_for_tables(&mut self, transaction: &Transaction, is_last: bool) -> Result<()> {
        if !transaction.is_open() {
            return Ok(());
        }
        for table in transaction.connection().fragile_tables_written()? {
            match table {
                FragileTable::Unlogged { id, name } => {
                    note(transaction, &self.address, id, &name)?;
                    self.has_unlogged_rows = true;
                }
                FragileTable::Foreign { .. } if self.is_at_least_once => {}
                FragileTable::Foreign { name } => {
                    return Err(Error::new(format!(
                        "it writes to the foreign table {name}, which commits apart from the checkpoint, so a \
                         crash could double rows. Give the step the database that holds the table; or, if rows \
                         may repeat, mark it `#[step(at_least_once)]`"
                    )));
                }
                FragileTable::Attached { path } => {
                    return Err(Error::new(format!(
                        "it writes to the attached file {path}, which commits after the checkpoint, so a crash \
                         could lose rows. Give the step that file with `#[step(database = \"…\")]`, and attach \
                         only what it reads"
                    )));
                }
            }
        }
        if is_last && self.has_unlogged_rows {
            forget_harmless(transaction, &self.address.instance)?;
        }
        Ok(())
    }
}

impl Ledger {
    /// Refuses to go on after a loss, but for the steps that start over. `--accept-changes` covers
    /// only a loss that the operator has been told of, as it may have been given for another reason.
    pub fn settle_lost_rows(
        &self,
        instance: &str,
        execution: u64,
        accepts_changes: bool,
        starts_over: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let lost = self.store.read(|connection| match verdict(connection, instance)? {
            Some(Verdict::Lost) => losses(connection, instance),
            _ => Ok(Vec::new()),
        })?;
        if lost.is_empty() {
            return Ok(());
        }
        if lost.iter().all(|it| starts_over(&it.step) || accepts_changes && it.is_reported) {
            let sql = "DELETE FROM _batch_unlogged WHERE instance = $1";
            return self.store.write(|transaction| transaction.execute(sql, instance).map(drop));
        }
        self.store.read(|connection| check(connection, instance, execution).map(drop))
    }
}

enum Verdict {
    Kept,
    Lost,
}

#[derive(serde::Deserialize)]
struct Loss {
    step: String,
    name: String,
    is_reported: bool,
}

/// Whether the instance has rows in unlogged tables. Fails if it had, and they are gone.
pub(super) fn check(connection: &Connection, instance: &str, execution: u64) -> Result<bool> {
    match verdict(connection, instance)? {
        None => return Ok(false),
        Some(Verdict::Kept) => return Ok(true),
        Some(Verdict::Lost) => {}
    }
    let lost = losses(connection, instance)?;
    connection.execute("UPDATE _batch_unlogged SET reported = 1 WHERE instance = $1", instance)?;
    let tables = Vec::from_iter(BTreeSet::from_iter(lost.iter().map(|it| &*it.name))).join(", ");
    let steps = BTreeSet::from_iter(lost.iter().map(|it| &it.step));
    let reruns = steps.into_iter().map(|step| Action::Rerun { step: Some(step.clone()) });
    Err(Error::changed(format!(
        "a crash or a failover of {} has emptied the unlogged table {tables}, and what this instance wrote \
         there is lost",
        connection.database()
    )).suggest("write it again", Vec::from_iter(reruns)).suggest("go on, if it is no longer needed,", [Action::AcceptChanges]).in_execution(execution))
}

/// One note speaks for all, since none is added between a loss and its settling.
fn verdict(connection: &Connection, instance: &str) -> Result<Option<Verdict>> {
    let sql = "SELECT token FROM _batch_unlogged WHERE instance = $1 LIMIT 1";
    let Some(token) = connection.query_optional::<String>(sql, instance)? else { return Ok(None) };
    let sql = "SELECT 1 FROM _batch_canary WHERE token = $1";
    let is_kept = connection.query_optional::<u8>(sql, token)?.is_some();
    Ok(Some(if is_kept { Verdict::Kept } else { Verdict::Lost }))
}

fn losses(connection: &Connection, instance: &str) -> Result<Vec<Loss>> {
    let sql =
        "SELECT step, name, reported <> 0 AS is_reported FROM _batch_unlogged WHERE instance = $1";
    connection.query(sql, instance)
}

fn note(transaction: &Transaction, address: &StepAddress, table_id: i64, name: &str) -> Result<()> {
    let own = |name| transaction.connection().own_table(name);
    let (canary, notes) = (own("_batch_canary")?, own("_batch_unlogged")?);
    transaction.execute(
        &format!("INSERT INTO {canary} SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM {canary})"),
        uuid::Uuid::new_v4().to_string(),
    )?;
    transaction.execute(
        &format!(
            "INSERT INTO {notes} (instance, table_id, step, name, token)
             VALUES ($1, $2, $3, $4, (SELECT min(token) FROM {canary})) ON CONFLICT DO NOTHING"
        ),
        (&address.instance, table_id, &address.step, name),
    )?;
    Ok(())
}

/// A table that has since been dropped, truncated or made logged has nothing left to lose.
fn forget_harmless(transaction: &Transaction, instance: &str) -> Result<()> {
    let notes = transaction.connection().own_table("_batch_unlogged")?;
    let sql = format!("SELECT DISTINCT table_id FROM {notes} WHERE instance = $1");
    for id in transaction.query::<i64>(&sql, instance)? {
        if !transaction.connection().has_unlogged_rows(id)? {
            let sql = format!("DELETE FROM {notes} WHERE instance = $1 AND table_id = $2");
            transaction.execute(&sql, (instance, id))?;
        }
    }
    Ok(())
}
