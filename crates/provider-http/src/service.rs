use std::time::Duration;

use lariat_provider_core::Error;
use reqwest::header::HeaderMap;

use crate::Failure;

/// Where a key goes. A token from a token source is always a bearer token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Auth {
    /// `Authorization: Bearer KEY`.
    Bearer,
    /// The header of this name.
    Header(&'static str),
}

/// The fixed facts of one provider's API. Its methods are `const`, so it can be a constant.
#[derive(Clone, Debug)]
#[must_use]
pub struct Service {
    pub(crate) name: &'static str,
    pub(crate) base_url: &'static str,
    pub(crate) auth: Auth,
    pub(crate) key_var: Option<&'static str>,
    pub(crate) key_required: bool,
    pub(crate) auth_advice: Option<&'static str>,
    pub(crate) headers: &'static [(&'static str, &'static str)],
    pub(crate) timeout: Duration,
    pub(crate) has_effects: bool,
    pub(crate) unreachable_advice: &'static str,
    read_error: fn(&Failure<'_>) -> Error,
}

impl Service {
    /// A service with an optional bearer key, whose errors are read by status. `name` is for
    /// error messages, and [`Settings::base_url`](crate::Settings::base_url) replaces `base_url`.
    pub const fn new(name: &'static str, base_url: &'static str) -> Self {
        Self {
            name,
            base_url,
            auth: Auth::Bearer,
            key_var: None,
            key_required: false,
            auth_advice: None,
            headers: &[],
            has_effects: false,
            timeout: Duration::from_secs(120),
            unreachable_advice: "check the base URL and the network",
            read_error: |failure| failure.error(failure.kind(), &failure.message()),
        }
    }

    /// Where the key goes.
    pub const fn auth(mut self, auth: Auth) -> Self {
        self.auth = auth;
        self
    }

    /// The environment variable that error messages tell the user to set.
    pub const fn key_var(mut self, variable: &'static str) -> Self {
        self.key_var = Some(variable);
        self
    }

    /// Whether a request without a key fails before it is sent.
    pub const fn key_required(mut self, required: bool) -> Self {
        self.key_required = required;
        self
    }

    /// What the user should do when credentials are missing or refused, for a service where that
    /// is more than setting [`key_var`](Self::key_var).
    pub const fn auth_advice(mut self, advice: &'static str) -> Self {
        self.auth_advice = Some(advice);
        self
    }

    /// Headers for every request.
    pub const fn headers(mut self, headers: &'static [(&'static str, &'static str)]) -> Self {
        self.headers = headers;
        self
    }

    /// The default of the response and idle timeouts, in place of 2 minutes.
    pub const fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    /// Whether requests have side effects. If so, any failure but a refused connection or a 4xx is
    /// marked as having [possible effects](Error::with_possible_effects).
    pub const fn effects(mut self, has_effects: bool) -> Self {
        self.has_effects = has_effects;
        self
    }

    /// The advice in the error for a server that cannot be reached.
    pub const fn unreachable_advice(mut self, advice: &'static str) -> Self {
        self.unreachable_advice = advice;
        self
    }

    /// How to read an error response. Start from [`Failure::error`].
    pub const fn read_error(mut self, read: fn(&Failure<'_>) -> Error) -> Self {
        self.read_error = read;
        self
    }

    /// The name in error messages.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The error for a payload that arrived in mid-stream, read by [`Service::read_error`].
    pub fn error_in_stream(&self, payload: &str) -> Error {
        self.read_failure(None, None, payload)
    }

    /// The error for a response with a failing status.
    pub(crate) fn error_in_response(&self, status: u16, headers: &HeaderMap, body: &str) -> Error {
        self.read_failure(Some(status), Some(headers), body)
    }

    fn read_failure(&self, status: Option<u16>, headers: Option<&HeaderMap>, body: &str) -> Error {
        let Self { name, key_var, auth_advice, read_error, .. } = *self;
        read_error(&Failure { service_name: name, key_var, auth_advice, status, headers, body })
    }
}
