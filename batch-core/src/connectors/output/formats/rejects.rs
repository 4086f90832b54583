use std::path::Path;

use super::{Encode, Format, Memory, Style, Written};
use crate::connectors::format::Format as Named;
use crate::connectors::output::Output;
use crate::model::SkippedRecord;
use crate::{Frame, Result};

/// Writes skipped records as they were in the input, ready to be mended and fed back.
///
/// The file has the input's header line, brackets or root element, so give it the input's
/// extension. See [`Output`] for what a restart does.
///
/// ```
/// use batch_core::connectors::RejectsWriter;
///
/// let writer = RejectsWriter::to("rejects.csv");
/// ```
pub type RejectsWriter<'a> = Output<'a, RejectsFormat, SkippedRecord>;

/// The format of [`RejectsWriter`].
#[derive(Clone, Debug, Default)]
pub struct RejectsFormat {
    /// What a file with no records holds, there being no frame to go by.
    empty: &'static str,
}

impl Format for RejectsFormat {
    const NAME: &'static str = "RejectsWriter";

    fn prepare(&mut self, path: &Path) -> Result<()> {
        self.empty = match Named::of(path) {
            Ok(Named::Json) => "[]\n",
            #[cfg(feature = "xml")]
            Ok(Named::Xml) => "<items/>\n",
            _ => "",
        };
        Ok(())
    }

    fn closing(&self, _: u64, frame: &[String], _: Style, out: &mut Vec<u8>) {
        out.extend(frame.last().map_or(self.empty, String::as_str).bytes());
    }
}

/// The memory is the first record's frame.
impl Encode<SkippedRecord> for RejectsFormat {
    fn opening(
        &mut self,
        first: Option<&SkippedRecord>,
        _: Style,
        out: &mut Vec<u8>,
    ) -> Written<Memory> {
        let Some(record) = first else { return Ok(Memory::default()) };
        let Frame { opening, separator, closing } = record.frame.clone();
        out.extend(opening.bytes());
        Ok([opening, separator, closing].into())
    }

    fn item(
        &mut self,
        record: &SkippedRecord,
        is_first: bool,
        frame: &[String],
        _: Style,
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
