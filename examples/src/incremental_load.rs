//! Copies what is new since the last run. With no identifying parameter, each run is a new instance.
//!
//! An order is new while `sales` lacks it. Remembering the highest id would spare the look at every
//! order, but ids are not committed in order: one that came late would never be copied.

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

#[step]
fn create_sales(transaction: &Transaction) -> Result<()> {
    transaction.execute_batch(
        "CREATE TABLE IF NOT EXISTS sales (order_id BIGINT PRIMARY KEY, country TEXT, total_cents BIGINT)",
    )
}

/// A restart finishes the ids that it began with, and leaves other new orders to the next run.
#[step]
fn copy() -> impl ChunkStep {
    const NEW: &str = "SELECT id AS order_id, country, total_cents FROM orders
                       WHERE NOT EXISTS (SELECT 1 FROM sales WHERE order_id = orders.id)";
    read(Query::<Sale>::new(NEW, ["order_id"])).write(Table::new("sales"))
}

/// Copies the rows of `orders` that are new since the last run to the table `sales`.
#[job]
pub fn incremental_load() -> JobResult {
    create_orders()?;
    create_sales()?;
    copy()?;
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
        add_order(&test, 3);
        test.crash::<copy>(Point::AfterCommit(1));
        assert_eq!(test.run(incremental_load::with()).status, Status::Crashed);

        add_order(&test, 2);
        add_order(&test, 4);
        let copied = [(); 3].map(|()| test.run(incremental_load::with()).counts.written);
        assert_eq!(copied, [2, 2, 0]);
        assert_eq!(test.query::<i64>("SELECT order_id FROM sales ORDER BY 1"), [1, 2, 3, 4]);
    }
}
