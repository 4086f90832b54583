//! Which store serves which scheme.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::local::Local;
use super::{Location, Storage};
use crate::{Error, Result};

static LOCAL: LazyLock<Arc<dyn Storage>> = LazyLock::new(|| Arc::new(Local));

#[derive(Clone, Default)]
pub(crate) struct Storages(BTreeMap<String, Arc<dyn Storage>>);

impl Storages {
    pub fn add(&mut self, scheme: &str, storage: impl Storage) {
        self.0.insert(scheme.to_ascii_lowercase(), Arc::new(storage));
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn find(&self, location: &Location) -> Result<Arc<dyn Storage>> {
        let Some(scheme) = location.scheme() else { return self.local(location) };
        let problem = match self.0.get(scheme) {
            Some(storage) if !location.has_secret() => return Ok(storage.clone()),
            Some(_) => format!(
                "{location} has a password or a query, which would be stored and shown with the \
                 job. Leave that out, and give the credentials to the store's plugin"
            ),
            None if scheme == "file" => {
                format!(
                    "{location} names another machine. Write a local file as file:///folder/name"
                )
            }
            None => format!(
                "no store serves `{scheme}://`; this program has local paths{} and `file://`. Add \
                 a plugin for it with `App::plugin`, or give a local path",
                String::from_iter(self.0.keys().map(|served| format!(", `{served}://`")))
            ),
        };
        Err(Error::new(problem))
    }

    /// A URL that has lost a slash, or was joined to a folder, must not make a local folder `s3:`.
    fn local(&self, location: &Location) -> Result<Arc<dyn Storage>> {
        let mut schemes = location.iter().filter_map(|part| part.to_str()?.strip_suffix(':'));
        match schemes.find(|scheme| self.0.contains_key(&scheme.to_ascii_lowercase())) {
            // The rest is not shown, as a password in it is not masked.
            Some(scheme) => Err(Error::new(format!(
                "a local path has the folder `{scheme}:` in it, and so looks like a damaged URL. \
                 Give a URL that starts with `{scheme}://`"
            ))),
            None => Ok(LOCAL.clone()),
        }
    }
}
