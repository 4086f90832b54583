//! Why a request gets no proper answer.

use std::fmt::Display;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::{Advice, Error, ErrorKind};

pub(super) type HttpResult<T = Response> = Result<T, HttpError>;

pub(crate) struct HttpError {
    pub status: StatusCode,
    pub message: String,
    pub advice: Vec<Advice>,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string(), advice: Vec::new() }
    }

    fn of(status: StatusCode, error: &Error) -> Self {
        Self { advice: error.advice().to_vec(), ..Self::new(status, error.message()) }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(what: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    /// An operation that the state of things does not allow.
    pub fn refused(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Failed | ErrorKind::Changed => Self::of(StatusCode::CONFLICT, &error),
            _ => error.into(),
        }
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Usage => Self::of(StatusCode::BAD_REQUEST, &error),
            ErrorKind::AlreadyComplete | ErrorKind::AlreadyRunning => {
                Self::of(StatusCode::CONFLICT, &error)
            }
            ErrorKind::Stopped | ErrorKind::Transient => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the repository cannot be reached, or the server is shutting down",
            ),
            _ => Self::of(StatusCode::INTERNAL_SERVER_ERROR, &error),
        }
    }
}

/// Plain text, like axum's own rejections. The middleware makes JSON or a page of both.
impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.status, Extension(self.advice), self.message).into_response()
    }
}
