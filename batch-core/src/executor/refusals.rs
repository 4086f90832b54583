//! Notices a mistake that hits every record, such as a column of the wrong type. The connectors
//! report it record by record, so a large skip limit would let the step complete with nothing done.

use serde::{Deserialize, Serialize};

use super::batch::Reject;
use crate::model::Stage;
use crate::{Action, Counts, Error, RecordError, Result};

/// Fewer records than this may well all be bad.
const MANY: u64 = 100;

/// The skipped records that a built-in connector has refused.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Refusals {
    by_reader: u64,
    by_writer: u64,
    /// A duplicate shows that the target can hold such a record, as when a file is loaded again.
    has_duplicate: bool,
}

impl Refusals {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn add(&mut self, reject: &Reject) {
        match (reject.error.record(), reject.stage) {
            (Some(RecordError::Duplicate(_)), _) => self.has_duplicate = true,
            (Some(_), Stage::Read) => self.by_reader += 1,
            (Some(_), Stage::Write) => self.by_writer += 1,
            _ => {}
        }
    }

    /// Call it at the end of the input, with the step's counts.
    pub fn check(&self, counts: Counts) -> Result<()> {
        let (stage, count) = match self.by_reader == counts.read {
            true => ("reader", self.by_reader),
            false => ("writer", self.by_writer),
        };
        if count < MANY || counts.written > 0 || self.has_duplicate {
            return Ok(());
        }
        Err(Error::changed(format!(
            "its {stage} refused all {count} records that it had, so the fault is hardly theirs"
        ))
        .suggest("see why", [Action::ListSkips])
        .suggest("mend the cause, and read them again", [Action::RERUN])
        .suggest("leave them skipped", [Action::AcceptChanges]))
    }
}
