//! Finds the driver that serves an address.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Database, postgresql, sqlite};
use crate::{Error, Result};

type Open = dyn Fn(&str) -> Result<Database> + Send + Sync;

/// The drivers that plugins have added, by URL scheme. They come before the built-in ones.
#[derive(Clone, Default)]
pub(crate) struct Drivers(pub BTreeMap<String, Arc<Open>>);

impl Drivers {
    pub fn open(&self, address: &str) -> Result<Database> {
        // Only a scheme may be shown: anything else before a `://` could hold a password.
        let is_scheme = |text: &str| {
            !text.is_empty()
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c))
        };
        let (scheme, address) = match address.trim_start().split_once("://") {
            Some((scheme, _)) if is_scheme(scheme) => (scheme, address.trim_start()),
            _ if postgresql::is_key_value_form(address) => ("postgres", address),
            _ => ("sqlite", address),
        };
        match (self.0.get(scheme), scheme) {
            (Some(open), _) => open(address).map_err(|error| {
                let message = error.message().replace(address, &format!("{scheme}://…"));
                error.with_message(message)
            }),
            (None, "sqlite") => sqlite::open(address),
            (None, "postgres" | "postgresql") => postgresql::open(address),
            (None, _) => {
                let added: String =
                    self.0.keys().map(|added| format!(", a URL with `{added}://`")).collect();
                Err(Error::usage(format!(
                    "`{scheme}://` is not a supported database. Give the path of an SQLite file{added}, or a \
                     `postgres://` URL; or add a driver for it with `App::plugin`"
                )))
            }
        }
    }
}
