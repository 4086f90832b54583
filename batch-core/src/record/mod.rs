//! The bridge between serde and rows, for files and SQL alike.

pub(crate) mod decimal;
mod decode;
mod encode;
mod row;
mod value;

pub(crate) use decode::Rows;
pub(crate) use encode::{Encoder, Sink};
pub(crate) use row::Row;
pub(crate) use value::{Value, Values};
