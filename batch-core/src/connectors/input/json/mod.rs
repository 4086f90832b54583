//! JSON, as one value a line or as one array.

mod array;
mod item;
mod lines;

pub use array::JsonArray;
pub(super) use array::JsonArrayParser;
pub use lines::JsonLines;
pub(super) use lines::JsonLinesParser;
