//! A database driver on the public API alone, with only the required methods and no bulk path.
//!
//! SQLite keeps the rows. But it speaks like MySQL, and refuses what MySQL would not understand.

use std::fmt;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use batch_core::database::driver::{
    Access, Cancellation, Driver, HeldLock, RawConnection, Statement, Syntax, SyntaxRules,
    TableDefinition, TableName,
};
use batch_core::database::rusqlite::types::{Null, ValueRef};
use batch_core::database::rusqlite::{self, ErrorCode};
use batch_core::database::{Connection, Dialect};
use batch_core::record::{Rows, Value};
use batch_core::{Error, ErrorKind, Plugin, RecordError, Result};

/// Serves `other://PATH`.
pub fn plugin() -> Plugin {
    Plugin::new().database("other", |url| {
        if url.contains('?') {
            return Err(Error::with_kind(ErrorKind::Usage, format!("{url} has options")));
        }
        Ok(OtherSql { path: url.trim_start_matches("other://").into(), flaw: None })
    })
}

pub struct OtherSql {
    pub path: PathBuf,
    pub flaw: Option<Flaw>,
}

/// A broken promise, for the kit to find.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    IgnoresSavepoints,
    CommitsWhenDropped,
    SharesLocks,
    DropsBadRows,
    NeverUpdates,
    UpdatesOnAnyKey,
    IgnoresCase,
    MigratesOnce,
    RepeatsSerials,
}

const RULES: SyntaxRules = SyntaxRules {
    dialect: Dialect::Other("other"),
    quote: '`',
    backtick_names: true,
    serial_type: "INTEGER PRIMARY KEY AUTOINCREMENT",
    id_type: "VARCHAR(64)",
    key_type: "VARCHAR(300)",
    ..SyntaxRules::STANDARD
};

impl Syntax for OtherSql {
    fn rules(&self) -> &SyntaxRules {
        const CASELESS: SyntaxRules = SyntaxRules { key_type: "TEXT COLLATE NOCASE", ..RULES };
        if self.flaw == Some(Flaw::IgnoresCase) { &CASELESS } else { &RULES }
    }

    fn has_table(&self, name: &str, connection: &Connection) -> Result<bool> {
        connection.query_one("SELECT count(*) > 0 FROM sqlite_schema WHERE name = $1", name)
    }

    fn describe(
        &self,
        name: &TableName,
        connection: &Connection,
    ) -> Result<Option<TableDefinition>> {
        let sql = "SELECT name, type AS type_name, `notnull` AND dflt_value IS NULL AS is_required
                   FROM pragma_table_info($1)";
        let columns = connection.query(sql, &name.table)?;
        Ok((!columns.is_empty()).then(|| TableDefinition { columns, ..Default::default() }))
    }

    /// One transaction writes at a time.
    fn serialize_on(&self, _: &str, _: &Connection) -> Result<()> {
        Ok(())
    }

    fn on_conflict(&self, columns: &[&str], keys: &[&str], updated: &[&str]) -> String {
        if updated.is_empty() || updated.contains(&"order") && self.flaw == Some(Flaw::NeverUpdates)
        {
            return format!("ON DUPLICATE KEY UPDATE {0} = {0}", RULES.quote(columns[0]));
        }
        let set = |column: &&str| format!("{0} = fresh.{0}", RULES.quote(column));
        let mut updates = Vec::from_iter(updated.iter().map(set));
        if self.flaw != Some(Flaw::UpdatesOnAnyKey) {
            // The clause takes any unique key. For another than these, a NULL has the row refused.
            let same = Vec::from_iter(keys.iter().map(set)).join(" AND ");
            updates.push(format!("{0} = CASE WHEN {same} THEN {0} END", RULES.quote(keys[0])));
        }
        format!("AS fresh ON DUPLICATE KEY UPDATE {}", updates.join(", "))
    }

    fn migrate(&self, statement: &str, connection: &Connection) -> Result<()> {
        assert!(connection.raw::<Session>()?.has_ended(), "DDL would commit the open transaction");
        assert!(!statement.contains(" WHERE "), "there are no partial indexes");
        let is_done =
            |text: &str| text.contains("already exists") || text.contains("duplicate column");
        match connection.execute_batch(statement) {
            Err(error) if is_done(error.message()) && self.flaw != Some(Flaw::MigratesOnce) => {
                Ok(())
            }
            outcome => outcome,
        }
    }
}

impl Driver for OtherSql {
    fn syntax(&self) -> &dyn Syntax {
        self
    }

    fn connect(&self, access: Access, _: &Cancellation) -> Result<Box<dyn RawConnection>> {
        let native = rusqlite::Connection::open(&self.path).map_err(explain)?;
        let session = Session { native, flaw: self.flaw };
        session.execute_batch("PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL")?;
        if access == Access::Read {
            session.execute_batch("PRAGMA query_only = ON")?;
        }
        Ok(Box::new(session))
    }

    fn try_lock(&self, key: &str, _: &Cancellation) -> Result<Option<Box<dyn HeldLock>>> {
        let (_turn, file) = (self.turn()?, self.lock_file(key)?);
        if file.try_lock().is_err() && self.flaw != Some(Flaw::SharesLocks) {
            return Ok(None);
        }
        file.set_len(0)?;
        Ok(Some(Box::new(Lock(file))))
    }

    fn is_locked(&self, key: &str, _: &Connection) -> Result<bool> {
        let (_turn, lock) = (self.turn()?, Lock(self.lock_file(key)?));
        Ok(lock.0.try_lock().is_err())
    }

    fn request_stop(&self, key: &str) -> Result<()> {
        Ok(self.lock_file(key)?.set_len(1)?)
    }
}

impl OtherSql {
    fn lock_file(&self, key: &str) -> Result<File> {
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(key);
        let path = self.path.with_extension(format!("{digest:x}"));
        Ok(File::options().create(true).append(true).open(path)?)
    }

    /// Keeps a taker from meeting one who only looks.
    fn turn(&self) -> Result<Lock> {
        let file = self.lock_file("")?;
        file.lock()?;
        Ok(Lock(file))
    }
}

impl fmt::Display for OtherSql {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "other://{}", self.path.display())
    }
}

/// A file that is not empty is a request to stop.
struct Lock(File);

impl HeldLock for Lock {
    fn poll(&mut self) -> Result<bool> {
        Ok(self.0.metadata()?.len() > 0)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A child process that is being started may share the descriptor.
        _ = self.0.unlock();
    }
}

struct Session {
    native: rusqlite::Connection,
    flaw: Option<Flaw>,
}

impl Session {
    fn for_sqlite(&self, sql: &str) -> Result<String> {
        let words = Vec::from_iter(RULES.words(sql));
        let foreign = words.windows(2).find(|pair| match pair {
            [_, "CONFLICT" | "RETURNING" | "excluded"] | ["AS", "BIGINT"] => true,
            [before, "read" | "call"] => *before != ".",
            [before, word] => {
                word.starts_with(['"', '$']) || *before == "?" && word.parse::<u16>().is_ok()
            }
            _ => false,
        });
        if let Some(pair) = foreign {
            return Err(Error::new(format!("syntax error near {pair:?} in {sql}")));
        }
        let sql = sql.replace("AS fresh ", "").replace("fresh.", "excluded.");
        let sql = sql.replace("ON DUPLICATE KEY UPDATE", "ON CONFLICT DO UPDATE SET");
        Ok(match self.flaw {
            Some(Flaw::IgnoresSavepoints) if sql.starts_with("ROLLBACK TO") => String::new(),
            Some(Flaw::DropsBadRows) => sql.replace("INSERT INTO `", "INSERT OR IGNORE INTO `"),
            Some(Flaw::RepeatsSerials) if sql.starts_with("CREATE TABLE kit_keys") => {
                sql.replace(RULES.serial_type, "BIGINT PRIMARY KEY DEFAULT 1")
            }
            _ => sql,
        })
    }

    fn bound(&self, given: Statement<'_>) -> Result<rusqlite::Statement<'_>> {
        let mut statement = self.native.prepare(&self.for_sqlite(given.sql())?).map_err(explain)?;
        for (number, value) in (1..).zip(given.values(statement.parameter_count())?) {
            match value? {
                Value::Null => statement.raw_bind_parameter(number, Null),
                Value::Bool(value) => statement.raw_bind_parameter(number, value),
                Value::Integer(value) => statement.raw_bind_parameter(number, value),
                Value::Real(value) => statement.raw_bind_parameter(number, value),
                Value::Bytes(bytes) => statement.raw_bind_parameter(number, bytes),
                text => statement.raw_bind_parameter(number, text.to_string()),
            }
            .map_err(explain)?;
        }
        Ok(statement)
    }
}

impl RawConnection for Session {
    fn execute(&self, statement: Statement<'_>) -> Result<u64> {
        Ok(self.bound(statement)?.raw_execute().map_err(explain)? as u64)
    }

    fn execute_batch(&self, sql: &str) -> Result<()> {
        self.native.execute_batch(&self.for_sqlite(sql)?).map_err(explain)
    }

    fn query(&self, statement: Statement<'_>, rows: &mut Rows) -> Result<()> {
        let mut statement = self.bound(statement)?;
        *rows.columns_mut() = statement.column_names().map(String::from).collect();
        let mut cursor = statement.raw_query();
        while !rows.is_full()
            && let Some(row) = cursor.next().map_err(explain)?
        {
            for column in 0..rows.columns().len() {
                rows.values_mut().push(match row.get_ref(column).map_err(explain)? {
                    ValueRef::Null => Value::Null,
                    ValueRef::Integer(number) => Value::Integer(number),
                    ValueRef::Real(number) => Value::Real(number),
                    ValueRef::Text(text) => Value::Text(str::from_utf8(text).map_err(Error::wrap)?),
                    ValueRef::Blob(bytes) => Value::Bytes(bytes),
                });
            }
        }
        Ok(())
    }

    fn begin(&self, access: Access) -> Result<()> {
        self.execute_batch(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })
    }

    fn has_ended(&self) -> bool {
        self.native.is_autocommit()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.flaw == Some(Flaw::CommitsWhenDropped) {
            _ = self.commit();
        }
    }
}

fn explain(error: rusqlite::Error) -> Error {
    let text = error.to_string();
    match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) if text.contains("UNIQUE") => {
            RecordError::Duplicate(text).into()
        }
        Some(ErrorCode::ConstraintViolation) => RecordError::Refused(text).into(),
        Some(ErrorCode::DatabaseBusy) => Error::transient(error),
        _ => Error::wrap(error),
    }
}
