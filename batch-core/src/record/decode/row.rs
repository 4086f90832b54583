//! A row of text or of typed values, read as an item.

use std::hint::cold_path;
use std::marker::PhantomData;

use serde::de::value::{StrDeserializer, U32Deserializer};
use serde::de::{
    Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::Mapping;
use super::cell::{Cell, Content};
use crate::record::names::variant_named;
use crate::record::type_names::is_type;
use crate::record::walk::Done;
use crate::record::{Cause, Mismatch, Names, Value, excerpt};
use crate::{Error, RecordError};

/// Where the values of a row come from.
pub(super) trait RowSource: Sized {
    type Content: Content;

    fn len(&self) -> usize;

    /// The names of the columns, if they have any.
    fn names(&self) -> &[String];

    /// `None` if the columns go to the fields of exactly their names.
    fn mapping(&self) -> Option<&Mapping>;

    fn cell(&self, column: usize) -> Cell<'_, Self::Content>;

    #[inline(always)]
    fn item<T: DeserializeOwned>(&self) -> Done<T> {
        T::deserialize(RowDeserializer { row: self, first: 0, in_variant: false })
    }
}

#[inline(always)]
fn read<'de, S: DeserializeSeed<'de>>(
    row: &impl RowSource,
    column: usize,
    field: Option<&&str>,
    is_field: bool,
    seed: S,
) -> Done<S::Value> {
    let value = seed.deserialize(Cell { is_field, ..row.cell(column) });
    value.map_err(|mismatch| blame(row, mismatch, column, field))
}

#[cold]
fn blame(
    row: &impl RowSource,
    mismatch: Mismatch,
    column: usize,
    field: Option<&&str>,
) -> Mismatch {
    let name = row.names().get(column).map(|name| name.trim()).filter(|name| !name.is_empty());
    let name = name.or(field.copied()).map_or_else(|| (column + 1).to_string(), str::to_owned);
    let content = row.cell(column).content;
    let reason = match (content.value(), &*mismatch.0) {
        (Value::Null, _) => "only an `Option` can hold it".to_owned(),
        (_, Cause::Record(RecordError::Value { column, .. })) => {
            format!("at `{column}`: {mismatch}")
        }
        _ => mismatch.to_string(),
    };
    Mismatch::value(&name, excerpt(&content.value().to_string()), reason)
}

/// The columns of a row from `first` on.
struct RowDeserializer<'a, R> {
    row: &'a R,
    first: usize,
    in_variant: bool,
}

impl<'a, R: RowSource> RowDeserializer<'a, R> {
    /// Gives the columns as the row's mapping says.
    #[inline]
    fn mapped<'de, V: Visitor<'de>>(self, fields: Names, visitor: V) -> Done<V::Value> {
        let row = self.row;
        match row.mapping() {
            Some(Mapping::Columns(columns)) => visitor
                .visit_seq(Picked { row, columns: columns.iter() })
                .map_err(|mismatch| name_missing(mismatch, columns)),
            Some(Mapping::Keyed(keys)) => {
                let keys = keys.iter().map(|(key, column)| (*column, key));
                visitor.visit_map(Keyed { row, keys, column: 0, is_field: false })
            }
            _ => self.in_order(fields, true, visitor),
        }
    }

    #[inline]
    fn by_name<'de, V: Visitor<'de>>(self, is_field: bool, visitor: V) -> Done<V::Value> {
        let keys = self.row.names().iter().enumerate();
        visitor.visit_map(Keyed { row: self.row, keys, column: 0, is_field })
    }

    #[inline]
    fn in_order<'de, V: Visitor<'de>>(
        self,
        fields: Names,
        is_field: bool,
        visitor: V,
    ) -> Done<V::Value> {
        let (row, mut asked) = (self.row, self.first);
        let value =
            visitor.visit_seq(InOrder { row, fields: fields.iter(), next: &mut asked, is_field });
        let count = row.len();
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
        let Some(Mapping::InOrder { spare }) = self.row.mapping() else { return Ok(()) };
        let count = self.row.len();
        let is_blank = |column| self.row.cell(column).text().is_some_and(|it| it.trim().is_empty());
        // A spreadsheet pads the shorter record types to the length of the longest.
        if (self.in_variant || count - used <= *spare) && (used..count).all(is_blank) {
            return Ok(());
        }
        Err(Mismatch::new(format!(
            "the row has {count} fields, and the item has {used}. A value with the separator in it \
             needs quotes"
        )))
    }

    /// Typed rows all have the same columns, so a wrong number of them is no record's fault.
    fn check_width(&self, wanted: usize) -> Done {
        let found = self.row.len();
        if R::Content::IS_TEXT || found == wanted {
            return Ok(());
        }
        let reason = format!("the result has {found} columns, but the row's type takes {wanted}");
        Err(Cause::Failed(Error::new(reason)).into())
    }

    /// The only column, for an item that is one value.
    fn only<T>(self, read: impl FnOnce(Cell<'a, R::Content>) -> Done<T>) -> Done<T> {
        let (row, first) = (self.row, self.first);
        self.check_width(1)?;
        if row.len() > first + 1 {
            self.check_unused(first + 1)?;
        }
        // A lone `None` is written in quotes, since readers pass over a blank line.
        let cell = Cell { is_present: false, is_field: true, ..row.cell(first) };
        read(cell).map_err(|mismatch| blame(row, mismatch, first, None))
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

macro_rules! lone_values {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
            self.only(|cell| cell.$method(visitor))
        }
    )*};
}

impl<'de, R: RowSource> Deserializer<'de> for RowDeserializer<'_, R> {
    type Error = Mismatch;

    lone_values! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_identifier
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64
        deserialize_bytes deserialize_byte_buf deserialize_option
    }
    forward! { deserialize_unit: deserialize_unit_struct(&str) deserialize_ignored_any() }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let is_lone = !R::Content::IS_TEXT
            && self.row.len() == 1
            && (!is_type::<V::Value, serde_json::Value>()
                || matches!(self.row.cell(0).content.value(), Value::Json(_)));
        if is_lone {
            self.only(|cell| cell.deserialize_any(visitor))
        } else {
            self.deserialize_map(visitor)
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if R::Content::IS_TEXT { self.mapped(&[], visitor) } else { self.by_name(false, visitor) }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: Names, v: V) -> Done<V::Value> {
        if R::Content::IS_TEXT { self.mapped(fields, v) } else { self.by_name(true, v) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if !R::Content::IS_TEXT && is_type::<V::Value, Vec<u8>>() {
            return self.only(|cell| cell.deserialize_seq(visitor));
        }
        self.in_order(&[], false, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Done<V::Value> {
        self.check_width(length)?;
        self.in_order(&[], true, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, n: usize, v: V) -> Done<V::Value> {
        self.deserialize_tuple(n, v)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Done<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    /// A text file may have several record types. Of a typed row, an enum is one value.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: Names, v: V) -> Done<V::Value> {
        if R::Content::IS_TEXT {
            return v.visit_enum(RecordTypes { columns: self, variants });
        }
        self.only(|cell| cell.deserialize_enum("", variants, v))
    }
}

struct Picked<'a, R> {
    row: &'a R,
    columns: std::slice::Iter<'a, Result<usize, &'static str>>,
}

impl<'de, R: RowSource> SeqAccess<'de> for Picked<'_, R> {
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
        read(self.row, column, None, true, seed).map(Some)
    }
}

struct InOrder<'a, R> {
    row: &'a R,
    fields: std::slice::Iter<'a, &'a str>,
    /// Goes past the number of columns if the item asked for more.
    next: &'a mut usize,
    is_field: bool,
}

impl<'de, R: RowSource> SeqAccess<'de> for InOrder<'_, R> {
    type Error = Mismatch;

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Done<Option<T>> {
        self.next_element_seed(PhantomData)
    }

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        *self.next += 1;
        if *self.next > self.row.len() {
            cold_path();
            return Ok(None);
        }
        read(self.row, *self.next - 1, self.fields.next(), self.is_field, seed).map(Some)
    }
}

struct Keyed<'a, R, K> {
    row: &'a R,
    keys: K,
    column: usize,
    is_field: bool,
}

impl<'de, 'a, R: RowSource, K> MapAccess<'de> for Keyed<'a, R, K>
where
    K: Iterator<Item = (usize, &'a String)>,
{
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        let Some((column, key)) = self.keys.next() else { return Ok(None) };
        self.column = column;
        seed.deserialize(StrDeserializer::new(key)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<S::Value> {
        read(self.row, self.column, None, self.is_field, seed)
    }
}

struct RecordTypes<'a, R> {
    columns: RowDeserializer<'a, R>,
    variants: Names,
}

impl<'de, 'a, R: RowSource> EnumAccess<'de> for RecordTypes<'a, R> {
    type Error = Mismatch;
    type Variant = RowDeserializer<'a, R>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Done<(S::Value, Self::Variant)> {
        let (row, first) = (self.columns.row, self.columns.first);
        if let Some(Mapping::Fixed { variant }) = row.mapping() {
            return Ok((
                seed.deserialize(U32Deserializer::<Mismatch>::new(*variant))?,
                self.columns,
            ));
        }
        let cell = row.cell(first);
        let name = variant_named(self.variants, cell.text().unwrap_or_default());
        let variant = seed.deserialize(StrDeserializer::new(name));
        let variant = variant.map_err(|mismatch| blame(row, mismatch, first, None))?;
        Ok((variant, RowDeserializer { row, first: (first + 1).min(row.len()), in_variant: true }))
    }
}

impl<'de, R: RowSource> VariantAccess<'de> for RowDeserializer<'_, R> {
    type Error = Mismatch;

    /// A variant with no fields stands for a record type whose content is of no interest.
    fn unit_variant(self) -> Done {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Done<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Done<V::Value> {
        self.in_order(&[], true, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Done<V::Value> {
        self.in_order(fields, true, visitor)
    }
}
