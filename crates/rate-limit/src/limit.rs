//! The settings of a limit, and the handle that shares it.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use lariat_provider_core::{Error, ErrorKind, LanguageModel};

use crate::limiter::Limiter;
use crate::model::RateLimited;
use crate::requests::RequestBucket;
use crate::tokens::TokenBucket;

/// One account's limits. Its clones, and all the models that they wrap, share one allowance.
///
/// Calls start in the order in which they began to wait. To cancel a wait, drop its future: it has
/// then used no request and no tokens. A waiting future that is kept but no longer polled holds up
/// the calls behind it.
#[derive(Clone)]
pub struct RateLimit {
    settings: RateLimitBuilder,
    limiter: Arc<Limiter>,
}

impl RateLimit {
    /// Starts with no limits. Set those that the account has.
    pub fn builder() -> RateLimitBuilder {
        RateLimitBuilder::default()
    }

    /// Puts `model` under this limit.
    pub fn wrap<M: LanguageModel>(&self, model: M) -> RateLimited<M> {
        RateLimited::new(model, self.limiter.clone())
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RateLimit").field(&self.settings).finish()
    }
}

/// The settings of a [`RateLimit`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RateLimitBuilder {
    requests_per_minute: Option<u32>,
    request_burst: Option<u32>,
    tokens_per_minute: Option<u32>,
    concurrent_calls: Option<u32>,
}

impl RateLimitBuilder {
    /// Limits how many calls start in a minute, whether they succeed or fail.
    ///
    /// The allowance starts full and refills evenly. A minute that follows a quiet one can
    /// therefore hold up to twice this many calls, unless you lower the
    /// [`request_burst`](Self::request_burst).
    pub fn requests_per_minute(mut self, requests: u32) -> Self {
        self.requests_per_minute = Some(requests);
        self
    }

    /// Limits how many calls may start together after a quiet spell. The default, and the most, is
    /// a whole minute's requests. With 1, calls are evenly spaced and no minute holds more than
    /// [`requests_per_minute`](Self::requests_per_minute).
    pub fn request_burst(mut self, requests: u32) -> Self {
        self.request_burst = Some(requests);
        self
    }

    /// Limits the input and output tokens of a minute, cached ones included. The allowance starts
    /// full and refills evenly.
    ///
    /// A call first reserves an estimate: a token for every four bytes of its messages, tools and
    /// schema, 1,500 for an image, and its `max_output_tokens` if that is set. When it ends, the
    /// usage that the provider reported replaces the estimate.
    ///
    /// - Where no usage is reported, as when the stream is dropped, the estimate stands.
    /// - A call that fails before its response begins costs no tokens, unless it timed out.
    /// - A call that is larger than the whole allowance waits until that is full, and is then sent.
    /// - Tokens used beyond the allowance delay later calls, by at most an hour.
    pub fn tokens_per_minute(mut self, tokens: u32) -> Self {
        self.tokens_per_minute = Some(tokens);
        self
    }

    /// Limits how many calls are under way at once. A call counts until its stream finishes, fails
    /// or is dropped.
    pub fn concurrent_calls(mut self, calls: u32) -> Self {
        self.concurrent_calls = Some(calls);
        self
    }

    /// Makes the limit. A setting of zero is an error, since no call could ever start.
    pub fn build(self) -> Result<RateLimit, Error> {
        let burst = above_zero("request_burst", self.request_burst)?;
        let requests = match above_zero("requests_per_minute", self.requests_per_minute)? {
            Some(per_minute) => Some(RequestBucket::new(per_minute, burst)),
            None if burst.is_some() => {
                let message = "request_burst has no effect alone; set requests_per_minute too";
                return Err(Error::new(ErrorKind::InvalidRequest, message));
            }
            None => None,
        };
        let tokens = above_zero("tokens_per_minute", self.tokens_per_minute)?.map(TokenBucket::new);
        let concurrent_calls = above_zero("concurrent_calls", self.concurrent_calls)?;
        let limiter = Arc::new(Limiter::new(requests, tokens, concurrent_calls));
        Ok(RateLimit { settings: self, limiter })
    }
}

fn above_zero(setting: &str, value: Option<u32>) -> Result<Option<NonZeroU32>, Error> {
    if value == Some(0) {
        let message = format!(
            "{setting} is 0, so no call could ever start; raise it, or leave it unset for no limit"
        );
        return Err(Error::new(ErrorKind::InvalidRequest, message));
    }
    Ok(value.and_then(NonZeroU32::new))
}
