//! What all the route handlers share: the state, the path parameters and the reply type.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::Value;
use tracing::Instrument;

use super::request;
use crate::Caller;
use crate::approvals::Permissions;
use crate::conversation::Chat;
use crate::problem::Problem;
use crate::runs::Replica;

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) replica: Arc<Replica>,
    pub(crate) permissions: Permissions,
    pub(crate) max_body_size: usize,
}

pub(crate) type Reply<T = Json<Value>> = Result<T, Problem>;

/// The routes' path parameters. They are extracted by name, because the application may nest the
/// routes under parameters of its own.
#[derive(Deserialize)]
pub(super) struct PathParams {
    id: String,
    #[serde(default)]
    pub(super) approval: String,
}

impl FromRequestParts<App> for Chat {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Response> {
        let found = <(Extension<Caller>, Path<PathParams>)>::from_request_parts(parts, app).await?;
        let (Extension(Caller(caller)), Path(params)) = found;
        let id = request::id("a conversation's id", params.id).map_err(Problem::into_response)?;
        Ok(Self { caller, id })
    }
}

/// Runs `change` in a task of its own, so that it finishes even if the client disconnects.
pub(crate) async fn detached<T: Send + 'static>(
    change: impl Future<Output = Reply<T>> + Send + 'static,
) -> Reply<T> {
    let failed = |_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the request was interrupted");
    tokio::spawn(change.in_current_span()).await.map_err(failed)?
}
