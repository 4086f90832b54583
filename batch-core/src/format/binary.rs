//! A file that its decoder reads as bytes, in any order.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::row_reader::RowReader;
use super::rows::append_as_json;
use super::{Decoder, Next, ReadOptions, Source, StoredBytes, Trail};
use crate::error::Fault;
use crate::record::Row;
use crate::{Error, Frame, Result};

pub type BinaryDecoder = Box<dyn Decoder<Row, Binary>>;

/// The bytes of one version of a file, for a [`Decoder`] to read and seek in. It has no buffer.
///
/// A restart is refused if any of the file has changed. Errors get the file's name put before them.
/// Once a read has failed, the step gets that error, whatever the decoder makes of it.
pub struct Binary {
    stored: Box<dyn StoredBytes>,
    size: u64,
    source: Arc<Source>,
    /// The store's first.
    failure: Option<Error>,
}

impl Binary {
    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Notes the place of a record, and as much of a bad one as could be read. A skipped record is
    /// kept as a line of JSON. A record that is not noted is numbered by its count.
    pub fn note(&self, row: &Row, number: u64, trail: &mut Trail) {
        trail.note_with(&self.source, number, row.size(), |raw| append_as_json(row, raw));
    }
}

impl Read for Binary {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stored.read(buffer);
        read.map_err(|error| io::Error::other(self.failure.get_or_insert(error.into()).clone()))
    }
}

impl Seek for Binary {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        // By the known size, so that only a read can fail for the store's sake.
        let SeekFrom::End(offset) = to else { return self.stored.seek(to) };
        let position = self.size.checked_add_signed(offset).ok_or(io::ErrorKind::InvalidInput)?;
        self.stored.seek(SeekFrom::Start(position))
    }
}

/// A binary file with its decoder.
pub(crate) struct BinaryRecords {
    /// Of the whole file.
    pub hash: u64,
    pub records: u64,
    input: Binary,
    decoder: BinaryDecoder,
    rows: RowReader,
}

impl BinaryRecords {
    pub fn new(
        name: String,
        stored: Box<dyn StoredBytes>,
        size: u64,
        hash: u64,
        decoder: BinaryDecoder,
        options: &ReadOptions,
    ) -> Self {
        let source = Arc::new(Source { name, unit: "row", frame: Frame::lines() });
        let rows = RowReader::new(options, false, decoder.is_sparse());
        Self {
            hash,
            records: 0,
            input: Binary { stored, size, source, failure: None },
            decoder,
            rows,
        }
    }

    pub fn start(&mut self, options: &ReadOptions) -> Result<()> {
        if options.encoding.is_some() || options.skip_lines > 0 {
            return Err(
                self.named(Error::new("`encoding` and `skip_lines` need a format that is text"))
            );
        }
        let started = self.decoder.start(&mut self.input, options);
        self.check_store()?;
        started.map(drop).map_err(|error| self.named(error))
    }

    #[inline(never)]
    pub fn next<T: DeserializeOwned>(&mut self, trail: &mut Trail) -> Next<T> {
        let notes = trail.notes();
        let next = self.decoder.next(&mut self.input, trail);
        self.check_store()?;
        if let Ok(Some(_)) | Err(Fault::Record(_)) = next {
            self.records += 1;
            if trail.notes() == notes {
                let row = next.as_ref().ok().and_then(Option::as_ref);
                self.input.note(row.unwrap_or(&Row::default()), self.records, trail);
            }
        }
        let item = next.and_then(|row| {
            let Some(row) = row else { return Ok(None) };
            let item = self.rows.read(&row);
            self.decoder.recycle(row);
            item.map(Some)
        });
        item.map_err(|fault| match fault {
            Fault::Fatal(error) => Fault::Fatal(self.named(error)),
            fault => fault,
        })
    }

    /// A library may make a message, a bad record or the end of the file out of a failed read.
    fn check_store(&self) -> Result<()> {
        self.input.failure.clone().map_or(Ok(()), |error| Err(self.named(error)))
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
        let resumed = self.decoder.resume(&mut self.input, position);
        self.check_store()?;
        resumed.map_err(|error| self.named(error))
    }

    pub fn stored_bytes_passed(&self) -> f64 {
        self.input.stored.position() as f64
    }

    fn named(&self, error: Error) -> Error {
        error.context(&self.input.source.name)
    }
}
