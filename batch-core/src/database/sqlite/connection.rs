//! One connection to an SQLite file.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, ErrorCode, OpenFlags, Statement, ffi};

use super::binding::bind;
use super::file::{self, FileId};
use super::foreign_keys::{ForeignKeys, unquoted};
use super::loader::SqliteLoader;
use super::queue::Queue;
use super::syntax::RULES;
use super::wal_checkpointer::WalCheckpointer;
use super::{attached, beside};
use crate::database::Connection;
use crate::database::driver::{
    self, Access, Cancellation, Insert, Loader, RawConnection, StatementCache,
};
use crate::record::{Rows, Value};
use crate::{Error, ErrorKind, RecordError, Result};

/// `page_size` affects only a new file. A negative `cache_size` is in KiB.
const SETTINGS: &str =
    "PRAGMA page_size = 16384; PRAGMA cache_size = -4096; PRAGMA foreign_keys = ON;
                        PRAGMA wal_autocheckpoint = 3000; PRAGMA journal_size_limit = 67108864";

/// How often a running statement looks for a stop: about every millisecond.
const INSTRUCTIONS: i32 = 50_000;

pub(super) struct SqliteConnection {
    // Dropped in this order: the last connection to close tidies the log away, and the write lock
    // is released before the next in the queue is woken.
    wal_checkpointer: WalCheckpointer,
    native: rusqlite::Connection,
    queue: Arc<Queue>,
    name: String,
    path: PathBuf,
    /// The write-ahead log, once this connection has written to it.
    log: Cell<Option<FileId>>,
    foreign_keys: ForeignKeys,
}

impl SqliteConnection {
    pub(super) fn open(
        path: &Path,
        name: String,
        access: Access,
        durable: bool,
        cancellation: &Cancellation,
    ) -> Result<Self> {
        // Even a reader opens for writing where it may, so that it can tidy the log away on closing.
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, access == Access::Write);
        let queue = Arc::new(Queue::of(path));
        queue.cancel_on(cancellation.clone());
        let is_first = match queue.file().get() {
            // A new file of that name would share the memory that indexes the old one's log.
            Some(file) => file.check_is_at(path).map(|()| false)?,
            None => true,
        };
        if is_first && access == Access::Write {
            file::check_is_local(path)?;
            file::check_has_one_name(path)?;
        }
        let (waiter, runner) = (Arc::clone(&queue), Arc::clone(&queue));
        let native = rusqlite::Connection::open_with_flags(path, flags)
            .and_then(|mut native| {
                native.busy_handler(Some(move |_| waiter.wait_while_busy()))?;
                native.progress_handler(INSTRUCTIONS, Some(move || runner.is_interrupted()))?;
                Ok(native)
            })
            .map_err(|error| {
                Error::new(&error).caused_by(error).context(format_args!("cannot open {name}"))
            })?;
        native.set_prepared_statement_cache_capacity(StatementCache::<()>::CAPACITY);
        let driver = Self {
            wal_checkpointer: WalCheckpointer::of(path),
            native,
            queue,
            name,
            path: path.to_owned(),
            log: Cell::default(),
            foreign_keys: ForeignKeys::default(),
        };
        driver.execute_batch(SETTINGS)?;
        driver.execute_batch(if durable {
            "PRAGMA synchronous = FULL"
        } else {
            "PRAGMA synchronous = OFF"
        })?;
        match access {
            Access::Read => {
                driver.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -1024")?
            }
            Access::Write => driver.use_write_ahead_log()?,
        }
        if is_first && driver.has_log()? {
            // Only now is it known that a reader depends on a log too.
            if access == Access::Read {
                file::check_has_one_name(path)?;
            }
            FileId::of(path).map(|file| driver.queue.file().get_or_init(|| file));
        }
        Ok(driver)
    }

    fn has_log(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM pragma_journal_mode WHERE journal_mode = 'wal'";
        self.call(|native| native.prepare(sql)?.exists(()))
    }

    fn use_write_ahead_log(&self) -> Result<()> {
        self.call(|native| {
            loop {
                let outcome = native.execute_batch("PRAGMA journal_mode = WAL");
                match outcome.as_ref().err().and_then(rusqlite::Error::sqlite_error_code) {
                    // When two processes make the switch at once, one is refused without the busy handler.
                    Some(ErrorCode::DatabaseBusy) if self.queue.wait_while_busy() => {}
                    Some(ErrorCode::ReadOnly) => return Ok(()),
                    _ => return outcome,
                }
            }
        })
    }

    pub fn call<'a, T>(
        &'a self,
        work: impl FnOnce(&'a rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let outcome = work(&self.native);
        self.queue.end_wait();
        outcome.map_err(|error| self.explain(error))
    }

    fn bound(&self, given: driver::Statement<'_>) -> Result<CachedStatement<'_>> {
        let mut statement = self.call(|native| native.prepare_cached(given.sql()))?;
        for (index, value) in given.values(statement.parameter_count())?.enumerate() {
            let value = value?;
            bind(&mut statement, index + 1, value)
                .map_err(|reason| value.misfit(&given.placeholder(index), reason))?;
        }
        Ok(statement)
    }

    #[cold]
    fn explain(&self, error: rusqlite::Error) -> Error {
        let code = error.sqlite_error().map(|failure| (failure.code, failure.extended_code.get()));
        let text = error.to_string();
        let explained = match code {
            Some((
                _,
                ffi::SQLITE_CONSTRAINT_PRIMARYKEY
                | ffi::SQLITE_CONSTRAINT_UNIQUE
                | ffi::SQLITE_CONSTRAINT_ROWID,
            )) => RecordError::Duplicate(text).into(),
            Some((
                ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig,
                _,
            )) => RecordError::Refused(text).into(),
            Some((ErrorCode::DatabaseBusy, _)) => {
                self.queue.check_stop().err().unwrap_or_else(|| {
                    Error::with_kind(ErrorKind::Transient, text).context(&self.name)
                })
            }
            Some((ErrorCode::OperationInterrupted, _)) if self.queue.check_stop().is_err() => {
                Error::stopped()
            }
            Some((ErrorCode::FileLockingProtocolFailed, _)) => {
                Error::with_kind(ErrorKind::Transient, text).context(&self.name)
            }
            Some((ErrorCode::NotADatabase, _)) => {
                Error::new(format!("{} is not an SQLite database. Give another path", self.name))
            }
            _ => Error::new(text).context(&self.name),
        };
        explained.caused_by(error)
    }
}

/// What a column's declared type adds to SQLite's five kinds of value.
#[derive(Clone, Copy)]
enum Declared {
    Bool,
    Json,
    Other,
}

impl Declared {
    fn of(column: &rusqlite::Column<'_>) -> Self {
        match column.decl_type().unwrap_or_default().to_ascii_uppercase().as_str() {
            "BOOL" | "BOOLEAN" => Self::Bool,
            "JSON" | "JSONB" => Self::Json,
            _ => Self::Other,
        }
    }

    #[inline]
    fn read(self, value: ValueRef<'_>) -> Value<'_> {
        match (value, self) {
            (ValueRef::Null, _) => Value::Null,
            (ValueRef::Integer(number @ (0 | 1)), Self::Bool) => Value::Bool(number == 1),
            (ValueRef::Integer(number), _) => Value::Integer(number),
            (ValueRef::Real(number), _) => Value::Real(number),
            (ValueRef::Text(bytes), Self::Json) => {
                str::from_utf8(bytes).map_or(Value::Bytes(bytes), Value::Json)
            }
            (ValueRef::Text(bytes), _) => {
                str::from_utf8(bytes).map_or(Value::Bytes(bytes), Value::Text)
            }
            (ValueRef::Blob(bytes), _) => Value::Bytes(bytes),
        }
    }
}

fn describe(statement: &Statement<'_>, names: &mut Vec<String>) -> Vec<Declared> {
    if !statement.column_names().eq(names.iter()) {
        *names = statement.column_names().map(str::to_owned).collect();
    }
    statement.columns().map(|column| Declared::of(&column)).collect()
}

#[cold]
fn changes_a_view(native: &rusqlite::Connection, sql: &str) -> rusqlite::Result<bool> {
    let Some((_, table)) = RULES.change(sql) else { return Ok(false) };
    let views = "SELECT 1 FROM pragma_table_list(?1) WHERE type = 'view'";
    native.prepare_cached(views)?.exists([unquoted(table)])
}

impl RawConnection for SqliteConnection {
    fn execute(&self, given: driver::Statement<'_>) -> Result<u64> {
        let mut statement = self.bound(given)?;
        self.call(|native| {
            let before = native.total_changes();
            let mut rows = statement.raw_query();
            while rows.next()?.is_some() {}
            Ok(match (native.total_changes() - before, native.changes()) {
                // `changes` still holds an earlier count after a statement that is no INSERT, UPDATE or DELETE.
                (0, _) => 0,
                // A view has no rows of its own: those that its triggers changed stand for them.
                (by_triggers, 0) if changes_a_view(native, given.sql())? => by_triggers,
                (_, own) => own,
            })
        })
    }

    fn execute_batch(&self, sql: &str) -> Result<()> {
        self.call(|native| native.execute_batch(sql))
    }

    fn query(&self, given: driver::Statement<'_>, rows: &mut Rows) -> Result<()> {
        let mut statement = self.bound(given)?;
        self.call(|_| {
            let mut cursor = statement.raw_query();
            let mut columns = None;
            while !rows.is_full()
                && let Some(row) = cursor.next()?
            {
                // Only the first step notices a change of schema.
                let columns =
                    columns.get_or_insert_with(|| describe(row.as_ref(), rows.columns_mut()));
                for (index, column) in columns.iter().enumerate() {
                    let stored = row.get_ref(index)?;
                    let value = column.read(stored);
                    if let (ValueRef::Text(_), Value::Bytes(_)) = (stored, value) {
                        rows.mark_invalid_text();
                    }
                    rows.values_mut().push(value);
                }
            }
            Ok(())
        })
    }

    fn loader(&self, insert: &Insert, connection: &Connection) -> Result<Option<Box<dyn Loader>>> {
        Ok(Some(Box::new(SqliteLoader::new(insert, connection)?)))
    }

    fn before_statements(&self, sql: &str) -> Result<()> {
        self.foreign_keys.follow(sql, self)
    }

    fn begin(&self, access: Access) -> Result<()> {
        if access == Access::Read {
            return self.control(&["BEGIN"]);
        }
        let begin = |()| match attached::exists(&self.native) {
            true => self.call(attached::begin_in_main),
            false => self.control(&["BEGIN IMMEDIATE"]),
        };
        self.queue.enter().and_then(begin).inspect_err(|_| {
            self.queue.end_wait();
            self.queue.leave();
        })?;
        self.log.set(self.log.get().or_else(|| FileId::of(&beside(&self.path, "-wal"))));
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.wal_checkpointer.wait();
        self.check_in_place()?;
        self.foreign_keys.check(self)?;
        self.control(&["COMMIT"])?;
        self.queue.leave();
        self.wal_checkpointer.start_if_due(self.native.total_changes());
        self.foreign_keys.restore(self)
    }

    fn rollback(&self) -> Result<()> {
        let outcome = if self.has_ended() { Ok(()) } else { self.control(&["ROLLBACK"]) };
        self.queue.leave();
        outcome.and_then(|()| self.foreign_keys.restore(self))
    }

    fn control(&self, statements: &[&str]) -> Result<()> {
        self.call(|native| {
            statements
                .iter()
                .try_for_each(|sql| native.prepare_cached(sql)?.raw_execute().map(drop))
        })
    }

    fn has_ended(&self) -> bool {
        self.native.is_autocommit()
    }

    fn is_wanted(&self) -> bool {
        self.queue.is_wanted()
    }

    fn cancel_on(&self, cancellation: Cancellation) {
        self.queue.cancel_on(cancellation);
    }

    fn check_in_place(&self) -> Result<()> {
        self.queue.file().get().map_or(Ok(()), |file| file.check_is_at(&self.path))?;
        self.log.get().map_or(Ok(()), |log| log.check_is_at(&beside(&self.path, "-wal")))
    }
}
