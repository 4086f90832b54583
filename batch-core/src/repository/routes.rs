//! What an instance keeps of its job's body, so that a restart can tell what has changed.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::ledger::replaced;
use super::rows::{insert_new, upsert};
use super::{Repository, from_json, instances, to_json};
use crate::Result;

/// A call of a step, as an outline keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSite {
    /// Such as `child/load#2`.
    pub site: String,
    /// The site without numbers, and with a `[]` for each list around it.
    pub shape: String,
    /// A digest of the source text of its arguments.
    pub text: u64,
    /// A digest of the source text of the branches and lists around it.
    pub context: u64,
    /// It is a `rerun` step.
    pub reruns: bool,
    /// The first execution that is known to have had it.
    pub since: u64,
}

/// Says which call a step belongs to, where the step's key does not.
#[derive(Debug, Deserialize)]
pub(crate) struct Placement {
    pub step: String,
    pub call: String,
    /// The call's site, unless the body no longer has it.
    pub site: Option<String>,
    pub left_behind: bool,
}

/// A round of a list under `enumerate`, or the like.
#[derive(Deserialize)]
pub(crate) struct NumberedRound {
    /// The label of its element, without the number.
    pub element: String,
    pub name: String,
}

/// All that is stored of an instance's route, or the changes to it.
#[derive(Default)]
pub(crate) struct Route {
    /// The calls of the body that last started a step. Release 0.1.0 stored none.
    pub outline: Option<Vec<StoredSite>>,
    /// By step.
    pub placements: HashMap<String, Placement>,
    /// The keys of the nested jobs from whose failure the job has gone on.
    pub final_failures: HashSet<String>,
    pub numbered: Vec<NumberedRound>,
}

impl Route {
    pub fn is_empty(&self) -> bool {
        self.outline.is_none()
            && self.placements.is_empty()
            && self.final_failures.is_empty()
            && self.numbered.is_empty()
    }
}

impl Repository {
    pub(crate) fn route(&self, instance: &str) -> Result<Route> {
        self.store().read(|connection| {
            let outline: Option<String> = connection
                .query_optional("SELECT sites FROM _batch_outline WHERE instance = $1", instance)?;
            let placements: Vec<Placement> = connection.query(
                "SELECT step, p.call, site, left_behind <> 0 AS left_behind FROM _batch_placement p WHERE instance = $1",
                instance,
            )?;
            let final_failures: Vec<String> = connection
                .query("SELECT f.call FROM _batch_final_failure f WHERE instance = $1", instance)?;
            Ok(Route {
                outline: outline.as_deref().map(from_json).transpose()?,
                placements: placements.into_iter().map(|it| (it.step.clone(), it)).collect(),
                final_failures: final_failures.into_iter().collect(),
                numbered: connection.query("SELECT element, name FROM _batch_numbered_round WHERE instance = $1", instance)?,
            })
        })
    }

    pub(crate) fn save_route(&self, instance: &str, execution: u64, changes: &Route) -> Result<()> {
        self.store().write(|transaction| {
            if let Some(outline) = &changes.outline {
                let row = (instance, to_json(outline)?);
                upsert(transaction, "_batch_outline", "instance; sites", row)?;
            }
            for Placement { step, call, site, left_behind } in changes.placements.values() {
                let columns = "instance, step; call, site, left_behind";
                let row = (instance, step, call, site, u8::from(*left_behind));
                upsert(transaction, "_batch_placement", columns, row)?;
                transaction.execute(
                    "UPDATE _batch_step_execution SET site = coalesce($3, site) WHERE instance = $1 AND step = $2",
                    (instance, step, site),
                )?;
            }
            for call in &changes.final_failures {
                insert_new(transaction, "_batch_final_failure", "instance, call", (instance, call))?;
            }
            for NumberedRound { element, name } in &changes.numbered {
                let row = (instance, element, name);
                insert_new(transaction, "_batch_numbered_round", "instance, element, name", row)?;
            }
            if instances::is_current(transaction.connection(), execution)? { Ok(()) } else { Err(replaced()) }
        })
    }
}
