use std::cell::{Cell, RefCell};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::{at_most_one, exactly_one};
use super::driver::{Access, RawConnection};
use super::{Connection, Dialect};
use crate::{Error, Result};

const SAVEPOINT_VERBS: [&str; 3] = ["SAVEPOINT", "RELEASE SAVEPOINT", "ROLLBACK TO SAVEPOINT"];
// Indices into those.
const SET: usize = 0;
const RELEASE: usize = 1;
const ROLL_BACK: usize = 2;

/// The transaction that a step's checkpoint commits in: what is written here is written exactly once.
///
/// It begins at its first use. Parameters and rows are those of [`Connection`].
///
/// ```
/// use batch_core::database::{Database, Transaction};
///
/// fn add(transaction: &Transaction, id: i64) -> batch_core::Result<i64> {
///     transaction.execute("INSERT INTO orders VALUES ($1)", id)?;
///     transaction.query_one("SELECT count(*) FROM orders", ())
/// }
///
/// let database = Database::in_memory();
/// database.connect()?.execute_batch("CREATE TABLE orders (id BIGINT)")?;
/// assert_eq!(database.transaction(|transaction| add(transaction, 7))?, 1);
/// # Ok::<(), batch_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Transaction {
    connection: Connection,
    open: Cell<bool>,
    /// The savepoints asked for.
    depth: Cell<usize>,
    /// How many of those, from the outermost, the database has been told of.
    placed: Cell<usize>,
    /// The statements that set, release and roll back to the savepoint of each depth. Each has a name
    /// of its own, since on some databases a savepoint replaces another of its name.
    savepoints: RefCell<Vec<[String; 3]>>,
    outage: RefCell<Option<Error>>,
    /// `Some` only during `watch_changes`.
    has_changed_rows: Cell<Option<bool>>,
}

impl Transaction {
    /// Runs one statement, and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, parameters: impl Serialize) -> Result<u64> {
        self.run_sql(sql, |connection| connection.execute(sql, parameters))
    }

    /// Runs statements that are separated by semicolons and take no parameters.
    pub fn execute_batch(&self, sql: &str) -> Result<()> {
        if self.connection.rules().ends_transaction(sql) {
            return self.note(Err(not_yours_to_end()));
        }
        self.before_statements(sql)?;
        self.run(|connection| {
            connection.execute_batch(sql)?;
            connection.driver().after_native_statements()
        })
    }

    /// All the rows of a query.
    pub fn query<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Vec<T>> {
        self.run_sql(sql, |connection| connection.query(sql, parameters))
    }

    /// The only row of a query. None, or more than one, is an error.
    pub fn query_one<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<T> {
        exactly_one(self.query(sql, parameters)?, sql)
    }

    /// The only row of a query, if it has one. More than one is an error.
    pub fn query_optional<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Option<T>> {
        at_most_one(self.query(sql, parameters)?, sql)
    }

    /// Whether there is a table or view of this name.
    pub fn has_table(&self, name: &str) -> Result<bool> {
        self.run(|connection| connection.has_table(name))
    }

    /// Which kind of database this is.
    pub fn dialect(&self) -> Dialect {
        self.connection.dialect()
    }

    /// Lends the driver's own connection, which `work` must neither commit nor roll back. Fails on
    /// another driver's. A driver builds its counterpart of [`sqlite`](Self::sqlite) on this.
    pub fn with_raw<R: RawConnection, T>(&self, work: impl FnOnce(&R) -> Result<T>) -> Result<T> {
        self.run(|connection| {
            let outcome = work(connection.raw()?)?;
            connection.driver().after_native_statements().map(|()| outcome)
        })
    }

    pub(crate) fn new(connection: Connection) -> Self {
        Self {
            connection,
            open: false.into(),
            depth: 0.into(),
            placed: 0.into(),
            savepoints: RefCell::default(),
            outage: None.into(),
            has_changed_rows: None.into(),
        }
    }

    /// The connection underneath. Using it does not begin the transaction.
    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Whatever the outcome, the next use begins a new transaction.
    pub(crate) fn commit(&self) -> Result<()> {
        let outcome = if self.is_lost() {
            Err(lost())
        } else if self.open.get() {
            self.connection.driver().commit()
        } else {
            Ok(())
        };
        self.open.set(self.open.get() && outcome.is_err());
        // After a failed commit, its error says more than that of the rollback would.
        let cleared = self.rollback();
        outcome.and(cleared)
    }

    pub(crate) fn rollback(&self) -> Result<()> {
        self.depth.set(0);
        self.placed.set(0);
        if self.open.replace(false) { self.connection.driver().rollback() } else { Ok(()) }
    }

    /// Costs nothing unless the database is used before the matching `release` or `roll_back_to_savepoint`.
    pub(crate) fn savepoint(&self) {
        self.depth.set(self.depth.get() + 1);
    }

    /// Forgets the latest savepoint, keeping what was written since.
    pub(crate) fn release(&self) -> Result<()> {
        self.close_savepoint([RELEASE])
    }

    /// Returns to the latest savepoint, and forgets it.
    pub(crate) fn roll_back_to_savepoint(&self) -> Result<()> {
        self.close_savepoint([ROLL_BACK, RELEASE])
    }

    /// `release` and then `savepoint`, in one round trip.
    pub(crate) fn advance_savepoint(&self) -> Result<()> {
        self.run(|_| self.control(self.depth.get() - 1, [RELEASE, SET]))
    }

    /// Returns to the latest savepoint, which stays.
    pub(crate) fn rewind_to_savepoint(&self) -> Result<()> {
        self.run(|_| self.control(self.depth.get() - 1, [ROLL_BACK]))
    }

    /// Whether the transaction ended under us. Everything but `rollback` then fails.
    pub(crate) fn is_lost(&self) -> bool {
        self.open.get() && self.connection.driver().has_ended()
    }

    pub(crate) fn has_savepoint(&self) -> bool {
        self.depth.get() > 0
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.get()
    }

    /// Whether another thread or process waits for the write lock that this transaction holds.
    pub(crate) fn is_wanted(&self) -> bool {
        self.open.get() && self.connection.driver().is_wanted()
    }

    /// The first error since the last call that was not a record's own fault, whatever became of it.
    pub(crate) fn take_outage(&self) -> Option<Error> {
        self.outage.take()
    }

    /// Waits until no other open transaction has called this with `key`.
    pub(crate) fn serialize_on(&self, key: &str) -> Result<()> {
        self.run(|connection| connection.syntax().serialize_on(key, connection))
    }

    fn close_savepoint<const N: usize>(&self, actions: [usize; N]) -> Result<()> {
        self.depth.set(self.depth.get().saturating_sub(1));
        if self.placed.get() <= self.depth.get() {
            return Ok(());
        }
        self.placed.set(self.depth.get());
        if self.is_lost() {
            return Err(lost());
        }
        self.note(self.control(self.depth.get(), actions))
    }

    /// Acts on the savepoint that has `outer` others around it.
    fn control<const N: usize>(&self, outer: usize, actions: [usize; N]) -> Result<()> {
        let statements = &self.savepoints.borrow()[outer];
        self.connection.driver().control(&actions.map(|action| &*statements[action]))
    }

    fn run_sql<T>(&self, sql: &str, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.connection.rules().starts_with(sql, &["COMMIT", "END", "ROLLBACK", "ABORT"]) {
            return self.note(Err(not_yours_to_end()));
        }
        self.before_statements(sql)?;
        self.run(work)
    }

    fn before_statements(&self, sql: &str) -> Result<()> {
        if self.has_changed_rows.get() == Some(false) {
            self.has_changed_rows.set(Some(self.connection.rules().changes_rows(sql)));
        }
        self.note(self.connection.driver().before_statements(sql))
    }

    /// Runs `work`, and says whether it gave this transaction SQL that changes rows.
    pub(crate) fn watch_changes<T>(&self, work: impl FnOnce() -> T) -> (T, bool) {
        self.has_changed_rows.set(Some(false));
        let outcome = work();
        (outcome, self.has_changed_rows.take() == Some(true))
    }

    /// Runs `work` in the transaction, and notes an outage.
    pub(crate) fn run<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.note(self.catch_up().and_then(|()| work(&self.connection)))
    }

    /// Begins the transaction and places the savepoints that were put off.
    fn catch_up(&self) -> Result<()> {
        let driver = self.connection.driver();
        if self.is_lost() {
            return Err(lost());
        }
        if !self.open.get() {
            driver.begin(Access::Write)?;
            self.open.set(true);
        }
        let (placed, depth) = (self.placed.get(), self.depth.get());
        if placed < depth {
            let mut all = self.savepoints.borrow_mut();
            for number in all.len()..depth {
                all.push(SAVEPOINT_VERBS.map(|verb| format!("{verb} _batch_{number}")));
            }
            driver.control(&Vec::from_iter(all[placed..depth].iter().map(|it| &*it[SET])))?;
            self.placed.set(depth);
        }
        Ok(())
    }

    fn note<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| {
            if error.record().is_none() {
                self.outage.borrow_mut().get_or_insert_with(|| error.clone());
            }
        })
    }
}

fn not_yours_to_end() -> Error {
    Error::new(
        "this SQL runs inside the step's transaction, which commits with the checkpoint. \
         Remove its `BEGIN` and `COMMIT`; to roll back, return an error",
    )
}

fn lost() -> Error {
    Error::new(
        "the transaction ended before its checkpoint: a statement committed it or rolled all of it back \
         (`ON CONFLICT ROLLBACK`, `RAISE(ROLLBACK)`), or the disk is full",
    )
}
