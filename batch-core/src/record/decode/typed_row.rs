//! A row of typed values, read as an item.

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::typed_value::TypedValue;
use crate::record::type_names::is_type;
use crate::record::walk::Done;
use crate::record::{Cause, Mismatch, Names, Value, Values};
use crate::{Error, RecordError};

/// Makes an item of the values from `first` on, one for each name.
#[inline]
pub fn decode<T: DeserializeOwned>(names: &[String], values: &Values, first: usize) -> Done<T> {
    T::deserialize(TypedRow { names, values, first, column: 0, is_field: true })
}

struct TypedRow<'a> {
    names: &'a [String],
    values: &'a Values,
    first: usize,
    column: usize,
    /// The item is a struct or a tuple, and no map or list.
    is_field: bool,
}

impl TypedRow<'_> {
    #[inline]
    fn next<T>(&mut self, read: impl FnOnce(TypedValue<'_>) -> Done<T>) -> Done<T> {
        let (column, value) = (self.column, self.values.get(self.first + self.column));
        self.column += 1;
        read(TypedValue { value, is_field: self.is_field })
            .map_err(|mismatch| blame(mismatch, &self.names[column], value))
    }

    fn only<T>(mut self, read: impl FnOnce(TypedValue<'_>) -> Done<T>) -> Done<T> {
        self.expect_columns(1)?;
        self.next(read)
    }

    fn expect_columns(&self, wanted: usize) -> Done {
        let found = self.names.len();
        if found == wanted {
            return Ok(());
        }
        let reason = format!("the result has {found} columns, but the row's type takes {wanted}");
        Err(Cause::Failed(Error::new(reason)).into())
    }

    fn nothing<'de, V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_unit()
    }
}

#[cold]
fn blame(mismatch: Mismatch, column: &str, value: Value<'_>) -> Mismatch {
    let reason = match (value, &*mismatch.0) {
        (Value::Null, _) => "only an `Option` can hold it".to_owned(),
        (_, Cause::Record(RecordError::Value { column, .. })) => {
            format!("at `{column}`: {mismatch}")
        }
        _ => mismatch.to_string(),
    };
    Cause::Failed(value.misfit(column, reason)).into()
}

impl<'de> Deserializer<'de> for TypedRow<'_> {
    type Error = Mismatch;

    lone_values! {
        deserialize_bool deserialize_char deserialize_str deserialize_string deserialize_identifier
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64
        deserialize_bytes deserialize_byte_buf deserialize_option
    }
    forward! { nothing: deserialize_unit() deserialize_unit_struct(&str) deserialize_ignored_any() }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        let is_lone = self.names.len() == 1
            && (!is_type::<V::Value, serde_json::Value>()
                || matches!(self.values.get(self.first), Value::Json(_)));
        if is_lone {
            self.only(|it| it.deserialize_any(visitor))
        } else {
            self.deserialize_map(visitor)
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        visitor.visit_map(Self { is_field: false, ..self })
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Done<V::Value> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
        if is_type::<V::Value, Vec<u8>>() {
            return self.only(|value| value.deserialize_seq(visitor));
        }
        visitor.visit_seq(Self { is_field: false, ..self })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Done<V::Value> {
        self.expect_columns(length)?;
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, n: usize, v: V) -> Done<V::Value> {
        self.deserialize_tuple(n, v)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Done<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: Names, visitor: V) -> Done<V::Value> {
        self.only(|value| value.deserialize_enum("", &[], visitor))
    }
}

impl<'de> MapAccess<'de> for TypedRow<'_> {
    type Error = Mismatch;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        let name = self.names.get(self.column);
        name.map(|name| seed.deserialize(StrDeserializer::new(name))).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<S::Value> {
        self.next(|value| seed.deserialize(value))
    }
}

impl<'de> SeqAccess<'de> for TypedRow<'_> {
    type Error = Mismatch;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Done<Option<S::Value>> {
        (self.column < self.names.len()).then(|| self.next_value_seed(seed)).transpose()
    }
}
