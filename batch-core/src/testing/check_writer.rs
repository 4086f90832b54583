//! Checks that a writer keeps the promise of its `Recovery` through failures and crashes.

use std::fmt::Debug;
use std::sync::Arc;

use super::lists::List;
use super::test::expect;
use super::trouble::{Trouble, Troubled};
use super::{Point, Test};
use crate::connectors::OneOf;
use crate::database::Transaction;
use crate::executor::{
    Injection, Observer, ReaderStage, Session, TestHooks, WriterStage, run_chunks,
};
use crate::item::Writer;
use crate::item::recovery::{Kind, Sealed};
use crate::repository::{Claim, Ledger, Owner, StepAddress};
use crate::{ErrorKind, Result, RetryRule, SkipRule};

impl Test {
    /// Writes the items again and again, and panics unless `observe` finds what it finds after an
    /// undisturbed run. As far as the writer's `Recovery` promises to bear it:
    ///
    /// - the step crashes at each point around each commit, and restarts;
    /// - a write fails just after each item and is retried, or just after an extra one, which is skipped;
    /// - writes are undone in nested savepoints, and go through its `preparer`.
    ///
    /// Items that the writer itself refuses are skipped. Include one to check its `culprit`.
    ///
    /// Each time, `make` and `observe` get a new test, with this one's resources and an empty
    /// database and folder. What `observe` finds must not depend on how the items were divided among
    /// calls, nor on their keys.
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
        // The output and the number of skips, and whether a crash came before the step's end.
        let run = |items: &[T], trouble: Trouble, chunk: usize| {
            let test = Self::of(self.app.clone());
            let mut skipped = test.write_all(items, make(&test), trouble, chunk);
            let crashed = skipped.as_ref().is_err_and(|error| error.kind() == ErrorKind::Replaced);
            if crashed {
                skipped = test.write_all(items, make(&test), Trouble::None, chunk);
            }
            let skipped = expect(skipped.map_err(|error| error.context(trouble)));
            ((observe(&test), skipped), crashed)
        };
        let check = |items: &[T], trouble: Trouble, chunk: usize, expected: &(O, u64)| {
            let (found, crashed) = run(items, trouble, chunk);
            assert_eq!(&found, expected, "{trouble}, the output or the number of skips is wrong");
            crashed
        };

        let kind = W::Recovery::KIND;
        let may_repeat = matches!(kind, Kind::RollsBack | Kind::Idempotent);
        let points: [fn(u64) -> Point; 3] =
            [Point::AfterWrite, Point::AfterCommit, Point::AfterPublish];
        let (clean, _) = run(items, Trouble::None, 2);
        for point in &points[usize::from(!may_repeat)..] {
            (1..).find(|commit| !check(items, Trouble::Crash(point(*commit)), 2, &clean));
        }
        if may_repeat {
            let (singly, _) = run(items, Trouble::Singly, 1);
            check(items, Trouble::None, items.len(), &singly);
            for index in 0..items.len() {
                check(items, Trouble::Retry(index), 3, &singly);
            }
        }
        if kind == Kind::RollsBack {
            check(items, Trouble::Nest, 3, &clean);
            check(items, Trouble::Prepare, 3, &clean);
            let one_more_skip = (clean.0, clean.1 + 1);
            for (index, extra) in items.iter().chain(items.first()).enumerate() {
                let mut items = items.to_vec();
                items.insert(index, extra.clone());
                check(&items, Trouble::Skip(index), 3, &one_more_skip);
            }
        }
    }

    /// Runs or resumes a step that writes the items, and says how many it has skipped.
    pub(super) fn write_all<T: Clone + Send + Sync + 'static, W: Writer<T>>(
        &self,
        items: &[T],
        writer: W,
        trouble: Trouble,
        chunk: usize,
    ) -> Result<u64> {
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
            return Ok(claim.checkpoint.counts.skipped);
        }
        let mut hooks = TestHooks { skips_waits: true, ..TestHooks::default() };
        let mut writer = WriterStage::new(Troubled::new(writer, trouble));
        match trouble {
            Trouble::Crash(point) => hooks.injection = Some(Arc::new(Injection::new(point, true))),
            Trouble::Retry(_) => {
                writer.policy.retries.push(RetryRule::new(2, |e| matches!(e, OneOf::Second(_))));
            }
            _ => {}
        }
        if W::Recovery::KIND != Kind::Irreversible {
            // Not all: a writer that refuses every item would pass any comparison.
            writer.policy.skips.push(SkipRule::new(items.len().saturating_sub(1), |_| true));
        }
        let observer = Arc::new(Observer { step: name(), listeners: Default::default(), hooks });
        let mut session = Session::new(&self.scope(), observer, transaction, claim);
        let mut reader = ReaderStage::new(List::new(items.into()));
        run_chunks(&mut reader, &(), &mut writer, chunk.max(1), &mut session)?;
        Ok(session.checkpoint().counts.skipped)
    }
}
