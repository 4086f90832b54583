//! Tables that a commit does not make safe: a foreign or attached one commits apart from the checkpoint,
//! and an unlogged one is emptied by a crash of its server or by a failover.
//!
//! A step that writes to an unlogged table notes that, with the token that is then in
//! `_batch_canary`. That table is unlogged too, so the token vanishes exactly when the rows do.

use std::collections::BTreeSet;

use super::{Claim, Ledger, StepAddress};
use crate::database::driver::FragileTable;
use crate::database::{Connection, Transaction};
use crate::repository::rows::insert_sql;
use crate::{Action, Error, Result};

impl Claim {
    /// The condition that stands in for asking which tables were written, for as long as it is false.
    pub(super) fn fragile_tables_test<'a>(&self, transaction: &'a Transaction) -> Option<&'a str> {
        let test = transaction.connection().syntax().may_have_fragile_tables();
        test.filter(|_| transaction.is_open() && !self.asks_for_tables && !self.has_unlogged_rows)
    }

    /// Call it before each commit of the step's work, and then `write`.
    pub fn account_for_tables(&mut self, transaction: &Transaction, is_last: bool) -> Result<()> {
        if !transaction.is_open() || self.fragile_tables_test(transaction).is_some() {
            return Ok(());
        }
        let connection = transaction.connection();
        for table in connection.syntax().fragile_tables_written(connection)? {
            match table {
                FragileTable::Unlogged(id, name) => {
                    note(transaction, &self.address, id, &name)?;
                    self.has_unlogged_rows = true;
                }
                FragileTable::Foreign(_) if self.is_at_least_once => {}
                FragileTable::Foreign(name) => {
                    return Err(Error::new(format!(
                        "it writes to the foreign table {name}, which commits apart from the checkpoint, so a \
                         crash could double rows. Give the step the database that holds the table; or, if rows \
                         may repeat, mark it `#[step(at_least_once)]`"
                    )));
                }
                FragileTable::Attached(path) => {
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
        let lost = self.store.read(|connection| losses(connection, instance))?.unwrap_or_default();
        if lost.is_empty() {
            return Ok(());
        }
        if lost.iter().all(|it| starts_over(&it.step) || accepts_changes && it.is_reported) {
            let sql = "DELETE FROM _batch_unlogged WHERE instance = $1";
            return self.store.write(|transaction| transaction.execute(sql, instance).map(drop));
        }
        self.store.read(|connection| report(connection, &lost, instance, execution))
    }
}

#[derive(serde::Deserialize)]
struct Loss {
    step: String,
    name: String,
    is_reported: bool,
}

/// Whether the instance has rows in unlogged tables. Fails if it had, and they are gone.
pub(super) fn check(connection: &Connection, instance: &str, execution: u64) -> Result<bool> {
    match losses(connection, instance)? {
        Some(lost) if !lost.is_empty() => {
            report(connection, &lost, instance, execution).map(|()| true)
        }
        kept => Ok(kept.is_some()),
    }
}

/// Always fails.
fn report(connection: &Connection, lost: &[Loss], instance: &str, execution: u64) -> Result<()> {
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

/// `None` if the instance has no rows in unlogged tables. One note speaks for all, since none is
/// added between a loss and its settling.
fn losses(connection: &Connection, instance: &str) -> Result<Option<Vec<Loss>>> {
    let sql = "SELECT token FROM _batch_unlogged WHERE instance = $1 LIMIT 1";
    let Some(token) = connection.query_optional::<String>(sql, instance)? else { return Ok(None) };
    let sql = "SELECT step, name, reported <> 0 AS is_reported FROM _batch_unlogged
               WHERE instance = $1 AND NOT EXISTS (SELECT 1 FROM _batch_canary WHERE token = $2)";
    connection.query(sql, (instance, token)).map(Some)
}

fn note(transaction: &Transaction, address: &StepAddress, table_id: i64, name: &str) -> Result<()> {
    let own = |name| transaction.connection().own_table(name);
    let (canary, notes) = (own("_batch_canary")?, own("_batch_unlogged")?);
    transaction.execute(
        &format!("INSERT INTO {canary} SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM {canary})"),
        uuid::Uuid::new_v4().to_string(),
    )?;
    let values = format!("$1, $2, $3, $4, (SELECT min(token) FROM {canary})");
    let sql =
        insert_sql(transaction, &notes, "instance, table_id, step; name, token", &[], &values);
    transaction.execute(&sql, (&address.instance, table_id, &address.step, name)).map(drop)
}

/// A table that has since been dropped, truncated or made logged has nothing left to lose.
fn forget_harmless(transaction: &Transaction, instance: &str) -> Result<()> {
    let connection = transaction.connection();
    let Some(unlogged) = connection.syntax().unlogged_tables() else { return Ok(()) };
    let notes = connection.own_table("_batch_unlogged")?;
    let sql = format!("SELECT DISTINCT table_id FROM {notes} WHERE instance = $1");
    for id in transaction.query::<i64>(&sql, instance)? {
        if !unlogged.has_rows(id, connection)? {
            let sql = format!("DELETE FROM {notes} WHERE instance = $1 AND table_id = $2");
            transaction.execute(&sql, (instance, id))?;
        }
    }
    Ok(())
}
