//! Unique keys that a PostgreSQL sequence fills. Such a key is taken through no fault of the row,
//! as after a load with explicit ids.

use serde::Deserialize;

use super::connection::PostgresConnection;
use super::syntax::RULES;
use crate::database::Connection;
use crate::{Error, Result};

/// The keys of a table that its items leave to a sequence.
pub(super) struct SequenceKeys {
    table: String,
    keys: Vec<Key>,
}

#[derive(Deserialize)]
struct Key {
    /// Its index, and those of the table's partitions.
    indexes: Vec<String>,
    column: String,
    sequence: String,
    increment: i64,
    /// The key is the sequence's plain number, which no session holds back, and the role may read both.
    can_look_ahead: bool,
}

/// A default depends on its sequence, whereas the sequence of an identity depends on its column.
const KEYS: &str = "
    SELECT ARRAY(SELECT relname::text FROM pg_class
                 WHERE oid = ANY (indexrelid || ARRAY(SELECT relid::oid FROM pg_partition_tree(indexrelid)))) AS indexes,
           attname AS column, seqrelid::regclass::text AS sequence, seqincrement AS increment,
           (d.oid IS NULL OR pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)', seqrelid::regclass))
           AND indnkeyatts = 1 AND seqcache = 1 AND NOT row_security_active(attrelid)
           AND atttypid = ANY ('{int2, int4, int8, numeric}'::regtype[])
           AND has_column_privilege(attrelid, attnum, 'SELECT') AND has_sequence_privilege(seqrelid, 'SELECT')
           AND has_schema_privilege(s.relnamespace, 'USAGE') AS can_look_ahead
    FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
    LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
    JOIN pg_sequence ON seqrelid = ANY (ARRAY(
        SELECT refobjid FROM pg_depend
        WHERE (classid, objid, refclassid) = ('pg_attrdef'::regclass, d.oid, 'pg_class'::regclass)
        UNION SELECT objid FROM pg_depend
        WHERE (refclassid, refobjid, refobjsubid, deptype) = ('pg_class'::regclass, attrelid, attnum, 'i')))
    JOIN pg_class s ON s.oid = seqrelid
    WHERE indrelid = to_regclass($1) AND indisunique";

/// An index that can refuse a row.
#[derive(Deserialize)]
struct Index {
    name: String,
    /// Its columns, if `ON CONFLICT` can name it by them.
    columns: Option<String>,
}

const INDEXES: &str = "
    SELECT relname AS name,
           (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
            WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
            HAVING bool_and(has_column_privilege(attrelid, attnum, 'SELECT'))
            AND indrelid = to_regclass($1) AND indisunique AND indexprs IS NULL AND indpred IS NULL) AS columns
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    WHERE (indisunique OR indisexclusion) AND (indrelid = to_regclass($1)
        OR NOT relispartition AND indrelid IN (SELECT relid FROM pg_partition_tree(to_regclass($1))))";

impl SequenceKeys {
    pub fn of(table: &str, given: &[String], connection: &Connection) -> Result<Self> {
        let mut keys: Vec<Key> = connection.query(KEYS, table)?;
        keys.retain(|key| !given.contains(&key.column));
        Ok(Self { table: table.to_owned(), keys })
    }

    /// The clause that ignores duplicates, where `check_ahead` cannot see to one of these keys. It
    /// leaves them out, so that a taken one is an error.
    pub fn narrow_on_conflict(&self, connection: &Connection) -> Result<Option<String>> {
        // A number that is free in its column is free in every key that has the column.
        let is_seen =
            |key: &Key| self.keys.iter().any(|it| it.column == key.column && it.can_look_ahead);
        let Some(unseen) = self.keys.iter().find(|key| !is_seen(key)) else {
            return Ok(None);
        };
        let mut others: Vec<Index> = connection.query(INDEXES, &self.table)?;
        others.retain(|index| !self.keys.iter().any(|key| key.indexes.contains(&index.name)));
        match &others[..] {
            [] => Ok(Some(String::new())),
            [Index { columns: Some(columns), .. }] => {
                Ok(Some(format!("ON CONFLICT ({columns}) DO NOTHING")))
            }
            _ => Err(Error::new(format!(
                "`ignore_duplicates` cannot tell a duplicate in {table} from a new row that gets a taken \
                 key from the sequence {sequence}. If the role lacks them, grant it SELECT on the table \
                 and on the sequence. Otherwise use a `SqlWriter` with `ON CONFLICT (…) DO NOTHING`",
                table = self.table,
                sequence = unseen.sequence
            ))),
        }
    }

    /// Fails if it was one of these keys that refused a row.
    pub fn check(&self, constraint: Option<&str>, error: &Error) -> Result<()> {
        let broken =
            self.keys.iter().find(|key| key.indexes.iter().any(|it| constraint == Some(it)));
        broken.map_or(Ok(()), |key| Err(key.is_behind(error)))
    }

    /// Fails if one of the next `rows` would get a key that is taken. `ON CONFLICT DO NOTHING` would
    /// drop it without a word, and afterwards the sequence may have caught up.
    pub fn check_ahead(&self, rows: usize, driver: &PostgresConnection) -> Result<()> {
        for key in self.keys.iter().filter(|key| key.can_look_ahead) {
            let Key { sequence, increment, .. } = key;
            let (table, column) = (&self.table, RULES.quote(&key.column));
            let prepared = driver.prepare(&format!(
                "SELECT FROM {table} WHERE {column} = ANY (ARRAY(
                     SELECT last_value + (is_called::int + n) * {increment}
                     FROM {sequence}, generate_series(0, $1::bigint - 1) n)) LIMIT 1"
            ))?;
            if driver.call(|client| client.execute(&*prepared, &[&(rows as i64)]))? > 0 {
                return Err(
                    key.is_behind(format!("a new row of {table} would get a key that is taken"))
                );
            }
        }
        Ok(())
    }
}

impl Key {
    fn is_behind(&self, problem: impl std::fmt::Display) -> Error {
        Error::new(problem).advise(format_args!(
            "The sequence of the column `{}` is behind the table: move it on with `setval`",
            self.column
        ))
    }
}
