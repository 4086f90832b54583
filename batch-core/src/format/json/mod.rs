//! JSON, as one value a line or as one array.

mod array;
mod encode;
mod item;
mod lines;
mod serializer;

pub use array::JsonArrayDecoder;
pub use encode::{JsonArrayFormat, JsonLinesFormat};
pub use lines::JsonLinesDecoder;
