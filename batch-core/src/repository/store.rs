//! Connections to one database, for short transactions that outlast an outage.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::Result;
use crate::database::{Connection, Database, Dialect, Transaction};
use crate::model::Stop;
use crate::outage::Patience;
use crate::threads::locked;

/// Hundreds of partitions share a store, and PostgreSQL allows 100 connections by default.
const MOST_SERVER_CONNECTIONS: usize = 8;

pub(crate) struct Store {
    pub database: Database,
    pub stop: Stop,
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
            stop: Stop::default(),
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
        let mut patience = Patience::default();
        loop {
            let turn = self.wait_for_turn();
            let idle = self.idle().pop();
            let connected = idle.map_or_else(|| self.database.connect().map(Transaction::new), Ok);
            // A connection that saw an error is dropped, which also rolls it back.
            match connected.and_then(|mut transaction| Ok((work(&mut transaction)?, transaction))) {
                Ok((outcome, transaction)) => {
                    self.idle().push(transaction);
                    return Ok(outcome);
                }
                Err(error) => {
                    drop(turn);
                    patience.wait_out(error, &self.stop)?;
                }
            }
        }
    }

    fn wait_for_turn(&self) -> Turn<'_> {
        let is_server = self.database.dialect() == Dialect::Postgres;
        let is_full = |in_use: &mut usize| is_server && *in_use >= MOST_SERVER_CONNECTIONS;
        let in_use = self.freed.wait_while(locked(&self.in_use), is_full);
        *in_use.unwrap_or_else(PoisonError::into_inner) += 1;
        Turn(self)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Transaction>> {
        locked(&self.idle)
    }
}
