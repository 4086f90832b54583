//! One connection to a PostgreSQL server.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, Statement};

use super::session::{Call, Session};
use super::write::{Parameter, check_fit};
use super::{OWN_SCHEMA, explain, fragile, holders, lock, read};
use crate::database::driver::{Access, Driver};
use crate::database::sql_text::{self, Cache, Translation};
use crate::database::{Dialect, FragileTable, Interrupt};
use crate::record::{Row, Rows};
use crate::{Error, ErrorKind, Result};

pub(crate) struct PostgresDriver {
    session: Session,
    access: Access,
    own_prefix: OnceCell<String>,
    statements: Cache<Prepared>,
    /// How long a transaction may be idle before the server takes its client for frozen.
    longest_idle: Cell<&'static str>,
    ended: Cell<bool>,
    held: RefCell<Option<String>>,
    /// Asked again after any statement that may have made one.
    has_fragile_tables: Cell<Option<bool>>,
}

pub(crate) struct Prepared {
    translation: Translation,
    pub statement: Statement,
}

impl Prepared {
    fn arguments<'a>(&'a self, parameters: &'a Row) -> Result<Vec<Parameter<'a>>> {
        let values = parameters.arranged(&self.translation, self.statement.params().len())?;
        let check = |(index, (value, of)): (usize, (Result<_>, _))| {
            let value = value?;
            check_fit(value, of, || self.translation.placeholder(index))?;
            Ok(Parameter(value))
        };
        values.zip(self.statement.params()).enumerate().map(check).collect()
    }
}

impl PostgresDriver {
    pub(super) fn new(session: Session, access: Access) -> Self {
        Self {
            session,
            access,
            own_prefix: OnceCell::new(),
            statements: Cache::new(),
            longest_idle: "1min".into(),
            ended: false.into(),
            held: None.into(),
            has_fragile_tables: None.into(),
        }
    }

    pub fn call<T>(
        &self,
        work: impl FnOnce(&mut Client) -> Result<T, postgres::Error>,
    ) -> Result<T> {
        self.with_client(|client| work(client).map_err(|error| self.explain(error)))
    }

    /// The client, for a call that a stop cancels.
    pub fn client(&self) -> Result<Call<'_>> {
        self.session.call(Duration::MAX)
    }

    /// Makes a stop of the error, if that is what caused it.
    pub fn blame_stop(&self, error: Error) -> Error {
        self.session.blame_stop(error)
    }

    fn explain(&self, error: postgres::Error) -> Error {
        let is_write = error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION);
        match self.access {
            // No failover will let this connection write.
            Access::Read if is_write => explain(error).into_kind(ErrorKind::Failed),
            _ => explain(error),
        }
    }

    fn with_client<T>(&self, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let mut client = self.client()?;
        // The failure may come from a statement that was prepared before its table changed.
        work(&mut client).map_err(|error| self.blame_stop(error)).inspect_err(|error| {
            if error.record().is_none() {
                self.statements.clear();
            }
        })
    }

    fn limit_idle_time(&self) -> String {
        format!("SET LOCAL idle_in_transaction_session_timeout = '{}'", self.longest_idle.get())
    }

    pub fn prepare(&self, sql: &str) -> Result<Arc<Prepared>> {
        self.statements.get(sql, || {
            let translation = sql_text::translate(sql, Dialect::Postgres)?;
            // A bad literal in the statement has the code of bad data, but is no record's fault.
            let statement = self.call(|client| client.prepare(&translation.sql));
            let statement = statement.map_err(Error::without_record)?;
            Ok(Prepared { translation, statement })
        })
    }
}

impl Driver for PostgresDriver {
    fn execute(&self, sql: &str, parameters: &Row) -> Result<u64> {
        let prepared = self.prepare(sql)?;
        let arguments = prepared.arguments(parameters)?;
        let arguments: Vec<_> = arguments.iter().map(|argument| argument as _).collect();
        // Statements prepared before a change of schema may no longer fit it.
        if sql_text::starts_with(sql, Dialect::Postgres, &["ALTER", "CREATE", "DROP"]) {
            self.statements.clear();
            self.has_fragile_tables.set(None);
        }
        self.call(|client| client.execute(&prepared.statement, &arguments))
    }

    fn execute_batch(&self, sql: &str) -> Result<()> {
        self.statements.clear();
        self.call(|client| client.batch_execute(sql))
    }

    fn query(&self, sql: &str, parameters: &Row, rows: &mut Rows) -> Result<()> {
        let prepared = self.prepare(sql)?;
        let arguments = prepared.arguments(parameters)?;
        *rows.columns_mut() =
            prepared.statement.columns().iter().map(|column| column.name().to_owned()).collect();
        let mut text = String::new();
        let explain = |error| self.explain(error);
        self.with_client(|client| {
            let mut cursor = client.query_raw(&prepared.statement, arguments).map_err(explain)?;
            while let Some(row) = cursor.next().map_err(explain)? {
                if !rows.is_full() {
                    read::append_row(&row, &mut text, rows.values_mut())?;
                }
            }
            Ok(())
        })
    }

    fn has_table(&self, name: &str) -> Result<bool> {
        // `to_regclass` can answer from a cache that misses a table made while this session waited for a lock.
        let sql = "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                   WHERE c.relname = $1 AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname = ANY (current_schemas(true))";
        Ok(self.execute(sql, &Row::of(&name)?)? > 0)
    }

    fn begin_snapshot(&self) -> Result<()> {
        self.allow_long_transactions();
        self.control(&["BEGIN ISOLATION LEVEL REPEATABLE READ", &self.limit_idle_time()])
    }

    fn begin(&self) -> Result<()> {
        self.ended.set(false);
        self.control(&[
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            "SET LOCAL batch.transaction = 'open'",
            &self.limit_idle_time(),
        ])
    }

    fn commit(&self) -> Result<()> {
        // In an aborted transaction COMMIT rolls back and reports success. Any other statement fails.
        self.control(&["SELECT", "COMMIT"])
    }

    fn rollback(&self) -> Result<()> {
        self.control(&["ROLLBACK"])
    }

    fn control(&self, statements: &[&str]) -> Result<()> {
        self.call(|client| client.batch_execute(&statements.join("; ")))
    }

    fn has_ended(&self) -> bool {
        self.ended.get()
    }

    fn fragile_tables_written(&self) -> Result<Vec<FragileTable>> {
        let any =
            self.has_fragile_tables.get().map_or_else(|| self.call(fragile::any_exist), Ok)?;
        self.has_fragile_tables.set(Some(any));
        if any { self.call(fragile::written) } else { Ok(Vec::new()) }
    }

    fn unlogged_tables_read(&self) -> Result<Vec<String>> {
        self.call(fragile::read)
    }

    fn is_emptied(&self, name: &str) -> Result<bool> {
        self.call(|client| fragile::is_emptied(client, name))
    }

    fn has_unlogged_rows(&self, id: i64) -> Result<bool> {
        self.call(|client| fragile::has_unlogged_rows(client, id))
    }

    fn check_foreign_statements(&self) -> Result<()> {
        self.has_fragile_tables.set(None);
        let sql = "SELECT 1 WHERE current_setting('batch.transaction', true) = 'open'";
        self.ended.set(self.call(|client| client.execute_typed(sql, &[]))? == 0);
        Ok(())
    }

    fn interrupt_on(&self, interrupt: Interrupt) {
        self.session.interrupt_on(interrupt);
    }

    fn search_path(&self) -> Result<String> {
        // The setting rather than the schemas that exist, since a job may create those.
        let sql = r#"SELECT string_agg(name, ', ' ORDER BY place) FROM (
            SELECT place, CASE trim(entry, ' "') WHEN '$user'
                THEN current_user::text
                ELSE trim(entry, ' "') END AS name
            FROM unnest(string_to_array(current_setting('search_path'), ',')) WITH ORDINALITY AS path (entry, place)
        ) names"#;
        let path: Option<String> =
            self.call(|client| client.query_typed_one(sql, &[])?.try_get(0))?;
        Ok(path.unwrap_or_default())
    }

    fn effective_path(&self, search_path: &str) -> Result<String> {
        let sql = "SELECT coalesce(string_agg(name, ', ' ORDER BY place), '')
                   FROM unnest(string_to_array($1, ', ')) WITH ORDINALITY AS path (name, place)
                   WHERE name IN (SELECT nspname FROM pg_namespace) OR name NOT IN (SELECT rolname FROM pg_roles)";
        self.call(|client| client.query_one(sql, &[&search_path])?.try_get(0))
    }

    fn own_prefix(&self) -> Result<&str> {
        if let Some(prefix) = self.own_prefix.get() {
            return Ok(prefix);
        }
        let sql = format!("SELECT coalesce(quote_ident({OWN_SCHEMA}) || '.', '')");
        let prefix = self.call(|client| client.query_typed_one(&sql, &[])?.try_get(0))?;
        Ok(self.own_prefix.get_or_init(|| prefix))
    }

    fn create_beside_own_tables(&self) -> Result<()> {
        self.execute_batch(&format!(
            "SELECT set_config('search_path', concat_ws(', ', quote_ident({OWN_SCHEMA}), current_setting('search_path')), true)"
        ))
    }

    fn serialize_on(&self, key: &str) -> Result<()> {
        self.call(|client| {
            client.execute(&format!("SELECT pg_advisory_xact_lock({})", lock()), &[&key])
        })
        .map(drop)
    }

    fn evict_and_hold(&self, key: &str) -> Result<()> {
        let evict = format!(
            "SELECT pg_terminate_backend(pid) FROM ({}) holders WHERE pid <> pg_backend_pid()",
            holders()
        );
        self.call(|client| {
            match client.execute(&evict, &[&key]) {
                // The server's idle timeout then ends the other transaction.
                Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {}
                outcome => drop(outcome?),
            }
            if let Some(earlier) = self.held.replace(Some(key.to_owned())) {
                client.execute(
                    &format!("SELECT pg_advisory_unlock_shared({})", lock()),
                    &[&earlier],
                )?;
            }
            // Shared, because it is only a mark and must not wait for the session being ended.
            client
                .execute(&format!("SELECT pg_advisory_lock_shared({})", lock()), &[&key])
                .map(drop)
        })
    }

    fn allow_long_transactions(&self) {
        self.longest_idle.set("6h");
    }
}
