//! Batch jobs that are checked at compile time and resume after any crash.
//!
//! A [job](macro@job) is a function that calls [steps](macro@step). A chunk step reads, processes and
//! writes items, and commits each chunk together with its place in the input. Any other step is a
//! tasklet: one call, whose result is stored. After a failure or a `kill -9`, the same command goes
//! on from the last commit, with no row of a table or a file lost or doubled.
//!
//! ```no_run
//! use batch_core::prelude::*;
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Order {
//!     id: i64,
//!     email: String,
//! }
//!
//! #[processor(pure)]
//! fn check(order: Order) -> Result<Order, &'static str> {
//!     if order.email.contains('@') { Ok(order) } else { Err("the email has no @") }
//! }
//!
//! #[step]
//! fn load(file: &Path) -> impl ChunkStep {
//!     read(Csv::<Order>::from(file))
//!         .process(check::with())
//!         .skip(10, when!(_))
//!         .write(Table::new("orders"))
//! }
//!
//! /// Imports a file of orders.
//! #[job]
//! fn import(input: PathBuf) -> JobResult {
//!     execute_sql("CREATE TABLE IF NOT EXISTS orders (id BIGINT, email TEXT)")?;
//!     load(&input)?;
//!     Ok(())
//! }
//!
//! fn main() -> ExitCode {
//!     App::new().job::<import>().run()
//! }
//! ```
//!
//! That program runs as `cargo run -- run import --input orders.csv`. Its rows and its history go
//! to an SQLite file, `batch.db`, unless `--database` and `--repository` name other places.
//!
//! # Where to look
//!
//! | to | see |
//! | --- | --- |
//! | write a job | [`prelude`], [`#[job]`](macro@job), [`#[step]`](macro@step), [`read`] |
//! | make a function part of a step | [`#[reader]`](macro@reader), [`#[processor]`](macro@processor), [`#[writer]`](macro@writer) |
//! | read and write files and tables | [`connectors`], [`database`] |
//! | survive bad records and slow services | [`Limit`], [`Retry`], [`Skips`] |
//! | run jobs, from a command line or from Rust | [`App`], [`Launch`] |
//! | see what happened | [`Repository`], [`Event`] |
//! | name a file by a URL, or add a store | [`storage`] |
//! | add a file format | [`format`](mod@format) |
//! | test | [`testing`] |
//! | write a connector of your own | [`item`] |
//!
//! # Features
//!
//! None is on by default, and the default build has no async runtime.
//!
//! | feature | adds |
//! | --- | --- |
//! | `postgres` | PostgreSQL, with TLS, as target, source and repository |
//! | `xml`, `gzip`, `zstd` | those formats, both ways |
//! | `zip` | the `unzip` step, and `gzip` |
//! | `decimal` | `Decimal`, an exact type for money |
//! | `tokio` | `async fn` readers, processors, writers and tasklets |
//! | `serve` | schedules, the dashboard and `/metrics` |
//! | `metrics` | reports through the `metrics` facade |
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(missing_docs)]

// The stock steps are written with the same macros as a user's.
extern crate self as batch_core;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod cli;
pub mod connectors;
#[cfg(feature = "serve")]
mod cron;
pub mod database;
mod error;
mod executor;
mod files;
mod flow;
pub mod format;
mod functions;
pub mod item;
mod launch;
mod listener;
mod model;
mod parameters;
mod pipeline;
mod plugin;
mod policy;
pub mod prelude;
pub mod record;
pub mod remote;
mod repository;
#[cfg(feature = "serve")]
mod schedule;
#[cfg(feature = "serve")]
mod serve;
mod step;
pub mod storage;
pub mod testing;
mod threads;

/// The library behind `Date` and `Timestamp`.
pub use jiff;

#[cfg(feature = "serve")]
pub use batch_macros::schedule;
pub use batch_macros::{job, processor, reader, step, writer};
pub use cli::extension;
#[cfg(feature = "serve")]
pub use cron::{CatchUp, Fire, Schedule};
pub use error::{Action, Advice, BoxError, Error, ErrorKind, RecordError, Result};
pub use executor::Repeat;
pub use flow::{Call, Failure, Job, JobResult};
pub use launch::{App, Finished, Launch, Running};
pub use model::{
    Counts, Event, Execution, Frame, Secret, SkippedRecord, Stage, Status, StepExecution,
};
pub use pipeline::{ChunkStep, Pipeline, Processing, Reading, read};
pub use plugin::Plugin;
pub(crate) use policy::RetryRule;
pub use policy::{Limit, Retry, SkipRule};
pub use repository::{HistoryFilter, Repository};
#[cfg(feature = "serve")]
pub use schedule::{Scheduler, Since};
#[cfg(feature = "serve")]
pub use serve::{Server, Serving};
pub use step::{Skips, Step};
