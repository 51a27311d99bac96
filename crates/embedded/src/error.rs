use std::fmt::Display;
use std::io;
use std::path::Path;

use lariat_provider_core::{Error, ErrorKind};

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

/// A failure while the model computes. It is not retryable, since it would happen again.
pub(crate) fn failed(cause: impl Display) -> Error {
    Error::new(ErrorKind::Server, format!("the embedded model failed: {}", first_line(cause)))
        .with_retryable(false)
}

/// A file of the model is missing or invalid. The caller knows where the file came from, and adds
/// the next step with [`advise`].
pub(crate) fn damaged(file: &str, cause: impl Display) -> Error {
    Error::new(ErrorKind::Storage, format!("{file} cannot be used: {}", first_line(cause)))
}

/// Adds the next step to a [`damaged`] error, and leaves others as they are.
pub(crate) fn advise(error: Error, advice: impl Display) -> Error {
    match error.kind() {
        ErrorKind::Storage => Error::new(ErrorKind::Storage, format!("{error}; {advice}")),
        _ => error,
    }
}

pub(crate) fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        let message = format!(
            "cannot write the model to {}: {cause}; make room there, or choose another cache folder",
            path.display()
        );
        Error::new(ErrorKind::Storage, message)
    }
}

/// candle puts a backtrace after its message when `RUST_BACKTRACE` is set.
fn first_line(cause: impl Display) -> String {
    cause.to_string().lines().next().unwrap_or_default().to_owned()
}
