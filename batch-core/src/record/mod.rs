//! The bridge between serde and rows, for files and SQL alike.

pub(crate) mod decimal;
mod decode;
mod encode;
mod row;
mod value;

pub use decode::Rows;
pub use encode::{FieldVisitor, Flattener};
pub use row::Row;
pub use value::{Value, Values};
