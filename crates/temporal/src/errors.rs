//! Turns the failures of Temporal's SDK into Lariat's errors.

use lariat_agent_loop::{Error, ErrorKind};
use temporalio_client::tonic::{Code, Status};

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

pub(crate) fn conflict(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Conflict, message)
}

/// Converts a gRPC status. `failure` starts the message, and says what could not be done.
pub(crate) fn refused(failure: &str, status: &Status) -> Error {
    let kind = match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => ErrorKind::Auth,
        Code::InvalidArgument | Code::NotFound | Code::FailedPrecondition => {
            ErrorKind::InvalidRequest
        }
        Code::ResourceExhausted => ErrorKind::Overloaded,
        _ => ErrorKind::Network,
    };
    let cause = std::error::Error::source(status).map(root_cause);
    Error::new(kind, format!("{failure}: {}", cause.as_deref().unwrap_or(status.message())))
}

/// The text of the innermost error. The SDK's outer errors say little, such as "transport error".
pub(crate) fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
