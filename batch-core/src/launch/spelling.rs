//! Makes one instance of all the spellings of a path: through `..`, or through a link.
//!
//! An identity is still that of the path as it was first spelt. So it stays what it was in release
//! 0.1.0, and the same command finds its instance when the job has deleted the link.

use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use crate::flow::JobDefinition;
use crate::model::Arguments;
use crate::repository::Identity;
use crate::storage::{Location, Storages};
use crate::{ErrorKind, Repository, Result};

/// Refuses a parameter that no store serves, before anything is stored.
pub(super) fn check_locations(
    job: &JobDefinition,
    arguments: &Arguments,
    storages: &Storages,
) -> Result<()> {
    let paths = PathParameters::new(job, storages, false);
    let served = paths
        .of(&mut arguments.clone())
        .try_for_each(|it| storages.find(&Location::new(it)).map(drop));
    served.map_err(|error| error.into_kind(ErrorKind::Usage))
}

/// If these files have an instance under another spelling, makes the launch one of that instance.
pub(super) fn adopt_first_spelling(
    job: &'static JobDefinition,
    identity: &mut Identity,
    arguments: &mut Arguments,
    afresh: bool,
    repository: &Repository,
    storages: &Storages,
) -> Result<()> {
    let paths = PathParameters::new(job, storages, true);
    if paths.names.is_empty() {
        return Ok(());
    }
    let is_known = repository.latest_instance(identity)?.is_some();
    if is_known && !afresh {
        return Ok(());
    }
    repository.enter_earlier_spellings(job.name, |mut parameters, launched| {
        let is_repointed =
            paths.of(&mut parameters).any(|path| has_link_newer_than(path, launched));
        (!is_repointed).then(|| paths.resolved(parameters))
    })?;
    let resolved = paths.resolved(identity.arguments()?);
    let first = repository.first_spelling(&resolved, identity)?;
    if is_known {
        return Ok(());
    }
    identity.key = first.identity;
    // The steps have committed under the first spelling, but a link in it may by now lead elsewhere.
    if paths.resolved(first.parameters.clone()).key == resolved.key {
        arguments.extend(first.parameters);
    }
    Ok(())
}

struct PathParameters<'a> {
    job: &'static str,
    names: Vec<&'static str>,
    storages: &'a Storages,
}

impl<'s> PathParameters<'s> {
    fn new(job: &JobDefinition, storages: &'s Storages, only_identifying: bool) -> Self {
        let parameters = (job.parameters)().into_iter();
        let paths =
            parameters.filter(|it| it.hint == "PATH" && (it.identifying || !only_identifying));
        Self { job: job.name, names: paths.map(|it| it.name).collect(), storages }
    }

    fn of<'a>(&self, parameters: &'a mut Arguments) -> impl Iterator<Item = &'a mut String> {
        let values = parameters.iter_mut().filter(|(name, _)| self.names.contains(&name.as_str()));
        let each = values.flat_map(|(_, value)| match value {
            Value::Array(list) => list.as_mut_slice(),
            one => std::slice::from_mut(one),
        });
        each.filter_map(|value| if let Value::String(path) = value { Some(path) } else { None })
    }

    fn resolved(&self, mut parameters: Arguments) -> Identity {
        for path in self.of(&mut parameters) {
            let location = Location::new(&path);
            if let Ok(storage) = self.storages.find(&location) {
                *path = storage.canonical(&location).to_string();
            }
        }
        Identity::new(self.job, parameters)
    }
}

fn has_link_newer_than(path: &str, time: Timestamp) -> bool {
    let links = Path::new(path).ancestors().filter_map(|part| part.symlink_metadata().ok());
    let mut made = links.filter(|it| it.is_symlink()).filter_map(|link| link.modified().ok());
    made.any(|made| Timestamp::try_from(made).is_ok_and(|made| made > time))
}
