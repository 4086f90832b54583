//! Connections to one database, for short transactions that outlast an outage.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::database::{Connection, Database, Grace, Transaction};
use crate::policy::Outage;
use crate::threads::locked;
use crate::{Error, Result};

pub(crate) struct Store {
    pub database: Database,
    /// Otherwise an outage is reported after one more try.
    pub waits_out_outages: bool,
    failures: AtomicU64,
    idle: Mutex<Vec<Transaction>>,
    in_use: Mutex<usize>,
    freed: Condvar,
}

/// The right to use one connection.
struct Turn<'a>(&'a Store);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *locked(&self.0.in_use) -= 1;
        self.0.freed.notify_one();
    }
}

impl Store {
    /// Connects at once, so that a wrong address is reported rather than waited out.
    pub fn connect(database: &Database) -> Result<Self> {
        let first = Transaction::new(database.connect()?);
        Ok(Self {
            database: database.clone(),
            waits_out_outages: true,
            failures: AtomicU64::new(0),
            idle: Mutex::new(vec![first]),
            in_use: Mutex::new(0),
            freed: Condvar::new(),
        })
    }

    pub fn read<T>(&self, mut work: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        self.with_connection(|transaction| work(transaction.connection()))
    }

    /// Runs `work` in a transaction. It must be safe to repeat, as a commit's reply can be lost.
    pub fn write<T>(&self, mut work: impl FnMut(&Transaction) -> Result<T>) -> Result<T> {
        self.with_connection(|transaction| {
            let outcome = work(transaction)?;
            transaction.commit()?;
            Ok(outcome)
        })
    }

    pub fn with_connection<T>(
        &self,
        mut work: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let stop = self.database.stop();
        // What is asked after a stop is the record of it.
        let grace = if stop.is_requested() { Grace::Long } else { Grace::Short };
        let (mut outage, mut is_first_try) = (Outage::default(), true);
        loop {
            let turn = self.wait_for_turn();
            // A connection that saw an error is dropped, which also rolls it back.
            match self.connection(grace).and_then(|mut it| Ok((work(&mut it)?, it))) {
                Ok((outcome, transaction)) => {
                    self.idle().push(transaction);
                    return Ok(outcome);
                }
                Err(error) if !is_first_try && !self.waits_out_outages => return Err(error),
                Err(error) => {
                    self.failures.fetch_add(1, Ordering::Relaxed);
                    // What broke this connection has most likely broken the others.
                    let stale = std::mem::take(&mut *self.idle());
                    drop((stale, turn));
                    outage.wait_out(error, stop)?;
                    is_first_try = false;
                }
            }
        }
    }

    /// Counts the calls that have failed. After each, the address may lead to another server.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    fn connection(&self, grace: Grace) -> Result<Transaction> {
        let idle = self.idle().pop();
        let transaction = match idle {
            Some(transaction) => transaction,
            // Connecting would put an empty database in its place.
            None if !self.database.exists() => {
                return Err(Error::new(format!(
                    "{} was deleted while it was in use",
                    self.database
                )));
            }
            None => Transaction::new(self.database.with_grace(grace).connect()?),
        };
        transaction.connection().set_grace(grace);
        transaction.connection().driver().check_in_place()?;
        Ok(transaction)
    }

    fn wait_for_turn(&self) -> Turn<'_> {
        let most = self.database.capabilities().most_connections.max(1);
        let is_full = |in_use: &mut usize| *in_use >= most;
        let in_use = self.freed.wait_while(locked(&self.in_use), is_full);
        *in_use.unwrap_or_else(PoisonError::into_inner) += 1;
        Turn(self)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Transaction>> {
        locked(&self.idle)
    }
}
