//! Finds the unlogged and foreign tables that a transaction has used, by the locks that it holds.
//! That also shows what it reached through a view, a trigger or a partitioned table.

use postgres::{Client, Error};

use crate::database::FragileTable;

/// Whether the database has any. Most have none, which spares every commit the look at the locks.
pub(super) fn any_exist(client: &mut Client) -> Result<bool, Error> {
    let sql = "SELECT FROM pg_class WHERE (relkind = 'f' OR relkind = 'r' AND relpersistence = 'u')
               AND relname <> '_batch_canary' LIMIT 1";
    Ok(client.execute_typed(sql, &[])? > 0)
}

/// `CREATE TABLE AS` takes only the strongest lock. So does a statement that leaves the table empty,
/// with nothing to lose.
pub(super) fn written(client: &mut Client) -> Result<Vec<FragileTable>, Error> {
    let sql = "SELECT DISTINCT c.oid::bigint, c.oid::regclass::text, relkind = 'f'
               FROM pg_locks JOIN pg_class c ON c.oid = relation
               WHERE pid = pg_backend_pid() AND relname <> '_batch_canary' AND CASE
                   WHEN relkind = 'f' THEN mode = 'RowExclusiveLock'
                   WHEN relkind = 'r' AND relpersistence = 'u' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
                   THEN pg_relation_size(c.oid) > 0 END";
    let table = |row: &postgres::Row| {
        let (id, name, is_foreign) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
        Ok(if is_foreign {
            FragileTable::Foreign { name }
        } else {
            FragileTable::Unlogged { id, name }
        })
    };
    client.query_typed(sql, &[])?.iter().map(table).collect()
}

pub(super) fn read(client: &mut Client) -> Result<Vec<String>, Error> {
    let sql =
        "SELECT DISTINCT c.oid::regclass::text FROM pg_locks JOIN pg_class c ON c.oid = relation
               WHERE pid = pg_backend_pid() AND relkind = 'r' AND relpersistence = 'u'";
    client.query_typed(sql, &[])?.iter().map(|row| row.try_get(0)).collect()
}

pub(super) fn is_emptied(client: &mut Client, name: &str) -> Result<bool, Error> {
    let sql = "SELECT FROM pg_class WHERE oid = to_regclass($1) AND relpersistence = 'u'
               AND pg_relation_size(to_regclass($1)) = 0";
    Ok(client.execute(sql, &[&name])? > 0)
}

/// Whether this is still an unlogged table, with something in it.
pub(super) fn has_unlogged_rows(client: &mut Client, id: i64) -> Result<bool, Error> {
    let sql = "SELECT FROM pg_class WHERE oid = $1::bigint::oid AND relpersistence = 'u' AND pg_relation_size(oid) > 0";
    Ok(client.execute(sql, &[&id])? > 0)
}
