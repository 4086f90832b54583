//! Who may ask: the token, the session that it opens, and the site that a browser says it is on.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Form, Query, Request, State};
use axum::http::{Method, StatusCode, header::COOKIE, request::Parts, uri::Authority};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use sha2::{Digest, Sha256};

use super::error::{HttpError, HttpResult};
use super::pages;
use crate::{Error, Result, Secret};

const MIN_TOKEN_LENGTH: usize = 16;

pub(super) struct Guard {
    is_on_loopback: bool,
    hosts: Vec<String>,
    token: String,
    /// Browsers keep one cookie of a name for all the ports of a host.
    cookie_name: String,
    /// Made from the token, so that it outlives a restart and fits every server that shares the token.
    session: String,
}

impl Guard {
    pub fn token_for(address: SocketAddr, given: Option<Secret<String>>) -> Result<Secret<String>> {
        let is_valid = |token: &str| {
            token.len() >= MIN_TOKEN_LENGTH && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        match given {
            Some(token) if is_valid(token.expose()) => Ok(token),
            Some(_) => Err(Error::usage(format!(
                "the token needs at least {MIN_TOKEN_LENGTH} characters, all printable ASCII with no spaces. \
                 `openssl rand -hex 16` makes one"
            ))),
            None if is_loopback(address.ip()) => {
                Ok(Secret::new(uuid::Uuid::new_v4().simple().to_string()))
            }
            None => Err(Error::usage(format!(
                "other machines can reach {address}, so it needs a token of your own. Set BATCH_TOKEN"
            ))),
        }
    }

    pub fn new(address: SocketAddr, token: &Secret<String>, hosts: Vec<String>) -> Self {
        let digest = Sha256::digest(format!("batch session {}", token.expose()));
        Self {
            is_on_loopback: is_loopback(address.ip()),
            hosts,
            token: token.expose().clone(),
            cookie_name: format!("batch_session_{}", address.port()),
            session: digest.iter().map(|byte| format!("{byte:02x}")).collect(),
        }
    }

    /// Refuses what another site has a browser send. Returns whether the request is this machine's own.
    fn check_source(&self, request: &Parts) -> HttpResult<bool> {
        let host = header(request, "host").unwrap_or_default();
        let authority = host
            .parse::<Authority>()
            .map_err(|_| HttpError::bad_request("the request needs a Host header"))?;
        let name = authority.host();
        let names_loopback = name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback);
        // Any site can make its own name lead to 127.0.0.1, and so pass for this one.
        if self.is_on_loopback
            && !names_loopback
            && !self.hosts.iter().any(|host| host.eq_ignore_ascii_case(name))
        {
            return Err(forbidden(
                "this server does not answer to that host name. Behind a proxy, start it with --allow-host",
            ));
        }
        let is_followed_link =
            is_get(request) && header(request, "sec-fetch-dest") == Some("document");
        let is_own = match (header(request, "sec-fetch-site"), header(request, "origin")) {
            (Some(site), _) => matches!(site, "same-origin" | "none") || is_followed_link,
            // Browsers send only this over plain HTTP to another machine.
            (None, Some(origin)) => {
                origin.split_once("://").is_some_and(|(_, from)| from.eq_ignore_ascii_case(host))
            }
            (None, None) => true,
        };
        if !is_own {
            return Err(forbidden("requests from other sites are refused"));
        }
        let is_proxied =
            ["forwarded", "x-forwarded-for"].iter().any(|name| header(request, name).is_some());
        Ok(self.is_on_loopback && names_loopback && !is_proxied)
    }

    fn check_token(&self, request: &Parts) -> HttpResult<()> {
        let bearer = header(request, "authorization").and_then(|value| value.split_once(' '));
        if bearer.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && matches(token.trim(), &self.token)
        }) {
            return Ok(());
        }
        // `CookieJar` would drop the whole header if another program's cookie in it is not ASCII.
        let lines = request.headers.get_all(COOKIE).iter();
        let mut cookies = lines
            .flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())))
            .flatten();
        let session = cookies.find(|cookie| cookie.name() == self.cookie_name);
        if !session.is_some_and(|session| matches(session.value(), &self.session)) {
            return Err(HttpError::new(
                StatusCode::UNAUTHORIZED,
                "this needs the server's token, as `Authorization: Bearer TOKEN`",
            ));
        }
        // A browser adds the cookie by itself, so it only counts for a change whose source was checked.
        let tells_source =
            header(request, "sec-fetch-site").or(header(request, "origin")).is_some();
        if is_get(request) || tells_source {
            Ok(())
        } else {
            Err(forbidden("the browser did not say which site sent this"))
        }
    }

    fn cookie(&self) -> Cookie<'static> {
        let cookie = Cookie::build((self.cookie_name.clone(), self.session.clone()));
        cookie.path("/").http_only(true).same_site(SameSite::Lax).build()
    }

    /// Opens a session and leads on to `next`, if this is the token.
    fn sign_in(&self, request: &Parts, token: &str, next: &str) -> Response {
        if !matches(token.trim(), &self.token) {
            return (StatusCode::UNAUTHORIZED, pages::sign_in(next, true)).into_response();
        }
        // `//host` and `/\host` would lead to another site.
        let is_path = next.starts_with('/')
            && !next.starts_with("//")
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let is_https = header(request, "origin").is_some_and(|origin| origin.starts_with("https:"))
            || header(request, "x-forwarded-proto") == Some("https");
        let mut cookie = self.cookie();
        cookie.set_secure(is_https);
        (CookieJar::new().add(cookie), Redirect::to(if is_path { next } else { "/" }))
            .into_response()
    }
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct SignIn {
    token: String,
    next: String,
}

/// The middleware. All that can be had without the token is named here.
pub(super) async fn check(
    guard: State<Arc<Guard>>,
    head: Parts,
    request: Request,
    next: Next,
) -> HttpResult {
    let is_local = guard.check_source(&head)?;
    let link: SignIn = Query::try_from_uri(&head.uri).unwrap_or_default().0;
    match head.uri.path() {
        "/health" if is_get(&head) => {}
        "/metrics" if is_get(&head) && is_local => {}
        "/sign-in" if head.method == Method::POST => {}
        "/" if is_get(&head) && !link.token.is_empty() => {
            return Ok(guard.sign_in(&head, &link.token, "/"));
        }
        _ => guard.check_token(&head)?,
    }
    Ok(next.run(request).await)
}

pub(super) async fn sign_in(guard: State<Arc<Guard>>, head: Parts, form: Form<SignIn>) -> Response {
    guard.sign_in(&head, &form.token, &form.next)
}

pub(super) async fn sign_out(guard: State<Arc<Guard>>) -> impl IntoResponse {
    let mut cookie = guard.cookie();
    cookie.make_removal();
    (CookieJar::new().add(cookie), Redirect::to("/"))
}

/// `HEAD` counts as `GET`.
pub(super) fn is_get(request: &Parts) -> bool {
    matches!(request.method, Method::GET | Method::HEAD)
}

/// A value that is not ASCII reads as empty, which is neither absent nor anything expected.
fn header<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    request.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Compares digests, so that the time taken tells nothing about the secret.
fn matches(given: &str, secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

fn forbidden(message: &str) -> HttpError {
    HttpError::new(StatusCode::FORBIDDEN, message)
}
