//! How far a step has come, as stored in its checkpoint.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::refusals::Refusals;
use crate::item::Context;
use crate::model::decode;
use crate::repository::Checkpoint;
use crate::{Action, Error, Result};

const VERSION: u64 = 1;

/// The state of each processor that has any, by the stage's name.
pub type States = BTreeMap<String, Value>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Position {
    version: u64,
    /// The records before the reader's place, or a tasklet's rounds.
    pub records: u64,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub tasklet: Option<Value>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub reader: Option<Value>,
    #[serde(skip_serializing_if = "States::is_empty")]
    pub processors: States,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub writer: Option<Value>,
    /// Items past the reader's place that a one-item writer has already written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sent: Vec<Sent>,
    /// By position, the digests of the records whose `ItemKey`s went out: those sent, or a failed chunk.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub offered: BTreeMap<u64, u64>,
    #[serde(skip_serializing_if = "Refusals::is_empty")]
    pub refusals: Refusals,
    /// The writer has finished, and only has to publish.
    pub finished: bool,
}

/// An item's record and part, and the record's digest.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Sent(pub u64, pub u64, pub u64);

/// Keeps a stored `null` apart from nothing stored.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Position {
    pub fn of(checkpoint: &Checkpoint) -> Result<Self> {
        let Some(state) = &checkpoint.state else {
            return Ok(Self { version: VERSION, ..Self::default() });
        };
        if state["version"] != VERSION {
            return Err(Error::changed(format!(
                "its checkpoint has version {}, and this program knows {VERSION}. Build it with a newer batch-core",
                state["version"]
            )));
        }
        decode(state).map_err(|error| Error::changed(format!("its checkpoint is damaged: {error}")))
    }

    /// Its parts were checked as they were encoded, and `present` reads a `null` among them back.
    pub fn encode(&self) -> Result<Value> {
        serde_json::to_value(self).map_err(Error::new)
    }
}

/// Decodes what a stage saved. Where changes are accepted, what no longer fits is dropped.
pub(super) fn restore<T: DeserializeOwned>(
    saved: Option<&Value>,
    what: &str,
    context: &Context<'_>,
) -> Result<Option<T>> {
    match saved.map(decode).transpose() {
        Ok(restored) => Ok(restored),
        Err(error) => lost(&format!("{what} no longer decodes ({error})"), context).map(|()| None),
    }
}

/// Refuses to go on without some saved state, unless the operator has accepted that.
pub(super) fn lost(problem: &str, context: &Context<'_>) -> Result<()> {
    if context.accepts_changes() {
        tracing::warn!("{problem}; it starts from nothing, as changes are accepted");
        return Ok(());
    }
    Err(Error::changed(problem)
        .suggest("put the earlier code back", [])
        .suggest("start the step over", [Action::RERUN])
        .suggest("reset only that state", [Action::AcceptChanges]))
}
