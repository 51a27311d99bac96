use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Usage, is_false};

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The key is missing, wrong, or not allowed to do this.
    Auth,
    /// Too many requests for now.
    RateLimit,
    /// The account's quota or credit is spent.
    Quota,
    /// The conversation does not fit in the model's context.
    ContextOverflow,
    /// The provider has no such model.
    ModelNotFound,
    /// The request or a setting is wrong.
    InvalidRequest,
    /// The backend cannot do what was asked.
    Unsupported,
    /// The provider is too busy.
    Overloaded,
    /// The provider failed while it handled the request.
    Server,
    /// The provider could not be reached.
    Network,
    /// A timeout expired.
    Timeout,
    /// The response ended before the protocol's own ending.
    Truncated,
    /// The response is not in the provider's protocol.
    Protocol,
    /// Something is past a size limit.
    TooLarge,
    /// The model's answer does not have the type that was asked for.
    InvalidOutput,
    /// Stored data could not be read or written.
    Storage,
    /// Someone else changed a run first.
    Conflict,
}

impl ErrorKind {
    /// The name used in JSON, such as `rate-limit`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auth => "auth",
            Self::RateLimit => "rate-limit",
            Self::Quota => "quota",
            Self::ContextOverflow => "context-overflow",
            Self::ModelNotFound => "model-not-found",
            Self::InvalidRequest => "invalid-request",
            Self::Unsupported => "unsupported",
            Self::Overloaded => "overloaded",
            Self::Server => "server",
            Self::Network => "network",
            Self::Timeout => "timeout",
            Self::Truncated => "truncated",
            Self::Protocol => "protocol",
            Self::TooLarge => "too-large",
            Self::InvalidOutput => "invalid-output",
            Self::Storage => "storage",
            Self::Conflict => "conflict",
        }
    }

    fn is_transient(self) -> bool {
        matches!(
            self,
            Self::RateLimit
                | Self::Overloaded
                | Self::Server
                | Self::Network
                | Self::Timeout
                | Self::Truncated
        )
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A failure of a model call or a run. Its text names the cause and what to do next.
#[derive(Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(transparent)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Details {
    kind: ErrorKind,
    message: String,
    retryable: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    may_have_effects: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

impl Error {
    /// Creates an error. It is retryable if its kind is usually temporary: rate limit, overloaded,
    /// server, network, timeout or truncated.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            retryable: kind.is_transient(),
            may_have_effects: false,
            status: None,
            provider_message: None,
            retry_after_ms: None,
            usage: None,
        }))
    }

    /// Replaces the text and keeps the rest.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.message = message.into();
        self
    }

    /// Sets the HTTP status.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Attaches the provider's original error message.
    #[must_use]
    pub fn with_provider_message(mut self, message: impl Into<String>) -> Self {
        self.0.provider_message = Some(message.into());
        self
    }

    /// Sets the wait that the provider asked for.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after_ms = Some(wait.as_millis().try_into().unwrap_or(u64::MAX));
        self
    }

    /// Sets the tokens spent before the failure. Usage in which every count is unknown is ignored.
    #[must_use]
    pub fn with_usage(mut self, usage: Usage) -> Self {
        if usage != Usage::default() {
            self.0.usage = Some(usage);
        }
        self
    }

    /// Overrides whether trying again can help.
    #[must_use]
    pub fn with_retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable && !self.0.may_have_effects;
        self
    }

    /// Marks that the request may have had side effects, so that it is neither retried nor sent to
    /// a fallback model.
    #[must_use]
    pub fn with_possible_effects(mut self) -> Self {
        self.0.may_have_effects = true;
        self.0.retryable = false;
        self
    }

    /// Replaces `secret` with `[redacted]` in this error's message and in the provider's.
    #[must_use]
    pub fn redact(mut self, secret: &str) -> Self {
        let Details { message, provider_message, .. } = &mut *self.0;
        if !secret.is_empty() {
            for text in [Some(message), provider_message.as_mut()].into_iter().flatten() {
                *text = text.replace(secret, "[redacted]");
            }
        }
        self
    }

    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The HTTP status, if one was the cause.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The provider's original error message.
    pub fn provider_message(&self) -> Option<&str> {
        self.0.provider_message.as_deref()
    }

    /// The wait that the provider asked for.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after_ms.map(Duration::from_millis)
    }

    /// The tokens spent before the failure, as far as they are known.
    pub fn usage(&self) -> Usage {
        self.0.usage.unwrap_or_default()
    }

    /// Whether sending the same request again is safe and may work.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// Whether the request may have had side effects.
    pub fn may_have_effects(&self) -> bool {
        self.0.may_have_effects
    }
}

// An error that `main` returns is printed with `Debug`, so this writes a readable sentence.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.0.message, self.0.kind.as_str())
    }
}
