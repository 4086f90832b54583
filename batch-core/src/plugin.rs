//! The databases, stores and formats that a program has beside the built-in ones.

use crate::storage::{Storage, Storages};

/// Databases, stores and formats to add to an [`App`](crate::App).
#[derive(Clone, Default)]
#[must_use]
pub struct Plugin {
    pub(crate) storages: Storages,
}

impl Plugin {
    /// A plugin that adds nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves the URLs of this scheme, such as `"s3"`, wherever a connector or stock step takes a path.
    pub fn storage(mut self, scheme: &str, storage: impl Storage) -> Self {
        self.storages.add(scheme, storage);
        self
    }

    /// Adds all that `other` has. Where both have a scheme or an extension, `other` serves it.
    pub(crate) fn extend(&mut self, other: Self) {
        self.storages.extend(other.storages);
    }
}
