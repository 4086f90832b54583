//! Items as rows of values: what a database driver or a file format takes and gives.
//!
//! An item is any type with serde's traits. [`Row::of`] takes one apart, [`Row::decode`] and
//! [`Rows::decode`] put one together, and [`Schema::of`] tells its fields before there is any.
//!
//! ```
//! use batch_core::record::{DataType, Row, Schema, Value};
//!
//! #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
//! struct Order {
//!     id: u32,
//!     note: Option<String>,
//! }
//!
//! let order = Order { id: 7, note: None };
//! let row = Row::of(&order)?;
//! assert_eq!((row.name(0), row.value(0)), (Some("id"), Value::Integer(7)));
//! assert_eq!(row.decode::<Order>()?, order);
//!
//! let schema = Schema::of::<Order>();
//! let note = &schema.field("Note").unwrap().schema;
//! assert_eq!((&note.data_type, note.is_optional), (&DataType::Text, true));
//! # Ok::<(), batch_core::Error>(())
//! ```

pub(crate) mod decode;
pub(crate) mod flatten;
mod mismatch;
mod names;
mod probe;
mod row;
mod rows;
mod schema;
#[cfg(test)]
mod tests;
pub(crate) mod type_names;
mod value;
pub(crate) mod walk;

pub use flatten::{FieldVisitor, Flattener};
pub(crate) use mismatch::{Cause, Mismatch, excerpt};
pub(crate) use names::{Names, find_name};
pub(crate) use probe::field_names;
pub use row::Row;
pub use rows::Rows;
pub use schema::{DataType, Field, Schema};
pub use value::{Value, Values};
