use std::path::Path;

use super::{BuiltIn, Encoder, Formats, TextStyle, Written};
use crate::model::SkippedRecord;
use crate::{Error, Frame, Result};

/// The format of [`RejectsWriter`](crate::connectors::RejectsWriter).
#[derive(Clone, Debug, Default)]
pub struct RejectsFormat {
    /// What a file with no records holds, there being no frame to go by.
    empty: &'static str,
    pub(crate) formats: Formats,
}

/// The state is the first record's frame.
impl Encoder<SkippedRecord> for RejectsFormat {
    fn prepare(&mut self, path: &Path) -> Result<()> {
        if self.formats.is_binary(path) {
            let problem = "the rejects of a binary format are lines of JSON. Name the file .jsonl";
            return Err(Error::new(problem).context(path.display()));
        }
        self.empty = match BuiltIn::of(path) {
            Some(BuiltIn::Json) => "[]\n",
            Some(BuiltIn::Xml) => "<items/>\n",
            _ => "",
        };
        Ok(())
    }

    fn closing(&self, _: u64, frame: &[String], _: TextStyle, out: &mut Vec<u8>) {
        out.extend(frame.last().map_or(self.empty, String::as_str).bytes());
    }

    fn opening(
        &mut self,
        first: Option<&SkippedRecord>,
        _: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written<Vec<String>> {
        let Some(record) = first else { return Ok(Vec::new()) };
        let Frame { opening, separator, closing } = record.frame.clone();
        out.extend(opening.bytes());
        Ok([opening, separator, closing].into())
    }

    fn item(
        &mut self,
        record: &SkippedRecord,
        is_first: bool,
        frame: &[String],
        _: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written {
        record.check_fits_under(frame.first().map_or("", String::as_str)).map_err(|error| {
            error.advise("Write the rejects of each kind of input to a file of their own")
        })?;
        if !is_first {
            out.extend(record.frame.separator.bytes());
        }
        out.extend_from_slice(&record.raw);
        Ok(())
    }
}
