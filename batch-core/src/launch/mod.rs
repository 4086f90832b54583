//! The `App`: launches, restarts and stops jobs.

mod admission;
mod adoption;
mod app;
mod checks;
mod commands;
mod describe;
mod execution;
#[cfg(feature = "metrics")]
mod metrics;
mod request;
mod running;
#[cfg(feature = "serve")]
mod schedules;
mod spelling;
mod worker;

#[cfg(feature = "serve")]
pub(crate) use admission::identity_of;
pub use app::App;
pub(crate) use commands::as_command;
pub use request::Launch;
pub(crate) use request::Subject;
pub(crate) use running::Ended;
pub use running::{Finished, Running};
