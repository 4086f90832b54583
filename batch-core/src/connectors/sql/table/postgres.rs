//! Inserts into PostgreSQL: by COPY where that means the same as INSERT, else many rows a statement.

use postgres::types::Type;
use serde::Deserialize;

use super::Refusal;
use super::copy::Copy;
use super::rejection::Rejection;
use super::sequences::SequenceKeys;
use super::shape::{Appender, Fields, Shape};
use super::target::{Definition, Duplicates, SelfReference, Target};
use crate::connectors::sql::quote_all;
use crate::database::postgresql::PostgresDriver;
use crate::database::postgresql::write::{Parameter, check_fit};
use crate::database::{Dialect, Transaction};
use crate::record::Values;
use crate::{Error, Result};

const GROUP_VALUES: usize = 4096;
/// A statement ends early at this many bytes, which are copied several times on their way out.
const GROUP_BYTES: usize = 2 << 20;
/// The rows to send at once just after a refusal, since all that were sent with the next are wasted.
const NARROWEST_WINDOW: usize = 256;
/// The rows to write for the window to grow by one: slowly, since one refusal foretells others.
const ROWS_TO_WIDEN: usize = 16;

pub(super) struct Insert {
    method: Method,
    columns: Vec<String>,
    /// Checks the deferred constraints now. At the commit no record could be blamed or skipped.
    check_deferred: Option<String>,
    sequence_keys: SequenceKeys,
    ignores_duplicates: bool,
    /// The most rows to send at once.
    window: usize,
}

enum Method {
    Copy(Copy),
    Statement { head: String, tail: String, columns: usize },
}

#[derive(Deserialize)]
struct Relation {
    /// COPY ignores rules, and fails on a view or under row security.
    can_copy: bool,
    /// Nothing stands between an inserted row and the table's own NOT NULL.
    takes_rows_as_given: bool,
    is_temporary: bool,
    deferred: Option<String>,
}

/// `deferred` has only the constraints that no later item could satisfy. That leaves to the commit a
/// foreign key to the same table, a constraint trigger, and with an upsert (`$2`) a unique key.
const RELATION: &str = "
    SELECT relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity AS can_copy,
           relkind IN ('r', 'p') AND NOT relhasrules AND NOT EXISTS (
               SELECT FROM pg_trigger WHERE tgtype & 7 = 7 -- before insert, for each row
               AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))
           ) AS takes_rows_as_given,
           relpersistence = 't' AS is_temporary,
           (SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ') FROM pg_constraint
            WHERE conrelid = c.oid AND condeferred AND CASE contype
                WHEN 'f' THEN coalesce(pg_partition_root(confrelid), confrelid) <> coalesce(pg_partition_root(c.oid), c.oid)
                WHEN 't' THEN false
                ELSE NOT $2 END) AS deferred
    FROM pg_class c WHERE oid = to_regclass($1)";

#[derive(Deserialize)]
struct Column {
    name: String,
    /// INSERT refuses a value for it, which COPY would accept.
    is_always_generated: bool,
    is_required: bool,
}

const COLUMNS: &str = "
    SELECT attname AS name, attidentity = 'a' AS is_always_generated,
           (attnotnull OR typnotnull) AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL AS is_required
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum";

const SELF_REFERENCES: &str = "
    SELECT k.oid, child.attname, parent.attname
    FROM pg_constraint k, unnest(conkey, confkey) pair (child, parent), pg_attribute child, pg_attribute parent
    WHERE conrelid = to_regclass($1) AND confrelid = conrelid AND NOT condeferred
    AND (child.attrelid, child.attnum, parent.attrelid, parent.attnum) = (conrelid, pair.child, conrelid, pair.parent)
    ORDER BY k.oid";

impl Insert {
    pub fn new(
        target: &Target,
        shape: &Shape,
        transaction: &Transaction,
    ) -> Result<(Self, Definition)> {
        let table = target.name.to_string();
        let updates = matches!(target.duplicates, Duplicates::Update { .. });
        let relation: Relation = transaction
            .query_optional(RELATION, (&table, updates))?
            .ok_or_else(|| target.missing(transaction))?;
        let all: Vec<Column> = transaction.query(COLUMNS, &table)?;
        let required =
            all.iter().filter(|column| column.is_required && relation.takes_rows_as_given);
        let definition = Definition {
            columns: all.iter().map(|column| column.name.clone()).collect(),
            required: required.map(|column| column.name.clone()).collect(),
            self_references: SelfReference::all_in(&transaction.query(SELF_REFERENCES, &table)?),
            is_temporary: relation.is_temporary,
        };
        let chosen = target.match_columns(shape, &definition.columns, Dialect::Postgres)?;
        let names: Vec<_> = chosen.iter().map(|&index| all[index].name.clone()).collect();
        let columns = quote_all(&names);
        let into = format!("{table} ({columns})");
        let sequence_keys = SequenceKeys::of(&target.name, &names, transaction)?;
        let ignores_duplicates = target.duplicates == Duplicates::Ignore;

        let method = if relation.can_copy
            && target.duplicates == Duplicates::Refuse
            && chosen.iter().all(|&index| !all[index].is_always_generated)
        {
            // Preparing an INSERT, unlike a SELECT, needs no right to read the table.
            let probe = format!("INSERT INTO {into} VALUES {}", placeholders(1, names.len()));
            let types: Vec<Type> = transaction
                .with_postgres(|driver| Ok(driver.prepare(&probe)?.statement.params().to_vec()))?;
            Method::Copy(Copy::new(&into, &target.name.table, names.clone(), types))
        } else {
            let mut tail = target.on_conflict(&names, Dialect::Postgres)?;
            if ignores_duplicates {
                tail = sequence_keys.narrow_on_conflict(transaction)?.unwrap_or(tail);
            }
            Method::Statement {
                head: format!("INSERT INTO {into} VALUES"),
                tail,
                columns: names.len(),
            }
        };
        let check_deferred = relation.deferred.map(|names| {
            format!("SET CONSTRAINTS {names} IMMEDIATE; SET CONSTRAINTS {names} DEFERRED")
        });
        let insert = Self {
            method,
            sequence_keys,
            ignores_duplicates,
            columns: names,
            check_deferred,
            window: usize::MAX,
        };
        Ok((insert, definition))
    }

    /// Writes the first items, as far as they have this shape, and returns their number.
    pub fn write<T: Fields>(
        &mut self,
        items: &[T],
        shape: &mut Shape,
        transaction: &Transaction,
    ) -> Result<usize, Refusal> {
        transaction.savepoint();
        let outcome = self.write_in_windows(items, shape, transaction);
        match &outcome {
            Err(refusal) if refusal.error.record().is_none() => {
                // The first failure says more than that of the rollback would.
                _ = transaction.roll_back_to_savepoint();
            }
            _ => transaction.release()?,
        }
        outcome
    }

    /// Keeps the savepoint just after the last row that is written.
    fn write_in_windows<T: Fields>(
        &mut self,
        items: &[T],
        shape: &mut Shape,
        transaction: &Transaction,
    ) -> Result<usize, Refusal> {
        let mut done = 0;
        // The end of a stretch that is known to hold a refused row, and the row that the server named.
        let (mut bad_until, mut suspect) = (0, None);
        // The error of that row, if it is surely at fault once those before it are written.
        let mut verdict = None;
        let mut is_savepoint_behind = false;
        while done < items.len() {
            if let Some(error) = verdict.take_if(|_| suspect == Some(done)) {
                return Err(Refusal::at(done, error));
            }
            let size = match suspect {
                _ if done >= bad_until => self.method.size(self.window.min(items.len() - done)),
                Some(suspect) if (done..bad_until).contains(&suspect) => {
                    self.method.size((suspect - done).max(1))
                }
                _ => self.method.size((bad_until - done).div_ceil(2)),
            };
            if is_savepoint_behind {
                transaction.advance_savepoint()?;
            }
            let outcome = transaction.with_postgres(|driver| {
                if self.ignores_duplicates {
                    self.sequence_keys.check_ahead(size, driver)?;
                }
                match self.send(&items[done..done + size], shape, driver) {
                    Err(rejection) if rejection.error.record().is_none() => Err(rejection.error),
                    Err(rejection) => self.sequence_keys.check(&rejection).map(|()| Err(rejection)),
                    outcome => Ok(outcome),
                }
            })?;
            is_savepoint_behind = outcome.is_ok();
            match outcome {
                Ok(sent) => {
                    done += sent;
                    self.window = self.window.saturating_add(sent / ROWS_TO_WIDEN);
                    if sent < size {
                        break;
                    }
                }
                Err(rejection) => {
                    transaction.rewind_to_savepoint()?;
                    self.window = NARROWEST_WINDOW;
                    if size == 1 {
                        return Err(Refusal::at(
                            done,
                            self.name_column(rejection, &items[done], shape),
                        ));
                    }
                    (bad_until, suspect) =
                        (done + size, rejection.suspect.map(|index| done + index));
                    verdict = rejection.is_certain.then_some(rejection.error);
                }
            }
        }
        Ok(done)
    }

    fn name_column(&self, rejection: Rejection, item: &impl Fields, shape: &mut Shape) -> Error {
        let mut values = Values::default();
        match (
            rejection.column(&self.columns),
            item.fill(shape, &mut Appender { values: &mut values, start: 0 }),
        ) {
            (Some(index), Ok(true)) => {
                values.get(index).misfit(&self.columns[index], rejection.error)
            }
            _ => rejection.error,
        }
    }

    /// Sends the first items, as far as they have this shape and fit one statement, and returns their number.
    fn send<T: Fields>(
        &mut self,
        items: &[T],
        shape: &mut Shape,
        driver: &PostgresDriver,
    ) -> Result<usize, Rejection> {
        let sent = match &mut self.method {
            Method::Copy(copy) => copy.send(items, shape, driver)?,
            Method::Statement { head, tail, columns } => {
                let mut values = Values::default();
                let mut rows = 0;
                for item in items {
                    let start = values.len();
                    let filled = item.fill(shape, &mut Appender { values: &mut values, start });
                    if !filled.map_err(|error| Rejection::at(rows, error))? {
                        break;
                    }
                    rows += 1;
                    if values.size() > GROUP_BYTES {
                        break;
                    }
                }
                if rows > 0 {
                    insert(
                        &format!("{head} {} {tail}", placeholders(rows, *columns)),
                        &values,
                        &self.columns,
                        driver,
                    )?;
                }
                rows
            }
        };
        if let Some(sql) = &self.check_deferred {
            driver.call(|client| client.batch_execute(sql))?;
        }
        Ok(sent)
    }
}

impl Method {
    /// How many of the `available` rows to send. Powers of two keep the number of prepared statements small.
    fn size(&self, available: usize) -> usize {
        match self {
            Self::Copy(_) => available,
            Self::Statement { columns, .. } => {
                1 << available.min(GROUP_VALUES / columns).max(1).ilog2()
            }
        }
    }
}

fn insert(
    sql: &str,
    values: &Values,
    columns: &[String],
    driver: &PostgresDriver,
) -> Result<(), Rejection> {
    let prepared = driver.prepare(sql)?;
    for (index, (of, name)) in
        prepared.statement.params().iter().zip(columns.iter().cycle()).enumerate()
    {
        check_fit(values.get(index), of, || name.clone())
            .map_err(|error| Rejection::at(index / columns.len(), error))?;
    }
    let arguments: Vec<_> =
        (0..prepared.statement.params().len()).map(|index| Parameter(values.get(index))).collect();
    let arguments: Vec<_> = arguments.iter().map(|argument| argument as _).collect();
    driver.client()?.execute(&prepared.statement, &arguments)?;
    Ok(())
}

fn placeholders(rows: usize, columns: usize) -> String {
    let mut sql = String::from("(");
    for index in 0..rows * columns {
        sql += match index {
            0 => "$",
            _ if index % columns == 0 => "),($",
            _ => ",$",
        };
        sql += itoa::Buffer::new().format(index + 1);
    }
    sql + ")"
}
