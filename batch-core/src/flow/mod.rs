//! Runs a job's body, with finished steps answering from the repository.

mod accounts;
mod advice;
mod body;
mod definition;
mod failure;
mod files;
pub(crate) mod graph;
mod parallel;
mod rounds;
mod run;
mod step_call;
mod stray_calls;
mod target;

pub use body::Flow;
pub use definition::{Arm, Call, Job, JobDefinition, Node, Site, Unit};
pub use failure::{Failure, JobResult};
pub use rounds::Element;
pub use stray_calls::refuse_stray_call;

pub(crate) use advice::Committed;
pub(crate) use run::{Attempt, JobRun, Options, Setup};
