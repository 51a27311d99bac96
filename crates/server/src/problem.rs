//! The error response of every route.

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::ui::Presenter;
use crate::{Error, ErrorKind};

/// An HTTP error. Its body is plain text, because `useChat` shows the body as its error message.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    status: StatusCode,
    pub(crate) message: String,
    /// Another replica wrote first, so the same change may be tried again.
    pub(crate) is_write_conflict: bool,
    /// The error that it was made from, if any.
    cause: Option<Error>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), is_write_conflict: false, cause: None }
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.status == StatusCode::SERVICE_UNAVAILABLE
    }
}

/// Used by the methods of `Server`, which return an `Error` and not a response.
impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        problem.cause.unwrap_or_else(|| {
            let kind = match problem.status {
                StatusCode::CONFLICT => ErrorKind::Conflict,
                StatusCode::SERVICE_UNAVAILABLE => ErrorKind::Overloaded,
                StatusCode::INTERNAL_SERVER_ERROR => ErrorKind::Server,
                _ => ErrorKind::InvalidRequest,
            };
            Self::new(kind, problem.message)
        })
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let problem = match error.kind() {
            ErrorKind::Conflict => Self {
                is_write_conflict: true,
                ..Self::conflict("others keep changing this conversation; try again")
            },
            ErrorKind::Storage => {
                tracing::error!(%error, "the store failed");
                Self::unavailable(error.to_string())
            }
            _ => Self::bad_request(error.to_string()),
        };
        Self { cause: Some(error), ..problem }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self.clone()), self.message).into_response()
    }
}

/// Middleware that passes server and provider errors through the application's redaction hook. An
/// error in the client's own request keeps its text, which the client needs to correct it.
pub(crate) async fn redact(State(presenter): State<Presenter>, mut response: Response) -> Response {
    let Some(problem) = response.extensions_mut().remove::<Problem>() else {
        return response;
    };
    // A provider's error can have a status below 500, as when it cannot list its models.
    let is_internal = |cause: &Error| {
        cause.status().is_some()
            || !matches!(cause.kind(), ErrorKind::InvalidRequest | ErrorKind::Conflict)
    };
    if !problem.status.is_server_error() && !problem.cause.as_ref().is_some_and(is_internal) {
        return response;
    }
    (problem.status, presenter.error(&problem.into())).into_response()
}
