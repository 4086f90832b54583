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
#[cfg(feature = "serve")]
mod trigger;

pub use body::Flow;
pub use definition::{Arm, Call, Job, JobDefinition, Node, Site, Unit};
pub use failure::{Failure, JobResult};
pub use rounds::Element;
pub use stray_calls::refuse_stray_call;
#[cfg(feature = "serve")]
pub use trigger::{Trigger, from_fire, may_be_absent};

pub(crate) use advice::Committed;
pub(crate) use run::{Attempt, JobRun, Options, Setup};
