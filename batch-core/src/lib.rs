//! Batch jobs that are checked at compile time and resume after any crash.
#![warn(missing_docs)]

// The stock steps are written with the same macros as a user's.
extern crate self as batch_core;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod cli;
pub mod connectors;
pub mod database;
mod error;
mod executor;
mod flow;
mod functions;
pub mod item;
mod launch;
mod listener;
#[cfg(feature = "metrics")]
mod measures;
mod model;
mod outage;
mod panic;
mod parameters;
mod pipeline;
mod policy;
pub mod prelude;
pub mod remote;
mod repository;
#[cfg(feature = "serve")]
mod schedule;
#[cfg(feature = "serve")]
mod serve;
mod step;
pub mod testing;
mod threads;

/// The library behind `Date` and `Timestamp`.
pub use jiff;

#[cfg(feature = "serve")]
pub use batch_macros::schedule;
pub use batch_macros::{job, processor, reader, step, writer};
pub use cli::extension;
pub use error::{BoxError, Error, ErrorKind, RecordError, Result};
pub use executor::Repeat;
pub use flow::{Call, Failure, Job, JobResult};
pub use launch::{App, Finished, Launch, Running};
pub use model::{
    Counts, Event, Execution, Frame, Secret, SkippedRecord, Stage, Status, StepExecution,
};
pub use parameters::Parameter;
pub use pipeline::{ChunkStep, Pipeline, Processing, Reading, read};
pub use policy::{Limit, Retry, RetryRule, SkipRule};
pub use repository::{HistoryFilter, Repository};
#[cfg(feature = "serve")]
pub use schedule::{CatchUp, Fire, Schedule, Scheduler, Since};
#[cfg(feature = "serve")]
pub use serve::{Server, Serving};
pub use step::{Skips, Step};
