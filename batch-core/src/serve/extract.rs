//! What a handler can take as an argument: the job or the execution that the path names.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;

use super::error::{HttpError, HttpResult};
use crate::flow::JobDefinition;
use crate::repository::Overview;
use crate::schedule::Supervisor;

/// The app, its repository and its runs.
pub(super) type AppState = State<Arc<Supervisor>>;

impl FromRequestParts<Arc<Supervisor>> for &'static JobDefinition {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<Supervisor>) -> HttpResult<Self> {
        let name = path_parameter(parts).await?;
        let missing = |_| HttpError::not_found(format_args!("job `{name}` in this program"));
        state.app.job_named(&name).map_err(missing)
    }
}

impl FromRequestParts<Arc<Supervisor>> for Overview {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<Supervisor>) -> HttpResult<Self> {
        let text = path_parameter(parts).await?;
        let missing = || HttpError::not_found(format_args!("execution {text}"));
        // A database holds no larger number.
        let id = text.parse::<i64>().ok().and_then(|id| id.try_into().ok());
        state.repository.overview(id.ok_or_else(missing)?)?.ok_or_else(missing)
    }
}

async fn path_parameter(parts: &mut Parts) -> HttpResult<String> {
    Ok(Path::from_request_parts(parts, &()).await.map_err(HttpError::bad_request)?.0)
}
