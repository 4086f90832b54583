//! Inserts into SQLite, many rows a statement.

use rusqlite::ffi;

use super::binding::{Binder, with_binder};
use super::column::Column;
use super::connection::SqliteConnection;
use super::syntax::{FOREIGN_KEYS, KeyColumn, RULES, source};
use crate::database::Connection;
use crate::database::driver::{Batch, Duplicates, Insert, Loader, Rejection, TableName};
use crate::{Error, RecordError, Result};

/// Values to a statement. Its fixed cost is high: with a row id among the columns, SQLite journals each
/// page that the statement touches.
const GROUP_VALUES: usize = 2048;
/// What is left over goes in statements this many times as short, and then row by row.
const SHORTER: usize = 8;
/// Statements to a batch. All that follows a refused row has been taken apart in vain.
const GROUPS: usize = 4;

pub(super) struct SqliteLoader {
    columns: Vec<Column>,
    /// The statements and their numbers of rows, from the longest down to one row.
    statements: [(usize, String); 3],
    aftermath: Aftermath,
}

/// What a statement leaves behind when one of its rows is refused.
#[derive(Clone, Copy, PartialEq)]
enum Aftermath {
    /// The rows before that one. `OR FAIL` asks for this, which shows the culprit at no cost; but it
    /// would override a table's own rules and those of its triggers.
    EarlierRows,
    Nothing,
    Unknown,
}

impl SqliteLoader {
    pub fn new(insert: &Insert, connection: &Connection) -> Result<Self> {
        let Insert { table, columns, duplicates, into, on_conflict, .. } = insert;
        let source = source(table, connection)?;
        let mentions = |words: &[&str]| words.iter().any(|word| source.contains(word));
        let returning = match mentions(&["DEFERRED"]) {
            true => foreign_key_check(table, connection)?,
            false => String::new(),
        };
        let aftermath = if !source.starts_with("CREATE TABLE")
            || mentions(&["CREATE TRIGGER", "CONFLICT", "DEFERRED"])
        {
            Aftermath::Unknown
        } else if mentions(&["REFERENCES", "AUTOINCREMENT"]) || *duplicates != Duplicates::Refuse {
            Aftermath::Nothing
        } else {
            Aftermath::EarlierRows
        };
        let verb = if aftermath == Aftermath::EarlierRows { "INSERT OR FAIL" } else { "INSERT" };
        let row = format!("({})", vec!["?"; columns.len()].join(","));
        let sql = |rows| {
            let values = vec![row.as_str(); rows].join(",");
            format!("{verb} INTO {into} VALUES {values} {on_conflict} {returning}")
        };
        let group = GROUP_VALUES / columns.len();
        let statements = [group, group / SHORTER, 1].map(|rows| (rows.max(1), sql(rows.max(1))));
        let columns =
            columns.iter().map(|it| Column::new(it.name.clone(), &it.type_name)).collect();
        Ok(Self { columns, statements, aftermath })
    }

    /// Runs a statement of these rows. An error comes with the number of them that stay, if that is known.
    fn run<'text>(
        &self,
        binder: &mut Binder<'_, '_, 'text>,
        (batch, rows): (Batch<'text>, std::ops::Range<usize>),
        raw: &SqliteConnection,
    ) -> Result<(), (Error, Option<usize>)> {
        let (first, mut bound) = (rows.start * self.columns.len(), 0);
        for _ in rows {
            for column in &self.columns {
                let value = batch.value(first + bound);
                bound += 1;
                column.bind(binder, bound, value).map_err(|error| (error, Some(0)))?;
            }
        }
        let mut kept = None;
        let broken_key = raw.call(|native| {
            binder.run().inspect_err(|error| {
                kept = match self.aftermath {
                    Aftermath::EarlierRows if obeys_or_fail(error) => {
                        usize::try_from(native.changes()).ok()
                    }
                    Aftermath::Nothing if obeys_or_fail(error) || is_foreign_key(error) => Some(0),
                    _ => None,
                };
            })
        });
        match broken_key.map_err(|error| (error, kept))? {
            None => Ok(()),
            Some(message) => Err((RecordError::Refused(message).into(), None)),
        }
    }
}

impl Loader for SqliteLoader {
    fn load(&mut self, batch: Batch<'_>, connection: &Connection) -> Result<(), Rejection> {
        let raw: &SqliteConnection = connection.raw()?;
        let mut prepared = [None, None, None];
        // After trouble with a group, its rows go one at a time to find the one at fault.
        let (mut done, mut singly_until) = (0, 0);
        while done < batch.rows() {
            let most = if done < singly_until { 1 } else { batch.rows() - done };
            let index = self.statements.iter().take_while(|(rows, _)| *rows > most).count();
            let (size, sql) = &self.statements[index];
            let statement = match &mut prepared[index] {
                Some(statement) => statement,
                none => none.insert(raw.call(|native| native.prepare_cached(sql))?),
            };
            match with_binder(statement, |it| self.run(it, (batch, done..done + size), raw)) {
                Ok(()) => done += size,
                Err((error, Some(0))) if *size > 1 && error.record().is_some() => {
                    singly_until = done + size;
                }
                Err((error, row)) => return Err(Rejection { row, ..error.into() }.after(done)),
            }
        }
        Ok(())
    }

    fn batch_rows(&self, available: usize) -> usize {
        available.min(GROUPS * self.statements[0].0)
    }

    /// One would have SQLite journal every page that a batch touches.
    fn needs_savepoint(&self) -> bool {
        false
    }
}

fn code(error: &rusqlite::Error) -> i32 {
    error.sqlite_error().map_or(0, |failure| failure.extended_code.get())
}

/// Other refusals, such as a wrong type in a STRICT table, may leave any number of rows.
fn obeys_or_fail(error: &rusqlite::Error) -> bool {
    matches!(
        code(error),
        ffi::SQLITE_CONSTRAINT_PRIMARYKEY
            | ffi::SQLITE_CONSTRAINT_UNIQUE
            | ffi::SQLITE_CONSTRAINT_NOTNULL
            | ffi::SQLITE_CONSTRAINT_CHECK
    )
}

fn is_foreign_key(error: &rusqlite::Error) -> bool {
    code(error) == ffi::SQLITE_CONSTRAINT_FOREIGNKEY
}

/// A `RETURNING` clause that gives a message for a row with no parent. SQLite itself would check a
/// deferred foreign key only at the commit, when no record can be blamed or skipped. A key that
/// refers to its own table is left to the commit, since the parent may be a later item.
fn foreign_key_check(name: &TableName, connection: &Connection) -> Result<String> {
    let mut parts: Vec<KeyColumn> = connection.query(FOREIGN_KEYS, (&name.table, &name.schema))?;
    parts.retain(|(.., parent)| !parent.eq_ignore_ascii_case(&name.table));
    let mut cases = String::new();
    for key in parts.chunk_by(|a, b| a.0 == b.0) {
        let parent =
            TableName { schema: name.schema.clone(), table: key[0].3.clone() }.quoted(&RULES);
        let (mut present, mut equal, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for (_, from, to, _) in key {
            let own = format!("{}.{}", RULES.quote(&name.table), RULES.quote(from));
            present.push(format!("{own} IS NOT NULL"));
            equal.push(format!("_batch_parent.{} = {own}", RULES.quote(to)));
            columns.push(from.as_str());
        }
        let message = format!(
            "FOREIGN KEY constraint failed: no row of {parent} matches {}",
            columns.join(", ")
        );
        cases += &format!(
            "WHEN {} AND NOT EXISTS (SELECT 1 FROM {parent} AS _batch_parent WHERE {}) THEN '{}' ",
            present.join(" AND "),
            equal.join(" AND "),
            message.replace('\'', "''"),
        );
    }
    Ok(if cases.is_empty() { cases } else { format!("RETURNING CASE {cases}END") })
}
