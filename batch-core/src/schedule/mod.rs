//! Running jobs at set times: `cron` says when, a `timetable` says what, and a `lane` sees to one job.

mod clock;
mod cron;
mod lane;
mod runs;
mod scheduler;
mod timetable;
mod turn;

pub use cron::{CatchUp, Fire, Schedule};
pub(crate) use lane::FAR_AHEAD;
pub(crate) use runs::Runs;
pub use scheduler::{Scheduler, Since};
pub use timetable::{Timetable, from_fire, may_be_absent};
