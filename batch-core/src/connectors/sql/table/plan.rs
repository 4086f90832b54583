//! Inserts items of one shape, and finds the one that the database refuses.

use super::shape::{Items, Shape};
use crate::Result;
use crate::database::driver::{Batch, Duplicates, Insert, Loader, Rejection};
use crate::database::{Connection, Transaction};
use crate::record::{Row, Values};

/// The rows to send at once just after a refusal, since all that were sent with the next are wasted.
const NARROWEST_WINDOW: usize = 256;
/// The rows to write for the window to grow by one: slowly, since one refusal foretells others.
const ROWS_TO_WIDEN: usize = 16;
/// Few enough placeholders for any database.
const PLAIN_VALUES: usize = 999;

pub(super) struct Plan {
    pub shape: Shape,
    loader: Box<dyn Loader>,
    /// The most rows to send at once.
    window: usize,
}

impl Plan {
    pub fn new(shape: Shape, insert: Insert, connection: &Connection) -> Result<Self> {
        let bulk = connection.driver().loader(&insert, connection)?;
        let loader = bulk.unwrap_or_else(|| Box::new(PlainInserts(insert)));
        Ok(Self { shape, loader, window: usize::MAX })
    }

    /// Writes the items from `first` on, as far as they have this shape, and returns where that ends.
    /// A rejection with a row means that the items before it are written, and nothing else is.
    pub fn write(
        &mut self,
        (items, first): (&dyn Items, usize),
        spare: &mut Values,
        transaction: &Transaction,
    ) -> Result<usize, Rejection> {
        if !self.loader.needs_savepoint() {
            return self.write_batches((items, first), spare, transaction);
        }
        transaction.savepoint();
        let outcome = self.write_batches((items, first), spare, transaction);
        match &outcome {
            // The first failure says more than that of the rollback would.
            Err(it) if it.error.record().is_none() => _ = transaction.roll_back_to_savepoint(),
            _ => transaction.release()?,
        }
        outcome
    }

    /// Keeps the savepoint, if there is one, just after the last row that is written.
    fn write_batches(
        &mut self,
        (items, mut done): (&dyn Items, usize),
        spare: &mut Values,
        transaction: &Transaction,
    ) -> Result<usize, Rejection> {
        // The end of a stretch that is known to hold a refused row, and the row that the database named.
        let (mut bad_until, mut suspect) = (0, None);
        // The error of that row, if it is surely at fault once those before it are written.
        let mut verdict = None;
        let (has_savepoint, mut is_savepoint_behind) = (self.loader.needs_savepoint(), false);
        while done < items.count() {
            if let Some(error) = verdict.take_if(|_| suspect == Some(done)) {
                return Err(Rejection::at(done, error));
            }
            let available = match suspect {
                _ if done >= bad_until => self.window.min(items.count() - done),
                Some(suspect) if (done..bad_until).contains(&suspect) => (suspect - done).max(1),
                _ => (bad_until - done).div_ceil(2),
            };
            let rows = done..done + self.loader.batch_rows(available).clamp(1, available);
            let batch =
                items.batch(rows, &mut self.shape, spare).map_err(|it| Rejection::at(done, it))?;
            if batch.rows == 0 {
                break;
            }
            if is_savepoint_behind {
                transaction.advance_savepoint()?;
            }
            let outcome =
                transaction.run(|connection| match self.loader.load(batch, connection) {
                    Err(rejection) if rejection.error.record().is_none() => Err(rejection.error),
                    outcome => Ok(outcome),
                })?;
            is_savepoint_behind = has_savepoint && outcome.is_ok();
            let Err(rejection) = outcome.map_err(|rejection| rejection.after(done)) else {
                done += batch.rows;
                self.window = self.window.saturating_add(batch.rows / ROWS_TO_WIDEN);
                continue;
            };
            if !has_savepoint {
                return Err(rejection);
            }
            transaction.rewind_to_savepoint()?;
            self.window = NARROWEST_WINDOW;
            if batch.rows == 1 {
                return Err(Rejection::at(done, rejection.error));
            }
            (bad_until, suspect) = (done + batch.rows, rejection.row);
            verdict = rejection.is_certain.then_some(rejection.error);
        }
        Ok(done)
    }
}

/// For a driver with no bulk path.
struct PlainInserts(Insert);

impl Loader for PlainInserts {
    fn load(&mut self, batch: Batch<'_>, connection: &Connection) -> Result<(), Rejection> {
        let mut values = Row::default();
        (0..batch.rows * self.0.columns.len())
            .for_each(|index| values.push(None, batch.value(index)));
        Ok(connection.execute_row(&self.0.sql(batch.rows), &values).map(drop)?)
    }

    /// Powers of two keep the number of prepared statements small.
    fn batch_rows(&self, available: usize) -> usize {
        match self.0.duplicates {
            // Some databases cannot update one row twice in a statement.
            Duplicates::Update(_) => 1,
            _ => 1 << available.min(PLAIN_VALUES / self.0.columns.len()).max(1).ilog2(),
        }
    }
}
