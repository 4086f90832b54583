//! File → priced → table.

use std::num::NonZeroUsize;

use batch_core::prelude::*;

use crate::orders::{Order, create_orders, price};

#[step(chunk = chunk.get())]
pub fn load(
    input: &Path,
    #[tunable] max_skips: u64,
    #[tunable] chunk: NonZeroUsize,
) -> impl ChunkStep {
    read(FileReader::<Order>::from(input))
        .skip(max_skips, when!(_))
        .process(price::with())
        .skip(max_skips, when!(_))
        .write(Table::new("orders"))
        .skip(max_skips, when!(_))
}

/// Prices the orders of a file and stores them in the table `orders`.
#[job]
pub fn import_orders(
    /// A .csv, .jsonl, .json or .xml file, which may be .gz or .zst.
    input: Location,
    /// How many bad records each stage may set aside.
    #[param(identifying = false, default = 0)]
    max_skips: u64,
    /// Records to a chunk.
    #[param(identifying = false, default = crate::orders::CHUNK)]
    chunk: NonZeroUsize,
) -> JobResult {
    create_orders()?;
    load(&input, max_skips, chunk)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::Stage;
    use batch_core::testing::Test;

    use super::*;
    use crate::orders::{CHUNK, SAMPLE};

    #[test]
    fn a_bad_record_fails_the_job_until_skips_are_allowed() {
        let mut test = Test::new();
        let input = test.file("orders.csv", SAMPLE);
        let error =
            test.run(import_orders::with(input.clone().into(), 0, NonZeroUsize::MIN)).failed();
        assert!(
            error.ends_with("orders.csv, line 4: the email \"chen.example.com\" has no @"),
            "{error}"
        );

        let outcome = test.run(import_orders::with(input.into(), 1, CHUNK));
        assert_eq!(
            outcome.skips.iter().map(|skip| skip.stage).collect::<Vec<_>>(),
            [Stage::Process, Stage::Read]
        );
        let rows: Vec<(i64, String, i64)> =
            test.query("SELECT id, country, total_cents FROM orders");
        assert_eq!(rows, [(1, "DE".into(), 300), (5, "FR".into(), 3000)]);
    }
}
