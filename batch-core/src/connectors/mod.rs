//! The built-in readers, writers and steps.

mod combine;
mod group_by;
mod input;
pub mod output;
mod pattern;
mod sql;
mod tasklets;
mod workspace;

pub use crate::format::fixed_width::layout;
pub use batch_macros::FixedLayout;
pub use combine::{OneOf, Route, route};
pub use group_by::{Grouped, Groups};
pub use input::*;
pub use layout::FixedLayout;
#[cfg(feature = "xml")]
pub use output::XmlWriter;
pub use output::{
    CsvWriter, FileWriter, FixedWidthWriter, JsonArrayWriter, JsonLinesWriter, LinesWriter,
    RejectsWriter,
};
pub(crate) use sql::check_placeholders;
pub use sql::{KeyRange, Query, QueryPosition, SqlWriter, Table, execute_sql, key_ranges};
pub use tasklets::*;
