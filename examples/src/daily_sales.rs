//! A nightly schedule, which `serve` runs.

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

use crate::orders::create_orders;

const SALES: &str =
    "SELECT country, count(*) AS orders, CAST(sum(total_cents) AS BIGINT) AS total_cents
                     FROM orders WHERE ordered_on = $1 GROUP BY country";

#[derive(Serialize, Deserialize)]
struct Sales {
    country: String,
    orders: i64,
    total_cents: i64,
}

#[step]
fn write_sales(day: Date, folder: &Path) -> impl ChunkStep {
    read(Query::<Sales>::new(SALES, ["country"]).bind(day))
        .write(FileWriter::to(folder.join(format!("sales-{day}.csv"))))
}

/// Reports one day's sales by country. Each night it covers the day before.
#[job(schedule = "0 30 2 * * *", zone = "Europe/Berlin")]
pub fn daily_sales(
    /// The day on which the orders were placed.
    #[param(from_fire = Fire::day_before)]
    day: Date,
    /// Where to write sales-DAY.csv.
    #[param(identifying = false, default = "reports")]
    folder: Location,
) -> JobResult {
    create_orders()?;
    write_sales(day, &folder)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::Test;

    use super::*;
    use crate::import_orders::import_orders;
    use crate::orders::{CHUNK, SAMPLE};

    #[test]
    fn the_report_has_only_its_own_day() {
        let mut test = Test::new();
        test.run(import_orders::with(test.file("orders.csv", SAMPLE).into(), 1, CHUNK)).completed();
        test.run(daily_sales::with("2026-03-03".parse().unwrap(), test.path("out").into()))
            .completed();
        let report = std::fs::read_to_string(test.path("out/sales-2026-03-03.csv")).unwrap();
        assert_eq!(report, "country,orders,total_cents\nFR,1,3000\n");
    }
}
