//! Plain data that every layer shares.

mod counts;
mod event;
mod execution;
mod faithful;
mod file;
mod lane;
mod secret;
mod skip;
mod snapshot;
mod stop;
mod value;

pub use counts::Counts;
pub use event::Event;
pub use execution::{Execution, Status, StepExecution};
pub(crate) use faithful::{Faithful, is_hash_set};
pub(crate) use file::{FileNote, FileRole, FileVersion};
pub use lane::Lane;
pub use secret::Secret;
pub(crate) use skip::RawFile;
pub use skip::{Frame, SkippedRecord, Stage};
pub(crate) use snapshot::{Snapshot, copy, unstorable};
pub(crate) use stop::Stop;
pub use value::{Arguments, argument, encode, encode_argument};
pub(crate) use value::{decode, label};
