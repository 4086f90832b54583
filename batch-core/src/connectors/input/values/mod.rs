//! From the text of values to the user's types, through serde.

mod cell;
mod date;
mod number;
mod row;
mod shape;
mod tree;

use std::fmt::{self, Display};

pub(super) use row::{Cells, Mapping, Row};
pub(super) use shape::Shape;
#[cfg(feature = "xml")]
pub(super) use tree::MAX_DEPTH;
pub(super) use tree::{Kind, Tree};

use crate::RecordError;
use crate::record::decimal::is_decimal;

/// What the user said about spellings that could be read in two ways.
#[derive(Clone, Debug, Default)]
pub(super) struct Style {
    pub date_format: Option<String>,
    pub decimal_mark: Option<char>,
}

/// Why a record does not fit the item type. Boxed, to keep results small.
#[derive(Debug)]
pub(super) struct Misfit(pub Box<Cause>);

#[derive(Debug)]
pub(super) enum Cause {
    /// A field of the item has no value.
    Missing(&'static str),
    /// The values ended after this many, with the message for that.
    TooFew(usize, String),
    /// The record has a name that the item type refuses, or has it twice.
    Name(String),
    Value {
        column: String,
        value: String,
        reason: String,
    },
    Other(String),
}

impl Misfit {
    #[cold]
    pub fn new(reason: impl Display) -> Self {
        Self(Box::new(Cause::Other(reason.to_string())))
    }

    /// Turns the number of a field that has no column into its name.
    #[cold]
    fn name_missing(self, columns: &[Result<usize, &'static str>]) -> Self {
        match *self.0 {
            Cause::TooFew(number, _) if let Some(Err(field)) = columns.get(number) => {
                Self(Box::new(Cause::Missing(field)))
            }
            _ => self,
        }
    }

    /// Blames one value.
    #[cold]
    fn in_column(self, name: &str, value: &str) -> Self {
        Self(Box::new(match *self.0 {
            Cause::Value { column, value, reason } => {
                Cause::Value { column: format!("{name}.{column}"), value, reason }
            }
            _ => Cause::Value {
                column: name.into(),
                value: excerpt(value),
                reason: self.to_string(),
            },
        }))
    }
}

impl Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Missing(field) => write!(f, "`{field}` is missing"),
            Cause::Name(reason)
            | Cause::TooFew(_, reason)
            | Cause::Other(reason)
            | Cause::Value { reason, .. } => {
                // serde's messages quote the value, which may be megabytes long.
                f.write_str(&reason[..reason.floor_char_boundary(1000)])
            }
        }
    }
}

impl std::error::Error for Misfit {}

impl serde::de::Error for Misfit {
    fn custom<T: Display>(reason: T) -> Self {
        Self::new(reason)
    }

    fn invalid_length(length: usize, expected: &dyn serde::de::Expected) -> Self {
        Self(Box::new(Cause::TooFew(
            length,
            format!("expected {expected}, and found {length} values"),
        )))
    }

    fn missing_field(field: &'static str) -> Self {
        Self(Box::new(Cause::Missing(field)))
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self(Box::new(Cause::Name(format!("`{field}` is not one of {expected:?}"))))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self(Box::new(Cause::Name(format!("`{field}` is there twice"))))
    }
}

impl From<Misfit> for RecordError {
    #[cold]
    fn from(misfit: Misfit) -> Self {
        match *misfit.0 {
            Cause::Value { column, value, reason } => Self::Value { column, value, reason },
            _ => Self::Malformed(misfit.to_string()),
        }
    }
}

/// As much of a text as a message has room for.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The one of `names` that is `name`, or else the first that differs only in case, spaces and
/// punctuation: `Unit Cents` finds `unit_cents`.
pub(super) fn find_name(names: &[&str], name: &str) -> Option<usize> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    names.iter().position(|known| *known == name).or_else(|| {
        letters(name).next()?;
        names.iter().position(|known| letters(known).eq(letters(name)))
    })
}

/// Whether `A` is `B`. serde does not say what a visitor makes, and `TypeId` needs `'static`.
#[inline(always)]
fn is<A, B>() -> bool {
    std::any::type_name::<A>() == std::any::type_name::<B>()
}
