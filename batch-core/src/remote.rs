//! What a crate such as `batch-temporal` needs to run partitions on other machines.
//!
//! The launcher gives each partition to a [`Dispatcher`] as a [`RemoteStep`]. A worker passes that to
//! [`App::run_remote`](crate::App::run_remote). Checkpoints, counts and skips live in the step's
//! database, which both must reach, so nothing but "done" or an error has to travel back.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::item::Context;
use crate::step::Task;

/// Has partitions run elsewhere.
pub trait Dispatcher: Send + Sync {
    /// Returns once a worker has run the step to its end, or has failed or stopped.
    ///
    /// It is called on a thread of its own, and must pass on a stop ([`Context::check_stop`]).
    fn dispatch(&self, step: &RemoteStep, context: &Context<'_>) -> Result<()>;

    /// How many partitions are out at once, unless the job says.
    fn capacity(&self) -> usize;
}

/// One partition, as a name and arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteStep {
    pub(crate) site: String,
    pub(crate) task: Task,
}

impl RemoteStep {
    pub(crate) fn new(site: &str, task: Task) -> Self {
        Self { site: site.to_owned(), task }
    }

    /// Identifies the partition. A restart keeps it.
    pub fn id(&self) -> String {
        format!("{:032x}", self.task.step_id())
    }

    /// The partition's name in its instance, such as `load[a.csv]`.
    pub fn key(&self) -> &str {
        &self.task.address.step
    }
}
