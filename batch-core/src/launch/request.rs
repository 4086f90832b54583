use std::marker::PhantomData;

use serde_json::Value;

use crate::flow::{Call, Options};

/// What to launch, and how. A job's `name::with(…)` converts into one.
///
/// ```no_run
/// # use batch_core::prelude::*;
/// # let app = App::new();
/// app.launch(Launch::restart(7).rerun("load"))?;
/// # Ok::<(), batch_core::Error>(())
/// ```
#[must_use = "a launch does nothing until it is given to the `App`"]
pub struct Launch<T> {
    pub(crate) request: Request,
    output: PhantomData<fn() -> T>,
}

pub(crate) struct Request {
    pub subject: Subject,
    pub options: Options,
}

pub(crate) enum Subject {
    Call(Call<Value>),
    Execution(u64),
}

impl<T> From<Call<T>> for Launch<T> {
    fn from(call: Call<T>) -> Self {
        Self {
            request: Request { subject: Subject::Call(call.erase()), options: Options::default() },
            output: PhantomData,
        }
    }
}

impl Launch<Value> {
    /// Resumes the instance of an execution with its latest parameters, and passes a `pause()`.
    pub fn restart(execution: u64) -> Self {
        let options = Options { passes_pause: true, ..Options::default() };
        Self {
            request: Request { subject: Subject::Execution(execution), options },
            output: PhantomData,
        }
    }
}

impl<T> Launch<T> {
    /// Starts a new instance, even if one with these parameters exists, as `run --new` does.
    /// Earlier writes stay.
    pub fn new_instance(mut self) -> Self {
        self.request.options.afresh = true;
        self
    }

    /// Runs this step again from its beginning, even if it has completed. Earlier writes stay.
    pub fn rerun(mut self, step: impl Into<String>) -> Self {
        self.request.options.reruns.push(step.into());
        self
    }

    /// Gives what the step `old` has committed to the call `new`, which then goes on from it, as
    /// after a rename. `old` is a name that `show` lists; without its rounds, it means all of them.
    pub fn carry_over(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.request.options.carried_over.push((old.into(), new.into()));
        self
    }

    /// Goes on without this step, even if it is half done or another call repeats its work.
    /// Earlier writes stay.
    pub fn leave_behind(mut self, step: impl Into<String>) -> Self {
        self.request.options.left_behind.push(step.into());
        self
    }

    /// Goes on even though input, arguments, the route or the database have changed.
    pub fn accept_changes(mut self) -> Self {
        self.request.options.accepts_changes = true;
        self
    }
}
