//! One connection to a PostgreSQL server.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, Statement};

use super::errors::explain;
use super::loader::PostgresLoader;
use super::server::holders;
use super::session::{Call, Session};
use super::syntax::RULES;
use super::write::{Parameter, check_fit};
use super::{PostgresSyntax, read};
use crate::database::driver::{
    self, Access, Cancellation, Insert, Loader, RawConnection, StatementCache,
};
use crate::database::{Connection, Transaction};
use crate::record::Rows;
use crate::{Error, ErrorKind, Result};

pub(super) struct PostgresConnection {
    session: Session,
    access: Access,
    statements: StatementCache<Statement>,
    /// How long a transaction may be idle before the server takes its client for frozen.
    longest_idle: Cell<&'static str>,
    ended: Cell<bool>,
    held: RefCell<Option<String>>,
}

impl Transaction {
    /// Lends the native client, which `work` must neither commit nor roll back. Fails on any database but PostgreSQL.
    pub fn postgres<T>(
        &self,
        work: impl FnOnce(&mut Client) -> Result<T, postgres::Error>,
    ) -> Result<T> {
        self.with_raw(|raw: &PostgresConnection| raw.call(work))
    }
}

fn arguments<'a>(given: driver::Statement<'a>, prepared: &Statement) -> Result<Vec<Parameter<'a>>> {
    let values = given.values(prepared.params().len())?;
    let check = |(index, (value, of)): (usize, (Result<_>, _))| {
        let value = value?;
        check_fit(value, of, || given.placeholder(index)).map(|()| Parameter(value))
    };
    values.zip(prepared.params()).enumerate().map(check).collect()
}

impl PostgresConnection {
    pub(super) fn new(session: Session, access: Access) -> Self {
        Self {
            session,
            access,
            statements: StatementCache::default(),
            longest_idle: "1min".into(),
            ended: false.into(),
            held: None.into(),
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

    pub fn prepare(&self, sql: &str) -> Result<Arc<Statement>> {
        // A bad literal in the statement has the code of bad data, but is no record's fault.
        self.statements
            .get(sql, || self.call(|client| client.prepare(sql)).map_err(Error::without_record))
    }
}

impl RawConnection for PostgresConnection {
    fn execute(&self, given: driver::Statement<'_>) -> Result<u64> {
        let prepared = self.prepare(given.sql())?;
        let arguments = arguments(given, &prepared)?;
        let arguments: Vec<_> = arguments.iter().map(|argument| argument as _).collect();
        // Statements prepared before a change of schema may no longer fit it.
        if RULES.starts_with(given.sql(), &["ALTER", "CREATE", "DROP"]) {
            self.statements.clear();
        }
        self.call(|client| client.execute(&*prepared, &arguments))
    }

    fn execute_batch(&self, sql: &str) -> Result<()> {
        self.statements.clear();
        self.call(|client| client.batch_execute(sql))
    }

    fn query(&self, given: driver::Statement<'_>, rows: &mut Rows) -> Result<()> {
        let prepared = self.prepare(given.sql())?;
        let arguments = arguments(given, &prepared)?;
        *rows.columns_mut() =
            prepared.columns().iter().map(|column| column.name().to_owned()).collect();
        let mut text = String::new();
        let explain = |error| self.explain(error);
        self.with_client(|client| {
            let mut cursor = client.query_raw(&*prepared, arguments).map_err(explain)?;
            while let Some(row) = cursor.next().map_err(explain)? {
                if !rows.is_full() {
                    read::append_row(&row, &mut text, rows.values_mut())?;
                }
            }
            Ok(())
        })
    }

    fn loader(&self, insert: &Insert, connection: &Connection) -> Result<Option<Box<dyn Loader>>> {
        Ok(Some(Box::new(PostgresLoader::new(insert, self, connection)?)))
    }

    fn begin(&self, access: Access) -> Result<()> {
        let begin = match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ",
            Access::Write => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL batch.transaction = 'open'"
            }
        };
        self.ended.set(false);
        let idle = self.longest_idle.get();
        self.control(&[begin, &format!("SET LOCAL idle_in_transaction_session_timeout = '{idle}'")])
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

    fn after_native_statements(&self) -> Result<()> {
        let sql = "SELECT 1 WHERE current_setting('batch.transaction', true) = 'open'";
        self.ended.set(self.call(|client| client.execute_typed(sql, &[]))? == 0);
        Ok(())
    }

    fn cancel_on(&self, cancellation: Cancellation) {
        self.session.cancel_on(cancellation);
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
            let lock = PostgresSyntax::lock_id();
            if let Some(earlier) = self.held.replace(Some(key.to_owned())) {
                client
                    .execute(&format!("SELECT pg_advisory_unlock_shared({lock})"), &[&earlier])?;
            }
            // Shared, because it is only a mark and must not wait for the session being ended.
            client.execute(&format!("SELECT pg_advisory_lock_shared({lock})"), &[&key]).map(drop)
        })
    }

    fn allow_long_transactions(&self) {
        self.longest_idle.set("6h");
    }
}
