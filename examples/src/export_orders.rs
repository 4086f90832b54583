//! Table → file.

use std::num::NonZeroUsize;

use batch_core::prelude::*;

use crate::orders::{Priced, create_orders};

const ORDERS: &str =
    "SELECT id, customer, email, country, quantity, unit_cents, total_cents, ordered_on,
                             coalesce(note, '') AS note FROM orders";

#[step(chunk = chunk.get())]
fn export(
    output: &Path,
    #[tunable] max_skips: u64,
    #[tunable] chunk: NonZeroUsize,
) -> impl ChunkStep {
    read(Query::<Priced>::new(ORDERS, ["id"]))
        .skip(max_skips, when!(_))
        .write(FileWriter::to(output))
        .skip(max_skips, when!(_))
}

/// Writes the table `orders` to a file, by id.
#[job]
pub fn export_orders(
    /// A .csv, .jsonl, .json or .xml file, which may be .gz or .zst.
    output: Location,
    /// How many bad records each stage may set aside.
    #[param(identifying = false, default = 0)]
    max_skips: u64,
    /// Records to a chunk.
    #[param(identifying = false, default = crate::orders::CHUNK)]
    chunk: NonZeroUsize,
) -> JobResult {
    create_orders()?;
    export(&output, max_skips, chunk)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::Test;

    use super::*;
    use crate::import_orders::import_orders;
    use crate::orders::{CHUNK, SAMPLE};

    #[test]
    fn what_was_imported_is_exported_by_id() {
        let mut test = Test::new();
        test.run(import_orders::with(test.file("orders.csv", SAMPLE).into(), 1, CHUNK)).completed();
        let exported = test.collect::<export, Priced>();
        test.run(export_orders::with(test.path("unused.csv").into(), 0, CHUNK)).completed();
        let totals: Vec<_> =
            exported.items().iter().map(|order| (order.id, order.total_cents)).collect();
        assert_eq!(totals, [(1, 300), (5, 3000)]);
    }
}
