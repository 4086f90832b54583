//! The traits under `#[reader]`, `#[processor]` and `#[writer]`, for connectors of your own.

mod context;
mod description;
mod key;
mod processor;
mod reader;
pub mod recovery;
mod writer;

pub use crate::error::{Fault, StageError};
pub use crate::files::InputFile;
pub use crate::format::{Source, Trail};
pub use crate::model::{BranchPath, Stop};
pub use context::Context;
pub(crate) use context::{Origin, Scope, Services, missing_resource};
pub use description::Description;
pub(crate) use description::ItemType;
pub use key::ItemKey;
pub use processor::{ConcurrentProcessor, Output, Processor};
pub(crate) use reader::Polling;
pub use reader::{Acknowledger, Reader, Rewind};
pub use writer::{ConcurrentWriter, Prepared, Preparer, Writer};

/// What a reader or processor touches, which decides when the executor may call it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effects {
    /// Nothing that anyone can observe. It may run ahead of the commits, on another thread.
    Pure,
    /// Anything but the transaction. It sees a chunk only after the one before has committed.
    Outside,
    /// The chunk's transaction, and perhaps more.
    Transaction,
}

/// A value that can be kept in a checkpoint.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored, so a restart could not get it back",
    note = "add `#[derive(Serialize, Deserialize)]` to it"
)]
pub trait Stored: serde::Serialize + serde::de::DeserializeOwned + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: serde::Serialize + serde::de::DeserializeOwned + Send + 'static> Stored for T {}
