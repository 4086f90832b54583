//! Inserts into PostgreSQL: by COPY where that means the same as INSERT, else many rows a statement.

use postgres::types::Type;
use serde::Deserialize;

use super::copy::Copy;
use super::rejection::Rejection;
use super::shape::{Appender, Fields, Shape};
use super::{Duplicates, Refusal, Target};
use crate::connectors::sql::quote_all;
use crate::database::postgresql::PostgresDriver;
use crate::database::postgresql::write::Parameter;
use crate::database::{Dialect, Transaction, Values};
use crate::{Error, Result};

const GROUP_VALUES: usize = 4096;
/// The rows to send at once just after a refusal, since all that were sent with the next are wasted.
const NARROWEST_WINDOW: usize = 256;
/// The rows to write for the window to grow by one: slowly, since one refusal foretells others.
const ROWS_TO_WIDEN: usize = 16;

pub(super) struct Insert {
    method: Method,
    columns: Vec<String>,
    /// Checks the deferred constraints now. At the commit no record could be blamed or skipped.
    check_deferred: Option<String>,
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
    deferred: Option<String>,
}

/// A foreign key to the same table is left to the commit, since the parent may be a later item.
const RELATION: &str = "
    SELECT relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity AS can_copy,
           (SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ') FROM pg_constraint
            WHERE conrelid = c.oid AND condeferred AND confrelid <> conrelid) AS deferred
    FROM pg_class c WHERE oid = to_regclass($1)";

/// The second column is true where INSERT refuses a value, which COPY would accept.
const COLUMNS: &str = "
    SELECT attname, attidentity = 'a' FROM pg_attribute
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum";

impl Insert {
    pub fn new(target: &Target, shape: &Shape, transaction: &Transaction) -> Result<Self> {
        let table = target.name.to_string();
        let relation: Relation = transaction
            .query_optional(RELATION, &table)?
            .ok_or_else(|| target.missing(transaction))?;
        let all: Vec<(String, bool)> = transaction.query(COLUMNS, &table)?;
        let all_names: Vec<_> = all.iter().map(|(name, _)| name.as_str()).collect();
        let chosen = target.match_columns(shape, &all_names, Dialect::Postgres)?;
        let names: Vec<_> = chosen.iter().map(|&index| all[index].0.clone()).collect();
        let columns = quote_all(&names);
        let into = format!("{table} ({columns})");

        let method = if relation.can_copy
            && target.duplicates == Duplicates::Refuse
            && chosen.iter().all(|&index| !all[index].1)
        {
            // Preparing an INSERT, unlike a SELECT, needs no right to read the table.
            let probe = format!("INSERT INTO {into} VALUES {}", placeholders(1, names.len()));
            let types: Vec<Type> = transaction
                .with_postgres(|driver| Ok(driver.prepare(&probe)?.statement.params().to_vec()))?;
            Method::Copy(Copy::new(&into, &target.name.table, types))
        } else {
            let tail = target.on_conflict(&names, Dialect::Postgres)?;
            Method::Statement {
                head: format!("INSERT INTO {into} VALUES"),
                tail,
                columns: names.len(),
            }
        };
        let check_deferred = relation.deferred.map(|names| {
            format!("SET CONSTRAINTS {names} IMMEDIATE; SET CONSTRAINTS {names} DEFERRED")
        });
        Ok(Self { method, columns: names, check_deferred, window: usize::MAX })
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
                match self.send(&items[done..done + size], shape, driver) {
                    Err(rejection) if rejection.error.record().is_none() => Err(rejection.error),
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

    /// Sends the first items, as far as they have this shape, and returns their number.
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
                }
                if rows > 0 {
                    insert(
                        &format!("{head} {} {tail}", placeholders(rows, *columns)),
                        &values,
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

fn insert(sql: &str, values: &Values, driver: &PostgresDriver) -> Result<(), Rejection> {
    let prepared = driver.prepare(sql)?;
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
