//! Steps: what they are, and running one to its end.

mod definition;
mod skips;
mod task;

pub use definition::{Outline, Step, StepDefinition};
pub use skips::Skips;
pub(crate) use task::Task;
