//! The job whose failed run the fixtures hold. Its names, arguments and output must never change.
//!
//! Its paths are relative, and none is a job's parameter, since those are stored absolute.

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

/// Whether both chunk steps fail at the seventh order.
pub struct Broken(pub bool);

#[derive(Serialize, Deserialize)]
struct Order {
    id: i64,
    cents: i64,
}

#[derive(Serialize)]
struct Entry {
    day: Date,
    id: i64,
    balance: i64,
}

#[derive(Debug, thiserror::Error)]
enum EntryError {
    #[error("a negative amount")]
    Negative,
    #[error("the ledger is closed")]
    Closed,
}

#[processor]
fn enter(
    order: Order,
    day: Date,
    #[state] balance: &mut i64,
    #[resource] broken: &Broken,
) -> Result<Entry, EntryError> {
    if broken.0 && order.id == 7 {
        return Err(EntryError::Closed);
    }
    if order.cents < 0 {
        return Err(EntryError::Negative);
    }
    *balance += order.cents;
    Ok(Entry { day, id: order.id, balance: *balance })
}

/// Would fail if it ran a second time.
#[step]
fn prepare(transaction: &Transaction) -> batch_core::Result<String> {
    transaction.execute_batch(
        "CREATE TABLE entries (day DATE, id BIGINT, balance BIGINT);
         CREATE TABLE orders (id BIGINT PRIMARY KEY, cents BIGINT);
         INSERT INTO orders VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6), (7, 7), (8, 8)",
    )?;
    Ok("prepared".to_owned())
}

#[step(chunk = 2)]
fn load(day: Date) -> impl ChunkStep {
    read(Csv::<Order>::from("orders.csv"))
        .skip(2, when!(_))
        .process(enter::with(day))
        .skip(1, when!(EntryError::Negative))
        .write(Table::new("entries"))
}

#[step(chunk = 2)]
fn export(day: Date) -> impl ChunkStep {
    read(Query::<Order>::new("SELECT id, cents FROM orders", ["id"]))
        .process(enter::with(day))
        .write(CsvWriter::to("entries.csv").footer(|count| format!("{count} entries")))
}

#[job]
pub fn close_day(day: Date) -> JobResult<String> {
    let note = prepare()?;
    split((load(day), export(day)))?;
    Ok(note)
}
