//! A job on its own thread.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};

use serde_json::Value;

use super::App;
use super::request::Request;
use crate::error::catching;
use crate::item::Stored;
use crate::model::{Stop, decode};
use crate::threads::{self, locked};
use crate::{Execution, Result};

/// An execution that has completed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished<T> {
    /// What the job returned.
    pub result: T,
    /// Its record, with the steps' counts.
    pub execution: Execution,
}

/// An execution whose end is recorded, whatever that was.
#[derive(Clone)]
pub(crate) struct Ended {
    pub execution: Execution,
    pub outcome: Result<Value>,
}

#[derive(Default)]
struct Shared {
    id: OnceLock<Result<u64>>,
    ended: OnceLock<Result<Ended>>,
    waker: Mutex<Option<Waker>>,
}

impl Shared {
    fn end(&self, ended: Result<Ended>) {
        self.id
            .get_or_init(|| ended.as_ref().map(|ended| ended.execution.id).map_err(Clone::clone));
        self.ended.get_or_init(|| ended);
        locked(&self.waker).take().into_iter().for_each(Waker::wake);
    }
}

/// A job that [`App::start`] has set going. Call [`wait`](Self::wait), or `.await` it on any runtime.
///
/// Dropping it leaves the job running.
#[must_use = "only waiting tells whether the job ran"]
pub struct Running<T> {
    shared: Arc<Shared>,
    stop: Stop,
    output: PhantomData<fn() -> T>,
}

impl<T> Running<T> {
    pub(crate) fn spawn(app: App, request: Request, stop: Stop) -> Self {
        let running = Self { shared: Arc::default(), stop: stop.clone(), output: PhantomData };
        let (shared, span) = (running.shared.clone(), tracing::Span::current());
        // Never the caller's thread, which may belong to an async runtime that must not block.
        let spawned = threads::builder("batch-job").spawn(move || {
            let _span = span.entered();
            shared.end(catching(|| {
                let admitted = app.admit(request, &stop)?;
                shared.id.get_or_init(|| Ok(admitted.attempt.execution));
                app.execute(admitted, &stop)
            }));
        });
        if let Err(error) = spawned {
            running.shared.end(Err(error.into()));
        }
        running
    }

    /// Blocks until the execution is recorded, and returns its id, or why the launch was refused.
    pub fn id(&self) -> Result<u64> {
        self.shared.id.wait().clone()
    }

    /// Asks the job to stop. It commits what it can, and ends with [`ErrorKind::Stopped`](crate::ErrorKind::Stopped).
    pub fn stop(&self) {
        self.stop.request();
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.shared.ended.get().is_some()
    }

    pub(crate) fn join(&self) -> Result<Ended> {
        self.shared.ended.wait().clone()
    }
}

impl<T: Stored> Running<T> {
    /// Blocks until the job ends. See [`App::launch`].
    pub fn wait(self) -> Result<Finished<T>> {
        self.finished()
    }

    fn finished(&self) -> Result<Finished<T>> {
        let Ended { execution, outcome } = self.join()?;
        let result = outcome.map_err(|error| {
            error.context(format_args!("execution {} of `{}`", execution.id, execution.job))
        })?;
        Ok(Finished { result: decode(&result)?, execution })
    }
}

impl<T: Stored> Future for Running<T> {
    type Output = Result<Finished<T>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        *locked(&self.shared.waker) = Some(context.waker().clone());
        if self.is_finished() { Poll::Ready(self.finished()) } else { Poll::Pending }
    }
}
