use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lariat_provider_core::Error;
use secrecy::SecretString;

use crate::backend::env_var;
use crate::signing::{SignableRequest, Signer};

/// How to reach a provider. Every HTTP backend takes this one type.
///
/// ```
/// # use std::time::Duration;
/// # use lariat_provider_http::Settings;
/// let settings = Settings::new()
///     .base_url("http://127.0.0.1:8080/v1")
///     .api_key("secret")
///     .idle_timeout(Duration::from_secs(30));
/// assert!(!format!("{settings:?}").contains("secret"));
/// ```
#[derive(Clone, Default)]
pub struct Settings {
    pub(crate) base_url: Option<String>,
    pub(crate) credential: Option<Credential>,
    pub(crate) headers: Vec<(String, SecretString)>,
    pub(crate) connect_timeout: Option<Duration>,
    pub(crate) response_timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) output_timeout: Option<Duration>,
    pub(crate) max_event_size: Option<usize>,
    pub(crate) max_stream_size: Option<u64>,
    pub(crate) proxy: Option<SecretString>,
    pub(crate) root_certificates: Vec<Vec<u8>>,
    pub(crate) client: Option<reqwest::Client>,
}

#[derive(Clone)]
pub(crate) enum Credential {
    Key(SecretString),
    Tokens(Arc<dyn Fn() -> BoxFuture<'static, Result<String, Error>> + Send + Sync>),
    Signer(Signer),
}

impl Settings {
    /// The provider's defaults, with no key.
    pub fn new() -> Self {
        Self::default()
    }

    /// A key and a base URL, each from the first of its environment variables that is set.
    pub fn from_env(key_vars: &[&str], base_url_vars: &[&str]) -> Self {
        Self {
            base_url: env_var(base_url_vars),
            credential: env_var(key_vars).map(|key| Credential::Key(key.into())),
            ..Self::default()
        }
    }

    /// Replaces the provider's base URL.
    #[must_use]
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Sets the key. Space around it is dropped, and an empty key is no key.
    #[must_use]
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        let key = key.into();
        self.credential =
            Some(key.trim()).filter(|key| !key.is_empty()).map(|key| Credential::Key(key.into()));
        self
    }

    /// Asks `source` for a bearer token before each request, in place of a key.
    #[must_use]
    pub fn token_source<F, Fut>(mut self, source: F) -> Self
    where
        F: Fn() -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<String, Error>> + Send + 'static,
    {
        self.credential = Some(Credential::Tokens(Arc::new(move || source().boxed())));
        self
    }

    /// Has `sign` authorise each finished request, in place of a key or a token source.
    ///
    /// It returns the headers to add, which replace any of the same name. A retry is a new request,
    /// and is signed afresh. The response timeout also limits the wait for `sign`.
    ///
    /// ```
    /// # use lariat_provider_http::Settings;
    /// # fn hmac(_: &str, _: &[u8]) -> String { String::new() }
    /// let settings = Settings::new().signer(|request| async move {
    ///     Ok(vec![("authorization".to_owned(), hmac(request.url(), request.body()))])
    /// });
    /// ```
    #[must_use]
    pub fn signer<F, Fut>(mut self, sign: F) -> Self
    where
        F: Fn(SignableRequest) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Vec<(String, String)>, Error>> + Send + 'static,
    {
        self.credential = Some(Credential::Signer(Arc::new(move |request| sign(request).boxed())));
        self
    }

    /// Sends a header with every request. It replaces the backend's own of the same name.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into().into()));
        self
    }

    /// The longest wait for a connection. 10 seconds by default.
    #[must_use]
    pub fn connect_timeout(mut self, limit: Duration) -> Self {
        self.connect_timeout = Some(limit);
        self
    }

    /// The longest wait for a response to begin. 2 minutes by default, or more where the
    /// backend says so.
    #[must_use]
    pub fn response_timeout(mut self, limit: Duration) -> Self {
        self.response_timeout = Some(limit);
        self
    }

    /// The longest wait for the next whole line of a response. The same default as
    /// [`response_timeout`](Self::response_timeout).
    #[must_use]
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.idle_timeout = Some(limit);
        self
    }

    /// The longest wait for more of an answer from a server that sends only keep-alives, as some
    /// do while a model thinks. 30 minutes by default, or the idle timeout if that is longer.
    #[must_use]
    pub fn output_timeout(mut self, limit: Duration) -> Self {
        self.output_timeout = Some(limit);
        self
    }

    /// The most bytes in one event, or in a response that is not a stream. 64 MiB by default.
    #[must_use]
    pub fn max_event_size(mut self, bytes: usize) -> Self {
        self.max_event_size = Some(bytes);
        self
    }

    /// The most bytes in a whole streamed answer. 1 GiB by default.
    #[must_use]
    pub fn max_stream_size(mut self, bytes: u64) -> Self {
        self.max_stream_size = Some(bytes);
        self
    }

    /// Sends requests through this `http` or `https` proxy in place of the environment's.
    /// Loopback and the hosts in `NO_PROXY` bypass both.
    #[must_use]
    pub fn proxy(mut self, url: impl Into<String>) -> Self {
        self.proxy = Some(url.into().into());
        self
    }

    /// Trusts the certificates in this PEM text as well as the system's.
    #[must_use]
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates.push(pem.into());
        self
    }

    /// Uses your own client. Its proxy, certificates and connect timeout replace those set here.
    ///
    /// Turn its redirects off (`redirect::Policy::none()`), or a key can follow one to another host.
    #[cfg(feature = "reqwest-0-13")]
    #[must_use]
    pub fn reqwest_0_13_client(mut self, client: reqwest::Client) -> Self {
        self.client = Some(client);
        self
    }
}

// URLs and headers can hold secrets too.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("has_credential", &self.credential.is_some())
            .field("response_timeout", &self.response_timeout)
            .field("idle_timeout", &self.idle_timeout)
            .finish_non_exhaustive()
    }
}
