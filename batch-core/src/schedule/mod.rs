//! Running jobs unattended. The `scheduler` follows the `clock`, a `job_queue` decides what one job
//! runs next, and the `supervisor` runs it.

mod check;
mod clock;
mod job_queue;
mod locks;
mod scheduler;
mod supervisor;

pub(crate) use job_queue::FAR_AHEAD;
pub use scheduler::{Scheduler, Since};
pub(crate) use supervisor::Supervisor;
