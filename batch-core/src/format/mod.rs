//! What a file's bytes mean: a [`Decoder`] finds the records in them, and an [`Encoder`] makes them.
//!
//! A format knows nothing of stores, patterns, compression or commits, which are the same for all. To
//! add one, implement the traits for a [`Row`](crate::record::Row), give the [`Format`] to
//! [`Plugin::format`](crate::Plugin::format), and test it with
//! [`Test::check_format`](crate::testing::Test::check_format). `tests/support/block_format.rs` in the
//! source repository is a binary one. This one is text:
//!
//! ```
//! use batch_core::format::{Decoder, Encoder, Format, Framing, Text, TextStyle};
//! use batch_core::item::{Fault, Trail};
//! use batch_core::record::{Row, Value};
//! use batch_core::testing::{Detects, Test};
//! use batch_core::{Plugin, RecordError};
//!
//! type Outcome<T> = Result<T, Fault<RecordError>>;
//!
//! #[derive(Clone)]
//! struct Word;
//!
//! impl Decoder<Row> for Word {
//!     fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Outcome<Option<Row>> {
//!         let Some(line) = text.peek_line()? else { return Ok(None) };
//!         let mut row = Row::default();
//!         row.push(None, Value::Text(text.take(line, trail)?));
//!         Ok(Some(row))
//!     }
//! }
//!
//! impl Encoder<Row> for Word {
//!     fn framing(&self) -> Framing {
//!         Framing::Lines
//!     }
//!
//!     fn item(&mut self, row: &Row, _: bool, _: &[String], style: TextStyle, out: &mut Vec<u8>) -> Outcome<()> {
//!         if row.len() != 1 || row.value(0).to_string().contains(char::is_whitespace) {
//!             return Err(RecordError::Refused("this is not one word".into()).into());
//!         }
//!         out.extend(format!("{}{}", row.value(0), style.line_end()).bytes());
//!         Ok(())
//!     }
//! }
//!
//! let plugin = Plugin::new().format("words", Format::new().text_decoder(|| Word).encoder(Word));
//! Test::new().plugin(plugin).check_format("words", &[7, 8, 9], Detects::Nothing);
//! ```

pub(crate) mod any;
mod binary;
mod bytes;
mod columns;
pub(crate) mod compression;
pub(crate) mod csv;
mod decoder;
mod encoder;
pub(crate) mod fixed_width;
pub(crate) mod json;
pub(crate) mod lines;
mod registry;
pub(crate) mod rejects;
mod row_reader;
mod rows;
mod style;
mod text;
mod trail;
#[cfg(feature = "xml")]
pub(crate) mod xml;

pub(crate) use any::AnyDecoder;
pub use binary::Binary;
pub(crate) use binary::{BinaryDecoder, BinaryRecords};
pub(crate) use bytes::{Bytes, StoredBytes};
pub(crate) use decoder::Next;
pub use decoder::{Decoder, ReadOptions};
pub(crate) use encoder::Written;
pub use encoder::{Encoder, Framing, Spool};
pub use registry::Format;
pub(crate) use registry::{BuiltIn, Formats};
pub(crate) use style::BYTE_ORDER_MARK;
pub use style::TextStyle;
pub use text::{Extent, Text};
pub use trail::{Source, Trail};
