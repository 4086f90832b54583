//! Inserts into SQLite, many rows a statement.

use rusqlite::{Statement, ffi};

use super::Refusal;
use super::shape::{Fields, Shape};
use super::sqlite_column::Column;
use super::target::{Definition, Duplicates, SelfReference, Target};
use crate::connectors::sql::{TableName, quote, quote_all};
use crate::database::sqlite::{Borrower, SqliteDriver, lend};
use crate::database::{Dialect, Transaction};
use crate::record::Values;
use crate::{RecordError, Result};

/// Values to a statement. Its fixed cost is high: with a row id among the columns, SQLite journals each
/// page that the statement touches.
const GROUP_VALUES: usize = 2048;
/// What is left over goes in statements this many times as short, and then row by row.
const SHORTER: usize = 8;

/// The third column is true where a value is required. A row id, which needs none, is a key with no index.
const COLUMNS: &str = r#"
    SELECT name, type, "notnull" AND dflt_value IS NULL
           AND (pk = 0 OR EXISTS (SELECT 1 FROM pragma_index_list($1, $2) WHERE origin = 'pk'))
    FROM pragma_table_info($1, $2)"#;

const FOREIGN_KEYS: &str = r#"
    SELECT id, "table", "from", coalesce("to", (SELECT name FROM pragma_table_info("table", $2) WHERE pk = seq + 1), '')
    FROM pragma_foreign_key_list($1, $2) ORDER BY id, seq"#;

const IS_TEMPORARY: &str = "
    SELECT count(*) > 0 FROM sqlite_temp_schema
    WHERE type = 'table' AND name = $1 COLLATE NOCASE AND lower(coalesce($2, 'temp')) = 'temp'";

/// A foreign key's id, the parent table, and one column with its counterpart there.
type KeyColumn = (i64, String, String, String);

pub(super) struct Insert {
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

impl Insert {
    pub fn new(
        target: &Target,
        shape: &Shape,
        transaction: &Transaction,
    ) -> Result<(Self, Definition)> {
        let TableName { schema, table } = &target.name;
        let all: Vec<(String, String, bool)> = transaction.query(COLUMNS, (table, schema))?;
        if all.is_empty() {
            return Err(target.missing(transaction));
        }
        let all_names: Vec<_> = all.iter().map(|(name, ..)| name.clone()).collect();
        let chosen = target.match_columns(shape, &all_names, Dialect::Sqlite)?;
        let names: Vec<_> = chosen.iter().map(|&index| all[index].0.clone()).collect();
        let columns: Vec<_> =
            chosen.iter().map(|&index| Column::new(all[index].0.clone(), &all[index].1)).collect();

        let source = source(&target.name, transaction)?;
        let mentions = |words: &[&str]| words.iter().any(|word| source.contains(word));
        let keys: Vec<KeyColumn> = transaction.query(FOREIGN_KEYS, (table, schema))?;
        let (own_keys, other_keys): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(|(_, parent, ..)| parent.eq_ignore_ascii_case(table));
        let returning = if mentions(&["DEFERRED"]) {
            foreign_key_check(&target.name, &other_keys)
        } else {
            String::new()
        };
        let aftermath = if !source.starts_with("CREATE TABLE")
            || mentions(&["CREATE TRIGGER", "CONFLICT", "DEFERRED"])
        {
            Aftermath::Unknown
        } else if mentions(&["REFERENCES", "AUTOINCREMENT"])
            || target.duplicates != Duplicates::Refuse
        {
            Aftermath::Nothing
        } else {
            Aftermath::EarlierRows
        };

        let verb = if aftermath == Aftermath::EarlierRows { "INSERT OR FAIL" } else { "INSERT" };
        let on_conflict = target.on_conflict(&names, Dialect::Sqlite)?;
        let row = format!("({})", vec!["?"; names.len()].join(","));
        let sql = |rows| {
            let (table, columns, values) =
                (&target.name, quote_all(&names), vec![row.as_str(); rows].join(","));
            format!("{verb} INTO {table} ({columns}) VALUES {values} {on_conflict} {returning}")
        };
        let group = GROUP_VALUES / names.len();
        let statements = [group, group / SHORTER, 1].map(|rows| (rows.max(1), sql(rows.max(1))));

        // A trigger that ends in `RAISE(IGNORE)` may put the row elsewhere.
        let may_divert = mentions(&["RAISE"]) && mentions(&["IGNORE"]);
        let required = all.into_iter().filter(|(.., is_required)| *is_required && !may_divert);
        let own_keys: Vec<_> =
            own_keys.into_iter().map(|(id, _, from, to)| (id, from, to)).collect();
        let definition = Definition {
            columns: all_names,
            required: required.map(|(name, ..)| name).collect(),
            self_references: SelfReference::all_in(&own_keys),
            is_temporary: transaction.query_one(IS_TEMPORARY, (table, schema))?,
        };
        Ok((Self { columns, statements, aftermath }, definition))
    }

    /// Writes the first items, as far as they have this shape, and returns their number.
    pub fn write<T: Fields>(
        &self,
        items: &[T],
        shape: &mut Shape,
        transaction: &Transaction,
    ) -> Result<usize, Refusal> {
        let mut done = 0;
        let mut is_exact = true;
        let outcome = transaction.with_sqlite(|driver| {
            let (mut prepared, mut spare) = ([None, None, None], Values::default());
            // After trouble with a group, its rows go one at a time to find the one at fault.
            let mut singly_until = 0;
            while done < items.len() {
                let most = if done < singly_until { 1 } else { items.len() - done };
                let index = self.statements.iter().take_while(|(rows, _)| *rows > most).count();
                let (size, is_group) = (self.statements[index].0, self.statements[index].0 > 1);
                let statement = match &mut prepared[index] {
                    Some(statement) => statement,
                    none => none.insert(
                        driver.call(|native| native.prepare_cached(&self.statements[index].1))?,
                    ),
                };
                let ran =
                    T::values(&items[done..done + size], shape, &mut spare).and_then(|values| {
                        let Some((values, first)) = values else { return Ok(None) };
                        lend(statement, |borrower| {
                            self.bind(borrower, values, first, size)?;
                            Ok(Some(self.run(borrower.statement(), driver)))
                        })
                    });
                let ran = match ran {
                    Ok(Some(ran)) => ran,
                    _ if is_group => {
                        singly_until = done + size;
                        continue;
                    }
                    other => return other.map(drop),
                };
                match ran {
                    Ok(()) => done += size,
                    Err((error, _)) if error.record().is_none() => return Err(error),
                    Err((_, Some(0))) if is_group => singly_until = done + size,
                    Err((error, kept)) => {
                        (done, is_exact) = (done + kept.unwrap_or(0), kept.is_some());
                        return Err(error);
                    }
                }
            }
            Ok(())
        });
        outcome.map(|()| done).map_err(|error| Refusal { culprit: is_exact.then_some(done), error })
    }

    fn bind<'text>(
        &self,
        borrower: &mut Borrower<'_, '_, 'text>,
        values: &'text Values,
        first: usize,
        rows: usize,
    ) -> Result<()> {
        let mut bound = 0;
        for _ in 0..rows {
            for column in &self.columns {
                column.bind(borrower, bound + 1, values.get(first + bound))?;
                bound += 1;
            }
        }
        Ok(())
    }

    /// An error comes with the number of the statement's rows that stay, if that is known.
    fn run(
        &self,
        statement: &mut Statement<'_>,
        driver: &SqliteDriver,
    ) -> Result<(), (crate::Error, Option<usize>)> {
        let mut kept = None;
        let broken_key = driver.call(|native| {
            let mut returned = statement.raw_query().mapped(|row| row.get::<_, Option<String>>(0));
            returned.find_map(Result::transpose).transpose().inspect_err(|error| {
                kept = match self.aftermath {
                    Aftermath::EarlierRows if obeys_or_fail(error) => {
                        usize::try_from(native.changes()).ok()
                    }
                    Aftermath::Nothing if obeys_or_fail(error) || is_foreign_key(error) => Some(0),
                    _ => None,
                };
            })
        });
        match broken_key {
            Ok(None) => Ok(()),
            Ok(Some(message)) => Err((RecordError::Refused(message).into(), None)),
            Err(error) => Err((error, kept)),
        }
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

/// The statements that made the table and then its triggers, in capitals. A name that happens to hold
/// one of the words looked for only chooses a slower way to write.
fn source(name: &TableName, transaction: &Transaction) -> Result<String> {
    let schema = quote(name.schema.as_deref().unwrap_or("main"));
    let sql = format!(
        "SELECT upper(sql) FROM (SELECT * FROM {schema}.sqlite_schema UNION ALL SELECT * FROM sqlite_temp_schema)
         WHERE tbl_name = $1 COLLATE NOCASE AND type <> 'index' ORDER BY type"
    );
    Ok(transaction.query::<String>(&sql, &name.table)?.join(";"))
}

/// A `RETURNING` clause that gives a message for a row with no parent. SQLite itself would check a
/// deferred foreign key only at the commit, when no record can be blamed or skipped. A key that
/// refers to its own table is left to the commit, since the parent may be a later item.
fn foreign_key_check(name: &TableName, parts: &[KeyColumn]) -> String {
    let mut cases = String::new();
    for key in parts.chunk_by(|a, b| a.0 == b.0) {
        let parent = TableName { schema: name.schema.clone(), table: key[0].1.clone() };
        let (mut present, mut equal, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for (_, _, from, to) in key {
            let own = format!("{}.{}", quote(&name.table), quote(from));
            present.push(format!("{own} IS NOT NULL"));
            equal.push(format!("_batch_parent.{} = {own}", quote(to)));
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
    if cases.is_empty() { cases } else { format!("RETURNING CASE {cases}END") }
}
