//! The databases, stores and formats that a program has beside the built-in ones.

use std::sync::Arc;

use crate::Result;
use crate::database::driver::Driver;
use crate::database::{Database, Drivers};
use crate::format::{Format, Formats};
use crate::storage::{Storage, Storages};

/// Databases, stores and formats to add to an [`App`](crate::App).
#[derive(Clone, Default)]
#[must_use]
pub struct Plugin {
    pub(crate) databases: Drivers,
    pub(crate) storages: Storages,
    pub(crate) formats: Formats,
}

impl Plugin {
    /// A plugin that adds nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves the databases at `scheme://…` with a [`Driver`], which `open` makes from the whole URL.
    ///
    /// `open` must not connect, nor show a password in its errors.
    pub fn database<D: Driver>(
        mut self,
        scheme: &str,
        open: impl Fn(&str) -> Result<D> + Send + Sync + 'static,
    ) -> Self {
        self.databases.0.insert(scheme.into(), Arc::new(move |url| open(url).map(Database::new)));
        self
    }

    /// Serves the URLs of this scheme, such as `"s3"`, wherever a connector or stock step takes a path.
    pub fn storage(mut self, scheme: &str, storage: impl Storage) -> Self {
        self.storages.add(scheme, storage);
        self
    }

    /// Has `FileReader` and `FileWriter` read and write the files with this extension, such as `"parquet"`.
    pub fn format(mut self, extension: &str, format: Format) -> Self {
        self.formats.add(extension, format);
        self
    }

    /// Adds all that `other` has. Where both have a scheme or an extension, `other` serves it.
    pub(crate) fn extend(&mut self, other: Self) {
        self.databases.0.extend(other.databases.0);
        self.storages.extend(other.storages);
        self.formats.extend(other.formats);
    }
}
