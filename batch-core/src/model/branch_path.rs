//! Which steps of an instance run side by side.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The branch that a step is on, in each `split` and `partition` around it. A restart keeps it.
///
/// A writer stores its text with the output, so as not to replace what a step beside it wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchPath(String);

impl BranchPath {
    /// The path of one `branch` of a `fork` that is made on this one.
    pub(crate) fn branch(&self, instance: &str, fork: &str, branch: &str) -> Self {
        let fork = xxh3_64(format!("{instance}\n{fork}").as_bytes());
        Self(format!("{}{fork:016x}:{:016x}/", self.0, xxh3_64(branch.as_bytes())))
    }

    /// Its text, which is empty outside any `split` and `partition`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `other` is the text of a path on another branch of the same `split` or `partition`.
    pub fn is_beside(&self, other: &str) -> bool {
        let parting = self.0.split('/').zip(other.split('/')).find(|(own, other)| own != other);
        parting.is_some_and(|(own, other)| own.split(':').next() == other.split(':').next())
    }
}
