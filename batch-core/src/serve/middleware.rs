//! What happens to every request before its handler, and to every response after it.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::json;

use super::advice::with_buttons;
use super::api;
use super::connection::READ_TIMEOUT;
use super::error::{HttpError, HttpResult};
use super::pages::{self, Page, Templates};
use crate::Advice;

const MAX_BODY: usize = 64 << 10;

/// Waits for the whole body, so that a slow client holds no thread, and answers on one that may block.
pub(super) async fn answer(
    State(templates): State<Arc<Templates>>,
    request: Request,
    next: Next,
) -> HttpResult {
    let (head, body) = request.into_parts();
    let body = read(body).await;
    let answer = async move {
        let response = match body {
            Ok(body) => next.run(Request::from_parts(head.clone(), body.into())).await,
            Err(error) => error.into_response(),
        };
        finish(&templates, &head, explain_error(&head, response).await)
    };
    // Not tokio's `block_on`, inside which a PostgreSQL client panics.
    let answered = tokio::task::spawn_blocking(|| pollster::block_on(answer)).await;
    answered.map_err(|_| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, ""))
}

async fn read(body: Body) -> HttpResult<Bytes> {
    let too_large = || {
        let message = format!("a request may have at most {} KiB", MAX_BODY >> 10);
        HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    let too_slow =
        |_| HttpError::new(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive");
    let reading = tokio::time::timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY).collect());
    match reading.await.map_err(too_slow)? {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(HttpError::bad_request(error)),
    }
}

/// Drops needless slashes from the path, and from the query the fields that a form has left empty.
pub(super) async fn normalize(mut request: Request) -> HttpResult<Request> {
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    if query.contains("%00") {
        return Err(HttpError::bad_request("the query has a NUL character"));
    }
    let has_value =
        |field: &&str| field.split_once('=').is_some_and(|(_, value)| !value.is_empty());
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let fields: Vec<_> = query.split('&').filter(has_value).collect();
    let target = format!("/{}?{}", segments.join("/"), fields.join("&"));
    *request.uri_mut() = target.parse().map_err(HttpError::bad_request)?;
    Ok(request)
}

/// Makes an error that is plain text into JSON for a program, or into a page for a person.
async fn explain_error(request: &Parts, response: Response) -> Response {
    let (status, method, path) = (response.status(), &request.method, request.uri.path());
    let is_explained = response.extensions().get::<Page>().is_some()
        || response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it == api::JSON);
    if status.as_u16() < 400 || is_explained {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let advice = head.extensions.remove::<Vec<Advice>>().unwrap_or_default();
    let message = match to_bytes(body, usize::MAX).await {
        Ok(text) if !text.is_empty() => String::from_utf8_lossy(&text).into_owned(),
        // axum's 404 and 405 have no text.
        _ => format!("there is no {method} {path}"),
    };
    if status == StatusCode::INTERNAL_SERVER_ERROR {
        tracing::error!("{method} {path}: {message}");
    }
    if path.starts_with("/api/") || matches!(path, "/metrics" | "/health") {
        let mut body = json!({ "error": message });
        if !advice.is_empty() {
            body["advice"] = json!(advice);
        }
        with_body(head, api::json(&body))
    } else {
        with_body(head, pages::error(request, status, &with_buttons(&message, &advice)))
    }
}

/// Renders the page, if it is one, and sets the headers that keep a browser safe.
fn finish(templates: &Templates, request: &Parts, mut response: Response) -> Response {
    // Allows the page's own style and script to run, and no other.
    let nonce = uuid::Uuid::new_v4().simple().to_string();
    if let Some(mut page) = response.extensions_mut().remove::<Page>() {
        // A page that refreshes itself already has its style and script.
        page.data["nonce"] = json!((!request.headers.contains_key("x-refresh")).then_some(&nonce));
        response = match templates.render(&page) {
            Ok(html) => with_body(response.into_parts().0, Html(html)),
            Err(error) => {
                tracing::error!("{} {}: {error}", request.method, request.uri.path());
                HttpError::from(error).into_response()
            }
        };
    }
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    );
    let headers = [
        ("content-security-policy", policy.as_str()),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
        ("cross-origin-resource-policy", "same-origin"),
    ];
    let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
    (headers, is_unauthorized.then_some([("www-authenticate", "Bearer")]), response).into_response()
}

fn with_body(mut head: axum::http::response::Parts, body: impl IntoResponse) -> Response {
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::CONTENT_TYPE);
    (head, body).into_response()
}
