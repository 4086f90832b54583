//! What the test kit changes about a step.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::{DynReader, DynWriter};
use crate::{Error, ErrorKind, Result};

/// A moment at which a test can make a step fail or crash. Numbers count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Point {
    /// When the step has read this record of its input.
    Item(u64),
    /// After the writer's checkpoint, and so its sync, for this commit of the run.
    AfterWrite(u64),
    /// When everything is in the transaction, just before this commit of the run.
    BeforeCommit(u64),
    /// Just after this commit of the run.
    AfterCommit(u64),
    /// After the writer has published for this commit of the run.
    AfterPublish(u64),
}

/// A fault that strikes once.
pub(crate) struct Injection {
    point: Point,
    crashes: bool,
    passes: AtomicU64,
    has_struck: AtomicBool,
}

impl Injection {
    pub fn new(point: Point, crashes: bool) -> Self {
        Self { point, crashes, passes: AtomicU64::new(0), has_struck: AtomicBool::new(false) }
    }

    fn error(&self) -> Error {
        // An owner that was replaced records nothing more, which is also what a crash leaves.
        let kind = if self.crashes { ErrorKind::Replaced } else { ErrorKind::Failed };
        Error::with_kind(kind, format!("the test struck at {:?}", self.point))
    }
}

pub(crate) type MakeReader<T> = Box<dyn Fn() -> Box<dyn DynReader<T>> + Send + Sync>;
pub(crate) type MakeWriter<T> = Box<dyn Fn() -> Box<dyn DynWriter<T>> + Send + Sync>;

/// Outside tests, this is empty.
#[derive(Clone, Default)]
pub(crate) struct TestHooks {
    pub skips_waits: bool,
    pub injection: Option<Arc<Injection>>,
    /// The result to commit in place of running.
    pub stub: Option<serde_json::Value>,
    /// The error to fail with in place of running.
    pub failure: Option<Error>,
    /// A [`MakeReader`] to use in place of the reader.
    pub reader: Option<Arc<dyn Any + Send + Sync>>,
    /// A [`MakeWriter`] to use in place of the writer.
    pub writer: Option<Arc<dyn Any + Send + Sync>>,
}

impl TestHooks {
    pub(super) fn reach(&self, point: fn(u64) -> Point) -> Result<()> {
        let Some(injection) = &self.injection else { return Ok(()) };
        if std::mem::discriminant(&injection.point) != std::mem::discriminant(&point(0)) {
            return Ok(());
        }
        let pass = injection.passes.fetch_add(1, Ordering::Relaxed) + 1;
        if injection.point != point(pass) {
            return Ok(());
        }
        injection.has_struck.store(true, Ordering::Relaxed);
        Err(injection.error())
    }

    /// A failure that a test asked for must end the run, where a real one might pass on a replay.
    pub fn has_struck(&self) -> bool {
        self.injection
            .as_ref()
            .is_some_and(|injection| injection.has_struck.load(Ordering::Relaxed))
    }

    /// The record, counted from 0, at which reading is to fail, and the error.
    pub(super) fn item_fault(&self) -> Option<(u64, Error)> {
        let injection = self.injection.as_ref()?;
        let Point::Item(number) = injection.point else { return None };
        Some((number.checked_sub(1)?, injection.error()))
    }

    pub(super) fn source<T: 'static>(&self) -> Result<Option<Box<dyn DynReader<T>>>> {
        Ok(stand_in::<MakeReader<T>, T>(self.reader.as_deref(), "reads")?.map(|make| make()))
    }

    pub(super) fn sink<T: 'static>(&self) -> Result<Option<Box<dyn DynWriter<T>>>> {
        Ok(stand_in::<MakeWriter<T>, T>(self.writer.as_deref(), "writes")?.map(|make| make()))
    }
}

fn stand_in<'a, M: 'static, T>(
    given: Option<&'a (dyn Any + Send + Sync)>,
    verb: &str,
) -> Result<Option<&'a M>> {
    let item = std::any::type_name::<T>();
    let mismatch =
        || Error::new(format!("the step {verb} `{item}`, and the test's list is of another type"));
    given.map(|given| given.downcast_ref().ok_or_else(mismatch)).transpose()
}
