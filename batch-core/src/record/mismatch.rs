//! The error of every serializer and deserializer of rows.

use std::fmt::{self, Display};

use super::Names;
use crate::error::Fault;
use crate::{Error, RecordError};

/// Why an item and a record do not fit each other. Boxed, to keep results in a register.
#[derive(Debug)]
pub(crate) struct Mismatch(pub Box<Cause>);

/// Whether a fault of the names is the record's is for the caller to say, who knows if all records
/// have the same.
#[derive(Debug)]
pub(crate) enum Cause {
    /// A field of the item has no value.
    Missing(&'static str),
    /// The record has a name that the item type refuses.
    Unknown(String, Names),
    Twice(&'static str),
    /// The values ended after this many, with the message for that.
    TooFew(usize, String),
    Record(RecordError),
    /// An error that is passed on as it is.
    Failed(Error),
}

impl Mismatch {
    #[cold]
    pub fn new(reason: impl Display) -> Self {
        let mut reason = reason.to_string();
        // serde's messages quote the value, which may be megabytes long.
        reason.truncate(reason.floor_char_boundary(1000));
        Cause::Record(RecordError::Malformed(reason)).into()
    }

    #[cold]
    pub fn value(column: &str, value: impl ToString, reason: impl ToString) -> Self {
        let (column, value, reason) = (column.to_owned(), value.to_string(), reason.to_string());
        Cause::Record(RecordError::Value { column, value, reason }).into()
    }

    /// Puts the name of the enclosing field before that of the value at fault.
    #[cold]
    pub fn within(mut self, name: &str) -> Self {
        if let Cause::Record(RecordError::Value { column, .. }) = &mut *self.0 {
            *column = if column.is_empty() { name.to_owned() } else { format!("{name}.{column}") };
        }
        self
    }

    /// Blames one value, unless one inside it is to blame.
    #[cold]
    pub(super) fn in_column(self, name: &str, value: &str) -> Self {
        match *self.0 {
            Cause::Record(RecordError::Value { .. }) => self.within(name),
            _ => Self::value(name, excerpt(value), self),
        }
    }
}

impl Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Missing(field) => write!(f, "`{field}` is missing"),
            Cause::Unknown(name, known) => write!(f, "`{}` is not one of {known:?}", excerpt(name)),
            Cause::Twice(field) => write!(f, "`{field}` is there twice"),
            Cause::TooFew(_, reason) | Cause::Record(RecordError::Value { reason, .. }) => {
                f.write_str(reason)
            }
            Cause::Record(error) => error.fmt(f),
            Cause::Failed(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Mismatch {}

impl serde::ser::Error for Mismatch {
    fn custom<T: Display>(reason: T) -> Self {
        Cause::Record(RecordError::Refused(reason.to_string())).into()
    }
}

impl serde::de::Error for Mismatch {
    fn custom<T: Display>(reason: T) -> Self {
        Self::new(reason)
    }

    fn invalid_length(length: usize, expected: &dyn serde::de::Expected) -> Self {
        Cause::TooFew(length, format!("expected {expected}, and found {length} values")).into()
    }

    fn missing_field(field: &'static str) -> Self {
        Cause::Missing(field).into()
    }

    fn unknown_field(field: &str, expected: Names) -> Self {
        Cause::Unknown(field.to_owned(), expected).into()
    }

    fn duplicate_field(field: &'static str) -> Self {
        Cause::Twice(field).into()
    }
}

impl From<Cause> for Mismatch {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

impl From<Mismatch> for RecordError {
    #[cold]
    fn from(mismatch: Mismatch) -> Self {
        match *mismatch.0 {
            Cause::Record(error) => error,
            _ => Self::Malformed(mismatch.to_string()),
        }
    }
}

impl From<Mismatch> for Fault<RecordError> {
    fn from(mismatch: Mismatch) -> Self {
        Self::Record(mismatch.into())
    }
}

impl From<Mismatch> for Error {
    fn from(mismatch: Mismatch) -> Self {
        match *mismatch.0 {
            Cause::Failed(error) => error,
            _ => RecordError::from(mismatch).into(),
        }
    }
}

/// As much of a text as a message has room for.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
