//! What a type holds, as far as its `Deserialize` tells.

use serde::de::DeserializeOwned;

use super::probe::describe;
use super::{Names, find_name};

/// The type of an item, or of a value in one. A newtype has the schema of its content.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    /// What it holds.
    pub data_type: DataType,
    /// Whether it is an `Option`. serde does not show whether a field has a default.
    pub is_optional: bool,
    /// The type's own name, without its module.
    pub(crate) name: &'static str,
    /// The names of a struct's fields or an enum's variants, aliases included.
    pub(crate) names: Names,
    /// A struct that knows its fields by their numbers too, as a derived one does.
    pub(crate) is_numbered: bool,
    /// A struct that passes over fields that it does not have.
    pub(crate) ignores_unknown: bool,
}

/// A field of a struct, or a variant of an enum.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Its name and its aliases: at least one. serde sorts them, and does not say which is the name.
    pub names: Vec<&'static str>,
    /// Its type.
    pub schema: Schema,
}

/// The kinds of value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum DataType {
    /// No value: `()`, or a variant with no content.
    Unit,
    /// A `bool`.
    Bool,
    /// A signed integer of this many bits.
    Signed(u8),
    /// An unsigned integer of this many bits.
    Unsigned(u8),
    /// A floating-point number of this many bits.
    Float(u8),
    /// A `String`, or any other type that is read from text.
    Text,
    /// Binary data: a `Vec<u8>` that is not the whole item.
    Bytes,
    /// A `Decimal`.
    Decimal,
    /// A `Date`.
    Date,
    /// jiff's `DateTime`, which has no time zone.
    DateTime,
    /// A `Timestamp`.
    Timestamp,
    /// An enum with these variants, in their order.
    Enum(Vec<Field>),
    /// A list of these.
    List(Box<Schema>),
    /// A tuple or an array of this length. serde shows a later element only given the earlier ones.
    Tuple(usize),
    /// A map with these values. A struct that uses `#[serde(flatten)]` is a map of `Unknown`.
    Map(Box<Schema>),
    /// A struct with these fields, in their order.
    Struct(Vec<Field>),
    /// Whatever comes: `serde_json::Value`, an untagged enum, or a recursive type where it recurs.
    Any,
    /// The type would not say, or is too large to search.
    Unknown,
}

impl Schema {
    /// Examines a type. Keep the result: it is too slow to make for each item.
    pub fn of<T: DeserializeOwned>() -> Self {
        describe::<T>()
    }

    /// The fields of a struct. Any other type has none.
    pub fn fields(&self) -> &[Field] {
        if let DataType::Struct(fields) = &self.data_type { fields } else { &[] }
    }

    /// The field for a file's column: that of this name, or else the first that differs only in
    /// case, spaces and punctuation.
    pub fn field(&self, column: &str) -> Option<&Field> {
        self.fields().get(self.position(column)?)
    }

    pub(crate) fn position(&self, column: &str) -> Option<usize> {
        let name = self.names[find_name(self.names, column)?];
        self.fields().iter().position(|field| field.names.contains(&name))
    }

    pub(crate) fn may_hold_decimal(&self) -> bool {
        match &self.data_type {
            DataType::Decimal | DataType::Tuple(_) | DataType::Unknown => true,
            DataType::List(inner) | DataType::Map(inner) => inner.may_hold_decimal(),
            DataType::Struct(fields) | DataType::Enum(fields) => {
                fields.iter().any(|field| field.schema.may_hold_decimal())
            }
            _ => false,
        }
    }
}
