//! `import-orders`, one partition a file.

use std::num::NonZeroUsize;

use batch_core::prelude::*;

use crate::import_orders::load;
use crate::orders::create_orders;

/// Imports every file that a pattern matches, side by side.
#[job]
pub fn import_order_files(
    /// Such as 'in/*.csv'.
    pattern: Location,
    /// How many files to load at once; by default, one for each core.
    #[param(identifying = false)]
    threads: Option<NonZeroUsize>,
    /// How many bad records each stage may set aside, over all the files.
    #[param(identifying = false, default = 0)]
    max_skips: u64,
    /// Records to a chunk.
    #[param(identifying = false, default = crate::orders::CHUNK)]
    chunk: NonZeroUsize,
) -> JobResult {
    create_orders()?;
    let files = find_files(&pattern)?;
    partition(files, |file| load(file, max_skips, chunk))
        .threads(threads.map(NonZeroUsize::get))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::Test;

    use super::*;
    use crate::orders::{CHUNK, SAMPLE};

    #[test]
    fn the_files_share_the_skip_limit() {
        let mut test = Test::new();
        test.file("a.csv", SAMPLE);
        test.file("b.csv", SAMPLE.replace("\n1,", "\n11,").replace("\n5,", "\n15,"));
        let pattern = test.path("*.csv");
        let error =
            test.run(import_order_files::with(pattern.clone().into(), None, 1, CHUNK)).failed();
        assert!(error.contains("limit of 1"), "{error}");
        assert_eq!(
            test.run(import_order_files::with(pattern.into(), None, 2, CHUNK)).counts.skipped,
            4
        );
        assert_eq!(test.query::<i64>("SELECT id FROM orders ORDER BY id"), [1, 5, 11, 15]);
    }
}
