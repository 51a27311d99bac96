use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use lariat_provider_core::{Error, ErrorKind};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, Response, Url};
use secrecy::ExposeSecret;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use crate::client::{self, invalid, set_header};
use crate::failure::root_cause;
use crate::settings::Credential;
use crate::{Auth, Service, Settings};

const MAX_EVENT_SIZE: usize = 64 << 20;
const MAX_STREAM_SIZE: u64 = 1 << 30;
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// A connection pool to one service. Cheap to clone.
#[derive(Clone)]
pub struct Transport(pub(crate) Arc<Shared>);

#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) service: Service,
    pub(crate) timeouts: Timeouts,
    pub(crate) max_event_size: usize,
    pub(crate) max_stream_size: u64,
    pub(crate) client: reqwest::Client,
    pub(crate) base: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) settings: Settings,
}

/// The settings' timeouts, with the service's default for those that are not set.
#[derive(Clone, Copy)]
pub(crate) struct Timeouts {
    response: Duration,
    pub(crate) idle: Duration,
    pub(crate) output: Duration,
}

impl Timeouts {
    pub(crate) fn new(service: &Service, settings: &Settings) -> Self {
        let idle = settings.idle_timeout.unwrap_or(service.timeout);
        Self {
            response: settings.response_timeout.unwrap_or(service.timeout),
            idle,
            output: settings.output_timeout.unwrap_or(OUTPUT_TIMEOUT.max(idle)),
        }
    }
}

impl Transport {
    /// Checks the settings and sets up the pool. Nothing is sent.
    pub fn new(service: Service, settings: Settings) -> Result<Self, Error> {
        let base = settings.base_url.as_deref().unwrap_or(service.base_url);
        let base = client::base_url(service.name, base)?;
        let mut headers = HeaderMap::new();
        let own =
            settings.headers.iter().map(|(name, value)| (name.as_str(), value.expose_secret()));
        for (name, value) in service.headers.iter().copied().chain(own) {
            set_header(&mut headers, name, value)?;
        }
        Ok(Self(Arc::new(Shared {
            client: client::build(&settings, &base)?,
            base,
            headers,
            timeouts: Timeouts::new(&service, &settings),
            max_event_size: settings.max_event_size.unwrap_or(MAX_EVENT_SIZE),
            max_stream_size: settings.max_stream_size.unwrap_or(MAX_STREAM_SIZE),
            settings,
            service,
        })))
    }

    /// The transport for the origin that a redirect leads to. The certificates and the proxy that
    /// a client needs depend on its address, and a loopback client has neither.
    pub(crate) async fn for_redirect(&self, url: &Url) -> Result<Self, Error> {
        let settings = self.0.settings.clone().base_url(url.origin().ascii_serialization());
        let service = self.0.service.clone();
        // This reads the system's certificates from disk.
        let built = tokio::task::spawn_blocking(move || Self::new(service, settings)).await;
        built.map_err(|cause| invalid(format!("the HTTP client could not be set up: {cause}")))?
    }

    /// The service that this transport connects to.
    pub fn service(&self) -> &Service {
        &self.0.service
    }

    /// The base URL without its password, query or closing slash: safe to show.
    pub fn address(&self) -> String {
        let base = &self.0.base;
        base.origin().ascii_serialization() + base.path().trim_end_matches('/')
    }

    /// The headers of a request: the credential, then the service's and the settings', then `extra`.
    pub(crate) async fn headers(&self, extra: HeaderMap) -> Result<HeaderMap, Error> {
        let Shared { service, settings, .. } = &*self.0;
        let mut headers = HeaderMap::new();
        let key_header = match service.auth {
            Auth::Bearer => "authorization",
            Auth::Header(name) => name,
        };
        match (&settings.credential, service.auth) {
            (Some(Credential::Key(key)), Auth::Header(name)) => {
                set_header(&mut headers, name, key.expose_secret())?
            }
            (Some(Credential::Key(key)), Auth::Bearer) => {
                set_header(&mut headers, key_header, &format!("Bearer {}", key.expose_secret()))?;
            }
            (Some(Credential::Tokens(source)), _) => {
                let token = self.await_credential("token source", source()).await?;
                set_header(&mut headers, "authorization", &format!("Bearer {}", token.trim()))?;
            }
            (Some(Credential::Signer(_)) | None, _) => {}
        }
        for (name, value) in self.0.headers.iter().chain(&extra) {
            headers.insert(name, value.clone());
        }
        if service.key_required
            && settings.credential.is_none()
            && !headers.contains_key(key_header)
            && !headers.contains_key("authorization")
        {
            let name = service.name;
            let message = match (service.auth_advice, service.key_var) {
                (Some(advice), _) => format!("{name} has no credentials; {advice}"),
                (_, Some(variable)) => format!("{name} API key is not configured; set {variable}"),
                _ => format!("{name} API key is not configured; give one in the settings"),
            };
            return Err(Error::new(ErrorKind::Auth, message));
        }
        Ok(headers)
    }

    /// Waits for the user's token source or signer, for at most the response timeout.
    pub(crate) async fn await_credential<T>(
        &self,
        source: &str,
        answer: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        timeout(self.0.timeouts.response, answer).await.unwrap_or_else(|_| {
            let message =
                format!("the {source} for {} did not answer in time", self.0.service.name);
            Err(Error::new(ErrorKind::Timeout, message))
        })
    }

    /// Sends `request` and waits for the response's headers. This is not an `async fn`, whose
    /// future would hold a second copy of the request while it waits.
    pub(crate) fn exchange(
        &self,
        request: RequestBuilder,
    ) -> impl Future<Output = Result<Response, Error>> {
        timeout(self.0.timeouts.response, request.send()).map(|answer| self.check_response(answer))
    }

    fn check_response(
        &self,
        answer: Result<reqwest::Result<Response>, Elapsed>,
    ) -> Result<Response, Error> {
        let (service, response_timeout) = (&self.0.service, self.0.timeouts.response);
        let name = service.name;
        match answer {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(cause)) if cause.is_connect() => Err(self.not_connected(&root_cause(cause))),
            Ok(Err(cause)) => Err(self.mark_sent(Error::new(
                ErrorKind::Network,
                format!("the connection to {name} at {} failed before an answer: {}; try again", self.address(), root_cause(cause)),
            ))),
            Err(_) => Err(self.mark_sent(Error::new(
                ErrorKind::Timeout,
                format!("{name} did not answer within {response_timeout:?}; try again, or raise the response timeout"),
            ))),
        }
    }

    fn not_connected(&self, cause: &str) -> Error {
        // These are rustls's words for every certificate that it refuses.
        let is_untrusted = cause.contains("invalid peer certificate");
        let advice = match is_untrusted {
            true => {
                "check the server's certificate, and give a private authority's in `Settings::root_certificates`"
            }
            false => self.0.service.unreachable_advice,
        };
        let message = format!("cannot connect to {self:?}: {cause}; {advice}");
        Error::new(ErrorKind::Network, message).with_retryable(!is_untrusted)
    }

    /// Marks an error that happened after the request may have reached the server. If the service
    /// has side effects, this prevents a retry.
    pub(crate) fn mark_sent(&self, error: Error) -> Error {
        match self.0.service.has_effects {
            true => error.with_possible_effects(),
            false => error,
        }
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.0.service.name, self.address())
    }
}
