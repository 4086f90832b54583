//! Which handler answers which request.

use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header;
use serde_json::json;

use super::message::{
    self, Answer, Body, Fields, Problem, Request, Response, redirect, with_header,
};
use super::pages::Page;
use super::site::Site;
use super::{api, prometheus, skips};

impl Site {
    pub(super) fn answer(&self, request: &Request, body: Answer<Bytes>) -> Response {
        let response = body
            .and_then(|body| self.admit(request, &body))
            .unwrap_or_else(|problem| self.explain(request, &problem));
        let nonce = &request.nonce;
        let policy = format!(
            "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; \
             connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        );
        let headers = [
            (header::CONTENT_SECURITY_POLICY, policy.as_str()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "no-store"),
            (header::HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        ];
        headers
            .into_iter()
            .fold(response, |response, (name, value)| with_header(response, name, value))
    }

    /// All that can be had without the token is here.
    fn admit(&self, request: &Request, body: &[u8]) -> Answer {
        let is_local = self.guard.check_source(request)?;
        let page = Page { site: self, request };
        match (request.method(), request.path(), request.query.get("token")) {
            ("GET", "/health", _) => self.health(),
            ("GET", "/metrics", _) if is_local => prometheus::metrics(self),
            ("GET", "/", Some(token)) => page.sign_in(token, "/"),
            ("POST", "/sign-in", _) => {
                let form = Fields::parse(body);
                page.sign_in(form.get("token").unwrap_or_default(), form.get("next").unwrap_or("/"))
            }
            _ => self.guard.check_token(request).and_then(|()| self.route(page, body)),
        }
    }

    fn route(&self, page: Page<'_>, body: &[u8]) -> Answer {
        let (request, query) = (page.request, &page.request.query);
        if query.0.iter().any(|(_, value)| value.contains('\0')) {
            return Err(Problem::invalid("the query has a NUL character"));
        }
        let segments: Vec<_> =
            request.path().split('/').filter(|segment| !segment.is_empty()).collect();
        match (request.method(), segments.as_slice()) {
            ("GET", ["metrics"]) => prometheus::metrics(self),

            ("GET", ["api", "jobs"]) => api::jobs(self),
            ("GET", ["api", "jobs", job]) => api::job(self, self.job(job)?),
            ("POST", ["api", "jobs", job, "launch"]) => api::launch(self, self.job(job)?, body),
            ("GET", ["api", "executions"]) => api::history(self, query),
            ("GET", ["api", "executions", id]) => api::execution(self, &self.overview(id)?),
            ("POST", ["api", "executions", id, "restart"]) => {
                api::restart(self, &self.overview(id)?, body)
            }
            ("POST", ["api", "executions", id, action @ ("stop" | "abandon")]) => {
                api::end(self, &self.overview(id)?, action)
            }
            ("GET", ["api", "executions", id, "skips"]) => {
                api::skips(self, &self.overview(id)?, query)
            }
            ("GET", ["api", "executions", id, "skips", form @ ("raw" | "jsonl")]) => {
                skips::download(self, &self.overview(id)?, query, form)
            }

            ("GET", []) => page.jobs(),
            ("GET", ["jobs", job]) => page.job(self.job(job)?),
            ("POST", ["jobs", job]) => page.launch(self.job(job)?, &Fields::parse(body)),
            ("GET", ["executions"]) => page.history(),
            ("GET", ["executions", id]) => page.execution(&self.overview(id)?),
            ("GET", ["executions", id, "steps"]) => page.steps(&self.overview(id)?),
            ("GET", ["executions", id, "skips"]) => page.skips(&self.overview(id)?),
            ("GET", ["executions", id, "skip"]) => page.skip(&self.overview(id)?),
            ("POST", ["executions", id, "restart"]) => {
                page.restart(&self.overview(id)?, &Fields::parse(body))
            }
            ("POST", ["executions", id, "stop"]) => Ok(redirect(&format!(
                "/executions/{}?stopping=1",
                self.end(&self.overview(id)?, "stop")?
            ))),
            ("POST", ["executions", id, "abandon"]) => {
                Ok(redirect(&format!("/executions/{}", self.end(&self.overview(id)?, "abandon")?)))
            }
            ("POST", ["sign-out"]) => Ok(self.guard.sign_out()),

            (method, _) => Err(Problem::not_found(format_args!("{method} {}", request.path()))),
        }
    }

    /// Anybody may ask, so the reason stays in the log.
    fn health(&self) -> Answer {
        match self.repository().overview(0) {
            Ok(_) => message::json(StatusCode::OK, &json!({ "status": "UP" })),
            Err(_) => message::json(StatusCode::SERVICE_UNAVAILABLE, &json!({ "status": "DOWN" })),
        }
    }

    fn explain(&self, request: &Request, problem: &Problem) -> Response {
        let Problem { status, message } = problem;
        if *status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!("{} {}: {message}", request.method(), request.path());
        }
        let is_for_program =
            request.path().starts_with("/api/") || matches!(request.path(), "/metrics" | "/health");
        let explained = match is_for_program {
            true => message::json(*status, &json!({ "error": message })),
            false => Page { site: self, request }.problem(problem),
        };
        let response = explained.unwrap_or_else(|_| {
            message::response(
                *status,
                "text/plain; charset=utf-8",
                Body::Whole(message.clone().into()),
            )
        });
        if *status == StatusCode::UNAUTHORIZED {
            with_header(response, header::WWW_AUTHENTICATE, "Bearer")
        } else {
            response
        }
    }
}
