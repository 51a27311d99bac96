use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use lariat_provider_core::{CallOptions, Error, ErrorKind, PartWriter, StreamResponse, Warning};
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::body::stalled;
use crate::client::{invalid, names_a_secret, set_header};
use crate::json::not_json;
use crate::settings::Credential;
use crate::signing::{SignableRequest, Signer};
use crate::{Body, Decode, Transport, parse_event, stream};

const MAX_REDIRECTS: usize = 10;

/// A request that has not been sent.
pub struct Request {
    transport: Transport,
    url: Url,
    headers: HeaderMap,
    body: Option<Bytes>,
    redirects: usize,
}

impl Transport {
    /// A GET of `path` under the base URL. Each segment is escaped, and `.` and `..` are left out.
    pub fn get(&self, path: &str) -> Request {
        let mut url = self.0.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/').filter(|segment| !segment.is_empty()));
        }
        Request::new(self.clone(), url)
    }

    /// A POST of `body`, as JSON, to `path` under the base URL.
    pub fn post(&self, path: &str, body: &impl Serialize) -> Result<Request, Error> {
        let json = serde_json::to_vec(body).map_err(not_json)?;
        self.get(path).with_body(json.into()).header("content-type", "application/json")
    }
}

impl Request {
    fn new(transport: Transport, url: Url) -> Self {
        Self { transport, url, headers: HeaderMap::new(), body: None, redirects: 0 }
    }

    fn with_body(self, body: Bytes) -> Self {
        Self { body: Some(body), ..self }
    }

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

    /// Marks this one request as having side effects. [`Service::effects`](crate::Service::effects)
    /// does the same for every request to a service.
    #[must_use]
    pub fn with_effects(mut self) -> Self {
        Arc::make_mut(&mut self.transport.0).service.has_effects = true;
        self
    }

    /// Sends the request. A status other than 2xx is an error.
    pub async fn send(mut self) -> Result<Body, Error> {
        self.send_in_place().await
    }

    /// Takes `&mut self` to keep the future small. Taking `self` would store another copy of the
    /// request in it, and a busy server holds thousands of these futures.
    async fn send_in_place(&mut self) -> Result<Body, Error> {
        self.headers = self.transport.headers(std::mem::take(&mut self.headers)).await?;
        if let Some(Credential::Signer(signer)) = self.transport.0.settings.credential.clone() {
            Box::pin(self.sign(signer)).await?;
        }
        let secrets = secrets(&self.headers, &self.transport.0.base);
        let response = loop {
            #[cfg(fuzzing)]
            if let Some(response) = crate::fuzzing::take() {
                break response;
            }
            let request = self.build_attempt();
            let response = self.transport.exchange(request).await?;
            if !response.status().is_redirection() {
                break response;
            }
            let next = self.redirect_target(&response)?;
            if next.origin() != self.url.origin() {
                self.headers.clear();
                self.transport = Box::pin(self.transport.for_redirect(&next)).await?;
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
        let error = transport.0.service.error_in_response(status.as_u16(), body.headers(), &text);
        let error = body.redact(error);
        // A 4xx other than a timeout means that the server refused the request, so it had no
        // effects.
        Err(if status.is_client_error() && status != 408 {
            error
        } else {
            transport.mark_sent(error)
        })
    }

    async fn sign(&mut self, signer: Signer) -> Result<(), Error> {
        let request = SignableRequest {
            url: self.url.clone(),
            headers: self.headers.clone(),
            body: self.body.clone(),
        };
        for (name, value) in self.transport.await_credential("signer", signer(request)).await? {
            set_header(&mut self.headers, &name, &value)?;
        }
        Ok(())
    }

    /// Builds one HTTP request. The headers are cloned only if a redirect may need them again.
    fn build_attempt(&mut self) -> RequestBuilder {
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
    fn redirect_target(&self, redirect: &Response) -> Result<Url, Error> {
        let location = redirect.headers().get("location");
        match location.and_then(|to| self.url.join(to.to_str().ok()?).ok()) {
            Some(next) if self.redirects > 0 && matches!(next.scheme(), "http" | "https") => {
                Ok(next)
            }
            to => Err(self.transport.mark_sent(redirected(
                self.transport.0.service.name,
                redirect,
                to,
            ))),
        }
    }

    /// Sends the request and parses the whole response, which must come within the idle timeout.
    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        let (name, limit) = (self.transport.0.service.name, self.transport.0.timeouts.idle);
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
    for (name, number) in numbers {
        if let Some(number) = number
            && !number.is_finite()
        {
            return Err(invalid(format!("{name} is {number}; give a finite number")));
        }
    }
    Ok(())
}

/// The credentials in a request. They are redacted from errors, in case the server echoes them.
fn secrets(headers: &HeaderMap, base: &Url) -> Vec<String> {
    // Local servers take placeholder keys such as "x" or "ollama", which are no secret and
    // would blank out ordinary words.
    const MIN_SECRET_LEN: usize = 7;
    let values = headers.values().filter(|value| value.is_sensitive());
    let in_headers =
        values.filter_map(|value| str::from_utf8(value.as_bytes()).ok()?.rsplit(' ').next());
    let pairs = base.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
    let in_query = pairs.filter(|(name, _)| names_a_secret(name)).map(|(_, value)| value);
    let in_url = in_query.chain(base.password()).flat_map(|escaped| {
        [escaped.to_owned(), percent_decode_str(escaped).decode_utf8_lossy().into_owned()]
    });
    in_headers
        .map(str::to_owned)
        .chain(in_url)
        .filter(|secret| secret.len() >= MIN_SECRET_LEN)
        .collect()
}

fn redirected(name: &str, response: &Response, location: Option<Url>) -> Error {
    let status = response.status().as_u16();
    let to = location.map_or("another address".into(), |url| url.origin().ascii_serialization());
    let message = format!(
        "{name} answered {status}, a redirect to {to}, which is not followed; set the base URL to the final address"
    );
    Error::new(ErrorKind::Protocol, message).with_status(status)
}
