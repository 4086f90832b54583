//! Ready-made steps.

use batch_macros::step;
use serde::{Deserialize, Serialize};

use crate::database::driver::TableName;
use crate::database::{Database, Transaction};
use crate::item::Context;
use crate::record::{Row, Rows, Value};
use crate::{Error, Result};

/// Runs SQL statements, separated by semicolons, exactly once: they commit with the step's result.
///
/// For a statement with parameters, write a step that takes the `&Transaction`.
///
/// ```
/// use batch_core::prelude::*;
///
/// #[job]
/// fn prepare() -> JobResult {
///     execute_sql("CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY)")?;
///     Ok(())
/// }
/// ```
#[step]
pub fn execute_sql(sql: &str, transaction: &Transaction) -> Result<()> {
    transaction.execute_batch(sql)
}

/// Divides a table of the job's database into at most `count` ranges of an integer column, for `partition`.
///
/// The ranges are the step's result, so a restart uses the same ones. See [`KeyRange::split`].
///
/// ```
/// use batch_core::prelude::*;
///
/// #[step]
/// fn settle(range: &KeyRange) -> impl ChunkStep {
///     read(Query::<i64>::new("SELECT id FROM orders WHERE id BETWEEN :first AND :last", ["id"]).bind(range))
///         .write(SqlWriter::new("UPDATE orders SET settled = TRUE WHERE id = $1"))
/// }
///
/// #[job]
/// fn settle_all() -> JobResult {
///     let ranges = key_ranges("orders", "id", 4)?;
///     partition(ranges, |range| settle(range))?;
///     Ok(())
/// }
/// ```
#[step]
pub fn key_ranges(
    table: &str,
    column: &str,
    count: u32,
    context: &Context<'_>,
) -> Result<Vec<KeyRange>> {
    KeyRange::split(context.database(), table, column, count)
}

/// The keys from `first` to `last`, both included. Bound to a query, it fills `:first` and `:last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyRange {
    /// The lowest key.
    pub first: i64,
    /// The highest key.
    pub last: i64,
}

impl KeyRange {
    /// At most `count` ranges with about as many rows each, which cover the column from its lowest
    /// value to its highest without a gap. An empty table has none. A NULL in the column is an error.
    pub fn split(database: &Database, table: &str, column: &str, count: u32) -> Result<Vec<Self>> {
        let ranges = split(database, &TableName::new(table), column, count);
        ranges.map_err(|error| {
            error.without_record().context(format_args!("dividing `{table}` by `{column}`"))
        })
    }
}

fn split(
    database: &Database,
    table: &TableName,
    column: &str,
    count: u32,
) -> Result<Vec<KeyRange>> {
    if count == 0 {
        return Err(Error::new("the number of ranges is 0. Give 1 or more"));
    }
    let connection = database.connect_read_only()?;
    let key = format!("t.{}", database.rules().quote(column));
    let table = table.quoted(database.rules());
    let rows: u64 = connection.query_one(&format!("SELECT count(*) FROM {table}"), ())?;
    // NULL comes first in one of the two orders, on any database.
    let bound = |order: &str| {
        let sql = format!("SELECT {key} FROM {table} t ORDER BY {key} {order} LIMIT 1");
        let mut found = Rows::with_budget(usize::MAX);
        connection.fetch(&sql, &Row::default(), &mut found)?;
        match (!found.is_empty()).then(|| found.get(0, 0)) {
            None => Ok(None),
            Some(Value::Integer(number)) => Ok(Some(number)),
            Some(Value::Null) => {
                Err(Error::new("some rows have NULL there, and would be in no range"))
            }
            Some(_) => Err(Error::new("it is not an integer column")),
        }
    };
    let (Some(mut first), Some(highest)) = (bound("ASC")?, bound("DESC")?) else {
        return Ok(Vec::new());
    };
    let nth_from =
        format!("SELECT {key} FROM {table} t WHERE {key} >= $1 ORDER BY {key} LIMIT 1 OFFSET $2");
    let mut ranges = Vec::new();
    for index in 1..u64::from(count).min(rows) {
        let size = rows / u64::from(count) + u64::from(index <= rows % u64::from(count));
        let end = connection.query_optional::<i64>(&nth_from, (first, size - 1))?;
        let Some(last) = end.filter(|last| *last < highest) else { break };
        ranges.push(KeyRange { first, last });
        first = last + 1;
    }
    ranges.push(KeyRange { first, last: highest });
    Ok(ranges)
}
