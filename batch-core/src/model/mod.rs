//! Plain data that every layer shares.

mod counts;
mod secret;
mod skip;
mod stop;

pub use counts::Counts;
pub use secret::Secret;
pub use skip::{Frame, SkippedRecord, Stage};
pub(crate) use stop::Stop;
