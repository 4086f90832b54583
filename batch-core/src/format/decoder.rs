//! What each format adds to a file reader.

use serde_json::Value;

use super::{Text, Trail};
use crate::error::Fault;
use crate::record::Schema;
use crate::record::decode::Locale;
use crate::{Frame, RecordError, Result};

/// The next item, the end of the file, or a fault.
pub(crate) type Next<T> = Result<Option<T>, Fault<RecordError>>;

/// Finds the records in a file, which it gets as [`Text`] or as [`Binary`](super::Binary), and makes
/// items of them. The [module](super) has an example.
#[allow(unused_variables)]
pub trait Decoder<T, Input = Text>: Send {
    /// Begins a file: passes what comes before its records, and says what goes around raw ones.
    fn start(&mut self, input: &mut Input, options: &ReadOptions) -> Result<Frame> {
        Ok(Frame::lines())
    }

    /// Takes the next record. After a [`Fault::Record`], which can be skipped, it must be past that
    /// record. A file that is cut short is a [`Fault::Fatal`], not the end.
    fn next(&mut self, input: &mut Input, trail: &mut Trail) -> Next<T>;

    /// Gets back an item that has been used, to fill it again.
    fn recycle(&mut self, item: T) {}

    /// What it needs to go on after the last record, such as the elements that are open, or a block
    /// and a row in it. Every checkpoint has it, so keep it small.
    fn position(&self) -> Value {
        Value::Null
    }

    /// Goes on from a `position` in the same file. It is called after `start`. Text has been moved to
    /// just after the record, but a binary decoder must seek.
    fn resume(&mut self, input: &mut Input, position: Value) -> Result<()> {
        Ok(())
    }

    /// Whether each of a plugin's rows has names of its own, as JSON objects do. A row may then lack
    /// an `Option`, and is a bad record if it lacks another field. Otherwise the names are the file's
    /// columns, and a missing one fails the step unless its field has `#[serde(default)]`.
    fn is_sparse(&self) -> bool {
        false
    }

    /// The label of the encoding that text which starts with these bytes says it has.
    fn declared_encoding(&self, start: &[u8]) -> Option<String> {
        None
    }

    /// Whether only a line end closes a record, so that text added to a last line changes it.
    fn reads_lines(&self) -> bool {
        true
    }
}

/// What a reader asks of each file.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    pub(crate) schema: fn() -> Schema,
    pub(crate) encoding: Option<String>,
    pub(crate) max_record_size: usize,
    pub(crate) skip_lines: usize,
    pub(crate) allow_empty: bool,
    pub(crate) locale: Locale,
}

impl ReadOptions {
    pub(crate) fn new() -> Self {
        let (encoding, skip_lines, allow_empty, locale) = Default::default();
        let (schema, max_record_size) = (Schema::of::<()>, 8 << 20);
        Self { schema, encoding, max_record_size, skip_lines, allow_empty, locale }
    }

    /// The type of the items, which tells the columns that they need.
    pub fn schema(&self) -> Schema {
        (self.schema)()
    }

    /// The label of the encoding, if the user gave one.
    pub fn encoding(&self) -> Option<&str> {
        self.encoding.as_deref()
    }

    /// The longest record to accept, in bytes. [`Text`] sees to that, but a binary decoder must itself.
    pub fn max_record_size(&self) -> usize {
        self.max_record_size
    }

    /// Whether a file with not even a header has no items, and is no error.
    pub fn allows_empty(&self) -> bool {
        self.allow_empty
    }
}
