use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use lariat_provider_core::{CallOptions, Error, ErrorKind, PartWriter, StreamResponse, Warning};
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response, Url};
use secrecy::ExposeSecret;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

use crate::body::stalled;
use crate::client::{self, invalid, names_a_secret, set_header};
use crate::failure::root_cause;
use crate::settings::Credential;
use crate::{Auth, Body, Decode, Failure, Service, Settings, parse_event, stream};

const MAX_EVENT_SIZE: usize = 64 << 20;
const MAX_STREAM_SIZE: u64 = 1 << 30;
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_REDIRECTS: usize = 10;

/// A connection pool to one service. Cheap to clone.
#[derive(Clone)]
pub struct Transport(pub(crate) Arc<Shared>);

#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) service: Service,
    pub(crate) idle_timeout: Duration,
    pub(crate) output_timeout: Duration,
    pub(crate) max_event_size: usize,
    pub(crate) max_stream_size: u64,
    response_timeout: Duration,
    client: reqwest::Client,
    base: Url,
    pub(crate) headers: HeaderMap,
    settings: Settings,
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
        let idle_timeout = settings.idle_timeout.unwrap_or(service.timeout);
        Ok(Self(Arc::new(Shared {
            client: client::build(&settings, &base)?,
            base,
            headers,
            response_timeout: settings.response_timeout.unwrap_or(service.timeout),
            idle_timeout,
            output_timeout: settings.output_timeout.unwrap_or(OUTPUT_TIMEOUT.max(idle_timeout)),
            max_event_size: settings.max_event_size.unwrap_or(MAX_EVENT_SIZE),
            max_stream_size: settings.max_stream_size.unwrap_or(MAX_STREAM_SIZE),
            settings,
            service,
        })))
    }

    /// The transport for the origin that a redirect leads to. The certificates and the proxy that
    /// a client needs depend on its address, and a loopback client has neither.
    async fn moved_to(&self, url: &Url) -> Result<Self, Error> {
        let settings = self.0.settings.clone().base_url(url.origin().ascii_serialization());
        let service = self.0.service.clone();
        // This reads the system's certificates from disk.
        let built = tokio::task::spawn_blocking(move || Self::new(service, settings)).await;
        built.map_err(|cause| invalid(format!("the HTTP client could not be set up: {cause}")))?
    }

    /// The service that this reaches.
    pub fn service(&self) -> &Service {
        &self.0.service
    }

    /// The base URL without its password, query or closing slash: safe to show.
    pub fn address(&self) -> String {
        let base = &self.0.base;
        base.origin().ascii_serialization() + base.path().trim_end_matches('/')
    }

    /// A GET of `path` under the base URL. Each segment is escaped, and `.` and `..` are left out.
    pub fn get(&self, path: &str) -> Request {
        let mut url = self.0.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/').filter(|segment| !segment.is_empty()));
        }
        Request {
            transport: self.clone(),
            url,
            headers: HeaderMap::new(),
            body: None,
            redirects: 0,
        }
    }

    /// A POST of `body`, as JSON, to `path` under the base URL.
    pub fn post(&self, path: &str, body: &impl Serialize) -> Result<Request, Error> {
        let json = serde_json::to_vec(body)
            .map_err(|cause| invalid(format!("the request cannot be written as JSON: {cause}")))?;
        Request { body: Some(json.into()), ..self.get(path) }
            .header("content-type", "application/json")
    }

    /// The headers of a request: the credential, then the service's and the settings', then `extra`.
    async fn headers(&self, extra: HeaderMap) -> Result<HeaderMap, Error> {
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
                let late = |_| {
                    Error::new(
                        ErrorKind::Timeout,
                        format!("the token source for {} did not answer in time", service.name),
                    )
                };
                let token = timeout(self.0.response_timeout, source()).await.map_err(late)??;
                set_header(&mut headers, "authorization", &format!("Bearer {}", token.trim()))?;
            }
            (None, _) => {}
        }
        for (name, value) in self.0.headers.iter().chain(&extra) {
            headers.insert(name, value.clone());
        }
        if service.key_required
            && !headers.contains_key(key_header)
            && !headers.contains_key("authorization")
        {
            let advice = service
                .key_var
                .map_or("give one in the settings".into(), |variable| format!("set {variable}"));
            return Err(Error::new(
                ErrorKind::Auth,
                format!("{} API key is not configured; {advice}", service.name),
            ));
        }
        Ok(headers)
    }

    /// Not `async` from its start, so that no second copy of the request waits for the answer.
    fn exchange(&self, request: RequestBuilder) -> impl Future<Output = Result<Response, Error>> {
        timeout(self.0.response_timeout, request.send()).map(|answer| self.answered(answer))
    }

    fn answered(
        &self,
        answer: Result<reqwest::Result<Response>, Elapsed>,
    ) -> Result<Response, Error> {
        let Shared { service, response_timeout, .. } = &*self.0;
        let name = service.name;
        match answer {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(cause)) if cause.is_connect() => Err(self.not_connected(&root_cause(cause))),
            Ok(Err(cause)) => Err(self.sent(Error::new(
                ErrorKind::Network,
                format!("the connection to {name} at {} failed before an answer: {}; try again", self.address(), root_cause(cause)),
            ))),
            Err(_) => Err(self.sent(Error::new(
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

    /// Marks an error that came after the request may have arrived.
    pub(crate) fn sent(&self, error: Error) -> Error {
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

/// A request that has not been sent.
pub struct Request {
    transport: Transport,
    url: Url,
    headers: HeaderMap,
    body: Option<Bytes>,
    redirects: usize,
}

impl Request {
    /// Adds a query parameter.
    #[must_use]
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    /// Sets a header.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        set_header(&mut self.headers, name, value)?;
        Ok(self)
    }

    /// Follows redirects, for a download. No key or other header goes to another origin.
    #[must_use]
    pub fn follow_redirects(mut self) -> Self {
        self.redirects = MAX_REDIRECTS;
        self
    }

    /// Sends the request. A status other than 2xx is an error.
    pub async fn send(mut self) -> Result<Body, Error> {
        self.send_in_place().await
    }

    /// A busy server has thousands of these waiting, and each move into a future is a copy in it.
    async fn send_in_place(&mut self) -> Result<Body, Error> {
        self.headers = self.transport.headers(std::mem::take(&mut self.headers)).await?;
        let secrets = secrets(&self.headers, &self.transport.0.base);
        let response = loop {
            #[cfg(fuzzing)]
            if let Some(response) = crate::fuzzing::take() {
                break response;
            }
            let request = self.attempt();
            let response = self.transport.exchange(request).await?;
            if !response.status().is_redirection() {
                break response;
            }
            let next = self.redirect(&response)?;
            if next.origin() != self.url.origin() {
                self.headers.clear();
                self.transport = Box::pin(self.transport.moved_to(&next)).await?;
            }
            (self.url, self.redirects) = (next, self.redirects - 1);
        };
        let transport = &self.transport;
        let status = response.status();
        let mut body = Body::new(transport.clone(), response, secrets);
        if status.is_success() {
            return Ok(body);
        }
        let text = body.error_text().await;
        let service = &transport.0.service;
        let failure = Failure {
            service,
            status: Some(status.as_u16()),
            headers: Some(body.headers()),
            body: &text,
        };
        let error = body.redact((service.read_error)(&failure));
        // A 4xx is a refusal: nothing was done.
        Err(if status.is_client_error() && status != 408 { error } else { transport.sent(error) })
    }

    /// The headers are kept only if a redirect may need them again.
    fn attempt(&mut self) -> RequestBuilder {
        let headers = match self.redirects {
            0 => std::mem::take(&mut self.headers),
            _ => self.headers.clone(),
        };
        let (client, url) = (&self.transport.0.client, self.url.clone());
        let request = match &self.body {
            Some(body) => client.request(Method::POST, url).body(body.clone()),
            None => client.request(Method::GET, url),
        };
        request.headers(headers)
    }

    /// Where a redirect leads, if it may be followed.
    fn redirect(&self, redirect: &Response) -> Result<Url, Error> {
        let location = redirect.headers().get("location");
        match location.and_then(|to| self.url.join(to.to_str().ok()?).ok()) {
            Some(next) if self.redirects > 0 && matches!(next.scheme(), "http" | "https") => {
                Ok(next)
            }
            to => Err(self.transport.sent(redirected(self.transport.0.service.name, redirect, to))),
        }
    }

    /// Sends the request and parses the whole response, which must come within the idle timeout.
    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        let (name, limit) = (self.transport.0.service.name, self.transport.0.idle_timeout);
        let mut body = self.send().await?;
        let bytes = timeout(limit, body.bytes()).await.map_err(|_| stalled(name, limit))??;
        parse_event(name, &String::from_utf8_lossy(&bytes)).map_err(|error| body.redact(error))
    }

    /// Sends a model call and decodes the response as it arrives. This handles the call's
    /// `headers`, `include_raw_chunks` and `include_request_body`.
    pub async fn stream<D: Decode>(
        mut self,
        call: &CallOptions,
        warnings: Vec<Warning>,
        decoder: D,
    ) -> Result<StreamResponse, Error> {
        check_numbers(call)?;
        for (name, value) in &call.headers {
            set_header(&mut self.headers, name, value)?;
        }
        let sent = self.body.as_ref().filter(|_| call.include_request_body);
        let request_body = sent.map(|body| String::from_utf8_lossy(body).into_owned());
        let mut body = self.send_in_place().await?;
        let headers = body.take_headers();
        let mut response = StreamResponse::new(stream::parts(
            body,
            decoder,
            PartWriter::new(warnings),
            call.include_raw_chunks,
        ));
        response.headers = headers;
        response.request_body = request_body;
        Ok(response)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "request for {} to {:?}", self.url.path(), self.transport)
    }
}

/// JSON has no NaN or infinity, so such a setting would go as `null` and be ignored.
fn check_numbers(call: &CallOptions) -> Result<(), Error> {
    let numbers = [
        ("temperature", call.temperature),
        ("top_p", call.top_p),
        ("presence_penalty", call.presence_penalty),
        ("frequency_penalty", call.frequency_penalty),
    ];
    numbers.into_iter().try_for_each(|(name, number)| match number {
        Some(number) if !number.is_finite() => {
            Err(invalid(format!("{name} is {number}; give a finite number")))
        }
        _ => Ok(()),
    })
}

/// What a server could echo and an error must not repeat.
fn secrets(headers: &HeaderMap, base: &Url) -> Vec<String> {
    // Local servers take placeholder keys such as "x" or "ollama", which are no secret and
    // would blank out ordinary words.
    const SHORTEST: usize = 7;
    let values = headers.values().filter(|value| value.is_sensitive());
    let in_headers =
        values.filter_map(|value| str::from_utf8(value.as_bytes()).ok()?.rsplit(' ').next());
    let pairs = base.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let in_query = pairs.filter(|(name, _)| names_a_secret(name)).map(|(_, value)| value);
    let in_url = in_query.chain(base.password()).flat_map(|escaped| {
        [escaped.to_owned(), percent_decode_str(escaped).decode_utf8_lossy().into_owned()]
    });
    in_headers.map(str::to_owned).chain(in_url).filter(|secret| secret.len() >= SHORTEST).collect()
}

fn redirected(name: &str, response: &Response, location: Option<Url>) -> Error {
    let status = response.status().as_u16();
    let to = location.map_or("another address".into(), |url| url.origin().ascii_serialization());
    let message = format!(
        "{name} answered {status}, a redirect to {to}, which is not followed; set the base URL to the final address"
    );
    Error::new(ErrorKind::Protocol, message).with_status(status)
}
