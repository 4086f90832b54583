//! The tables, and their migrations. A released migration never changes: append another.

use super::rows::insert_sql;
use super::store::Store;
use crate::database::Connection;
use crate::database::driver::Syntax;
use crate::{Error, Result};

/// A group of tables with a version of its own.
pub(super) struct Part {
    name: &'static str,
    migrations: &'static [&'static str],
}

/// In every database that a step writes to.
pub(super) const LEDGER: Part = Part {
    name: "ledger",
    migrations: &[include_str!("sql/ledger_1.sql"), include_str!("sql/ledger_2.sql")],
};

/// In the repository only.
pub(super) const REPOSITORY: Part = Part {
    name: "repository",
    migrations: &[include_str!("sql/repository_1.sql"), include_str!("sql/repository_2.sql")],
};

/// The stored version, or 0 where the part does not exist.
pub(super) fn version(store: &Store, part: &Part) -> Result<usize> {
    store.read(|connection| stored_version(store, connection, part))
}

fn stored_version(store: &Store, connection: &Connection, part: &Part) -> Result<usize> {
    if !connection.has_table("_batch_schema")? {
        return Ok(0);
    }
    let stored = connection
        .query_optional("SELECT version FROM _batch_schema WHERE part = $1", part.name)?;
    let (stored, known) = (stored.unwrap_or(0), part.migrations.len());
    if stored > known {
        return Err(Error::new(format!(
            "{} was written by a newer release: its {} tables have version {stored}, and this program \
             knows up to {known}. Build it with a newer batch-core",
            store.database, part.name
        )));
    }
    Ok(stored)
}

pub(super) fn migrate(store: &Store, parts: &[&Part]) -> Result<()> {
    let mut current = true;
    for part in parts {
        current &= version(store, part)? == part.migrations.len();
    }
    if current {
        return Ok(());
    }
    let migrated = store.write(|transaction| {
        transaction.serialize_on("schema")?;
        let connection = transaction.connection();
        let (syntax, rules) = (connection.syntax(), connection.rules());
        if let Some(path) = syntax.search_path() {
            path.create_beside_own_tables(connection)?;
        }
        let apply = |script: &str| {
            if !rules.transactional_ddl {
                transaction.commit()?;
            }
            let mut statements = script.split(';').filter(|sql| !sql.trim().is_empty());
            statements.try_for_each(|sql| syntax.migrate(&in_syntax(sql, syntax), connection))
        };
        apply("CREATE TABLE IF NOT EXISTS _batch_schema (part TEXT PRIMARY KEY, version BIGINT NOT NULL, id TEXT NOT NULL)")?;
        for part in parts {
            // Read again: another process may have migrated while this one waited for the lock.
            let from = stored_version(store, connection, part)?;
            part.migrations[from..].iter().try_for_each(|script| apply(script))?;
            let row = (part.name, part.migrations.len(), uuid::Uuid::new_v4().to_string());
            let columns = "part; version, id";
            let sql = insert_sql(transaction, "_batch_schema", columns, &["version"], "$1, $2, $3");
            transaction.execute(&sql, row)?;
        }
        Ok(())
    });
    let database = &store.database;
    migrated.map_err(|error| {
        error.context(format_args!("cannot create or upgrade the `_batch_` tables in {database}"))
    })
}

/// The random id that a database got with its ledger tables.
pub(super) fn database_id(connection: &Connection) -> Result<Option<String>> {
    if !connection.has_table("_batch_schema")? {
        return Ok(None);
    }
    connection.query_optional("SELECT id FROM _batch_schema WHERE part = $1", LEDGER.name)
}

/// The text columns that are in an index, of any table: those that this crate fills, and users' names.
const IDS: [&str; 7] = ["id", "instance", "identity", "status", "role", "part", "created_at"];
const KEYS: [&str; 10] =
    ["job", "step", "family", "rule", "file", "call", "element", "name", "schedule", "resolved"];

/// One statement of a migration, with the database's own types.
fn in_syntax(sql: &str, syntax: &dyn Syntax) -> String {
    let rules = syntax.rules();
    let sql = sql.split_once(" WHERE ").filter(|_| !rules.partial_indexes).map_or(sql, |it| it.0);
    let (mut previous, mut output) = ("", String::new());
    for piece in sql.trim().split_inclusive([' ', '\n', ',', '(', ')']) {
        let word = piece.trim_end_matches([' ', '\n', ',', '(', ')']);
        output += &match word {
            "TEXT" if IDS.contains(&previous) => rules.id_type.into(),
            "TEXT" if KEYS.contains(&previous) => rules.key_type.into(),
            "TEXT" => rules.text_type.into(),
            "{serial}" => rules.serial_type.into(),
            "{bytes}" => rules.bytes_type.into(),
            "{unlogged}" => syntax.unlogged_tables().map_or("", |_| "UNLOGGED").into(),
            // Some databases reserve these words, or give long text a default only as an expression.
            "read" | "call" => rules.quote(word),
            _ if previous == "DEFAULT" && word.starts_with('\'') => format!("({word})"),
            _ => word.to_owned(),
        };
        output += &piece[word.len()..];
        previous = if word.is_empty() { previous } else { word };
    }
    output
}
