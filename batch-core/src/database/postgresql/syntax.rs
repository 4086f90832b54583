//! PostgreSQL's SQL, and what its catalogue says.

use crate::Result;
use crate::database::driver::{
    FragileTable, Placeholders, SearchPath, Syntax, SyntaxRules, TableDefinition, TableName,
    UnloggedTables,
};
use crate::database::{Connection, Dialect};

/// The [`Syntax`] of PostgreSQL, for a driver that reaches it through another client library.
#[derive(Clone, Copy, Debug)]
pub struct PostgresSyntax;

pub(super) const RULES: SyntaxRules = SyntaxRules {
    dialect: Dialect::Postgres,
    placeholders: Placeholders::Numbered('$'),
    postgres_strings: true,
    nested_comments: true,
    returning: true,
    partial_indexes: true,
    transactional_ddl: true,
    favours_primary_key: true,
    bytes_type: "BYTEA",
    ..SyntaxRules::STANDARD
};

/// The schema in which the search path finds the `_batch_` tables, or else would create them.
/// `to_regclass` can answer from a cache that misses a table made while this session waited for a lock.
const OWN_SCHEMA: &str = "coalesce(
    (SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.relname = '_batch_schema' AND n.nspname = ANY (current_schemas(false))
     ORDER BY array_position(current_schemas(false), n.nspname) LIMIT 1),
    current_schema())";

/// The first column is true if nothing stands between an inserted row and the table's own NOT NULL.
const RELATION: &str = "
    SELECT relkind IN ('r', 'p') AND NOT relhasrules AND NOT EXISTS (
               SELECT FROM pg_trigger WHERE tgtype & 7 = 7 -- before insert, for each row
               AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))
           ), relpersistence = 't'
    FROM pg_class c WHERE oid = to_regclass($1)";

const COLUMNS: &str = "
    SELECT attname AS name, typname AS type_name,
           $2 AND (attnotnull OR typnotnull) AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL AS is_required
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum";

const SELF_REFERENCES: &str = "
    SELECT k.oid::bigint, child.attname, parent.attname
    FROM pg_constraint k, unnest(conkey, confkey) pair (child, parent), pg_attribute child, pg_attribute parent
    WHERE conrelid = to_regclass($1) AND confrelid = conrelid AND NOT condeferred
    AND (child.attrelid, child.attnum, parent.attrelid, parent.attnum) = (conrelid, pair.child, conrelid, pair.parent)
    ORDER BY k.oid";

/// The locks that a transaction holds also show what it reached through a view, a trigger or a
/// partitioned table. `CREATE TABLE AS` takes only the strongest. So does a statement that leaves
/// the table empty, with nothing to lose.
const FRAGILE_TABLES: &str = "
    SELECT DISTINCT c.oid::bigint, c.oid::regclass::text, relkind = 'f'
    FROM pg_locks JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND relname <> '_batch_canary' AND CASE
        WHEN relkind = 'f' THEN mode = 'RowExclusiveLock'
        WHEN relkind = 'r' AND relpersistence = 'u' AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
        THEN pg_relation_size(c.oid) > 0 END";

impl PostgresSyntax {
    /// SQL for the advisory lock of the name in `$1`. Repositories in different schemas share no locks.
    pub fn lock_id() -> String {
        format!("hashtextextended(concat('batch-core/', {OWN_SCHEMA}, '/', $1::text), 0)")
    }
}

impl Syntax for PostgresSyntax {
    fn rules(&self) -> &SyntaxRules {
        &RULES
    }

    fn has_table(&self, name: &str, connection: &Connection) -> Result<bool> {
        // Not `to_regclass`, for the same reason as in `OWN_SCHEMA`.
        let sql = "SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                   WHERE c.relname = $1 AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname = ANY (current_schemas(true)))";
        connection.query_one(sql, name)
    }

    fn describe(
        &self,
        table: &TableName,
        connection: &Connection,
    ) -> Result<Option<TableDefinition>> {
        let table = table.quoted(&RULES);
        let relation: Option<(bool, bool)> = connection.query_optional(RELATION, &table)?;
        let Some((takes_rows_as_given, is_temporary)) = relation else { return Ok(None) };
        let columns = connection.query(COLUMNS, (&table, takes_rows_as_given))?;
        let self_references = connection.query(SELF_REFERENCES, &table)?;
        Ok(Some(TableDefinition { columns, self_references, is_temporary }))
    }

    fn serialize_on(&self, key: &str, connection: &Connection) -> Result<()> {
        connection
            .execute(&format!("SELECT pg_advisory_xact_lock({})", Self::lock_id()), key)
            .map(drop)
    }

    fn fragile_tables_written(&self, connection: &Connection) -> Result<Vec<FragileTable>> {
        let table = |(id, name, is_foreign)| match is_foreign {
            true => FragileTable::Foreign(name),
            false => FragileTable::Unlogged(id, name),
        };
        Ok(connection.query(FRAGILE_TABLES, ())?.into_iter().map(table).collect())
    }

    /// A function, a trigger or another session can make one at any time. No index finds them, so
    /// with thousands of relations it is cheaper to look at the locks.
    fn may_have_fragile_tables(&self) -> Option<&str> {
        Some(
            "pg_relation_size('pg_catalog.pg_class') > 500000 OR EXISTS (SELECT FROM pg_catalog.pg_class
             WHERE (relkind = 'f' OR relkind = 'r' AND relpersistence = 'u') AND relname <> '_batch_canary')",
        )
    }

    fn search_path(&self) -> Option<&dyn SearchPath> {
        Some(self)
    }

    fn unlogged_tables(&self) -> Option<&dyn UnloggedTables> {
        Some(self)
    }
}

impl SearchPath for PostgresSyntax {
    fn current(&self, connection: &Connection) -> Result<String> {
        // The setting rather than the schemas that exist, since a job may create those.
        let sql = r#"SELECT coalesce(string_agg(name, ', ' ORDER BY place), '') FROM (
            SELECT place, CASE trim(entry, ' "') WHEN '$user'
                THEN current_user::text
                ELSE trim(entry, ' "') END AS name
            FROM unnest(string_to_array(current_setting('search_path'), ',')) WITH ORDINALITY AS path (entry, place)
        ) names"#;
        connection.query_one(sql, ())
    }

    fn effective(&self, path: &str, connection: &Connection) -> Result<String> {
        let sql = "SELECT coalesce(string_agg(name, ', ' ORDER BY place), '')
                   FROM unnest(string_to_array($1, ', ')) WITH ORDINALITY AS path (name, place)
                   WHERE name IN (SELECT nspname FROM pg_namespace) OR name NOT IN (SELECT rolname FROM pg_roles)";
        connection.query_one(sql, path)
    }

    fn own_prefix(&self, connection: &Connection) -> Result<String> {
        connection.query_one(&format!("SELECT coalesce(quote_ident({OWN_SCHEMA}) || '.', '')"), ())
    }

    fn create_beside_own_tables(&self, connection: &Connection) -> Result<()> {
        connection.execute_batch(&format!(
            "SELECT set_config('search_path', concat_ws(', ', quote_ident({OWN_SCHEMA}), current_setting('search_path')), true)"
        ))
    }
}

impl UnloggedTables for PostgresSyntax {
    fn used(&self, connection: &Connection) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT c.oid::regclass::text FROM pg_locks JOIN pg_class c ON c.oid = relation
                   WHERE pid = pg_backend_pid() AND relkind = 'r' AND relpersistence = 'u'";
        connection.query(sql, ())
    }

    fn is_emptied(&self, name: &str, connection: &Connection) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM pg_class WHERE oid = to_regclass($1) AND relpersistence = 'u'
                   AND pg_relation_size(to_regclass($1)) = 0)";
        connection.query_one(sql, name)
    }

    fn has_rows(&self, id: i64, connection: &Connection) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM pg_class WHERE oid = $1::bigint::oid AND relpersistence = 'u'
                   AND pg_relation_size(oid) > 0)";
        connection.query_one(sql, id)
    }
}
