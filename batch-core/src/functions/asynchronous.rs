//! Runs an `async fn` from the plain threads that steps run on.

use crate::Result;

/// The future of an `async fn`, where the feature that runs it is on.
///
#[cfg_attr(feature = "tokio", doc = "```")]
#[cfg_attr(not(feature = "tokio"), doc = "```compile_fail,E0277")]
/// #[batch_core::step]
/// async fn fetch() {}
/// ```
#[diagnostic::on_unimplemented(
    message = "an `async fn` needs batch-core's `tokio` feature",
    label = "nothing would run this",
    note = "run `cargo add batch-core --features tokio`, or remove `async`"
)]
pub trait Awaitable: Future {
    /// Blocks until the future is done. Fails only if the runtime cannot start.
    fn wait(self) -> Result<Self::Output>;
}

#[cfg(feature = "tokio")]
impl<F: Future> Awaitable for F {
    fn wait(self) -> Result<F::Output> {
        use std::sync::LazyLock;
        use tokio::runtime::{Builder, Runtime};

        // One for the process, so that a client's connections outlive the call that opened them.
        static RUNTIME: LazyLock<Result<Runtime>> = LazyLock::new(|| {
            let runtime = Builder::new_multi_thread().enable_all().build();
            runtime.map_err(|error| crate::Error::wrap(error).context("cannot start tokio"))
        });
        // Under tokio's own `block_on`, a call to the PostgreSQL client would panic: it blocks on a
        // runtime of its own.
        let _entered = RUNTIME.as_ref().map_err(Clone::clone)?.enter();
        Ok(pollster::block_on(self))
    }
}
