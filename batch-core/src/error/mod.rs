//! The crate's error type, and the faults of a single record.

mod advice;
mod causes;
mod fault;
mod panic;

use std::fmt::{self, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use advice::explain;
pub use advice::{Action, Advice};
pub use fault::{Fault, Stage, StageError};
pub(crate) use panic::catching;

/// Any error that user code returns: a `std` error, an `anyhow::Error`, a `String`.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A result whose error defaults to this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. It displays as one line, with its causes and its [advice](Self::advice).
///
/// ```
/// use std::io;
///
/// use batch_core::{Error, ErrorKind};
///
/// let error = Error::from(io::Error::other("no such file")).context("orders.csv");
/// assert_eq!(error.to_string(), "orders.csv: no such file");
/// assert_eq!(error.kind(), ErrorKind::Failed);
/// assert!(error.downcast_ref::<io::Error>().is_some());
/// ```
///
/// It serializes without its causes, whose text is in the message.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    #[serde(default)]
    advice: Vec<Advice>,
    #[serde(default)]
    stage: Option<(Stage, String)>,
    #[serde(skip)]
    record: Option<RecordError>,
    #[serde(skip)]
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

// A cause is only ever read.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

/// How the framework treats an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The work failed.
    Failed,
    /// A lost connection or a deadlock: the step waits, then goes on from its checkpoint.
    Transient,
    /// Something that a restart relies on has changed. No recovery route can catch this.
    ///
    /// Unless it [suggests](Error::suggest) a way on, it gets the usual ones.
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
        let (advice, stage, record, cause) = Default::default();
        Self(Box::new(Details { kind, message, advice, stage, record, cause }))
    }

    /// Converts any error, which becomes the cause. An `Error` among its own causes gives its kind,
    /// stage and advice, even from behind `anyhow` or `#[error(transparent)]`.
    pub fn wrap(error: impl Into<BoxError> + 'static) -> Self {
        causes::boxed(error).into()
    }

    /// Converts any error to [an outage](ErrorKind::Transient), which the step waits out. A stop or
    /// a refusal stays what it is.
    ///
    /// ```
    /// use batch_core::{Error, ErrorKind};
    ///
    /// let lost = std::io::Error::from(std::io::ErrorKind::ConnectionReset);
    /// assert_eq!(Error::transient(lost).kind(), ErrorKind::Transient);
    /// ```
    pub fn transient(error: impl Into<BoxError> + 'static) -> Self {
        Self::wrap(error).failure_as(ErrorKind::Transient)
    }

    /// Sets the cause and leaves the message, for an error that has been put in better words.
    /// If the cause is an `Error`, this takes over its advice, and is a stop or an outage if that is.
    #[must_use]
    pub fn caused_by(mut self, cause: impl Into<BoxError> + 'static) -> Self {
        let cause = causes::boxed(cause);
        let inner = causes::chain(&*cause).find_map(causes::error_behind);
        self.0.cause = Some(cause.into());
        let Some(Self(inner)) = inner else { return self };
        self.0.advice.extend(inner.advice);
        self.failure_as(inner.kind)
    }

    /// Adds a way on: what it is for, in lower case, and what to ask of the framework, if anything.
    /// Actions that begin with an option get [`Action::Restart`] in front.
    ///
    /// ```
    /// use batch_core::{Action, Error, ErrorKind};
    ///
    /// let error = Error::with_kind(ErrorKind::Changed, "the topic was made anew")
    ///     .suggest("restore it", [])
    ///     .suggest("read it from its start", [Action::RERUN]);
    /// assert_eq!(error.advice()[1].actions, [Action::Restart, Action::RERUN]);
    /// ```
    #[must_use]
    pub fn suggest(mut self, purpose: impl Display, actions: impl Into<Vec<Action>>) -> Self {
        let (purpose, mut actions) = (purpose.to_string(), actions.into());
        if actions.first().is_some_and(Action::is_option) {
            actions.insert(0, Action::Restart);
        }
        self.0.advice.push(Advice { purpose, actions, execution: None, repeats: Vec::new() });
        self
    }

    /// Puts where it happened, or what was being done, in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// How the framework treats this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The text without the advice.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The ways on, of which to choose one.
    pub fn advice(&self) -> &[Advice] {
        &self.0.advice
    }

    /// The part of a chunk step that failed, and its name.
    pub fn stage(&self) -> Option<(Stage, &str)> {
        self.0.stage.as_ref().map(|(stage, name)| (*stage, name.as_str()))
    }

    /// The first error of this type among the causes. They do not outlive the process, nor come
    /// back from a remote worker.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        let record = self.record().and_then(|record| causes::downcast(record));
        record.or_else(|| causes::chain(self.0.cause.as_deref()?).find_map(causes::downcast))
    }

    /// The record's own fault, if that is what this is: a duplicate key, say, but not a full disk.
    pub fn record(&self) -> Option<&RecordError> {
        self.0.record.as_ref()
    }

    /// Gives it another kind. It is then no record's own fault.
    pub(crate) fn into_kind(mut self, kind: ErrorKind) -> Self {
        (self.0.kind, self.0.record) = (kind, None);
        self
    }

    /// Gives a plain failure this kind, and leaves any other error as it is.
    fn failure_as(self, kind: ErrorKind) -> Self {
        if self.kind() == ErrorKind::Failed && kind != ErrorKind::Failed {
            return self.into_kind(kind);
        }
        self
    }

    /// The same error, with no record to blame.
    pub(crate) fn without_record(mut self) -> Self {
        self.0.record = None;
        self
    }

    /// Replaces the message, and keeps the rest.
    #[must_use]
    pub fn with_message(mut self, message: impl Display) -> Self {
        self.0.message = message.to_string();
        self
    }

    /// Says which stage has failed. A stop or a takeover is no stage's failure.
    #[cold]
    pub(crate) fn in_stage(mut self, stage: Stage, name: String) -> Self {
        if !matches!(self.kind(), ErrorKind::Stopped | ErrorKind::Replaced) {
            self.0.stage = Some((stage, name));
        }
        self
    }

    /// Puts the stage in front of the message, once the error is known to end its step.
    pub(crate) fn naming_stage(self) -> Self {
        let Some((stage, name)) = self.0.stage.clone() else { return self };
        let role = match stage {
            Stage::Read => "reader",
            Stage::Process => "processor",
            Stage::Write => "writer",
            Stage::Tasklet => "tasklet",
        };
        self.context(format_args!("{role} `{name}`"))
    }

    pub(crate) fn advice_mut(&mut self) -> &mut [Advice] {
        &mut self.0.advice
    }

    /// Names the execution in the advice that names none yet.
    pub(crate) fn in_execution(mut self, id: u64) -> Self {
        for advice in self.advice_mut() {
            advice.execution.get_or_insert(id);
        }
        self
    }

    /// Adds a sentence to the end of the message.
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

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&explain(self.message(), self.advice(), Advice::to_string))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&causes::Link> {
        causes::answer_probe(self);
        self.0.cause.as_deref().map(|cause| cause as _)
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
    fn from(record: RecordError) -> Self {
        let mut error = Self::new(&record);
        error.0.record = Some(record);
        error
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<BoxError> for Error {
    fn from(cause: BoxError) -> Self {
        let cause = match cause.downcast::<Self>() {
            Ok(ours) => return *ours,
            Err(other) => other,
        };
        let (mut message, mut ours) = (cause.to_string(), None);
        for link in causes::chain(&*cause) {
            ours = causes::error_behind(link);
            let text = ours.as_ref().map_or_else(|| link.to_string(), Self::to_string);
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
            if let Some(ours) = &ours {
                // Its advice goes on as data, and its message has all that its own causes say.
                message = message.replace(&text, ours.message());
                break;
            }
        }
        let mut error = ours.unwrap_or_else(|| Self::new(""));
        (error.0.message, error.0.record) = (message, cause.downcast_ref().cloned());
        error.0.cause = Some(cause.into());
        error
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
