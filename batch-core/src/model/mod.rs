//! Plain data that every layer shares.

mod branch_path;
mod checksum;
mod counts;
mod event;
mod execution;
mod file;
mod labels;
mod lossless;
mod read_back;
mod secret;
mod skip;
mod snapshot;
mod stop;
mod text;
mod value;

pub use branch_path::BranchPath;
pub(crate) use checksum::Checksum;
pub use counts::Counts;
pub use event::Event;
pub use execution::{Execution, Status, StepExecution};
pub use file::FileVersion;
pub(crate) use file::{FileNote, FileRole};
pub(crate) use labels::{Labels, changed_argument, labels};
pub(crate) use lossless::{Lossless, is_hash_set};
pub(crate) use read_back::lost_field;
pub use secret::Secret;
pub(crate) use skip::RawFile;
pub use skip::{Frame, SkippedRecord, Stage};
pub(crate) use snapshot::{Snapshot, copy, unstorable};
pub use stop::Stop;
#[cfg(feature = "serve")]
pub(crate) use text::elapsed;
pub(crate) use text::{duration, given_as_text, summary};
pub use value::{Arguments, argument, encode, encode_argument};
pub(crate) use value::{decode, label};
