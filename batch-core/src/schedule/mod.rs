//! Running jobs at set times: `cron` says when, a `timetable` says what, and a `job_queue` sees to one job.

mod clock;
mod cron;
mod job_queue;
mod runs;
mod scheduler;
mod timetable;
mod turn;

pub use cron::{CatchUp, Fire, Schedule};
pub(crate) use job_queue::FAR_AHEAD;
pub(crate) use runs::Runs;
pub use scheduler::{Scheduler, Since};
pub use timetable::{Timetable, from_fire, may_be_absent};
