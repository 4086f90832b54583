//! What a handler can take as an argument: the job or the execution that the path names, and a form.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::rejection::FormRejection;
use axum::extract::{Form, FromRequest, FromRequestParts, Path, Request, State};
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

/// The fields of a form, without those that were left empty.
#[derive(Default)]
pub(crate) struct Fields(pub HashMap<String, String>);

impl Fields {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = FormRejection;

    async fn from_request(request: Request, state: &S) -> Result<Self, FormRejection> {
        let Form(all) = Form::<Vec<(String, String)>>::from_request(request, state).await?;
        Ok(Self(all.into_iter().filter(|(_, value)| !value.is_empty()).collect()))
    }
}

async fn path_parameter(parts: &mut Parts) -> HttpResult<String> {
    Ok(Path::from_request_parts(parts, &()).await.map_err(HttpError::bad_request)?.0)
}
