//! The builder that a chunk step returns: `read(…).process(…).write(…)`.

mod once;
mod processing;
mod reading;
mod writing;

pub use once::{Never, Once, Readable, Writable};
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
#[must_use = "this only puts the pipeline together. A chunk step runs when the body of a job calls it"]
pub trait ChunkStep {
    #[doc(hidden)]
    fn stages() -> Vec<Description>;

    #[doc(hidden)]
    fn run(self, chunk: usize, step: &StepRun<'_>) -> Result<()>;
}
