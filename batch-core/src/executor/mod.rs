//! Runs one attempt at a step: a tasklet's rounds, or a pipeline's chunks.
//!
//! Items travel in batches. Each stage is generic code that handles a whole batch, so the dynamic
//! calls between the stages cost nothing per item.

mod ahead;
mod balancer;
mod batch;
mod chain;
mod chunks;
mod delivery;
mod fan_out;
mod hooks;
mod keys;
mod one_by_one;
mod output;
mod position;
mod processing;
mod progress;
mod refusals;
mod session;
mod sink;
mod size;
mod source;
mod tasklet;
mod work;
mod writing;

pub use chain::{Chain, Then};
pub(crate) use chunks::run_chunks;
pub use hooks::Point;
pub(crate) use hooks::{Injection, MakeReader, MakeWriter, TestHooks};
pub(crate) use processing::ProcessorStage;
pub(crate) use session::Session;
pub use session::StepRun;
pub(crate) use sink::{DynWriter, WriterStage};
pub(crate) use source::{DynReader, ReaderStage};
pub use tasklet::Repeat;
pub(crate) use work::Observer;
