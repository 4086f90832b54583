//! A crash of PostgreSQL empties an unlogged table, which then looks as if it had been read to its end.

use super::QueryPosition;
use crate::database::Connection;
use crate::item::Context;
use crate::{Action, Error, Result};

/// The unlogged tables with rows that the query has just read, to find its highest key.
pub(super) fn tables(
    has_rows: bool,
    connection: &Connection,
    context: &Context<'_>,
) -> Result<Vec<String>> {
    let mut filled = Vec::new();
    let Some(unlogged) = connection.syntax().unlogged_tables() else { return Ok(filled) };
    for table in unlogged.used(connection)? {
        if !unlogged.is_emptied(&table, connection)? {
            filled.push(table);
        // An earlier attempt that committed nothing has left no word of what it saw.
        } else if !has_rows && context.epoch() > 1 && !context.accepts_changes() {
            return Err(emptied(&table));
        }
    }
    Ok(filled)
}

pub(super) fn check_rest_is_there(
    position: &QueryPosition,
    connection: &Connection,
    context: &Context<'_>,
) -> Result<()> {
    if position.last == position.highest || context.accepts_changes() {
        return Ok(());
    }
    let Some(unlogged) = connection.syntax().unlogged_tables() else { return Ok(()) };
    for table in &position.unlogged {
        if unlogged.is_emptied(table, connection)? {
            return Err(emptied(table));
        }
    }
    Ok(())
}

fn emptied(table: &str) -> Error {
    Error::changed(format!(
        "the unlogged table {table} is empty, as after a crash of its server, and the query had not read \
         it to its end")).suggest("fill it again and restart", []).suggest("do without the rest", [Action::AcceptChanges])
}
