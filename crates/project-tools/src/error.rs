use std::io;
use std::path::Path;

use lariat_tools::{Error, ErrorKind};

/// An [`Error`] that `?` can make from an I/O error.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct Fault(#[from] Error);

impl Fault {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Error::new(kind, message))
    }

    /// For `map_err`: "cannot `action` `path`".
    pub(crate) fn io(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::new(ErrorKind::Storage, format!("cannot {action} {path:?}: {cause}"))
    }

    /// Appends `more` to the message.
    pub(crate) fn and(self, more: &str) -> Self {
        Self::new(self.0.kind(), format!("{}; {more}", self.0))
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::new(ErrorKind::Storage, cause.to_string())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}
