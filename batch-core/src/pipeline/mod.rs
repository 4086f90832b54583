//! The builder that a chunk step returns: `read(…).process(…).write(…)`.

mod processing;
mod reading;
mod writing;

pub use processing::Processing;
pub use reading::{Reading, read};
pub use writing::Pipeline;

use crate::Result;
use crate::executor::StepRun;
use crate::item::Description;

/// A whole pipeline, from its reader to its writer. A chunk step returns `impl ChunkStep`.
#[diagnostic::on_unimplemented(
    message = "this is not a whole pipeline",
    label = "a chunk step must end with a writer",
    note = "write `read(reader).process(processor).write(writer)`; only the processors are optional"
)]
pub trait ChunkStep {
    #[doc(hidden)]
    fn stages() -> Vec<Description>;

    #[doc(hidden)]
    fn run(self, chunk: usize, step: &StepRun<'_>) -> Result<()>;
}

/// `T`, once rustc knows `Stage`, which is a type of the stage just added.
///
/// If that stage does not fit, the rest of the pipeline has no type, and the mistake is reported
/// once instead of again at each later call.
pub type Once<Stage, T> = <Stage as Known>::Then<T>;

/// See [`Once`].
pub trait Known {
    /// `T`.
    type Then<T>;
}

impl<Stage> Known for Stage {
    type Then<T> = T;
}
