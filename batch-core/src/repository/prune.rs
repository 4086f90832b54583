//! Removing old history.

use jiff::Timestamp;

use super::store::Store;
use super::{Repository, schema, stamp};
use crate::Result;
use crate::database::{Database, Transaction};

/// Instances to a transaction, so that running jobs get their turn.
const BITE: u32 = 200;

impl Repository {
    /// Removes the executions, checkpoints and skips of completed and abandoned instances whose last
    /// execution began before `before`, and returns the number of those instances.
    ///
    /// The instance's own row stays, so it never runs again. In `targets` the skips go and the
    /// checkpoints stay, since they are how a lost repository is noticed.
    pub(crate) fn prune(&self, before: Timestamp, targets: &[Database]) -> Result<u64> {
        let mut stores = Vec::new();
        for target in targets.iter().filter(|target| *target != self.database() && target.exists())
        {
            let store = Store::connect(target)?;
            match schema::version(&store, &schema::LEDGER)? {
                0 => {}
                1 => stores.push((store, &SKIPS[..])),
                _ => stores.push((store, &SKIPS_AND_NOTES[..])),
            }
        }
        let (mut after, mut pruned) = (0u64, 0);
        loop {
            let old: Vec<(u64, String)> = self.store().read(|connection| {
                connection.query(
                    "SELECT e.id, i.id FROM _batch_execution e JOIN _batch_instance i ON i.id = e.instance AND i.execution = e.id
                     WHERE e.id > $1 AND e.started_at < $2 AND i.status IN ('COMPLETED', 'ABANDONED') ORDER BY e.id LIMIT $3",
                    (after, stamp(before), BITE),
                )
            })?;
            let Some((last, _)) = old.last() else { return Ok(pruned) };
            after = *last;
            for (store, tables) in &stores {
                store.write(|transaction| {
                    old.iter().try_for_each(|(_, instance)| delete(transaction, tables, instance))
                })?;
            }
            for (_, instance) in &old {
                self.prune_notes(instance)?;
            }
            pruned += self.store().write(|transaction| {
                old.iter()
                    .map(|(execution, instance)| prune_instance(transaction, instance, *execution))
                    .sum::<Result<u64>>()
            })?;
        }
    }
}

const SKIPS: [&str; 2] = ["_batch_skip", "_batch_skip_tally"];
const SKIPS_AND_NOTES: [&str; 4] = [SKIPS[0], SKIPS[1], "_batch_file", "_batch_unlogged"];
const HISTORY: [&str; 4] =
    ["_batch_unlogged", "_batch_checkpoint", "_batch_step_execution", "_batch_execution"];
const ROUTE: [&str; 4] =
    ["_batch_outline", "_batch_placement", "_batch_final_failure", "_batch_numbered_round"];

/// Leaves alone an instance that `restart --rerun` has opened again in the meantime.
fn prune_instance(transaction: &Transaction, instance: &str, execution: u64) -> Result<u64> {
    let sql = "UPDATE _batch_instance SET execution = NULL WHERE id = $1 AND execution = $2";
    let unchanged = transaction.execute(sql, (instance, execution))?;
    if unchanged == 1 {
        delete(transaction, &SKIPS, instance)?;
        delete(transaction, &ROUTE, instance)?;
        delete(transaction, &HISTORY, instance)?;
    }
    Ok(unchanged)
}

fn delete(transaction: &Transaction, tables: &[&str], instance: &str) -> Result<()> {
    tables.iter().try_for_each(|table| {
        transaction.execute(&format!("DELETE FROM {table} WHERE instance = $1"), instance).map(drop)
    })
}
