use std::fmt::Display;

use serde::Serialize;

use super::layout::{Align, Field, FixedLayout, Layout, Record, Unit, Variant};
use crate::format::{Encoder, Framing, TextStyle, Written};
use crate::record::flatten::{Columns, Key};
use crate::record::walk::Done;
use crate::record::{Cause, Flattener, Mismatch, Value};
use crate::{Error, RecordError};

/// The format of [`FixedWidthWriter`](crate::connectors::FixedWidthWriter).
#[derive(Clone, Debug, Default)]
pub struct FixedWidthFormat {
    flattener: Flattener,
    cells: Cells,
}

/// The padded values of one line, in the order of their fields.
#[derive(Clone, Debug, Default)]
struct Cells {
    text: String,
    /// The first position and the last, and the range in `text`.
    places: Vec<(usize, usize, std::ops::Range<usize>)>,
}

impl<T: Serialize + FixedLayout> Encoder<T> for FixedWidthFormat {
    fn framing(&self) -> Framing {
        Framing::Lines
    }

    fn item(
        &mut self,
        item: &T,
        _: bool,
        _: &[String],
        style: TextStyle,
        out: &mut Vec<u8>,
    ) -> Written {
        self.cells.text.clear();
        self.cells.places.clear();
        let (record, variants) = match T::LAYOUT {
            Layout::Record(record) => (Some(record), &[][..]),
            Layout::Variants(variants) => (None, variants),
        };
        let cells = &mut self.cells;
        let mut line = Line { record, variants, prefix: "", fields: 0, style, cells };
        self.flattener.write(item, &mut line)?;
        let Some(record) = line.record.filter(|record| record.fields.len() == line.fields) else {
            return Err(Error::new(format!(
                "`{}` does not serialize as the fields of its layout. Remove serde attributes that \
                 change its shape, such as `tag`, `untagged`, `flatten` and `skip_serializing`",
                std::any::type_name::<T>()
            ))
            .into());
        };
        if line.prefix.is_empty() && line.cells.text.trim().is_empty() {
            return Err(RecordError::Refused(
                "every field is empty, and a blank line is no record".into(),
            )
            .into());
        }
        let mut reached = line.measure(record.unit, line.prefix)?;
        out.extend_from_slice(line.prefix.as_bytes());
        let space = line.measure(record.unit, " ")?;
        let Cells { text, places } = &mut self.cells;
        if !places.is_sorted_by_key(|place| place.0) {
            places.sort_by_key(|place| place.0);
        }
        let fill = |out: &mut Vec<u8>, from: usize, to: usize| match to.checked_sub(from) {
            Some(gap) if gap % space == 0 => {
                out.resize(out.len() + gap / space, b' ');
                Ok(())
            }
            _ => Err(Error::new(format!(
                "the layout's positions do not fit {}",
                style.encoding_name()
            ))),
        };
        for (first, last, range) in places {
            fill(out, reached, *first - 1)?;
            out.extend_from_slice(&text.as_bytes()[range.clone()]);
            reached = *last;
        }
        fill(out, reached, record.width)?;
        style.end_line(out);
        Ok(())
    }
}

struct Line<'a> {
    record: Option<Record>,
    variants: &'static [Variant],
    prefix: &'static str,
    fields: usize,
    style: TextStyle,
    cells: &'a mut Cells,
}

impl Columns for Line<'_> {
    fn variant(&mut self, index: u32, _: &'static str) -> Done {
        let variant = self.variants.get(index as usize);
        self.record = variant.map(|variant| variant.record);
        self.prefix = variant.map_or("", |variant| variant.prefix);
        Ok(())
    }

    fn single(&mut self, key: Key<'_>, number: f32) -> Done {
        if !number.is_finite() {
            return self.value(key, Value::Real(number.into()));
        }
        self.value(key, Value::Number(&number.to_string()))
    }

    #[inline]
    fn value(&mut self, _: Key<'_>, value: Value<'_>) -> Done {
        self.fields += 1;
        let Some(record) = self.record else { return Ok(()) };
        let Some(field) = record.fields.get(self.fields - 1) else { return Ok(()) };
        let (mut digits, float);
        let (text, is_number) = match value {
            // Zeros would read back as a number, so the field stays blank.
            Value::Null if field.pad == '0' => return Ok(()),
            Value::Null => return self.place(field, record.unit, "", false),
            Value::Bytes(_) => unreachable!("columns of text are given no bytes"),
            Value::Text(text) | Value::Json(text) => (text, false),
            Value::Bool(value) => (if value { "true" } else { "false" }, false),
            Value::Number(digits) => (digits, true),
            Value::Integer(number) => {
                digits = itoa::Buffer::new();
                (digits.format(number), true)
            }
            Value::Real(number) if number.is_finite() => {
                float = number.to_string();
                (float.as_str(), true)
            }
            Value::Real(number) => {
                let reason = "this is not a number that a field can hold";
                return Err(Mismatch::value(field.name, number, reason));
            }
        };
        if field.decimals == 0 {
            return self.place(field, record.unit, text, is_number);
        }
        self.place(field, record.unit, &without_point(field, text)?, true)
    }
}

impl Line<'_> {
    #[inline]
    fn measure(&self, unit: Unit, text: &str) -> Done<usize> {
        Ok(match unit {
            Unit::Characters if text.is_ascii() => text.len(),
            Unit::Characters => text.chars().count(),
            Unit::Bytes => {
                self.style.encode(text).map_err(|error| Mismatch::from(Cause::Record(error)))?.len()
            }
        })
    }

    fn place(&mut self, field: &Field, unit: Unit, text: &str, is_number: bool) -> Done {
        let refuse = |reason: &dyn Display| Err(Mismatch::value(field.name, text, reason));
        let (width, length) = (field.range().len(), self.measure(unit, text)?);
        let Some(room) = width.checked_sub(length) else {
            return refuse(&format_args!("it takes {length} positions, and the field has {width}"));
        };
        let is_left = field.align == Align::Left || (field.align == Align::Natural && !is_number);
        if !is_number && text.bytes().any(|byte| matches!(byte, b'\n' | b'\r')) {
            return refuse(&"a line cannot hold a line break");
        }
        let room = if unit == Unit::Bytes && self.style.is_utf16() { room / 2 } else { room };
        let sign = usize::from(field.pad == '0' && text.starts_with('-'));
        let (before, after) = text.split_at(if is_left { text.len() } else { sign });
        let cells = &mut *self.cells;
        let start = cells.text.len();
        cells.text.push_str(before);
        cells.text.extend(std::iter::repeat_n(field.pad, room));
        cells.text.push_str(after);
        let place = start..cells.text.len();
        let reads_back = match field.pad {
            ' ' => !if is_left { text.ends_with(' ') } else { text.starts_with(' ') },
            '0' if !is_left => true,
            _ => cells.text[field.unpadded(&cells.text, place.clone())] == *text,
        };
        if !reads_back {
            return refuse(&format_args!(
                "it cannot be told from its padding, {:?}. Trim the value, or change the field's \
                 `pad` or `align`",
                field.pad
            ));
        }
        cells.places.push((field.first, field.last, place));
        Ok(())
    }
}

/// Turns `-123.4` into `-12340`, for a field with two decimals.
fn without_point(field: &Field, number: &str) -> Done<String> {
    let (sign, size) = number.split_at(usize::from(number.starts_with('-')));
    let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
    let (fraction, decimals) = (fraction.trim_end_matches('0'), usize::from(field.decimals));
    if whole.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
    {
        return Err(Mismatch::value(field.name, number, "a field with `decimals` needs a number"));
    }
    if fraction.len() > decimals {
        let reason = format!("the field has {decimals} decimals. Round the value first");
        return Err(Mismatch::value(field.name, number, reason));
    }
    let digits = format!("{whole}{fraction:0<decimals$}");
    Ok(match digits.trim_start_matches('0') {
        "" => "0".to_owned(),
        digits => format!("{sign}{digits}"),
    })
}
