//! The repository's copy of a ledger that lives in another database.
//!
//! The copy lets `show` and `skips` work from the repository alone, and is the evidence by which a
//! swapped or restored target is noticed.

use super::Repository;
use super::ledger::{self, Checkpoint, Ledger, StepAddress};
use super::skips::{self, SkipCursor};
use crate::Result;
use crate::database::Transaction;

impl Repository {
    /// Brings the copy up to date with `truth`. `lagging` says that the step may commit more.
    pub(crate) fn mirror(
        &self,
        target: &Ledger,
        address: &StepAddress,
        truth: Option<&Checkpoint>,
        lagging: bool,
    ) -> Result<()> {
        let skipped = truth.map_or(0, |truth| truth.counts.skipped);
        let mut copied = self.store().write(|transaction| {
            ledger::create(transaction, address, &target.database_id)?;
            transaction.execute(
                "UPDATE _batch_checkpoint SET lagging = $3 WHERE instance = $1 AND step = $2",
                (&address.instance, &address.step, u8::from(lagging)),
            )?;
            if let Some(truth) = truth {
                copy_checkpoint(transaction, address, truth)?;
            }
            transaction.query_one(
                "SELECT coalesce(max(number), 0) FROM _batch_skip WHERE instance = $1 AND step = $2",
                (&address.instance, &address.step),
            )
        })?;
        while copied < skipped {
            let after = SkipCursor { step: address.step.clone(), number: copied };
            let page = target
                .store
                .read(|connection| skips::page(connection, &address.instance, &after))?;
            self.store().write(|transaction| {
                page.iter().try_for_each(|(number, skip)| {
                    skips::insert(transaction, address, *number, skip)
                })
            })?;
            copied = page.last().map_or(skipped, |(number, _)| *number);
        }
        Ok(())
    }

    /// Drops what the repository knows of a step's ledger, when the step moves to another database.
    pub(crate) fn forget_ledger(&self, address: &StepAddress) -> Result<()> {
        self.store().write(|transaction| {
            skips::forget(transaction, address)?;
            let key = (&address.instance, &address.step);
            transaction
                .execute("DELETE FROM _batch_checkpoint WHERE instance = $1 AND step = $2", key)
                .map(drop)
        })
    }
}

/// Only ever moves forward, so it is harmless where two addresses lead to one database.
fn copy_checkpoint(
    transaction: &Transaction,
    address: &StepAddress,
    truth: &Checkpoint,
) -> Result<()> {
    let copy = ledger::load(transaction.connection(), address)?.unwrap_or_default();
    if copy.sequence < truth.sequence {
        if copy.generation < truth.generation {
            skips::forget(transaction, address)?;
        }
        ledger::replace(transaction, address, (copy.epoch, copy.sequence), truth, None)?;
    }
    Ok(())
}
