//! Copies of a `#[state]`, which need not be `Clone`.

use crate::item::Stored;
use crate::{Error, Result};

/// A state as a restart would find it.
#[derive(Default, PartialEq)]
pub(super) struct Snapshot(Vec<u8>);

impl Snapshot {
    pub fn of<S: Stored>(state: &S) -> Result<Self> {
        serde_json::to_vec(state).map(Self).map_err(unstorable::<S>)
    }

    pub fn restore<S: Stored>(&self) -> Result<S> {
        serde_json::from_slice(&self.0).map_err(unstorable::<S>)
    }
}

pub(super) fn copy<S: Stored>(state: &S) -> Result<S> {
    Snapshot::of(state)?.restore()
}

pub(super) fn unstorable<S>(error: serde_json::Error) -> Error {
    let name = std::any::type_name::<S>();
    Error::new(format!("the state `{name}` cannot be stored as JSON and read back: {error}"))
}
