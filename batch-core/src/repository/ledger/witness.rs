//! Remembers the commits that an execution has seen, to notice a database that then loses some, as
//! in a failover to a standby that lagged.

use std::collections::HashMap;

use super::{Checkpoint, Claim, Ledger, StepAddress, fragile, holder};
use crate::database::{Connection, Database};
use crate::repository::schema;
use crate::threads::locked;
use crate::{Action, Error, Result};

#[derive(Default)]
pub(super) struct Witness {
    instance: String,
    execution: u64,
    /// The highest sequence of each step.
    sequences: HashMap<String, u64>,
    /// How many calls had failed when all were last checked.
    checked_at: u64,
}

impl Ledger {
    /// The step's checkpoint, which the database must from now on always hold.
    pub fn witness(&self, address: &StepAddress, execution: u64) -> Result<Option<Checkpoint>> {
        let checkpoint = self.checkpoint(address)?;
        let mut witness = locked(&self.witness);
        (witness.instance, witness.execution) = (address.instance.clone(), execution);
        if let Some(Checkpoint { sequence, .. }) = checkpoint {
            let highest = witness.sequences.entry(address.step.clone()).or_default();
            *highest = sequence.max(*highest);
        }
        Ok(checkpoint)
    }

    /// Finds out whether the connections still stand.
    pub fn probe(&self) -> Result<()> {
        self.store.read(|connection| connection.query_one::<u8>("SELECT 1", ())).map(drop)
    }

    /// Whether a connection has broken since the last check.
    pub fn is_in_doubt(&self) -> bool {
        locked(&self.witness).checked_at != self.store.failures()
    }

    /// Fails unless the database holds all that was witnessed.
    pub fn check(&self) -> Result<()> {
        let failures = self.store.read(|connection| {
            let failures = self.store.failures();
            self.check_on(connection).map(|()| failures)
        })?;
        locked(&self.witness).checked_at = failures;
        Ok(())
    }

    pub fn check_on(&self, connection: &Connection) -> Result<()> {
        // Copied before the read, which then cannot be the older of the two.
        let (instance, execution, mut seen) = {
            let witness = locked(&self.witness);
            (witness.instance.clone(), witness.execution, witness.sequences.clone())
        };
        if seen.is_empty() {
            return Ok(());
        }
        if schema::database_id(connection)?.as_ref() == Some(&self.database_id) {
            fragile::check(connection, &instance, execution)?;
            let sql = "SELECT step, sequence FROM _batch_checkpoint WHERE instance = $1";
            let held: HashMap<String, u64> =
                connection.query(sql, &instance)?.into_iter().collect();
            seen.retain(|step, sequence| held.get(step).unwrap_or(&0) < sequence);
        }
        seen.keys().min().map_or(Ok(()), |step| Err(lost(self.database(), step, execution)))
    }
}

impl Claim {
    /// Fails unless the step may go on here. `earlier` is what it had committed before it lost a connection.
    ///
    /// A database loses only its latest commits. So if it has the earlier claim, it has all that
    /// came before the step, too.
    pub fn check_target(
        &mut self,
        connection: &Connection,
        earlier: Option<&Checkpoint>,
    ) -> Result<()> {
        let Checkpoint { epoch, sequence, owner, .. } = self.checkpoint;
        self.has_unlogged_rows =
            fragile::check(connection, &self.address.instance, owner.execution)?;
        if earlier.is_some_and(|earlier| epoch <= earlier.epoch || sequence < earlier.sequence) {
            return Err(lost(connection.database(), &self.address.step, owner.execution));
        }
        holder::check(connection, &self.address, owner.execution)
    }
}

fn lost(database: &Database, step: &str, execution: u64) -> Error {
    Error::changed(format!(
        "{database} has lost commits of step `{step}` while the job ran, as after a failover to a standby \
         that lagged")).suggest("bring back the server that has them", []).suggest("go on from what this one holds", [Action::AcceptChanges]).in_execution(execution)
}
