//! Inserts into PostgreSQL: by COPY where that means the same as INSERT, else many rows a statement.

use postgres::error::{DbError, SqlState};

use super::connection::PostgresConnection;
use super::copy::Copy;
use super::errors::explain;
use super::sequences::SequenceKeys;
use super::syntax::RULES;
use super::write::{Parameter, check_fit};
use crate::database::Connection;
use crate::database::driver::{Batch, Duplicates, Insert, Loader, RawConnection, Rejection};
use crate::{Error, RecordError, Result};

const GROUP_VALUES: usize = 4096;

/// COPY ignores rules, fails on a view or under row security, and takes a value for a column that is
/// always generated, which INSERT refuses.
const CAN_COPY: &str = "
    SELECT relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity AND NOT EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = c.oid AND attidentity = 'a' AND attname::text = ANY ($2::text[]))
    FROM pg_class c WHERE oid = to_regclass($1)";

/// Only the constraints that no later item could satisfy. That leaves to the commit a foreign key
/// to the same table, a constraint trigger, and with an upsert (`$2`) a unique key.
const DEFERRED: &str = "
    SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ') FROM pg_constraint
    WHERE conrelid = to_regclass($1) AND condeferred AND CASE contype
        WHEN 'f' THEN coalesce(pg_partition_root(confrelid), confrelid) <> coalesce(pg_partition_root(conrelid), conrelid)
        WHEN 't' THEN false
        ELSE NOT $2 END";

pub(super) struct PostgresLoader {
    /// Absent where only INSERT will do.
    copy: Option<Copy>,
    insert: Insert,
    /// Checks the deferred constraints now. At the commit no record could be blamed or skipped.
    check_deferred: Option<String>,
    sequence_keys: SequenceKeys,
}

/// Why a statement failed. The server's own report may tell the row and the column.
pub(super) enum SendError {
    Server(postgres::Error),
    Client(Rejection),
}

impl From<postgres::Error> for SendError {
    fn from(error: postgres::Error) -> Self {
        Self::Server(error)
    }
}

impl From<Error> for SendError {
    fn from(error: Error) -> Self {
        Self::Client(error.into())
    }
}

impl PostgresLoader {
    pub fn new(insert: &Insert, raw: &PostgresConnection, connection: &Connection) -> Result<Self> {
        let (mut insert, table) = (insert.clone(), insert.table.quoted(&RULES));
        let columns = Vec::from_iter(insert.columns.iter().map(|column| column.name.clone()));
        let updates = matches!(insert.duplicates, Duplicates::Update(_));
        let deferred: Option<String> = connection.query_one(DEFERRED, (&table, updates))?;
        let check_deferred = deferred.map(|names| {
            format!("SET CONSTRAINTS {names} IMMEDIATE; SET CONSTRAINTS {names} DEFERRED")
        });
        let (sequence_keys, mut copy) = (SequenceKeys::of(&table, &columns, connection)?, None);
        if insert.duplicates == Duplicates::Ignore {
            let narrower = sequence_keys.narrow_on_conflict(connection)?;
            insert.on_conflict = narrower.unwrap_or(insert.on_conflict);
        } else if !updates && connection.query_one(CAN_COPY, (&table, &columns))? {
            // Preparing an INSERT, unlike a SELECT, needs no right to read the table.
            let types = raw.prepare(&insert.sql(1))?.params().to_vec();
            copy = Some(Copy::new(&insert.into, columns, types));
        }
        Ok(Self { copy, insert, check_deferred, sequence_keys })
    }

    fn send(&mut self, batch: Batch<'_>, raw: &PostgresConnection) -> Result<(), SendError> {
        if self.insert.duplicates == Duplicates::Ignore {
            self.sequence_keys.check_ahead(batch.rows(), raw)?;
        }
        match &mut self.copy {
            Some(copy) => copy.send(batch, raw)?,
            None => self.insert(batch, raw)?,
        }
        Ok(self.check_deferred.iter().try_for_each(|sql| raw.control(&[sql]))?)
    }

    fn insert(&self, batch: Batch<'_>, raw: &PostgresConnection) -> Result<(), SendError> {
        let statement = raw.prepare(&self.insert.sql(batch.rows()))?;
        let (columns, width) = (&self.insert.columns, self.insert.columns.len());
        let mut arguments = Vec::new();
        for (index, of) in statement.params().iter().enumerate() {
            check_fit(batch.value(index), of, || columns[index % width].name.clone())
                .map_err(|error| SendError::Client(Rejection::at(index / width, error)))?;
            arguments.push(Parameter(batch.value(index)));
        }
        let arguments = Vec::from_iter(arguments.iter().map(|argument| argument as _));
        raw.client()?.execute(&*statement, &arguments)?;
        Ok(())
    }

    fn rejection(&self, error: postgres::Error, batch: Batch<'_>) -> Rejection {
        let report = error.as_db_error().cloned();
        let error = explain(error);
        let Some(report) = report else { return error.into() };
        if *report.code() == SqlState::CARDINALITY_VIOLATION {
            // An upsert cannot change one row twice in a statement. Narrowing down parts the two items.
            return Error::from(RecordError::Refused(error.to_string())).into();
        }
        if error.record().is_none() {
            return error.into();
        }
        if let Err(behind) = self.sequence_keys.check(report.constraint(), &error) {
            return behind.into();
        }
        if let Some(index) = self.unreadable_column(&report).filter(|_| batch.rows() == 1) {
            return batch.value(index).misfit(&self.insert.columns[index].name, error).into();
        }
        let Some(copy) = &self.copy else { return error.into() };
        let after_name =
            place(&report).and_then(|place| place.split_once(&self.insert.table.table));
        let row = after_name.and_then(|(_, rest)| first_index(rest)).map(|row| copy.sent + row);
        // A trigger's error has context of its own, whose numbers are not rows.
        let is_certain = report.routine() == Some("_bt_check_unique")
            && report.where_().is_some_and(|all| all.starts_with("COPY ") && !all.contains('\n'));
        Rejection { error, row, is_certain }
    }

    /// Which of a lone row's columns the server could not read.
    fn unreadable_column(&self, report: &DbError) -> Option<usize> {
        let place = place(report).filter(|_| report.code().code().starts_with("22"))?;
        let names = Vec::from_iter(self.insert.columns.iter().map(|column| &column.name));
        let named =
            (0..names.len()).filter(|&index| place.ends_with(&format!(" {}", names[index])));
        let numbered =
            || first_index(place.split_once('$')?.1).filter(|&index| index < names.len());
        named.max_by_key(|&index| names[index].len()).or_else(numbered)
    }
}

impl Loader for PostgresLoader {
    fn load(&mut self, batch: Batch<'_>, connection: &Connection) -> Result<(), Rejection> {
        let raw: &PostgresConnection = connection.raw()?;
        let rejection = match self.send(batch, raw) {
            Ok(()) => return Ok(()),
            Err(SendError::Server(error)) => self.rejection(error, batch),
            Err(SendError::Client(rejection)) => rejection,
        };
        self.copy.iter_mut().for_each(|copy| copy.prefers_text = false);
        Err(Rejection { error: raw.blame_stop(rejection.error), ..rejection })
    }

    /// Powers of two keep the number of prepared statements small.
    fn batch_rows(&self, available: usize) -> usize {
        match self.copy {
            Some(_) => available,
            None => 1 << available.min(GROUP_VALUES / self.insert.columns.len()).max(1).ilog2(),
        }
    }
}

/// The outermost context, without the value that it may quote: such as `COPY orders, line 7, column id`
/// or `unnamed portal parameter $2`, in the server's language.
fn place(report: &DbError) -> Option<&str> {
    report.where_()?.split(": ").next()?.lines().last()
}

/// The first number in the text, which counts from 1, as an index.
fn first_index(text: &str) -> Option<usize> {
    let digits = text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?;
    digits.parse::<usize>().ok()?.checked_sub(1)
}
