//! Requests and responses, as the handlers see them.

use std::fmt::Display;

use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue, LOCATION};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use serde::Serialize;

use crate::{Error, ErrorKind, Result};

pub(super) struct Request {
    head: Parts,
    pub query: Fields,
    /// What allows the page's own style and script to run, and no other.
    pub nonce: String,
}

impl Request {
    pub fn new(head: Parts) -> Self {
        let query = Fields::parse(head.uri.query().unwrap_or_default().as_bytes());
        Self { head, query, nonce: uuid::Uuid::new_v4().simple().to_string() }
    }

    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    /// The path and the query.
    pub fn target(&self) -> &str {
        self.head.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    /// `GET` also for `HEAD`, whose body hyper leaves out.
    pub fn method(&self) -> &str {
        if self.head.method == Method::HEAD { "GET" } else { self.head.method.as_str() }
    }

    /// A value that is not ASCII reads as empty, which is neither absent nor anything expected.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    pub fn cookie(&self, name: &str) -> Option<&[u8]> {
        let lines = self.head.headers.get_all("cookie").into_iter();
        let mut pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        pairs.find_map(|pair| pair.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }
}

/// The fields of a query or a form.
#[derive(Default)]
pub(super) struct Fields(pub Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// A field left empty counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>, Problem> {
        let parse = |text| {
            whole_number(text)
                .ok_or_else(|| Problem::invalid(format!("`{name}` takes a whole number")))
        };
        self.get(name).map(parse).transpose()
    }
}

/// One that a database can hold.
pub(super) fn whole_number(text: &str) -> Option<u64> {
    text.parse::<i64>().ok()?.try_into().ok()
}

pub(super) type Pieces = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

pub(super) enum Body {
    Whole(Vec<u8>),
    Pieces(Pieces),
}

pub(super) type Response = hyper::Response<Body>;
pub(super) type Answer<T = Response> = Result<T, Problem>;

pub(super) fn response(status: StatusCode, content_type: &str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    with_header(response, CONTENT_TYPE, content_type)
}

/// Leaves out a value that a header cannot hold.
pub(super) fn with_header(mut response: Response, name: HeaderName, value: &str) -> Response {
    response.headers_mut().extend(HeaderValue::from_str(value).ok().map(|value| (name, value)));
    response
}

pub(super) fn json(status: StatusCode, value: &impl Serialize) -> Answer {
    let mut bytes = serde_json::to_vec(value).map_err(Error::new)?;
    bytes.push(b'\n');
    Ok(response(status, "application/json", Body::Whole(bytes)))
}

pub(super) fn redirect(to: &str) -> Response {
    with_header(
        response(StatusCode::SEE_OTHER, "text/plain", Body::Whole(Vec::new())),
        LOCATION,
        to,
    )
}

/// Why a request gets no proper answer.
pub(super) struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(what: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    /// An operation that the state of things does not allow.
    pub fn refused(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Failed | ErrorKind::Changed => Self::new(StatusCode::CONFLICT, error),
            _ => error.into(),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Usage => Self::invalid(error),
            ErrorKind::AlreadyComplete | ErrorKind::AlreadyRunning => {
                Self::new(StatusCode::CONFLICT, error)
            }
            ErrorKind::Stopped | ErrorKind::Transient => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the repository cannot be reached, or the server is shutting down",
            ),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}
