//! Runs the partitions of [`batch_core`] jobs on other machines, through Temporal.
//!
//! One change to `main` gives a program the `worker` command and the `--temporal` options:
//!
//! ```no_run
//! use batch_core::prelude::*;
//!
//! fn main() -> ExitCode {
//!     App::new().run_with(batch_temporal::CommandLine)
//! }
//! ```
//!
//! [`Temporal`] does the same from Rust. Temporal queues the partitions and notices a lost worker.
//! What is done is recorded in the step's database, which the launcher and all workers must share.
#![warn(missing_docs)]

mod address;
mod command_line;
mod connections;
mod dispatcher;
mod outage;
mod server;
mod settings;
mod worker;
mod workflow;

pub use command_line::CommandLine;
pub use settings::Temporal;
