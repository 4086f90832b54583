//! The crate's error type, and the faults of a single record.

mod fault;
mod panic;

use std::fmt::{self, Display};

pub use fault::{Fault, StageError};
pub(crate) use panic::catching;

/// Any error that user code returns: a `std` error, an `anyhow::Error`, a `String`.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A result whose error defaults to this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as one line of text that includes its causes.
///
/// ```
/// use batch_core::{Error, ErrorKind};
///
/// let error = Error::new("no such file").context("orders.csv");
/// assert_eq!(error.to_string(), "orders.csv: no such file");
/// assert_eq!(error.kind(), ErrorKind::Failed);
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: Signal,
    message: String,
    record: Option<RecordError>,
}

/// The kind, as the error's source. `anyhow` and `#[error(transparent)]` hide the error that they
/// wrap but pass its source on, and a stop or an outage must not be taken for a record's fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?}")]
struct Signal(ErrorKind);

/// How the framework treats an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The work failed.
    Failed,
    /// A lost connection or a deadlock: the step waits, then goes on from its checkpoint.
    Transient,
    /// Something that a restart relies on has changed. No recovery route can catch this.
    ///
    /// Its message gets the ways on added, unless it has some: in `` `restart ID --rerun STEP` ``,
    /// the real execution and step are filled in.
    Changed,
    /// A stop was requested.
    Stopped,
    /// Another process has taken the work over.
    Replaced,
    /// A job, parameter or option was given wrongly. Nothing was stored.
    Usage,
    /// The instance has completed before.
    AlreadyComplete,
    /// Another process is running the instance.
    AlreadyRunning,
}

impl Error {
    /// A failure with this message.
    pub fn new(message: impl Display) -> Self {
        Self::with_kind(ErrorKind::Failed, message)
    }

    /// An error of the given kind.
    pub fn with_kind(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details { kind: Signal(kind), message, record: None }))
    }

    /// Converts any error, keeping the text of its causes and the kind of any `Error` among them.
    pub fn wrap(error: impl Into<BoxError>) -> Self {
        let error = match error.into().downcast::<Self>() {
            Ok(ours) => return *ours,
            Err(other) => other,
        };
        let mut wrapped = Self::new(&error);
        wrapped.0.record = error.downcast_ref().cloned();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let text = cause.to_string();
            if let Some(signal) = cause.downcast_ref::<Signal>() {
                wrapped.0.kind = signal.clone();
            } else if !wrapped.0.message.contains(&text) {
                wrapped.0.message = format!("{}: {text}", wrapped.0.message);
            }
        }
        wrapped
    }

    /// Puts where it happened, or what was being done, in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// How the framework treats this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind.0
    }

    /// The record's own fault, if that is what this is: a duplicate key, say, but not a full disk.
    pub fn record(&self) -> Option<&RecordError> {
        self.0.record.as_ref()
    }

    /// Adds what to do about it to the end of the message.
    pub(crate) fn advise(mut self, advice: impl Display) -> Self {
        self.0.message = format!("{}. {advice}", self.0.message.trim_end_matches('.'));
        self
    }

    pub(crate) fn changed(message: impl Display) -> Self {
        Self::with_kind(ErrorKind::Changed, message)
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::with_kind(ErrorKind::Usage, message)
    }

    pub(crate) fn stopped() -> Self {
        Self::with_kind(ErrorKind::Stopped, "stopped on request")
    }
}

/// A step's key as it is typed in a command that some advice gives.
pub(crate) fn shell_word(key: &str) -> String {
    match key.chars().all(|c| c.is_alphanumeric() || "-_/".contains(c)) {
        true => key.to_owned(),
        false => format!("'{}'", key.replace('\'', r"'\''")),
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        (self.kind() != ErrorKind::Failed).then_some(&self.0.kind)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::wrap(error)
    }
}

impl From<RecordError> for Error {
    fn from(error: RecordError) -> Self {
        Self::wrap(error)
    }
}

/// What is wrong with one record. The built-in readers and writers offer only these to `skip`.
///
/// The framework adds the file and line when it reports one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// The record does not have the shape of its format: too few fields, invalid text.
    #[error("{0}")]
    Malformed(String),
    /// One value does not fit its field or column.
    #[error("column `{column}`, value {value:?}: {reason}")]
    Value {
        /// The column's name.
        column: String,
        /// The value, as text.
        value: String,
        /// Why it does not fit, and what would.
        reason: String,
    },
    /// The target already has a row with this unique key.
    #[error("{0}")]
    Duplicate(String),
    /// The target refused the record for another reason: `NOT NULL`, `CHECK`, a foreign key.
    #[error("{0}")]
    Refused(String),
}
