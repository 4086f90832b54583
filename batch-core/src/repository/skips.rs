//! Skipped records, and how much of each skip limit is used.

use serde::Deserialize;

use super::ledger::{Claim, StepAddress};
use super::rows::insert_new;
use super::{Repository, from_json, storable, to_json};
use crate::database::{Connection, Transaction};
use crate::model::{SkippedRecord, Stage};
use crate::{Error, Execution, Result};

/// How many skipped records are in memory at a time.
const PAGE: u64 = 200;

/// A skip and the rule that allowed it.
pub(crate) struct NewSkip {
    pub rule: String,
    pub record: SkippedRecord,
}

/// A place among an instance's skips: just after this skip of this step.
#[derive(Clone, Debug, Default, serde::Serialize, Deserialize)]
pub(crate) struct SkipCursor {
    pub step: String,
    pub number: u64,
}

#[derive(Deserialize)]
struct Row {
    number: u64,
    rule: String,
    stage: Stage,
    place: String,
    error: String,
    raw: Vec<u8>,
    frame: String,
    repeats: bool,
}

impl Claim {
    /// Takes one skip from the rule's allowance, and returns how many the family has now taken.
    /// The row stays locked until the commit, so partitions cannot overdraw it together.
    pub fn tally_skip(&self, transaction: &Transaction, rule: &str) -> Result<u64> {
        let table = transaction.connection().own_table("_batch_skip_tally")?;
        let (instance, family) = (&self.address.instance, &self.address.family);
        let (key, row) =
            ((instance, family, rule), "WHERE instance = $1 AND family = $2 AND rule = $3");
        let update = format!("UPDATE {table} SET used = used + 1 {row}");
        let take = || match transaction.connection().rules().returning {
            true => transaction.query_optional(&format!("{update} RETURNING used"), key),
            false if transaction.execute(&update, key)? == 0 => Ok(None),
            false => transaction.query_optional(&format!("SELECT used FROM {table} {row}"), key),
        };
        if let Some(used) = take()? {
            return Ok(used);
        }
        let unused = (instance, family, rule, 0);
        insert_new(transaction, &table, "instance, family, rule; used", unused)?;
        take()?
            .ok_or_else(|| Error::new(format!("a row of {table} was deleted while it was in use")))
    }

    /// Stores the step's skip of this number, counted from 1.
    pub fn store_skip(&self, transaction: &Transaction, number: u64, skip: &NewSkip) -> Result<()> {
        insert(transaction, &self.address, number, skip)
    }

    pub fn skips_under(&self, transaction: &Transaction, rule: &str) -> Result<u64> {
        let table = transaction.connection().own_table("_batch_skip")?;
        transaction.query_one(
            &format!(
                "SELECT count(*) FROM {table} WHERE instance = $1 AND step = $2 AND rule = $3"
            ),
            (&self.address.instance, &self.address.step, rule),
        )
    }
}

pub(super) fn insert(
    transaction: &Transaction,
    address: &StepAddress,
    number: u64,
    skip: &NewSkip,
) -> Result<()> {
    let SkippedRecord { stage, place, error, raw, frame, repeats, .. } = &skip.record;
    let table = transaction.connection().own_table("_batch_skip")?;
    let columns = "instance, step, number; rule, stage, place, error, raw, frame, repeats";
    let StepAddress { instance, step, .. } = address;
    let (place, error, repeats) = (storable(place), storable(error), u8::from(*repeats));
    let row =
        (instance, step, number, &skip.rule, stage, place, error, raw, to_json(frame)?, repeats);
    insert_new(transaction, &table, columns, row)
}

/// Drops a step's skips, and gives their allowance back.
pub(super) fn forget(transaction: &Transaction, address: &StepAddress) -> Result<()> {
    transaction.execute(
        "UPDATE _batch_skip_tally SET used = used - (
             SELECT count(*) FROM _batch_skip s WHERE s.instance = $1 AND s.step = $2 AND s.rule = _batch_skip_tally.rule)
         WHERE instance = $1 AND family = $3",
        (&address.instance, &address.step, &address.family),
    )?;
    transaction.execute(
        "DELETE FROM _batch_skip WHERE instance = $1 AND step = $2",
        (&address.instance, &address.step),
    )?;
    Ok(())
}

/// The next few skips of one step, with their numbers.
pub(super) fn page(
    connection: &Connection,
    instance: &str,
    after: &SkipCursor,
) -> Result<Vec<(u64, NewSkip)>> {
    let rows: Vec<Row> = connection.query(
        "SELECT number, rule, stage, place, error, raw, frame, repeats <> 0 AS repeats FROM _batch_skip
         WHERE instance = $1 AND step = $2 AND number > $3 ORDER BY number LIMIT $4",
        (instance, &after.step, after.number, PAGE),
    )?;
    let convert = |Row { number, rule, stage, place, error, raw, frame, repeats }| {
        let (step, frame) = (after.step.clone(), from_json(&frame)?);
        let record = SkippedRecord { step, stage, place, error, raw, frame, repeats };
        Ok((number, NewSkip { rule, record }))
    };
    rows.into_iter().map(convert).collect()
}

impl Repository {
    /// Every skipped record of the execution's instance, by step name and then in input order, a page at a time.
    pub fn skips(
        &self,
        execution: &Execution,
    ) -> impl Iterator<Item = Result<SkippedRecord>> + use<'_> {
        let instance = execution.instance.clone();
        let (mut steps, mut cursor) = (Vec::new(), SkipCursor::default());
        let mut page = Vec::new().into_iter();
        let mut next = move || -> Result<Option<SkippedRecord>> {
            if steps.is_empty() {
                steps.extend(self.steps_with_skips(&instance)?.into_iter().map(|(step, _)| step));
            }
            if page.len() == 0 {
                page = self.skips_after(&instance, &steps, &cursor)?.into_iter();
            }
            Ok(page.next().map(|(place, record)| {
                cursor = place;
                record
            }))
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// The key and site of each step that has skipped something, by key. Steps that run side by
    /// side start in any order, which must not show in a file that is made from their skips.
    pub(crate) fn steps_with_skips(&self, instance: &str) -> Result<Vec<(String, String)>> {
        let mut steps: Vec<_> = self.store().read(|connection| {
            connection.query(
                "SELECT e.step, min(e.site) FROM _batch_step_execution e
                 JOIN _batch_checkpoint c ON c.instance = e.instance AND c.step = e.step
                 WHERE e.instance = $1 AND c.skipped > 0 GROUP BY e.step",
                instance,
            )
        })?;
        steps.sort();
        Ok(steps)
    }

    /// The next few skips of these steps, each with the cursor just after it; none at the end.
    pub(crate) fn skips_after(
        &self,
        instance: &str,
        steps: &[String],
        after: &SkipCursor,
    ) -> Result<Vec<(SkipCursor, SkippedRecord)>> {
        let first = steps.iter().position(|step| *step == after.step).unwrap_or(0);
        for step in &steps[first..] {
            let place = |number| SkipCursor { step: step.clone(), number };
            let from = place(if *step == after.step { after.number } else { 0 });
            let found = self.store().read(|connection| page(connection, instance, &from))?;
            if !found.is_empty() {
                return Ok(found.into_iter().map(|(at, skip)| (place(at), skip.record)).collect());
            }
        }
        Ok(Vec::new())
    }
}
