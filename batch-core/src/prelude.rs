//! What a program of jobs needs: `use batch_core::prelude::*;`.

pub use std::path::{Path, PathBuf};
pub use std::process::ExitCode;

pub use jiff::Timestamp;
pub use jiff::civil::Date;
#[cfg(feature = "decimal")]
pub use rust_decimal::Decimal;

// Only what a job spells out: a type that is merely returned would take a name from the user.
pub use crate::connectors::{
    Control, Counted as _, Csv, CsvWriter, FileReader, FileWriter, FixedLayout, FixedWidth,
    FixedWidthWriter, Grouped as _, JsonArray, JsonArrayWriter, JsonLines, JsonLinesWriter,
    KeyRange, Lines, LinesWriter, OneOf, Query, RejectsWriter, SqlWriter, Table, delete_files,
    execute_sql, find_files, key_ranges, move_file, rename_file, route,
};
#[cfg(unix)]
pub use crate::connectors::{Program, run_command};
#[cfg(feature = "xml")]
pub use crate::connectors::{Xml, XmlWriter};
#[cfg(feature = "zip")]
pub use crate::connectors::{unzip, unzip_up_to};
pub use crate::database::{Database, Transaction};
pub use crate::item::{Context, ItemKey};
pub use crate::storage::Location;
pub use crate::{
    App, ChunkStep, Counts, Event, Failure, JobResult, Launch, Limit, RecordError, Repeat, Retry,
    Secret, SkipRule, SkippedRecord, Skips, Status, job, processor, read, reader, step, when,
    writer,
};
#[cfg(feature = "serve")]
pub use crate::{CatchUp, Fire, Schedule};
#[cfg(feature = "serve")]
pub use batch_macros::schedule;
