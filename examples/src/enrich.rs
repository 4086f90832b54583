//! Calls a slow HTTP service for each item: many calls at once, at a limited rate, with retries.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use batch_core::prelude::*;
use serde::{Deserialize, Serialize};

use crate::credit_bureau::{CreditBureau, ScoreError};

#[derive(Clone, Deserialize)]
struct Customer {
    id: i64,
    name: String,
}

#[derive(Serialize)]
struct Scored {
    id: i64,
    name: String,
    score: u32,
}

/// A crash repeats the calls of one chunk. The key is the same then, so the bureau bills them once.
#[processor]
fn add_score(
    customer: Customer,
    key: ItemKey,
    #[resource] bureau: &CreditBureau,
) -> Result<Scored, ScoreError> {
    let score = bureau.score(&customer.name, key)?;
    Ok(Scored { id: customer.id, name: customer.name, score })
}

#[step(chunk = 100)]
fn score_customers(
    input: &Path,
    output: &Path,
    #[tunable] concurrency: NonZeroUsize,
    #[tunable] rate: NonZeroU32,
    #[tunable] max_skips: u64,
) -> impl ChunkStep {
    read(FileReader::<Customer>::from(input))
        .process(add_score::with())
        .concurrency(concurrency.get())
        .rate(rate.get(), Duration::from_secs(1))
        .retry(5, when!(ScoreError::Unavailable(_)))
        .skip(max_skips, when!(ScoreError::Unknown(_)))
        .write(FileWriter::to(output))
}

/// Adds a credit score to each customer of a file, from a mock HTTP service that it starts on loopback.
#[job]
pub fn enrich(
    /// A .csv, .jsonl, .json or .xml file with the columns id and name.
    input: Location,
    /// The same choice of extensions.
    output: Location,
    /// How many calls to make at once.
    #[param(identifying = false, default = NonZeroUsize::new(8).unwrap())]
    concurrency: NonZeroUsize,
    /// The most calls a second, retries included.
    #[param(identifying = false, default = NonZeroU32::new(100).unwrap())]
    rate: NonZeroU32,
    /// How many customers that the service does not know may be set aside.
    #[param(identifying = false, default = 10)]
    max_skips: u64,
) -> JobResult {
    score_customers(&input, &output, concurrency, rate, max_skips)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use batch_core::testing::{Point, Test};

    use super::*;

    #[test]
    fn each_customer_is_billed_once_despite_retries_and_a_crash() {
        let bureau = CreditBureau::default();
        let mut test = Test::new().resource(bureau.clone());
        let input = test.file("in.csv", include_str!("../data/customers.csv"));
        let concurrency = NonZeroUsize::new(4).unwrap();
        let call = enrich::with(
            input.into(),
            test.path("out.csv").into(),
            concurrency,
            NonZeroU32::MAX,
            1,
        );

        test.crash::<score_customers>(Point::BeforeCommit(1));
        assert_eq!(test.run(call.clone()).status, Status::Crashed);
        let first = bureau.usage();
        assert!(first.calls > 8, "some calls are retried");
        assert_eq!(first.billed.len(), 7);

        let outcome = test.run(call);
        assert_eq!((outcome.counts.written, outcome.counts.skipped), (7, 1));
        assert_eq!(outcome.skips[0].text(), "6,Unknown Trader");
        assert_eq!(bureau.usage().calls, first.calls + 8);
        assert_eq!(bureau.usage().billed, first.billed);
    }
}
