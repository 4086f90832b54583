//! Steps: what they are, and running one to its end.

mod definition;
mod task;

pub use definition::{Outline, Step, StepDefinition};
pub(crate) use task::Task;
