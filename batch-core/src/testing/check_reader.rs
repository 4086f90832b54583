//! Checks that a reader resumes, waits and acknowledges correctly.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Test;
use super::test::expect;
use crate::database::Transaction;
use crate::item::{Fault, Polling, Reader, Trail};
use crate::model::{decode, encode};
use crate::{Error, Result};

/// A reader that has nothing for this long is taken to wait for ever.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// What a reader gave until its input ended.
struct Reading<T> {
    /// Each as read, or the text of its fault.
    records: Vec<Result<T, String>>,
    /// Each with the number of records before it.
    checkpoints: Vec<(usize, Value)>,
}

impl Test {
    /// Reads everything, then resumes a new reader from the checkpoint after each record and each
    /// [`Fault::Pending`], and panics unless it gives exactly the rest.
    ///
    /// Each of those readers reads ahead to the end, and is then told that only the next checkpoint
    /// is committed. So a queue is used up by the check, and must deliver all of it unacknowledged.
    /// Keep the input to some hundreds of records.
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
        let Reading { records, checkpoints } = expect(self.read_all(make(), None, None));
        assert!(!records.is_empty(), "the reader gave no records, so there is nothing to check");
        for (index, (done, from)) in checkpoints.iter().enumerate() {
            let next = checkpoints.get(index + 1).map(|(_, next)| next);
            let resumed = self
                .read_all(make(), Some(from), next)
                .map_err(|error| error.context(format_args!("resuming after record {done}")));
            assert_eq!(
                expect(resumed).records,
                records[*done..],
                "resumed after record {done}, from {from}, the reader gave other records. Its \
                 checkpoint is wrong, or it has acknowledged more than that"
            );
        }
    }

    fn read_all<R: Reader>(
        &self,
        mut reader: R,
        from: Option<&Value>,
        committed: Option<&Value>,
    ) -> Result<Reading<R::Item>> {
        let (scope, transaction) = (self.scope(), Transaction::new(self.database().connect()?));
        let context = scope.context(Some(&transaction));
        reader.open(from.map(decode).transpose()?, &context)?;
        let mut acknowledger = reader.acknowledger();
        let mut acknowledge = |checkpoint: Option<&Value>| match (&mut acknowledger, checkpoint) {
            (Some(acknowledger), Some(checkpoint)) => {
                acknowledger(decode(checkpoint)?, &scope.context(None))
                    .map_err(|error| error.context(format_args!("acknowledging {checkpoint}")))
            }
            _ => Ok(()),
        };
        acknowledge(from)?;
        let (mut records, mut checkpoints) = (Vec::new(), Vec::<(usize, Value)>::new());
        let mut pause = None;
        loop {
            let record = match reader.read(&mut Trail::new(true), &context) {
                Ok(None) => break,
                Ok(Some(item)) => Some(Ok(item)),
                Err(Fault::Record(error)) => Some(Err(Error::wrap(error).to_string())),
                Err(Fault::Pending) => None,
                Err(fault) => return Err(fault.into_error()),
            };
            let checkpoint = encode(&reader.checkpoint()?)?;
            let has_moved = checkpoints.last().is_none_or(|(_, before)| *before != checkpoint);
            if has_moved || record.is_some() {
                checkpoints.push((records.len() + usize::from(record.is_some()), checkpoint));
            }
            let number = records.len() + 1;
            match record {
                Some(Err(_)) if !has_moved => {
                    return Err(Error::new(format!(
                        "the reader did not move past bad record {number}"
                    )));
                }
                Some(record) => {
                    records.push(record);
                    pause = None;
                }
                None => {
                    let (since, polling) =
                        pause.get_or_insert((Instant::now(), Polling::default()));
                    if since.elapsed() > LONGEST_PAUSE {
                        return Err(Error::new(format!(
                            "record {number} did not come within {LONGEST_PAUSE:?}. The input must \
                             end, and fit within a queue's prefetch limit"
                        )));
                    }
                    polling.wait(&context)?;
                }
            }
        }
        acknowledge(committed)?;
        Ok(Reading { records, checkpoints })
    }
}
