//! CSV and other delimited text.

mod decode;
mod encode;
mod split;
mod table;

pub use decode::CsvDecoder;
pub use encode::CsvFormat;

/// Where the names of the columns come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum CsvHeader {
    /// The file has a line with the names of the item's fields.
    #[default]
    FieldNames,
    Given(Vec<String>),
    None,
}
