//! A file that its decoder reads as bytes, in any order.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::rows::{Respeller, append_as_json};
use super::{Decoder, Next, ReadOptions, Source, StoredBytes, Trail};
use crate::error::Fault;
use crate::record::Row;
use crate::{Error, Frame, Result};

pub type BinaryDecoder = Box<dyn Decoder<Row, Binary>>;

/// The bytes of one version of a file, for a [`Decoder`] to read and seek in. It has no buffer.
///
/// A restart is refused if any of the file has changed. Errors get the file's name put before them.
pub struct Binary {
    stored: Box<dyn StoredBytes>,
    size: u64,
    source: Arc<Source>,
}

impl Binary {
    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Says what the numbers given to `note` count, if not `row`s.
    pub fn set_unit(&mut self, unit: &'static str) {
        let (name, frame) = (self.source.name.clone(), Frame::lines());
        self.source = Arc::new(Source { name, unit, frame });
    }

    /// Notes the place of each record, and as much of a bad one as could be read. A skipped record is
    /// kept as a line of JSON.
    pub fn note(&self, row: &Row, number: u64, trail: &mut Trail) {
        trail.note_with(&self.source, number, row.size(), |raw| append_as_json(row, &[], raw));
    }
}

impl Read for Binary {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stored.read(buffer)
    }
}

impl Seek for Binary {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.stored.seek(to)
    }
}

/// A binary file with its decoder.
pub(crate) struct BinaryRecords {
    /// Of the whole file.
    pub hash: u64,
    pub records: u64,
    input: Binary,
    decoder: BinaryDecoder,
    respeller: Option<Respeller>,
}

impl BinaryRecords {
    pub fn new(
        name: String,
        stored: Box<dyn StoredBytes>,
        size: u64,
        hash: u64,
        decoder: BinaryDecoder,
    ) -> Self {
        let source = Arc::new(Source { name, unit: "row", frame: Frame::lines() });
        Self { hash, records: 0, input: Binary { stored, size, source }, decoder, respeller: None }
    }

    pub fn start(&mut self, options: &ReadOptions) -> Result<()> {
        if options.encoding.is_some() || options.skip_lines > 0 {
            return Err(
                self.named(Error::new("`encoding` and `skip_lines` need a format that is text"))
            );
        }
        let locale = &options.locale;
        let is_spelled = locale.date_format.is_some() || locale.decimal_mark.is_some();
        self.respeller = is_spelled.then(|| Respeller::new(options));
        self.decoder.start(&mut self.input, options).map(drop).map_err(|error| self.named(error))
    }

    #[inline(never)]
    pub fn next<T: DeserializeOwned>(&mut self, trail: &mut Trail) -> Next<T> {
        let next = self.decoder.next(&mut self.input, trail);
        self.records += u64::from(matches!(next, Ok(Some(_)) | Err(Fault::Record(_))));
        let item = next.and_then(|row| {
            let Some(row) = row else { return Ok(None) };
            let item = match &mut self.respeller {
                Some(respeller) => respeller.read(&row),
                None => row.decode().map_err(Fault::classify),
            };
            self.decoder.recycle(row);
            item.map(Some)
        });
        item.map_err(|fault| match fault {
            Fault::Fatal(error) => Fault::Fatal(self.named(error)),
            fault => fault,
        })
    }

    pub fn position(&self) -> serde_json::Value {
        self.decoder.position()
    }

    pub fn resume(&mut self, records: u64, position: serde_json::Value) -> Result<()> {
        // The decoder would start over, and every committed record would come twice.
        if position.is_null() {
            return Err(
                self.named(Error::new("its decoder gives no `position`, so it cannot resume"))
            );
        }
        self.records = records;
        self.decoder.resume(&mut self.input, position).map_err(|error| self.named(error))
    }

    pub fn stored_bytes_passed(&self) -> f64 {
        self.input.stored.position() as f64
    }

    fn named(&self, error: Error) -> Error {
        error.context(&self.input.source.name)
    }
}
