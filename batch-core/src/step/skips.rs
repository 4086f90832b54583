use std::collections::VecDeque;
use std::convert::Infallible;

use super::Step;
use crate::item::{Context, Effects, Fault, Reader, Trail};
use crate::repository::SkipCursor;
use crate::{Error, Repository, Result, SkippedRecord};

/// Reads the records that an earlier step of the same instance has skipped, in input order.
///
/// It covers every call, round and partition of that step. A record of which several items were
/// skipped, after a `flat` processor, comes once, with its first error. A restart goes on after the
/// last record committed.
///
/// ```
/// use batch_core::prelude::*;
/// # #[step]
/// # fn load() {}
///
/// #[step]
/// fn reject(path: &Path) -> impl ChunkStep {
///     read(Skips::of::<load>()).write(RejectsWriter::to(path))
/// }
/// ```
pub struct Skips {
    step: &'static str,
    source: Option<(Repository, Vec<String>)>,
    cursor: SkipCursor,
    page: VecDeque<(SkipCursor, SkippedRecord)>,
}

impl Skips {
    /// The skips of this step.
    pub fn of<S: Step>() -> Self {
        Self {
            step: S::STEP.name,
            source: None,
            cursor: SkipCursor::default(),
            page: VecDeque::new(),
        }
    }
}

impl Reader for Skips {
    type Item = SkippedRecord;
    type Error = Infallible;
    type Checkpoint = (String, u64);

    const EFFECTS: Effects = Effects::Pure;

    fn open(&mut self, from: Option<(String, u64)>, context: &Context<'_>) -> Result<()> {
        let database = context.scope.repository.as_ref().ok_or_else(|| {
            Error::new("`Skips` needs the repository, which a remote worker lacks")
        })?;
        let repository = Repository::open(database)?;
        let steps = repository.steps_with_skips(&context.scope.instance)?;
        let steps =
            steps.into_iter().filter(|(_, site)| crate::repository::step_name(site) == self.step);
        self.source = Some((repository, steps.map(|(key, _)| key).collect()));
        self.cursor = from.map(|(step, number)| SkipCursor { step, number }).unwrap_or_default();
        Ok(())
    }

    fn read(
        &mut self,
        _: &mut Trail,
        context: &Context<'_>,
    ) -> Result<Option<SkippedRecord>, Fault<Infallible>> {
        loop {
            if let (true, Some((repository, steps))) = (self.page.is_empty(), &self.source) {
                self.page =
                    repository.skips_after(&context.scope.instance, steps, &self.cursor)?.into();
            }
            let Some((cursor, record)) = self.page.pop_front() else { return Ok(None) };
            self.cursor = cursor;
            if !record.repeats {
                return Ok(Some(record));
            }
        }
    }

    fn checkpoint(&mut self) -> Result<(String, u64)> {
        Ok((self.cursor.step.clone(), self.cursor.number))
    }
}
