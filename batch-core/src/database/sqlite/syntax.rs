//! SQLite's SQL, and what its catalogue says.

use super::attached;
use super::connection::SqliteConnection;
use crate::Result;
use crate::database::driver::{
    FragileTable, Placeholders, Syntax, SyntaxRules, TableDefinition, TableName,
};
use crate::database::{Connection, Dialect};

pub(super) struct SqliteSyntax;

pub(super) const RULES: SyntaxRules = SyntaxRules {
    dialect: Dialect::Sqlite,
    placeholders: Placeholders::Numbered('?'),
    ignores_case: true,
    backtick_names: true,
    bracket_names: true,
    returning: true,
    partial_indexes: true,
    transactional_ddl: true,
    serial_type: "INTEGER PRIMARY KEY AUTOINCREMENT",
    ..SyntaxRules::STANDARD
};

/// A row id, which needs no value, is a key with no index.
const COLUMNS: &str = r#"
    SELECT name, type AS type_name, NOT $3 AND "notnull" AND dflt_value IS NULL
           AND (pk = 0 OR EXISTS (SELECT 1 FROM pragma_index_list($1, $2) WHERE origin = 'pk')) AS is_required
    FROM pragma_table_info($1, $2)"#;

const IS_TEMPORARY: &str = "
    SELECT count(*) > 0 FROM sqlite_temp_schema
    WHERE type = 'table' AND name = $1 COLLATE NOCASE AND lower(coalesce($2, 'temp')) = 'temp'";

/// Each column of a foreign key: the key's id, the column and its counterpart, and the parent table.
pub(super) const FOREIGN_KEYS: &str = r#"
    SELECT id, "from", coalesce("to", (SELECT name FROM pragma_table_info("table", $2) WHERE pk = seq + 1), ''), "table"
    FROM pragma_foreign_key_list($1, $2) ORDER BY id, seq"#;

pub(super) type KeyColumn = (i64, String, String, String);

impl Syntax for SqliteSyntax {
    fn rules(&self) -> &SyntaxRules {
        &RULES
    }

    fn has_table(&self, name: &str, connection: &Connection) -> Result<bool> {
        let sql = "SELECT count(*) > 0 FROM sqlite_schema WHERE type IN ('table', 'view') AND name = $1 COLLATE NOCASE";
        connection.query_one(sql, name)
    }

    fn describe(
        &self,
        name: &TableName,
        connection: &Connection,
    ) -> Result<Option<TableDefinition>> {
        let TableName { schema, table } = name;
        let sql = "SELECT count(*) FROM pragma_table_info($1, $2)";
        if connection.query_one::<u32>(sql, (table, schema))? == 0 {
            return Ok(None);
        }
        // A trigger that ends in `RAISE(IGNORE)` may put the row elsewhere.
        let source = source(name, connection)?;
        let may_divert = source.contains("RAISE") && source.contains("IGNORE");
        let keys: Vec<KeyColumn> = connection.query(FOREIGN_KEYS, (table, schema))?;
        let own_keys = keys.into_iter().filter(|(.., parent)| parent.eq_ignore_ascii_case(table));
        Ok(Some(TableDefinition {
            columns: connection.query(COLUMNS, (table, schema, may_divert))?,
            self_references: own_keys.map(|(id, from, to, _)| (id, from, to)).collect(),
            is_temporary: connection.query_one(IS_TEMPORARY, (table, schema))?,
        }))
    }

    /// One transaction writes at a time.
    fn serialize_on(&self, _: &str, _: &Connection) -> Result<()> {
        Ok(())
    }

    fn compare_key(&self, columns: &[String], operator: &str, values: &[String]) -> String {
        let comparison = format!("({}) {operator} ({})", columns.join(", "), values.join(", "));
        // Without the hint SQLite may seek to a lower bound in the query itself, and scan on from there for every page.
        if operator == ">" { format!("likelihood({comparison}, 0.001)") } else { comparison }
    }

    fn fragile_tables_written(&self, connection: &Connection) -> Result<Vec<FragileTable>> {
        let paths = connection.raw::<SqliteConnection>()?.call(attached::written)?;
        Ok(paths.into_iter().map(FragileTable::Attached).collect())
    }
}

/// The statements that made the table and then its triggers, in capitals. A name that happens to hold
/// one of the words looked for only chooses a slower way to write.
pub(super) fn source(name: &TableName, connection: &Connection) -> Result<String> {
    let schema = RULES.quote(name.schema.as_deref().unwrap_or("main"));
    let sql = format!(
        "SELECT upper(sql) FROM (SELECT * FROM {schema}.sqlite_schema UNION ALL SELECT * FROM sqlite_temp_schema)
         WHERE tbl_name = $1 COLLATE NOCASE AND type <> 'index' ORDER BY type"
    );
    Ok(connection.query::<String>(&sql, &name.table)?.join(";"))
}
