//! Steps for another crate to call. Nothing comes from the prelude, so generated code must name
//! everything in full.

use std::path::Path;

use batch::connectors::FixedLayout;
use batch::database::Transaction;
use batch::{processor, read, reader, step, when, writer, ChunkStep, Repeat};
use serde::{Deserialize, Serialize};

/// One line of the input.
#[derive(Debug, FixedLayout, Serialize)]
pub struct Order {
    /// Its price in cents.
    #[fixed(at = 1..=8)]
    pub cents: u32,
}

/// What a load came to.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    /// No rows.
    Empty,
    /// This many cents.
    Total(u32),
}

type Fallible<T> = anyhow::Result<T>;
type Priced = Fallible<Option<u32>>;

#[reader]
fn orders(text: &str) -> impl Iterator<Item = Fallible<Order>> + '_ {
    text.split(',').map(|cents| Ok(Order { cents: cents.parse()? }))
}

#[processor(pure)]
fn price(order: Order, limit: &u32) -> Priced {
    anyhow::ensure!(order.cents <= *limit, "too dear");
    Ok(Some(order.cents).filter(|&cents| cents > 0))
}

#[writer]
fn insert(cents: &u32, table: &str, transaction: &Transaction) -> Fallible<()> {
    transaction.execute(&format!("INSERT INTO {table} VALUES ($1)"), cents)?;
    Ok(())
}

/// The pipeline borrows both parameters, which edition 2021 does not allow unasked.
#[step(chunk = 2)]
pub fn load(text: &str, table: &str) -> impl ChunkStep {
    read(orders::with(text)).skip(1, when!(_)).process(price::with(100)).write(insert::with(table))
}

/// Steps in a module of their own.
pub mod checks {
    use super::{step, Fallible, Path, Repeat, Transaction, Verdict};

    /// Adds up what was loaded.
    ///
    /// # Errors
    /// If the table is missing.
    #[step(retry(2, batch::when!(_)))]
    pub fn judge(transaction: &Transaction) -> Fallible<Verdict> {
        let total: Option<u32> = transaction.query_one("SELECT sum(cents) FROM orders", ())?;
        Ok(total.map_or(Verdict::Empty, Verdict::Total))
    }

    /// Looks for a file, up to three times.
    #[step]
    pub fn look_for(path: &Path, #[state] looks: &mut u8) -> Repeat<bool> {
        *looks += 1;
        match (path.exists(), *looks) {
            (false, ..3) => Repeat::Again,
            (found, _) => Repeat::Done(found),
        }
    }
}

macro_rules! constant_step {
    ($name:ident($argument:ident: $type:ty), $limit:expr) => {
        /// A step that a macro wrote.
        #[step(start_limit = $limit)]
        pub fn $name($argument: $type) -> usize {
            $argument.len()
        }
    };
}

constant_step!(measure(text: &str), 3);
