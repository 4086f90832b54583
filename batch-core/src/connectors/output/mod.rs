//! The file writers. Each is an [`Output`] in one of the [`formats`].

mod append;
mod charset;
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
pub use self::formats::xml::XmlWriter;
pub use self::formats::{
    by_extension::FileWriter,
    csv::CsvWriter,
    fixed_width::FixedWidthWriter,
    json::{JsonArrayWriter, JsonLinesWriter},
    lines::LinesWriter,
    rejects::RejectsWriter,
};
