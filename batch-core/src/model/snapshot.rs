//! Copies of a `#[state]`, which need not be `Clone`.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Lossless;
use crate::{Error, Result};

/// A state as a restart would find it.
pub(crate) struct Snapshot(Vec<u8>);

impl Snapshot {
    pub fn of<S: Serialize>(state: &S) -> Result<Self> {
        serde_json::to_vec(&Lossless::new(state)).map(Self).map_err(unstorable::<S>)
    }

    pub fn restore<S: DeserializeOwned>(&self) -> Result<S> {
        serde_json::from_slice(&self.0).map_err(unstorable::<S>)
    }
}

pub(crate) fn copy<S: Serialize + DeserializeOwned>(state: &S) -> Result<S> {
    Snapshot::of(state)?.restore()
}

pub(crate) fn unstorable<S>(error: serde_json::Error) -> Error {
    let name = std::any::type_name::<S>();
    Error::new(format!("the state `{name}` cannot be stored as JSON and read back: {error}"))
}
