//! Plain data that every layer shares.

mod counts;
mod event;
mod execution;
mod secret;
mod skip;
mod stop;
mod value;

pub use counts::Counts;
pub use event::Event;
pub use execution::{Execution, Status, StepExecution};
pub use secret::Secret;
pub(crate) use skip::RawFile;
pub use skip::{Frame, SkippedRecord, Stage};
pub(crate) use stop::Stop;
pub use value::{Arguments, argument, encode};
pub(crate) use value::{decode, label};
