//! Readers, writers and steps for SQL databases.

mod placeholders;
mod query;
mod steps;
mod table;
mod writer;

pub(crate) use placeholders::check_placeholders;
pub use query::{Query, QueryPosition};
pub use steps::{KeyRange, execute_sql, key_ranges};
pub use table::Table;
pub use writer::SqlWriter;
