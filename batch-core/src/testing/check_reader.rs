//! Checks that a reader resumes correctly.

use std::fmt::Debug;

use serde_json::Value;

use super::Test;
use super::test::expect;
use crate::database::Transaction;
use crate::item::{Fault, Reader, Trail};
use crate::model::{decode, encode};
use crate::{Error, Result};

/// A record as read, or the text of its fault, and the checkpoint after it.
type Reading<T> = Vec<(Result<T, String>, Value)>;

impl Test {
    /// Reads everything, then resumes a new reader from the checkpoint after each record, and
    /// panics unless it gives exactly the rest. Keep the input to some hundreds of records.
    ///
    /// ```
    /// use batch_core::prelude::*;
    /// use batch_core::testing::Test;
    ///
    /// #[reader]
    /// fn countdown(#[state] done: &mut u32) -> Option<u32> {
    ///     *done += 1;
    ///     3u32.checked_sub(*done)
    /// }
    ///
    /// Test::new().check_reader(|| countdown::with());
    /// ```
    #[track_caller]
    pub fn check_reader<R: Reader<Item: PartialEq + Debug>>(&self, make: impl Fn() -> R) {
        let whole = expect(self.read_all(make(), None));
        assert!(!whole.is_empty(), "the reader gave no records, so there is nothing to check");
        for (index, (_, checkpoint)) in whole.iter().enumerate() {
            let done = index + 1;
            let resumed = self
                .read_all(make(), Some(checkpoint))
                .map_err(|error| error.context(format_args!("resuming after record {done}")));
            let resumed: Vec<_> = expect(resumed).into_iter().map(|(record, _)| record).collect();
            let rest: Vec<_> = whole[done..].iter().map(|(record, _)| record).collect();
            assert_eq!(
                Vec::from_iter(&resumed),
                rest,
                "resumed after record {done}, from {checkpoint}, the reader gave other records"
            );
        }
    }

    fn read_all<R: Reader>(&self, mut reader: R, from: Option<&Value>) -> Result<Reading<R::Item>> {
        let (scope, transaction) = (self.scope(), Transaction::new(self.database().connect()?));
        let context = scope.context(Some(&transaction));
        reader.open(from.map(decode).transpose()?, &context)?;
        let mut records = Vec::new();
        loop {
            let record = match reader.read(&mut Trail::new(true), &context) {
                Ok(None) => return Ok(records),
                Ok(Some(item)) => Ok(item),
                Err(Fault::Record(error)) => Err(Error::wrap(error).to_string()),
                Err(fault) => return Err(fault.into_error()),
            };
            let checkpoint = encode(&reader.checkpoint()?)?;
            if record.is_err() && records.last().is_some_and(|(_, before)| *before == checkpoint) {
                return Err(Error::new(format!(
                    "the reader did not move past bad record {}",
                    records.len() + 1
                )));
            }
            records.push((record, checkpoint));
        }
    }
}
