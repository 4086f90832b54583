//! All the SQL that differs between databases.

use super::{TableDefinition, TableName};
use crate::Result;
use crate::database::{Connection, Dialect};

/// The SQL of one kind of database. It holds no state, and asks through the connection it is given.
pub trait Syntax: Send + Sync {
    /// The facts that need no code.
    fn rules(&self) -> &SyntaxRules;

    /// Whether there is a table or view of this name.
    fn has_table(&self, name: &str, connection: &Connection) -> Result<bool>;

    /// `None` if there is no such table. Fails for one whose writes cannot be rolled back.
    fn describe(
        &self,
        table: &TableName,
        connection: &Connection,
    ) -> Result<Option<TableDefinition>>;

    /// Waits until no other open transaction has called this with `key`.
    fn serialize_on(&self, key: &str, connection: &Connection) -> Result<()>;

    /// What ends an `INSERT` of `columns` so that, where `keys` are taken, the old row gets the new
    /// one's values in `updated`. That may be none. No `keys` stands for any unique key. A row that
    /// has only some other unique key in common must never be updated.
    fn on_conflict(&self, _columns: &[&str], keys: &[&str], updated: &[&str]) -> String {
        let rules = self.rules();
        let set = |column: &&str| format!("{0} = excluded.{0}", rules.quote(column));
        let updates = Vec::from_iter(updated.iter().map(set)).join(", ");
        match (keys, updated) {
            ([], _) => "ON CONFLICT DO NOTHING".into(),
            (_, []) => format!("ON CONFLICT ({}) DO NOTHING", rules.quote_all(keys)),
            _ => format!("ON CONFLICT ({}) DO UPDATE SET {updates}", rules.quote_all(keys)),
        }
    }

    /// Compares a key with values, by `>` or `<=`, such that an index serves. A value may be used twice.
    fn compare_key(&self, columns: &[String], operator: &str, values: &[String]) -> String {
        format!("({}) {operator} ({})", columns.join(", "), values.join(", "))
    }

    /// Runs a `CREATE TABLE`, `CREATE INDEX` or `ALTER TABLE … ADD COLUMN` for the `_batch_` tables.
    /// Where DDL commits, a crash or a rival repeats it: it must then succeed, and change nothing.
    fn migrate(&self, statement: &str, connection: &Connection) -> Result<()> {
        connection.execute_batch(statement)
    }

    /// The tables that the open transaction has changed, and that its commit does not make safe.
    fn fragile_tables_written(&self, _: &Connection) -> Result<Vec<FragileTable>> {
        Ok(Vec::new())
    }

    /// A cheap SQL condition that is false only if there can be no such table. It is tested with each
    /// checkpoint, and until it is true the tables are not asked for. Without one they always are.
    fn may_have_fragile_tables(&self) -> Option<&str> {
        None
    }

    /// Present if a session chooses where a name without a schema leads.
    fn search_path(&self) -> Option<&dyn SearchPath> {
        None
    }

    /// Present if `CREATE UNLOGGED TABLE` makes a table that a crash empties.
    fn unlogged_tables(&self) -> Option<&dyn UnloggedTables> {
        None
    }
}

/// The facts about a database's SQL. Write them with `..SyntaxRules::STANDARD`, as fields will be added.
#[derive(Clone, Copy, Debug)]
pub struct SyntaxRules {
    /// What users are told.
    pub dialect: Dialect,
    /// What `:name` and `$1` are rewritten as.
    pub placeholders: Placeholders,
    /// The sign around a name.
    pub quote: char,
    /// Column names match in any case, even when they are quoted.
    pub ignores_case: bool,
    /// Backticks quote a name.
    pub backtick_names: bool,
    /// Square brackets quote a name.
    pub bracket_names: bool,
    /// A backslash escapes in every string.
    pub backslash_escapes: bool,
    /// A backslash escapes in `E'…'`, and `$tag$` quotes a string.
    pub postgres_strings: bool,
    /// `/* */` comments nest.
    pub nested_comments: bool,
    /// `#` begins a comment.
    pub hash_comments: bool,
    /// An `UPDATE` can have `RETURNING`.
    pub returning: bool,
    /// An index can have `WHERE`.
    pub partial_indexes: bool,
    /// DDL leaves the transaction open. If not, see [`Syntax::migrate`].
    pub transactional_ddl: bool,
    /// `WHERE a = ? ORDER BY id` may walk the primary key and pass over an index on `(a, id)`.
    pub favours_primary_key: bool,
    /// In the `_batch_` tables, the type of a primary key that numbers its rows, and never reuses a number.
    pub serial_type: &'static str,
    /// The type of bytes of any length.
    pub bytes_type: &'static str,
    /// The type of text of any length.
    pub text_type: &'static str,
    /// The type of up to 64 ASCII characters in an index.
    pub id_type: &'static str,
    /// The type of a user's names, compared exactly. An index has at most two, and two of `id_type`.
    pub key_type: &'static str,
}

impl SyntaxRules {
    /// Standard SQL, with nothing that a database may lack.
    pub const STANDARD: Self = Self {
        dialect: Dialect::UNNAMED,
        placeholders: Placeholders::Positional,
        quote: '"',
        ignores_case: false,
        backtick_names: false,
        bracket_names: false,
        backslash_escapes: false,
        postgres_strings: false,
        nested_comments: false,
        hash_comments: false,
        returning: false,
        partial_indexes: false,
        transactional_ddl: false,
        favours_primary_key: false,
        serial_type: "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY",
        bytes_type: "BLOB",
        text_type: "TEXT",
        id_type: "TEXT",
        key_type: "TEXT",
    };

    /// A table's or column's name, as SQL that can mean nothing else.
    pub fn quote(&self, name: &str) -> String {
        let sign = self.quote;
        format!("{sign}{}{sign}", name.replace(sign, &format!("{sign}{sign}")))
    }

    /// The same of several, with commas between.
    pub fn quote_all(&self, names: &[&str]) -> String {
        Vec::from_iter(names.iter().map(|name| self.quote(name))).join(", ")
    }

    /// The index of the name that means `wanted`.
    pub(crate) fn find(&self, names: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
        let mut names = names.iter().map(AsRef::as_ref);
        names.position(|name| {
            name == wanted || self.ignores_case && name.eq_ignore_ascii_case(wanted)
        })
    }
}

/// How a database writes a placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placeholders {
    /// This sign and a number from 1, as in `$2`.
    Numbered(char),
    /// `?`, each with a value of its own.
    Positional,
}

/// A table that a commit does not make safe, by its name or path.
#[derive(Debug)]
#[non_exhaustive]
pub enum FragileTable {
    /// A crash empties it. The number stays the same through a rename.
    Unlogged(i64, String),
    /// It commits before the checkpoint.
    Foreign(String),
    /// Any table of an attached file, which commits after the checkpoint.
    Attached(String),
}

/// The schemas in which a name is looked for.
pub trait SearchPath {
    /// The connection's, as text.
    fn current(&self, connection: &Connection) -> Result<String>;
    /// Such a path, without the roles in it that have no schema of their own by now.
    fn effective(&self, path: &str, connection: &Connection) -> Result<String>;
    /// What to put before the name of a `_batch_` table, so that a change of path cannot hide it.
    fn own_prefix(&self, connection: &Connection) -> Result<String>;
    /// Has the open transaction create its tables beside the `_batch_` tables that there are.
    fn create_beside_own_tables(&self, connection: &Connection) -> Result<()>;
}

/// Tables that a crash of their server empties.
pub trait UnloggedTables {
    /// The names of those that the open transaction has used.
    fn used(&self, connection: &Connection) -> Result<Vec<String>>;
    /// Whether the table of this name is unlogged and empty.
    fn is_emptied(&self, name: &str, connection: &Connection) -> Result<bool>;
    /// Whether the table of this number is still unlogged, and not empty.
    fn has_rows(&self, id: i64, connection: &Connection) -> Result<bool>;
}
