use serde::{Deserialize, Serialize, Serializer};

pub use crate::error::Stage;

/// The text that turns raw records into a file that their reader accepts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// Goes before the first record: a header line, `[`, a root element.
    pub opening: String,
    /// Goes between two records.
    pub separator: String,
    /// Goes after the last record.
    pub closing: String,
}

impl Frame {
    /// One record a line, with no header.
    pub fn lines() -> Self {
        Self { opening: String::new(), separator: "\n".into(), closing: "\n".into() }
    }

    /// The line that says how to read the records. Titles above it may differ from file to file.
    fn header(opening: &str) -> Option<&str> {
        opening.trim_start_matches('\u{feff}').trim_end().lines().next_back()
    }
}

/// A record that a skip rule set aside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkippedRecord {
    /// The step that skipped it.
    pub step: String,
    /// The stage that failed.
    pub stage: Stage,
    /// Where it came from, such as `orders.csv, line 7`.
    pub place: String,
    /// Why it failed.
    pub error: String,
    /// The input record. A file reader gives its text as UTF-8, whatever the file's encoding, and any
    /// invalid bytes as they were. Serialized as text, with those as `\xNN`.
    #[serde(serialize_with = "as_text")]
    pub raw: Vec<u8>,
    /// What to put around `raw` to feed it back to the reader.
    #[serde(skip)]
    pub frame: Frame,
    /// The skip before it has the same input record, of which a `flat` processor made several items.
    #[serde(skip)]
    pub repeats: bool,
}

/// Joins skipped records into a file of their input's kind.
#[derive(Default)]
pub(crate) struct RawFile {
    last: Option<SkippedRecord>,
}

impl RawFile {
    /// The bytes that add this record, unless it is there already.
    pub fn next(&mut self, record: SkippedRecord) -> crate::Result<Vec<u8>> {
        if record.repeats {
            return Ok(Vec::new());
        }
        let before = match &self.last {
            None => &record.frame.opening,
            Some(last) => {
                record.check_fits_under(&last.frame.opening)?;
                &record.frame.separator
            }
        };
        let bytes = [before.as_bytes(), &record.raw].concat();
        self.last = Some(record);
        Ok(bytes)
    }

    pub fn closing(&self) -> &str {
        self.last.as_ref().map_or("", |last| &last.frame.closing)
    }
}

impl SkippedRecord {
    /// Fails if a file that opens like this would misread the record.
    pub(crate) fn check_fits_under(&self, opening: &str) -> crate::Result<()> {
        if Frame::header(opening) == Frame::header(&self.frame.opening) {
            return Ok(());
        }
        Err(crate::Error::new(format!(
            "the record from {} belongs under another header than those before it",
            self.place
        )))
    }

    /// The input record as text, with invalid bytes as `\xNN`.
    pub fn text(&self) -> String {
        escape_invalid(&self.raw)
    }
}

fn escape_invalid(raw: &[u8]) -> String {
    raw.utf8_chunks()
        .map(|part| format!("{}{}", part.valid(), part.invalid().escape_ascii()))
        .collect()
}

fn as_text<S: Serializer>(raw: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&escape_invalid(raw))
}
