//! A row of text, read as an item.

use std::hint::cold_path;
use std::marker::PhantomData;
use std::ops::Range;

use serde::de::value::{StrDeserializer, U32Deserializer};
use serde::de::{
    Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::{Locale, TextValue};
use crate::record::names::variant_named;
use crate::record::walk::Done;
use crate::record::{Cause, Mismatch, Names};

/// Where the values of a row are. Kept from row to row, so that reading allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Cells {
    spans: Vec<Span>,
    /// The values that are not in the row as they stand, such as those with doubled quotes.
    made: String,
    /// Where the value being made starts.
    made_before: usize,
}

#[derive(Debug)]
struct Span {
    range: Range<usize>,
    is_made: bool,
}

impl Cells {
    #[inline]
    pub fn clear(&mut self) {
        self.spans.clear();
        self.made.clear();
        self.made_before = 0;
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Adds a value that is a part of the row's text.
    #[inline]
    pub fn push(&mut self, range: Range<usize>) {
        self.spans.push(Span { range, is_made: false });
    }

    /// Adds a piece to a value that is not in the row as it stands.
    #[inline]
    pub fn make(&mut self, piece: &str) {
        self.made.push_str(piece);
    }

    /// Adds the value that the pieces make. An empty one is empty text, not a missing value.
    #[inline]
    pub fn push_made(&mut self) {
        self.spans.push(Span { range: self.made_before..self.made.len(), is_made: true });
        self.made_before = self.made.len();
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, row: &'a str, column: usize) -> Option<&'a str> {
        let span = self.spans.get(column)?;
        if span.is_made { &self.made } else { row }.get(span.range.clone())
    }

    pub fn iter<'a>(&'a self, row: &'a str) -> impl Iterator<Item = &'a str> {
        (0..self.len()).filter_map(move |column| self.get(row, column))
    }
}

/// Which column goes to which field. Worked out once for a file.
#[derive(Debug)]
pub(crate) enum Mapping {
    /// The columns are the fields, in order, and then up to `spare` empty ones. An enum takes its
    /// variant from the first column.
    InOrder { spare: usize },
    /// The columns are the fields of a struct, or of this variant.
    Fixed { variant: u32 },
    /// For each of a struct's fields, its column, or else its name.
    Columns(Vec<Result<usize, &'static str>>),
    /// The keys of a map, and their columns.
    Keyed(Vec<(String, usize)>),
}

#[derive(Clone, Copy)]
pub(crate) struct TextRow<'a> {
    pub text: &'a str,
    pub cells: &'a Cells,
    /// The file's names for its columns, if it has any.
    pub names: &'a [String],
    pub mapping: &'a Mapping,
    pub locale: &'a Locale,
}

impl TextRow<'_> {
    #[inline(always)]
    pub fn read<T: DeserializeOwned>(&self) -> Done<T> {
        T::deserialize(Rest { row: self, first: 0, in_variant: false })
    }

    #[inline(always)]
    fn value<'de, S: DeserializeSeed<'de>>(
        &self,
        column: usize,
        field: Option<&&str>,
        seed: S,
    ) -> Done<S::Value> {
        let (text, is_present) = match self.cells.spans.get(column) {
            Some(Span { range, is_made: false }) => (&self.text[range.clone()], false),
            Some(Span { range, is_made: true }) => (&self.cells.made[range.clone()], true),
            None => {
                cold_path();
                ("", false)
            }
        };
        let value = seed.deserialize(TextValue { text, locale: self.locale, is_present });
        value.map_err(|mismatch| self.blame(mismatch, column, field))
    }

    #[cold]
    fn blame(&self, mismatch: Mismatch, column: usize, field: Option<&&str>) -> Mismatch {
        let name = self.names.get(column).map(|name| name.trim()).or(field.copied());
        let name = name.map_or_else(|| (column + 1).to_string(), str::to_owned);
        mismatch.in_column(&name, self.cells.get(self.text, column).unwrap_or_default())
    }
}

/// The columns of a row from `first` on.
#[derive(Clone, Copy)]
struct Rest<'a> {
    row: &'a TextRow<'a>,
    first: usize,
    in_variant: bool,
}

impl Rest<'_> {
    #[inline]
    fn in_order<'de, V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Done<V::Value> {
        let mut asked = self.first;
        let value =
            visitor.visit_seq(InOrder { row: self.row, fields: fields.iter(), next: &mut asked });
        let count = self.row.cells.len();
        match value {
            Ok(_) if asked < count => self.check_unused(asked)?,
            Err(_) if asked > count => {
                let needed =
                    fields.get(count - self.first).map(|field| format!(": `{field}` is missing"));
                let needed = needed.unwrap_or_default();
                return Err(Mismatch::new(format!("the row has only {count} fields{needed}")));
            }
            _ => {}
        }
        value
    }

    #[cold]
    fn check_unused(self, used: usize) -> Done {
        let TextRow { text, cells, mapping, .. } = self.row;
        let Mapping::InOrder { spare } = mapping else { return Ok(()) };
        // A spreadsheet pads the shorter record types to the length of the longest.
        let allowed = self.in_variant || cells.len().saturating_sub(used) <= *spare;
        if allowed && cells.iter(text).skip(used).all(|value| value.trim().is_empty()) {
            return Ok(());
        }
        Err(Mismatch::new(format!(
            "the row has {} fields, and the item has {used}. A value with the separator in it \
             needs quotes",
            cells.len()
        )))
    }

    /// The only column, for an item that is one value.
    fn only<T>(self, read: impl FnOnce(TextValue<'_>) -> Done<T>) -> Done<T> {
        let TextRow { text, cells, locale, .. } = *self.row;
        if cells.len() > self.first + 1 {
            self.check_unused(self.first + 1)?;
        }
        let text = cells.get(text, self.first).unwrap_or_default();
        read(TextValue::new(text, locale))
            .map_err(|mismatch| self.row.blame(mismatch, self.first, None))
    }
}

/// Turns the number of a field that has no column into its name.
#[cold]
fn name_missing(mismatch: Mismatch, columns: &[Result<usize, &'static str>]) -> Mismatch {
    match *mismatch.0 {
        Cause::TooFew(number, _) if let Some(Err(field)) = columns.get(number) => {
            Cause::Missing(field).into()
        }
        _ => mismatch,
    }
}

impl<'de> Deserializer<'de> for Rest<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        self.deserialize_struct("", &[], visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: Names,
        visitor: V,
    ) -> Done<V::Value> {
        let row = self.row;
        match row.mapping {
            Mapping::Columns(columns) => visitor
                .visit_seq(Picked { row, columns: columns.iter() })
                .map_err(|mismatch| name_missing(mismatch, columns)),
            Mapping::Keyed(keys) => visitor.visit_map(Keyed { row, keys: keys.iter(), column: 0 }),
            Mapping::InOrder { .. } | Mapping::Fixed { .. } => self.in_order(fields, visitor),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Done<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: Names,
        visitor: V,
    ) -> Done<V::Value> {
        visitor.visit_enum(Typed { rest: self, variants })
    }

    lone_values! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_f32 deserialize_f64 deserialize_bool deserialize_char deserialize_str
        deserialize_string deserialize_option
    }

    serde::forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

struct Picked<'a> {
    row: &'a TextRow<'a>,
    columns: std::slice::Iter<'a, Result<usize, &'static str>>,
}

impl<'de> SeqAccess<'de> for Picked<'_> {
    type Error = Mismatch;

    // serde's own is not always inlined, and a call for each field costs as much as reading it.
    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Done<Option<T>> {
        self.next_element_seed(PhantomData)
    }

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        // Where there is no column, the struct takes the field's default or reports its number.
        // Unless told that this is rare, the compiler takes the later fields for cold code.
        let Some(&Ok(column)) = self.columns.next() else {
            cold_path();
            return Ok(None);
        };
        self.row.value(column, None, seed).map(Some)
    }
}

struct InOrder<'a> {
    row: &'a TextRow<'a>,
    fields: std::slice::Iter<'a, &'a str>,
    /// Goes past the number of columns if the item asked for more.
    next: &'a mut usize,
}

impl<'de> SeqAccess<'de> for InOrder<'_> {
    type Error = Mismatch;

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Done<Option<T>> {
        self.next_element_seed(PhantomData)
    }

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        *self.next += 1;
        if *self.next > self.row.cells.len() {
            cold_path();
            return Ok(None);
        }
        self.row.value(*self.next - 1, self.fields.next(), seed).map(Some)
    }
}

struct Keyed<'a> {
    row: &'a TextRow<'a>,
    keys: std::slice::Iter<'a, (String, usize)>,
    column: usize,
}

impl<'de> MapAccess<'de> for Keyed<'_> {
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        let Some((key, column)) = self.keys.next() else { return Ok(None) };
        self.column = *column;
        seed.deserialize(StrDeserializer::new(key)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<S::Value> {
        self.row.value(self.column, None, seed)
    }
}

/// A row of a file that has several record types.
struct Typed<'a> {
    rest: Rest<'a>,
    variants: Names,
}

impl<'de, 'a> EnumAccess<'de> for Typed<'a> {
    type Error = Mismatch;
    type Variant = Rest<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Done<(S::Value, Rest<'a>)> {
        let Rest { row, first, .. } = self.rest;
        if let Mapping::Fixed { variant } = row.mapping {
            return Ok((seed.deserialize(U32Deserializer::<Mismatch>::new(*variant))?, self.rest));
        }
        let name = variant_named(self.variants, row.cells.get(row.text, first).unwrap_or_default());
        let variant = seed.deserialize(StrDeserializer::new(name));
        let variant = variant.map_err(|mismatch| row.blame(mismatch, first, None))?;
        Ok((variant, Rest { row, first: (first + 1).min(row.cells.len()), in_variant: true }))
    }
}

impl<'de> VariantAccess<'de> for Rest<'_> {
    type Error = Mismatch;

    /// A variant with no fields stands for a record type whose content is of no interest.
    fn unit_variant(self) -> Done {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Done<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Done<V::Value> {
        self.in_order(&[], visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Done<V::Value> {
        self.in_order(fields, visitor)
    }
}
