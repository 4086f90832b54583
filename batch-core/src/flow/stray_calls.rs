//! Stops a step's function that a job's body reaches other than as a step, such as through a method.
//!
//! The compiler refuses what it can see of this. Left alone, the rest would run unrecorded.

use std::cell::Cell;

thread_local! {
    static IS_IN_BODY: Cell<bool> = const { Cell::new(false) };
}

/// Says whose code this thread runs, until it is dropped.
pub(super) struct BodyGuard {
    was_in_body: bool,
}

impl BodyGuard {
    pub fn body() -> Self {
        Self { was_in_body: IS_IN_BODY.replace(true) }
    }

    /// A step or a listener, to which a tasklet is a function like any other.
    pub fn call() -> Self {
        Self { was_in_body: IS_IN_BODY.replace(false) }
    }
}

impl Drop for BodyGuard {
    fn drop(&mut self) {
        IS_IN_BODY.set(self.was_in_body);
    }
}

/// Begins each step's function. It unwinds, as the function's return type is the user's to choose.
#[track_caller]
pub fn refuse_stray_call(function: &str) {
    assert!(
        !IS_IN_BODY.get(),
        "the job's body reached the step `{function}` through other code, such as a method, where it \
         would run unrecorded. Call it from the body itself, as in `{function}(…)?`"
    );
}
