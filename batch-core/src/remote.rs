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
    /// It is called on a thread of its own, and must pass on a stop ([`Context::check_stop`]). After
    /// an error the launcher takes the step back, so a worker that still runs it commits nothing more.
    fn dispatch(&self, step: &RemoteStep, context: &Context<'_>) -> Result<()>;

    /// How many partitions are out at once, unless the job says.
    fn capacity(&self) -> usize;
}

/// One partition, as a name and arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteStep {
    pub(crate) site: String,
    pub(crate) task: Task,
    /// Where the launcher's relative paths start.
    pub(crate) folder: String,
}

impl RemoteStep {
    pub(crate) fn new(site: &str, task: Task) -> Self {
        Self { site: site.to_owned(), task, folder: working_folder() }
    }

    /// Identifies the work. A restart that asks for the same work gives the same id, and so can wait
    /// for a worker that is still at it. One with other arguments, tunable or not, gives another.
    pub fn id(&self) -> String {
        let Task { arguments, accepts_changes, database_id, .. } = &self.task;
        let work = serde_json::json!([arguments, accepts_changes, database_id]).to_string();
        format!("{:032x}", self.task.step_id() ^ xxhash_rust::xxh3::xxh3_128(work.as_bytes()))
    }

    /// The partition's name in its instance, such as `load[a.csv]`.
    pub fn key(&self) -> &str {
        &self.task.address.step
    }

    /// The execution that handed it out.
    pub fn execution(&self) -> u64 {
        self.task.owner.execution
    }
}

pub(crate) fn working_folder() -> String {
    std::env::current_dir().unwrap_or_default().display().to_string()
}
