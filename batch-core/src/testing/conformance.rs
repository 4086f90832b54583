//! Checks that a reader or writer of the user's own restarts correctly.

use std::fmt::Debug;
use std::sync::Arc;

use serde_json::Value;

use super::lists::List;
use super::test::expect;
use super::{Point, Test};
use crate::database::Transaction;
use crate::executor::{
    Injection, Observer, ReaderStage, Session, TestHooks, WriterStage, run_chunks,
};
use crate::item::recovery::{Kind, Sealed};
use crate::item::{Context, Fault, Reader, Scope, Trail, Writer};
use crate::model::{decode, encode};
use crate::repository::{Claim, Ledger, Owner, StepAddress};
use crate::{Error, ErrorKind, Result};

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

    /// Writes the items in chunks of two, once undisturbed and then with a crash and a restart at
    /// each point around each commit, and panics unless `observe` finds the same every time.
    ///
    /// Each time, `make` and `observe` get a new test, with this one's resources and an empty
    /// database and folder. A writer that may repeat items is only crashed just after a commit.
    ///
    /// ```
    /// use batch_core::prelude::*;
    /// use batch_core::testing::Test;
    ///
    /// #[writer]
    /// fn store(number: &u32, transaction: &Transaction) -> batch_core::Result<()> {
    ///     transaction.execute("INSERT INTO numbers VALUES ($1)", number).map(drop)
    /// }
    ///
    /// let make = |test: &Test| {
    ///     test.execute("CREATE TABLE IF NOT EXISTS numbers (n BIGINT)");
    ///     store::with()
    /// };
    /// Test::new().check_writer(&[1, 2, 3], make, |test| test.query::<u32>("SELECT n FROM numbers"));
    /// ```
    #[track_caller]
    pub fn check_writer<T: Clone + Send + Sync + 'static, W: Writer<T>, O: PartialEq + Debug>(
        &self,
        items: &[T],
        make: impl Fn(&Self) -> W,
        observe: impl Fn(&Self) -> O,
    ) {
        let clean = Self::of(self.app.clone());
        expect(clean.write_all(items, make(&clean), None));
        let expected = observe(&clean);
        let points: &[fn(u64) -> Point] = match W::Recovery::KIND {
            Kind::RollsBack | Kind::Idempotent => {
                &[Point::AfterWrite, Point::AfterCommit, Point::AfterPublish]
            }
            Kind::OneByOne | Kind::Irreversible => &[Point::AfterCommit, Point::AfterPublish],
        };
        for point in points {
            for point in (1..).map(point) {
                let test = Self::of(self.app.clone());
                let crashed = match test.write_all(items, make(&test), Some(point)) {
                    Err(error) if error.kind() == ErrorKind::Replaced => true,
                    outcome => expect(outcome.map(|()| false)),
                };
                expect(test.write_all(items, make(&test), None).map_err(|error| {
                    error.context(format_args!("restarting after a crash at {point:?}"))
                }));
                assert_eq!(
                    observe(&test),
                    expected,
                    "after a crash at {point:?} and a restart, the output differs from a clean run's"
                );
                if !crashed {
                    break;
                }
            }
        }
    }

    fn write_all<T: Clone + Send + Sync + 'static>(
        &self,
        items: &[T],
        writer: impl Writer<T>,
        crash: Option<Point>,
    ) -> Result<()> {
        let name = || String::from("check");
        let address = StepAddress {
            job: name(),
            identity: name(),
            instance: name(),
            step: name(),
            family: name(),
        };
        let database_id = Ledger::open(self.database())?.database_id;
        let mut transaction = Transaction::new(self.database().connect()?);
        let claim = Claim::take(&mut transaction, &database_id, &address, Owner::default(), 0)?;
        if claim.checkpoint.result.is_some() {
            return Ok(());
        }
        let hooks = TestHooks {
            injection: crash.map(|point| Arc::new(Injection::new(point, true))),
            ..TestHooks::default()
        };
        let observer = Arc::new(Observer { step: name(), listeners: Default::default(), hooks });
        let mut session = Session::new(&self.scope(), observer, transaction, claim);
        run_chunks(
            &mut ReaderStage::new(List::new(items.into())),
            &(),
            &mut WriterStage::new(writer),
            2,
            &mut session,
        )
    }

    /// Calls `work` with a context outside any step, for driving a connector by hand. It has the
    /// test's resources and database, and no transaction.
    pub fn with_context<T>(&self, work: impl FnOnce(&Context<'_>) -> T) -> T {
        work(&self.scope().context(None))
    }

    fn scope(&self) -> Scope {
        Scope {
            services: self.app.setup.services.clone(),
            ..Scope::detached(self.database().clone())
        }
    }
}
