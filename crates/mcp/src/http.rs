//! Streamable HTTP. rmcp keeps the session and resumes streams; the reading of answers is ours.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{fmt, io};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::ACCEPT;
use reqwest::{Client, Response, Url};
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, ClientRequest};
use rmcp::transport::common::client_side_sse::SseRetryPolicy;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport,
    StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse as Posted,
};
use sse_stream::{Sse, SseStream};

use crate::client::{Headers, client, headers};
use crate::link::{Link, Ticket};
use crate::{ServerConfig, ToolError};

const ERROR_BODY_KEPT: usize = 32 << 10;

type Events = BoxStream<'static, Result<Sse, SseError>>;
pub(crate) type HttpError = StreamableHttpError<reqwest::Error>;

#[derive(Clone)]
pub(crate) struct Http {
    client: Client,
    link: Arc<Link>,
    handshake_timeout: Duration,
    /// Whether the server has ever granted the standing stream, which carries its notifications.
    listened: Arc<AtomicBool>,
}

/// When to reopen a stream. rmcp tells nobody else that it has given one up.
struct Reopen(Arc<Link>);

impl SseRetryPolicy for Reopen {
    fn retry(&self, failures: usize) -> Option<Duration> {
        let millis = [200, 400, 800, 1600].get(failures).copied();
        if millis.is_none() {
            self.0.lose_stream();
        }
        millis.map(Duration::from_millis)
    }
}

impl fmt::Debug for Reopen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reopen").finish_non_exhaustive()
    }
}

pub(crate) fn transport(
    url: &str,
    config: &ServerConfig,
    link: Arc<Link>,
) -> Result<StreamableHttpClientTransport<Http>, String> {
    let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url =
        url.ok_or("its `url` is not valid; write it as http://HOST:PORT/PATH or https://…")?;
    let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers(config)?)
        .max_concurrent_requests(256)
        // What is sent again is decided in one place, for both transports.
        .reinit_on_expired_session(false);
    settings.retry_config = Arc::new(Reopen(link.clone()));
    // Later than the limit on the whole start, whose error names the setting.
    let handshake_timeout = config.startup_timeout.saturating_add(Duration::from_secs(1));
    let http = Http { client: client(&url)?, link, handshake_timeout, listened: Arc::default() };
    Ok(StreamableHttpClientTransport::with_client(http, settings))
}

impl Http {
    async fn refusal(&self, response: Response, message: &ClientJsonRpcMessage) -> HttpError {
        let status = response.status();
        let (body, _) = read(response, ERROR_BODY_KEPT).await.unwrap_or_default();
        // The protocol says 404 for an unknown session, but the published servers say 400.
        let lost = status == 404 || status == 400 && body.to_lowercase().contains("session");
        if lost {
            self.link.retire();
        }
        if lost || matches!(status.as_u16(), 401 | 403 | 405 | 413 | 429) {
            Ticket::bounce(message);
        }
        let advice = match status.as_u16() {
            401 | 403 => " (check the key in its `headers`)",
            300..=308 | 404 | 405 => " (check that its `url` is a streamable HTTP endpoint)",
            _ => "",
        };
        failed(format!("it answered HTTP {status}{advice} {}", body.trim()))
    }

    /// The events of an answer. The bytes since the last one count against the size limit.
    fn events(&self, response: Response) -> Events {
        let (link, unparsed) = (self.link.clone(), Arc::new(AtomicUsize::new(0)));
        let counter = unparsed.clone();
        let bytes = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|cause| io::Error::other(describe(cause)))?;
            if counter.fetch_add(chunk.len(), Ordering::Relaxed) > link.max_message_size {
                return Err(io::Error::other(link.fail_too_large()));
            }
            Ok(chunk)
        });
        let events = SseStream::from_bytes_stream(bytes);
        self.relay(events.inspect(move |_| unparsed.store(0, Ordering::Relaxed)).boxed())
    }

    fn relay(&self, events: Events) -> Events {
        let link = self.link.clone();
        let relay = move |mut event: Sse| {
            event.data = event.data.and_then(|data| {
                if data.len() > link.max_message_size {
                    link.fail_too_large();
                    return None;
                }
                serde_json::to_string(&link.arrive(&data)?).ok()
            });
            event
        };
        events.map_ok(relay).boxed()
    }
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Posted, HttpError> {
        let mut request = self.client.post(&*url).headers(headers.into_iter().collect());
        request = request.header(ACCEPT, "application/json, text/event-stream").json(&message);
        if let Some(session) = session {
            request = request.header(HEADER_SESSION_ID, &*session);
        }
        // rmcp's worker cannot be cancelled during the handshake, and would keep the socket.
        if is_handshake(&message) {
            request = request.timeout(self.handshake_timeout);
        }
        if !self.link.depart(&message) {
            return Err(failed("the request was withdrawn"));
        }
        let response = request.send().await.map_err(|cause| {
            if cause.is_connect() {
                Ticket::bounce(&message);
            }
            failed(describe(cause))
        })?;
        if !response.status().is_success() {
            return Err(self.refusal(response, &message).await);
        }
        if !matches!(message, ClientJsonRpcMessage::Request(_)) || response.status() == 202 {
            return Ok(Posted::Accepted);
        }
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (session, kind) =
            (header(HEADER_SESSION_ID), header("content-type").unwrap_or_default());
        if kind.to_ascii_lowercase().starts_with("text/event-stream") {
            return Ok(Posted::Sse(self.events(response), session));
        }
        match read(response, self.link.max_message_size).await.map_err(failed)? {
            (_, false) => Err(failed(self.link.fail_too_large())),
            (body, true) => match self.link.arrive(&body) {
                Some(answer) => Ok(Posted::Json(answer, session)),
                None => Err(failed(format!("it answered with {kind:?} that is not MCP"))),
            },
        }
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let (limit, resumes) = (self.link.max_message_size, last_event.is_some());
        let events = self
            .client
            .get_stream_with_max_sse_event_size(url, session, last_event, None, headers, limit);
        let listened = self.listened.load(Ordering::SeqCst);
        match events.await.map_err(without_url) {
            Ok(events) => {
                self.listened.fetch_or(!resumes, Ordering::SeqCst);
                if listened && !resumes {
                    self.link.missed_events();
                }
                Ok(self.relay(events))
            }
            // To the first GET, a 404 may only mean that the server has no route for it.
            Err(HttpError::SessionExpired) if resumes || listened => {
                self.link.lose_stream();
                // For an expiry, rmcp makes up an error that reads as the server's answer.
                Err(HttpError::ServerDoesNotSupportSse)
            }
            // After some kinds of error rmcp gives up without asking `Reopen`.
            Err(error) if listened => Err(failed(error.to_string())),
            Err(error) => Err(error),
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.client.delete_session(url, session, None, headers).await.map_err(without_url)
    }
}

fn is_handshake(message: &ClientJsonRpcMessage) -> bool {
    match message {
        ClientJsonRpcMessage::Request(message) => {
            matches!(message.request, ClientRequest::InitializeRequest(_))
        }
        ClientJsonRpcMessage::Notification(message) => {
            matches!(message.notification, ClientNotification::InitializedNotification(_))
        }
        _ => false,
    }
}

/// The body up to `limit`, and whether that is all of it.
async fn read(mut response: Response, limit: usize) -> Result<(String, bool), String> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await.map_err(describe)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok((String::from_utf8_lossy(&body).into_owned(), body.len() <= limit))
}

fn failed(why: impl Into<String>) -> HttpError {
    HttpError::UnexpectedServerResponse(why.into().into())
}

/// A URL may hold a key.
pub(crate) fn describe(cause: reqwest::Error) -> String {
    ToolError::from(cause.without_url()).to_string()
}

fn without_url(error: HttpError) -> HttpError {
    match error {
        HttpError::Client(cause) => HttpError::Client(cause.without_url()),
        other => other,
    }
}
