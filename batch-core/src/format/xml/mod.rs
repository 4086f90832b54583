//! XML, one item per element.

mod decode;
mod encode;

pub use decode::XmlDecoder;
pub use encode::XmlFormat;
