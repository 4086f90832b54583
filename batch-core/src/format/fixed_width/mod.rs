//! Lines whose values are at fixed positions.

mod decode;
mod encode;
pub mod layout;

pub use decode::FixedWidthDecoder;
pub use encode::FixedWidthFormat;
