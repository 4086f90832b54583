//! Finds the driver that serves an address.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Database, postgresql, sqlite};
use crate::{Error, Result};

type Open = dyn Fn(&str) -> Result<Database> + Send + Sync;

/// The drivers that plugins have added, by URL scheme. They come before the built-in ones.
#[derive(Clone, Default)]
pub(crate) struct Drivers(pub BTreeMap<String, Arc<Open>>);

const BUILT_IN: [(&str, &Open); 3] =
    [("sqlite", &sqlite::open), ("postgres", &postgresql::open), ("postgresql", &postgresql::open)];

impl Drivers {
    pub fn open(&self, address: &str) -> Result<Database> {
        let written = address.split_once("://").map(|(scheme, _)| scheme.trim());
        let scheme = match written {
            Some(scheme) if self.find(scheme).is_some() => Some(scheme),
            _ => postgresql::scheme_of(address).or(sqlite::scheme_of(address)),
        };
        if let Some(open) = scheme.and_then(|scheme| self.find(scheme)) {
            return open(address);
        }
        // The rest of the URL may hold a password.
        let scheme = written.unwrap_or_default();
        let added: String =
            self.0.keys().map(|added| format!(", a URL with `{added}://`")).collect();
        Err(Error::usage(format!(
            "`{scheme}://` is not a supported database. Give the path of an SQLite file{added}, or a \
             `postgres://` URL; or add a driver for it with `App::plugin`"
        )))
    }

    fn find(&self, scheme: &str) -> Option<&Open> {
        let built_in =
            || BUILT_IN.iter().find(|(known, _)| *known == scheme).map(|(_, open)| *open);
        self.0.get(scheme).map(|open| &**open).or_else(built_in)
    }
}
