//! The file writers. Each is an [`Output`] in one of the [`formats`].

mod append;
mod encoded;
pub mod formats;
mod options;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use options::Output;
pub use writer::OutputCheckpoint;

#[cfg(feature = "xml")]
pub use self::formats::XmlWriter;
pub use self::formats::{
    CsvWriter, FileWriter, FixedWidthWriter, JsonArrayWriter, JsonLinesWriter, LinesWriter,
    RejectsWriter,
};
