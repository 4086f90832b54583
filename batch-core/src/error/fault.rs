use serde::{Deserialize, Serialize};

use crate::{BoxError, Error, RecordError};

/// A part of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// The reader.
    Read,
    /// A processor.
    Process,
    /// The writer.
    Write,
    /// The body of a tasklet.
    Tasklet,
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// An error that a reader, processor, writer or tasklet may return.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an error type that a step can report",
    note = "use a type that implements `std::error::Error + Send + Sync`, `anyhow::Error` or `String`"
)]
pub trait StageError: Into<BoxError> + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError> + Send + 'static> StageError for E {}

/// A failed call, sorted by who may deal with it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Fault<E> {
    /// The record is to blame. Offered to `retry`, then to `skip`.
    Record(E),
    /// The call failed with no one record to blame, as when a page does not load. Offered to `retry` only.
    Call(E),
    /// An outage, or input that cannot be followed any further. No rule sees it.
    Fatal(Error),
    /// No failure: a reader has nothing yet, and is to be asked again. No rule sees it.
    Pending,
}

impl<E> Fault<E> {
    /// Changes the error's type.
    pub fn map<F>(self, convert: impl FnOnce(E) -> F) -> Fault<F> {
        match self {
            Self::Record(error) => Fault::Record(convert(error)),
            Self::Call(error) => Fault::Call(convert(error)),
            Self::Fatal(error) => Fault::Fatal(error),
            Self::Pending => Fault::Pending,
        }
    }

    /// The error, whoever is to blame.
    pub fn into_error(self) -> Error
    where
        E: StageError,
    {
        match self {
            Self::Record(error) | Self::Call(error) => Error::wrap(error),
            Self::Fatal(error) => error,
            Self::Pending => Error::new(
                "`Fault::Pending` is only for a reader, and one that wraps another must pass it on",
            ),
        }
    }
}

impl Fault<RecordError> {
    /// `Record` if the error is [a record's own fault](Error::record), otherwise `Fatal`.
    pub fn classify(error: Error) -> Self {
        error.record().cloned().map_or(Self::Fatal(error), Self::Record)
    }
}

impl<E> From<Error> for Fault<E> {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<RecordError> for Fault<RecordError> {
    fn from(error: RecordError) -> Self {
        Self::Record(error)
    }
}
