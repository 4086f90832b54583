//! What a program of jobs needs: `use batch_core::prelude::*;`.

pub use std::path::{Path, PathBuf};
pub use std::process::ExitCode;

pub use jiff::Timestamp;
pub use jiff::civil::Date;
#[cfg(feature = "decimal")]
pub use rust_decimal::Decimal;

pub use crate::connectors::*;
pub use crate::database::{Database, Transaction};
pub use crate::item::{Context, ItemKey};
pub use crate::{
    App, ChunkStep, Counts, Event, Failure, JobResult, Launch, Limit, RecordError, Repeat, Retry,
    Secret, SkipRule, SkippedRecord, Skips, Status, job, processor, read, reader, step, when,
    writer,
};
#[cfg(feature = "serve")]
pub use crate::{CatchUp, Fire, Schedule};
#[cfg(feature = "serve")]
pub use batch_macros::schedule;
