//! Runs a job's body, with finished steps answering from the repository.

mod advice;
mod body;
mod definition;
mod failure;
mod files;
pub(crate) mod graph;
mod parallel;
mod run;
mod step_call;
mod stray_calls;
mod target;

pub use body::{Element, Flow, Rounds};
pub use definition::{Arm, Call, Job, JobDefinition, Node, Site, Unit};
pub use failure::{Failure, JobResult};
pub use stray_calls::refuse_stray_call;

pub(crate) use run::{Attempt, JobRun, Options, Setup};
