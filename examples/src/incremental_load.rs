//! Copies what is new since the last run. With no identifying parameter, each run is a new instance.
//!
//! A high-water mark needs a column that rises in the order in which rows are committed. An order
//! that appears later, with an id below the mark, is never copied.

use batch_core::Result;
use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

use crate::orders::create_orders;

#[derive(Serialize, Deserialize)]
struct Sale {
    order_id: i64,
    country: String,
    total_cents: i64,
}

/// The ids of the orders that one run copies, both included.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Window {
    first: i64,
    last: i64,
}

#[step]
fn create_sales(transaction: &Transaction) -> Result<()> {
    transaction.execute_batch(
        "CREATE TABLE IF NOT EXISTS sales (order_id BIGINT PRIMARY KEY, country TEXT, total_cents BIGINT);
         CREATE TABLE IF NOT EXISTS high_water_marks (source TEXT PRIMARY KEY, last_id BIGINT NOT NULL)",
    )
}

/// The result is stored, so a restart finishes the same window and leaves newer orders to the next run.
#[step]
fn find_window(transaction: &Transaction) -> Result<Option<Window>> {
    let mark: Option<i64> = transaction
        .query_optional("SELECT last_id FROM high_water_marks WHERE source = 'orders'", ())?;
    let (first, last): (Option<i64>, Option<i64>) = transaction.query_one(
        "SELECT min(id), max(id) FROM orders WHERE id > CAST($1 AS BIGINT)",
        mark.unwrap_or(i64::MIN),
    )?;
    Ok(first.zip(last).map(|(first, last)| Window { first, last }))
}

/// An upsert, because a run that was abandoned halfway has copied rows above the mark.
#[step]
fn copy(window: Window) -> impl ChunkStep {
    const NEW: &str =
        "SELECT id AS order_id, country, total_cents FROM orders WHERE id BETWEEN :first AND :last";
    read(Query::<Sale>::new(NEW, ["order_id"]).bind(window))
        .write(Table::new("sales").upsert(["order_id"]))
}

#[step]
fn raise_mark(last_id: i64, transaction: &Transaction) -> Result<()> {
    const RAISE: &str = "INSERT INTO high_water_marks VALUES ('orders', $1)
                         ON CONFLICT (source) DO UPDATE SET last_id = excluded.last_id";
    transaction.execute(RAISE, last_id)?;
    Ok(())
}

/// Copies the rows of `orders` that are new since the last run to the table `sales`.
#[job]
pub fn incremental_load() -> JobResult {
    create_orders()?;
    create_sales()?;
    if let Some(window) = find_window()? {
        copy(window)?;
        raise_mark(window.last)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::{Point, Test};

    use super::*;

    fn add_order(test: &Test, id: i64) {
        test.execute(&format!(
            "INSERT INTO orders (id, country, total_cents) VALUES ({id}, 'DE', 100)"
        ));
    }

    #[test]
    fn each_order_is_copied_by_one_run() {
        let mut test = Test::new();
        assert_eq!(test.run(incremental_load::with()).counts.read, 0);

        add_order(&test, 1);
        add_order(&test, 2);
        test.crash::<copy>(Point::Item(2));
        assert_eq!(test.run(incremental_load::with()).status, Status::Crashed);

        add_order(&test, 3);
        let copied = [(); 3].map(|()| test.run(incremental_load::with()).counts.written);
        assert_eq!(copied, [2, 1, 0]);
        assert_eq!(test.query::<i64>("SELECT order_id FROM sales ORDER BY 1"), [1, 2, 3]);
        assert_eq!(test.query::<i64>("SELECT last_id FROM high_water_marks"), [3]);
    }
}
