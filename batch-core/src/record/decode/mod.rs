//! Builds items from rows and from nested records.
//!
//! A database or a binary file gives typed values, which must fit their fields exactly. A text file
//! gives text, which is read as whatever its field asks for, in the spellings that people use.

/// Answers these requests to a `Deserializer` with one method. `integers` stands for all ten.
macro_rules! forward {
    ($target:ident: integers $($rest:ident($($argument:ty),*))*) => {
        forward! { $target:
            deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
            deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
            $($rest($($argument),*))*
        }
    };
    ($target:ident: $($method:ident($($argument:ty),*))*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* visitor: V) -> Done<V::Value> {
            self.$target(visitor)
        }
    )*};
}

/// For an item that is one value: passes the request on to the row's `only` column.
macro_rules! lone_values {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Done<V::Value> {
            self.only(|value| value.$method(visitor))
        }
    )*};
}

mod date;
mod json;
mod number;
mod text_row;
mod text_value;
mod tree;
mod typed_row;
mod typed_value;

pub(crate) use json::json_reason;
pub(crate) use text_row::{Cells, Mapping, TextRow};
pub(super) use text_value::TextValue;
#[cfg(feature = "xml")]
pub(crate) use tree::MAX_DEPTH;
pub(crate) use tree::{Kind, Tree};
pub(super) use typed_row::decode;

/// What the user said about spellings that could be read in two ways.
#[derive(Clone, Debug, Default)]
pub(crate) struct Locale {
    pub date_format: Option<String>,
    pub decimal_mark: Option<char>,
}
