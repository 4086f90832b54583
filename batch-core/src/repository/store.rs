//! Connections to one database, for short transactions that outlast an outage.

use std::sync::{Mutex, MutexGuard};

use crate::Result;
use crate::database::{Connection, Database, Transaction};
use crate::model::Stop;
use crate::outage::Patience;
use crate::threads::locked;

pub(crate) struct Store {
    pub database: Database,
    pub stop: Stop,
    idle: Mutex<Vec<Transaction>>,
}

impl Store {
    /// Connects at once, so that a wrong address is reported rather than waited out.
    pub fn connect(database: &Database) -> Result<Self> {
        let first = Transaction::new(database.connect()?);
        Ok(Self {
            database: database.clone(),
            stop: Stop::default(),
            idle: Mutex::new(vec![first]),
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

    fn with_connection<T>(&self, mut work: impl FnMut(&mut Transaction) -> Result<T>) -> Result<T> {
        let mut patience = Patience::default();
        loop {
            let idle = self.idle().pop();
            let connected = idle.map_or_else(|| self.database.connect().map(Transaction::new), Ok);
            // A connection that saw an error is dropped, which also rolls it back.
            match connected.and_then(|mut transaction| Ok((work(&mut transaction)?, transaction))) {
                Ok((outcome, transaction)) => {
                    self.idle().push(transaction);
                    return Ok(outcome);
                }
                Err(error) => patience.wait_out(error, &self.stop)?,
            }
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Transaction>> {
        locked(&self.idle)
    }
}
