//! From lines to items.

use serde::de::DeserializeOwned;

use super::layout::{FixedLayout, Layout, Record, Unit};
use crate::format::{Decoder, Next, ReadOptions, Text, TextStyle, Trail};
use crate::record::decode::{Cells, Locale, Mapping, TextRow};
use crate::record::excerpt;
use crate::{Frame, RecordError, Result};

#[derive(Default)]
pub struct FixedWidthDecoder {
    style: TextStyle,
    cells: Cells,
    /// For each position, its offset in a line that is not ASCII; `None` inside a character.
    offsets: Vec<Option<usize>>,
    locale: Locale,
}

impl<T: DeserializeOwned + FixedLayout> Decoder<T> for FixedWidthDecoder {
    fn start(&mut self, _: &mut Text, options: &ReadOptions) -> Result<Frame> {
        self.style = TextStyle::new(options.encoding(), false)?;
        self.locale = options.locale.clone();
        Ok(Frame::lines())
    }

    #[inline]
    fn next(&mut self, text: &mut Text, trail: &mut Trail) -> Next<T> {
        let Some(line) = text.peek_filled_line()? else { return Ok(None) };
        let line = text.take(line, trail)?;
        let (variant, record) = record_of(T::LAYOUT, line)?;
        self.cut(line, &record)?;
        let mapping = &Mapping::Fixed { variant };
        let row =
            TextRow { text: line, cells: &self.cells, names: &[], mapping, locale: &self.locale };
        Ok(Some(row.read().map_err(RecordError::from)?))
    }
}

#[inline(always)]
fn record_of(layout: Layout, line: &str) -> Result<(u32, Record), RecordError> {
    let variants = match layout {
        Layout::Record(record) => return Ok((0, record)),
        Layout::Variants(variants) => variants,
    };
    let found = (0..).zip(variants).find(|(_, variant)| line.starts_with(variant.prefix));
    found.map(|(index, variant)| (index, variant.record)).ok_or_else(|| {
        let prefixes: Vec<_> = variants.iter().map(|variant| variant.prefix).collect();
        let line = excerpt(line);
        RecordError::Malformed(format!("the line {line:?} starts with none of {prefixes:?}"))
    })
}

impl FixedWidthDecoder {
    /// Finds the value of each field. Inlined, so that a struct's layout is a constant.
    #[inline(always)]
    fn cut(&mut self, line: &str, record: &Record) -> Result<(), RecordError> {
        let utf16 = record.unit == Unit::Bytes && self.style.is_utf16();
        let plain = line.is_ascii() && !utf16;
        let length = if plain { line.len() } else { self.measure(line, record.unit, utf16) };
        let offset = |position: usize| if plain { Some(position) } else { self.offsets[position] };
        let wrong_length = || {
            let unit = if record.unit == Unit::Bytes { "bytes" } else { "characters" };
            let width = record.width;
            RecordError::Malformed(format!(
                "the line has {length} {unit}, and its layout has {width}"
            ))
        };
        if length > record.width
            && offset(record.width).is_none_or(|end| !line[end..].trim().is_empty())
        {
            return Err(wrong_length());
        }
        self.cells.clear();
        for field in record.fields {
            if field.last > length {
                return Err(wrong_length());
            }
            let (Some(start), Some(end)) = (offset(field.first - 1), offset(field.last)) else {
                return Err(RecordError::Malformed(format!(
                    "`{}`, at bytes {} to {}, starts or ends inside a character. Check the \
                     reader's `.encoding(…)`",
                    field.name, field.first, field.last
                )));
            };
            let value = field.unpadded(line, start..end);
            match with_decimals(&line[value.clone()], field.decimals, &self.locale) {
                Some(number) => {
                    self.cells.make(&number);
                    self.cells.push_made();
                }
                None => self.cells.push(value),
            }
        }
        Ok(())
    }

    /// Fills `offsets`, and gives the length of the line in the layout's unit.
    fn measure(&mut self, line: &str, unit: Unit, utf16: bool) -> usize {
        self.offsets.clear();
        for (offset, character) in line.char_indices() {
            let width = match unit {
                Unit::Characters => 1,
                Unit::Bytes if utf16 => character.len_utf16() * 2,
                Unit::Bytes if character.is_ascii() => 1,
                Unit::Bytes => {
                    self.style.encoding.encode(character.encode_utf8(&mut [0; 4])).0.len()
                }
            };
            self.offsets.push(Some(offset));
            self.offsets.extend(std::iter::repeat_n(None, width.saturating_sub(1)));
        }
        self.offsets.push(Some(line.len()));
        self.offsets.len() - 1
    }
}

/// Puts back the decimal mark that the layout leaves out: `-5` with two decimals is `-0.05`.
#[inline]
fn with_decimals(value: &str, decimals: u8, locale: &Locale) -> Option<String> {
    if decimals == 0 {
        return None;
    }
    let (value, decimals) = (value.trim(), usize::from(decimals));
    let digits = value.trim_matches(['+', '-']);
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (before, after) = value.split_once(digits)?;
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
    let mut number = String::with_capacity(value.len() + decimals + 2);
    number.extend([before, if whole.is_empty() { "0" } else { whole }]);
    number.push(locale.decimal_mark.unwrap_or('.'));
    number.extend(std::iter::repeat_n('0', decimals - fraction.len()));
    number.extend([fraction, after]);
    Some(number)
}
