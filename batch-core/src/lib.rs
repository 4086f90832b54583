//! Batch jobs that are checked at compile time and resume after any crash.
#![warn(missing_docs)]

// The stock steps are written with the same macros as a user's.
extern crate self as batch_core;

pub mod connectors;
pub mod database;
mod error;
pub mod item;
mod model;

pub use error::{BoxError, Error, ErrorKind, RecordError, Result};
pub use model::{Counts, Frame, Secret};
