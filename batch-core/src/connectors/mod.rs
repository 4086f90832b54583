//! The built-in readers, writers and steps.

mod format;
pub mod layout;
mod pattern;

pub use batch_macros::FixedLayout;
pub use layout::FixedLayout;
