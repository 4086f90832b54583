//! Gives the items of a reader function a place and a raw form.

use std::sync::Arc;

use serde::Serialize;

use super::fingerprint::Fingerprint;
use super::size::deep_size;
use crate::item::{Description, Source, Trail};
use crate::{Error, Frame, Result};

/// The input of one reader function. Its raw records are lines of JSON.
pub(super) struct Notes(Arc<Source>);

impl Notes {
    pub fn new(reader: Description) -> Self {
        Self(Arc::new(Source { name: reader.name, unit: "item", frame: Frame::lines() }))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    #[inline]
    pub fn item(&self, trail: &mut Trail, position: u64, item: &impl Serialize) -> Result<()> {
        let (size, keeps_raw, mut written) = (deep_size(item), trail.keeps_raw(), Ok(()));
        trail.note_with(&self.0, position, size, |raw| {
            if keeps_raw {
                written = serde_json::to_writer(raw, item);
            }
        });
        // The JSON of a `HashMap` or a `HashSet` has another order each time.
        if trail.keeps_digests()
            && let Ok(digest) = Fingerprint::digest(item)
        {
            trail.note_digest(digest);
        }
        written.map_err(|error| self.unstorable(position, &error))
    }

    /// Notes a call that gave an error, and so no item to keep.
    pub fn failure(&self, trail: &mut Trail, position: u64) {
        trail.note(&self.0, position, b"");
    }

    #[cold]
    pub fn unstorable(&self, position: u64, error: &serde_json::Error) -> Error {
        Error::new(format!("{}, item {position}: cannot be serialized: {error}", self.name()))
    }
}
