//! What a signer sees of a request.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use lariat_provider_core::Error;
use reqwest::Url;
use reqwest::header::HeaderMap;

type Headers = Vec<(String, String)>;

pub(crate) type Signer =
    Arc<dyn Fn(SignableRequest) -> BoxFuture<'static, Result<Headers, Error>> + Send + Sync>;

/// A request as it will be sent, which [`Settings::signer`](crate::Settings::signer) is given.
pub struct SignableRequest {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Bytes>,
}

impl SignableRequest {
    /// `GET` or `POST`.
    pub fn method(&self) -> &str {
        if self.body.is_some() { "POST" } else { "GET" }
    }

    /// The whole URL, escaped as it is sent.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The headers whose values are ASCII, with names in lower case. The HTTP client adds `host`,
    /// `content-length`, `accept` and `user-agent` later.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
    }

    /// The body, which is empty for a `GET`.
    pub fn body(&self) -> &[u8] {
        self.body.as_deref().unwrap_or_default()
    }
}

// The query and the headers can hold secrets.
impl fmt::Debug for SignableRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method(), self.url.path())
    }
}
