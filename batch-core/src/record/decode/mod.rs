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

mod cell;
mod date;
mod json;
mod number;
mod row;
mod source;
mod tree;

pub(crate) use json::json_reason;
pub(super) use source::decode;
pub(crate) use source::{Cells, Mapping, TextRow};
#[cfg(feature = "xml")]
pub(crate) use tree::MAX_DEPTH;
pub(crate) use tree::{Kind, Tree};

/// What the user said about spellings that could be read in two ways.
#[derive(Clone, Debug, Default)]
pub(crate) struct Locale {
    pub date_format: Option<String>,
    pub decimal_mark: Option<char>,
}

/// For what programs have written, such as a number in JSON, whatever the text beside it looks like.
static PLAIN: Locale = Locale { date_format: None, decimal_mark: Some('.') };
