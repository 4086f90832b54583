//! A binary format on the public API alone: typed rows in blocks, and a footer that is read first.
//!
//! A file is its blocks, the footer, and the footer's offset. A block or the footer is a section: a
//! length, a CRC-32 and the content. A row is a section too, of values that each start with their type.

use std::io::{self, Read, Seek, SeekFrom, Write};

use batch_core::format::{
    Binary, Decoder, Encoder, Format, Framing, ReadOptions, Spool, TextStyle,
};
use batch_core::item::{Fault, Trail};
use batch_core::record::{Row, Value};
use batch_core::{Error, Frame, Plugin, RecordError, Result};
use serde::{Deserialize, Serialize};

const ROWS_IN_BLOCK: usize = 3;

type Outcome<T> = Result<T, Fault<RecordError>>;

/// A mistake that the kit must find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    ResumesAtStartOfBlock,
    IgnoresChecksums,
    TakesNoFooterForNoRows,
    PanicsWithNoFooter,
    NeverEnds,
    NumbersRowsInMemory,
    StampsTheTime,
    DropsLastBlock,
}

/// Serves `.blk`.
pub fn plugin(flaw: Option<Flaw>) -> Plugin {
    let format = Format::new()
        .binary_decoder(move || BlockDecoder { flaw, ..BlockDecoder::default() })
        .encoder(BlockEncoder { flaw, rows: 0 });
    Plugin::new().format("blk", format)
}

#[derive(Default, Serialize, Deserialize)]
struct Footer {
    columns: Vec<String>,
    /// The offset of each.
    blocks: Vec<u64>,
    comment: String,
}

fn checksum(content: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(content);
    crc.sum().to_le_bytes()
}

fn section(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_le_bytes(), &checksum(content), content].concat()
}

fn array<const N: usize>(from: &mut (impl Read + ?Sized)) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn read_section(from: &mut (impl Read + ?Sized), flaw: Option<Flaw>) -> Result<Vec<u8>> {
    let (length, expected, mut content) = (u32::from_le_bytes(array(from)?), array(from)?, vec![]);
    from.take(length.into()).read_to_end(&mut content)?;
    let is_intact = content.len() == length as usize && checksum(&content) == expected;
    if is_intact || flaw == Some(Flaw::IgnoresChecksums) {
        return Ok(content);
    }
    Err(Error::new("the file is damaged or cut short. Fetch it again"))
}

#[derive(Clone)]
struct BlockEncoder {
    flaw: Option<Flaw>,
    rows: u8,
}

fn names(row: &Row) -> impl Iterator<Item = &str> {
    (0..row.len()).map(|column| row.name(column).unwrap_or_default())
}

/// The state is the names of the columns.
impl Encoder<Row> for BlockEncoder {
    fn framing(&self) -> Framing {
        Framing::Binary
    }

    fn opening(
        &mut self,
        first: Option<&Row>,
        _: TextStyle,
        _: &mut Vec<u8>,
    ) -> Outcome<Vec<String>> {
        Ok(first.into_iter().flat_map(names).map(str::to_owned).collect())
    }

    fn item(
        &mut self,
        row: &Row,
        _: bool,
        columns: &[String],
        _: TextStyle,
        out: &mut Vec<u8>,
    ) -> Outcome<()> {
        if !names(row).eq(columns) {
            return Err(RecordError::Refused("its fields are not the file's columns".into()).into());
        }
        let mut values = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let (tag, bytes) = match row.value(index) {
                Value::Null => (b'0', Vec::new()),
                Value::Bool(value) => (b'b', vec![value.into()]),
                Value::Integer(number) => (b'i', number.to_le_bytes().into()),
                Value::Real(number) => (b'r', number.to_le_bytes().into()),
                Value::Text(text) => (b't', text.into()),
                Value::Json(text) => (b'j', text.into()),
                other => {
                    return Err(Fault::classify(other.misfit(column, "it has no type here")));
                }
            };
            values.push(tag);
            values.extend((bytes.len() as u32).to_le_bytes().into_iter().chain(bytes));
        }
        if self.flaw == Some(Flaw::NumbersRowsInMemory) {
            self.rows += 1;
            values.push(self.rows);
        }
        out.extend(section(&values));
        Ok(())
    }

    fn assemble(
        &self,
        spool: &mut dyn Spool,
        columns: &[String],
        file: &mut (dyn Write + Send),
    ) -> Result<()> {
        let (mut footer, mut offset) = (Footer { columns: columns.into(), ..Footer::default() }, 0);
        while !spool.fill_buf()?.is_empty() {
            let mut rows = Vec::new();
            while rows.len() < ROWS_IN_BLOCK && !spool.fill_buf()?.is_empty() {
                rows.push(section(&read_section(spool, None)?));
            }
            if rows.len() == ROWS_IN_BLOCK || self.flaw != Some(Flaw::DropsLastBlock) {
                let block = section(&rows.concat());
                file.write_all(&block)?;
                footer.blocks.push(offset);
                offset += block.len() as u64;
            }
        }
        if self.flaw == Some(Flaw::StampsTheTime) {
            footer.comment = format!("{:?}", std::time::Instant::now());
        }
        file.write_all(&section(&serde_json::to_vec(&footer).map_err(Error::wrap)?))?;
        Ok(file.write_all(&offset.to_le_bytes())?)
    }
}

#[derive(Default)]
struct BlockDecoder {
    flaw: Option<Flaw>,
    footer: Footer,
    /// For each column, whether the item needs it.
    wanted: Vec<bool>,
    rows_read: usize,
    /// The rows of the current block that are still to come, the last first.
    block: Vec<Vec<u8>>,
    spare: Row,
}

impl BlockDecoder {
    fn read_footer(&self, input: &mut Binary) -> Result<Footer> {
        let end = input.seek(SeekFrom::End(-8))?;
        let offset = u64::from_le_bytes(array(input)?).min(end);
        input.seek(SeekFrom::Start(offset))?;
        serde_json::from_slice(&read_section(input, self.flaw)?).map_err(Error::wrap)
    }

    /// Reads the block that has the next row, if there is one.
    fn read_block(&mut self, input: &mut Binary) -> Result<()> {
        let Some(&offset) = self.footer.blocks.get(self.rows_read / ROWS_IN_BLOCK) else {
            return Ok(());
        };
        input.seek(SeekFrom::Start(offset.min(input.size())))?;
        let mut rest = &read_section(input, self.flaw)?[..];
        while !rest.is_empty() {
            self.block.insert(0, read_section(&mut rest, self.flaw)?);
        }
        self.block.truncate(self.block.len().saturating_sub(self.rows_read % ROWS_IN_BLOCK));
        Ok(())
    }

    fn fill(&self, row: &mut Row, mut values: &[u8]) -> Result<()> {
        for (name, is_wanted) in self.footer.columns.iter().zip(&self.wanted) {
            let ([tag], length) = (array(&mut values)?, u32::from_le_bytes(array(&mut values)?));
            let mut bytes = values.split_off(..length as usize).ok_or("a value is cut short")?;
            if !is_wanted {
                continue;
            }
            let value = match tag {
                b'0' => Value::Null,
                b'b' => Value::Bool(bytes == [1]),
                b'i' => Value::Integer(i64::from_le_bytes(array(&mut bytes)?)),
                b'r' => Value::Real(f64::from_le_bytes(array(&mut bytes)?)),
                b't' => Value::Text(str::from_utf8(bytes).map_err(Error::wrap)?),
                b'j' => Value::Json(str::from_utf8(bytes).map_err(Error::wrap)?),
                _ => return Err(Error::new("a value has an unknown type")),
            };
            row.push(Some(name), value);
        }
        Ok(())
    }
}

impl Decoder<Row, Binary> for BlockDecoder {
    fn start(&mut self, input: &mut Binary, options: &ReadOptions) -> Result<Frame> {
        self.footer = match (self.read_footer(input), self.flaw) {
            (footer, Some(Flaw::TakesNoFooterForNoRows)) => footer.unwrap_or_default(),
            (footer, Some(Flaw::PanicsWithNoFooter)) => footer.unwrap(),
            (footer, _) => footer?,
        };
        let schema = options.schema();
        let is_wanted = |name: &String| schema.fields().is_empty() || schema.field(name).is_some();
        self.wanted = self.footer.columns.iter().map(is_wanted).collect();
        Ok(Frame::lines())
    }

    fn next(&mut self, input: &mut Binary, _: &mut Trail) -> Outcome<Option<Row>> {
        if self.block.is_empty() {
            self.read_block(input)?;
        }
        let Some(values) = self.block.pop() else { return Ok(None) };
        self.rows_read += usize::from(self.flaw != Some(Flaw::NeverEnds));
        let mut row = std::mem::take(&mut self.spare);
        row.clear();
        self.fill(&mut row, &values)?;
        Ok(Some(row))
    }

    fn recycle(&mut self, row: Row) {
        self.spare = row;
    }

    fn position(&self) -> serde_json::Value {
        self.rows_read.into()
    }

    fn resume(&mut self, _: &mut Binary, position: serde_json::Value) -> Result<()> {
        self.rows_read = serde_json::from_value(position).map_err(Error::wrap)?;
        if self.flaw == Some(Flaw::ResumesAtStartOfBlock) {
            self.rows_read -= self.rows_read % ROWS_IN_BLOCK;
        }
        Ok(())
    }
}
