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

/// A table's or column's name, as SQL that can mean nothing else.
fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn quote_all(names: &[String]) -> String {
    names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ")
}

/// A table's name, with the schema that may stand before its first dot.
#[derive(Clone, Debug)]
struct TableName {
    schema: Option<String>,
    table: String,
}

impl TableName {
    fn new(name: &str) -> Self {
        match name.split_once('.') {
            Some((schema, table)) => Self { schema: Some(schema.into()), table: table.into() },
            None => Self { schema: None, table: name.into() },
        }
    }
}

/// Displays as SQL.
impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{}.", quote(schema))?;
        }
        f.write_str(&quote(&self.table))
    }
}
