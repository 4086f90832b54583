//! Which handler answers which request.

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_request};
use axum::routing::{get, post};

use super::guard::{self, Guard};
use super::pages::{self, Templates, execution, jobs};
use super::{api, middleware, prometheus, skips};
use crate::Result;
use crate::schedule::Supervisor;

/// The layers, of which the last runs first, go around the routes as a whole. So a route needs the
/// token wherever it is added, unless [`guard::check`] names it.
pub(super) fn router(supervisor: Arc<Supervisor>, guard: Guard) -> Result<Router> {
    let guard = Arc::new(guard);
    Ok(Router::new()
        .fallback_service(routes(&guard).with_state(supervisor))
        .layer(map_request(middleware::normalize))
        .layer(from_fn_with_state(guard, guard::check))
        .layer(from_fn_with_state(Arc::new(Templates::load()?), middleware::answer)))
}

fn routes(guard: &Arc<Guard>) -> Router<Arc<Supervisor>> {
    Router::new()
        .route("/health", get(api::health))
        .route("/metrics", get(prometheus::metrics))
        .route("/api/jobs", get(api::jobs))
        .route("/api/jobs/{job}", get(api::job))
        .route("/api/jobs/{job}/launch", post(api::launch))
        .route("/api/executions", get(api::history))
        .route("/api/executions/{id}", get(api::execution))
        .route("/api/executions/{id}/restart", post(api::restart))
        .route("/api/executions/{id}/stop", post(api::stop))
        .route("/api/executions/{id}/abandon", post(api::abandon))
        .route("/api/executions/{id}/skips", get(api::skips))
        .route("/api/executions/{id}/skips/raw", get(skips::download::<true>))
        .route("/api/executions/{id}/skips/jsonl", get(skips::download::<false>))
        .route("/", get(jobs::list))
        .route("/jobs/{job}", get(jobs::show).post(jobs::launch))
        .route("/executions", get(pages::history))
        .route("/executions/{id}", get(execution::show))
        .route("/executions/{id}/steps", get(execution::steps))
        .route("/executions/{id}/skips", get(execution::skips))
        .route("/executions/{id}/skip", get(execution::skip))
        .route("/executions/{id}/restart", post(execution::restart))
        .route("/executions/{id}/stop", post(execution::stop))
        .route("/executions/{id}/abandon", post(execution::abandon))
        .route("/sign-in", post(guard::sign_in).with_state(guard.clone()))
        .route("/sign-out", post(guard::sign_out).with_state(guard.clone()))
}
