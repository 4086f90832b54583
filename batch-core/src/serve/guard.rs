//! Who may ask: the token, the session that it opens, and the site that a browser says it is on.

use std::net::{IpAddr, SocketAddr};

use hyper::StatusCode;
use hyper::header::SET_COOKIE;
use hyper::http::uri::Authority;
use sha2::{Digest, Sha256};

use super::message::{Answer, Problem, Request, Response, redirect, with_header};
use crate::{Error, Result, Secret};

const SHORTEST_TOKEN: usize = 16;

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
        let is_fit = |token: &str| {
            token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        match given {
            Some(token) if is_fit(token.expose()) => Ok(token),
            Some(_) => Err(Error::usage(format!(
                "the token needs at least {SHORTEST_TOKEN} characters, all printable ASCII with no spaces. \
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
    pub fn check_source(&self, request: &Request) -> Answer<bool> {
        let host = request.header("host").unwrap_or_default();
        let authority = host
            .parse::<Authority>()
            .map_err(|_| Problem::invalid("the request needs a Host header"))?;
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
            request.method() == "GET" && request.header("sec-fetch-dest") == Some("document");
        let is_own = match (request.header("sec-fetch-site"), request.header("origin")) {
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
            ["forwarded", "x-forwarded-for"].iter().any(|name| request.header(name).is_some());
        Ok(self.is_on_loopback && names_loopback && !is_proxied)
    }

    pub fn check_token(&self, request: &Request) -> Answer<()> {
        let bearer = request.header("authorization").and_then(|value| value.split_once(' '));
        if bearer.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && matches(token.trim().as_bytes(), &self.token)
        }) {
            return Ok(());
        }
        if !request.cookie(&self.cookie_name).is_some_and(|session| matches(session, &self.session))
        {
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "this needs the server's token, as `Authorization: Bearer TOKEN`",
            ));
        }
        // A browser adds the cookie by itself, so it only counts for a change whose source was checked.
        let tells_source = request.header("sec-fetch-site").or(request.header("origin")).is_some();
        if request.method() == "GET" || tells_source {
            Ok(())
        } else {
            Err(forbidden("the browser did not say which site sent this"))
        }
    }

    /// Opens a session and leads on to `next`, if this is the token.
    pub fn sign_in(&self, request: &Request, token: &str, next: &str) -> Option<Response> {
        // `//host` and `/\host` would lead to another site.
        let is_path = next.starts_with('/')
            && !next.starts_with("//")
            && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let is_https = request.header("origin").is_some_and(|origin| origin.starts_with("https:"))
            || request.header("x-forwarded-proto") == Some("https");
        let value = format!("{}{}", self.session, if is_https { "; Secure" } else { "" });
        matches(token.trim().as_bytes(), &self.token)
            .then(|| self.with_cookie(if is_path { next } else { "/" }, &value))
    }

    pub fn sign_out(&self) -> Response {
        self.with_cookie("/", "; Max-Age=0")
    }

    fn with_cookie(&self, next: &str, value: &str) -> Response {
        with_header(
            redirect(next),
            SET_COOKIE,
            &format!("{}={value}; Path=/; HttpOnly; SameSite=Lax", self.cookie_name),
        )
    }
}

/// Compares digests, so that the time taken tells nothing about the secret.
fn matches(given: &[u8], secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

fn forbidden(message: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, message)
}
