use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use crate::{Error, ErrorKind};

/// A refusal. Its body is plain text, because `useChat` shows the body as its error message.
#[derive(Debug)]
pub(crate) struct Problem {
    status: StatusCode,
    pub(crate) message: String,
    /// Another replica wrote first, so the same change may be tried again.
    pub(crate) raced: bool,
    /// The error that it was made from, if any.
    cause: Option<Error>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), raced: false, cause: None }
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

/// For the application's own calls, which get an error and no response.
impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        problem.cause.unwrap_or_else(|| {
            let kind = match problem.status {
                StatusCode::CONFLICT => ErrorKind::Conflict,
                StatusCode::SERVICE_UNAVAILABLE => ErrorKind::Overloaded,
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
                raced: true,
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
        (self.status, self.message).into_response()
    }
}
