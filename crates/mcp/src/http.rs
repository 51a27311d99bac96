//! The streamable HTTP transport.
//!
//! rmcp keeps the session, sets the protocol's headers and resumes streams. This module sends the
//! POST itself, because rmcp would parse a JSON answer into its own types and drop unknown keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{fmt, io};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Client, RequestBuilder, Response};
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, ClientRequest};
use rmcp::transport::auth::WWWAuthenticateParams;
use rmcp::transport::common::client_side_sse::SseRetryPolicy;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport,
    StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse as Posted,
};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use crate::ServerConfig;
use crate::client::{Headers, client, describe, headers, parse_url, read};
use crate::link::Link;
use crate::oauth::Account;
use crate::tracker::RequestTracker;

const MAX_ERROR_BODY_BYTES: usize = 32 << 10;

type Events = BoxStream<'static, Result<Sse, SseError>>;
pub(crate) type HttpError = StreamableHttpError<reqwest::Error>;

/// How a server's requests are authorized, across its connections.
#[derive(Clone, Default)]
pub(crate) struct Access {
    pub(crate) account: Option<Account>,
    /// Whether the config has an `Authorization` header of its own, so that no login can help.
    pub(crate) has_key: bool,
    /// Set when the server refuses a request for want of a login.
    pub(crate) needs_login: Arc<AtomicBool>,
}

#[derive(Clone)]
pub(crate) struct Http {
    access: Access,
    client: Client,
    link: Arc<Link>,
    handshake_timeout: Duration,
    /// Whether the server has ever accepted the long-lived GET stream that carries notifications.
    had_notification_stream: Arc<AtomicBool>,
}

/// The delays between attempts to reopen a stream. It also reports when they run out, because rmcp
/// has no other way to say that it has given up on a stream.
struct StreamRetryPolicy(Arc<Link>);

impl SseRetryPolicy for StreamRetryPolicy {
    fn retry(&self, failures: usize) -> Option<Duration> {
        let millis = [200, 400, 800, 1600].get(failures).copied();
        if millis.is_none() {
            self.0.mark_stream_lost();
        }
        millis.map(Duration::from_millis)
    }
}

impl fmt::Debug for StreamRetryPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reopen").finish_non_exhaustive()
    }
}

pub(crate) async fn transport(
    url: &str,
    config: &ServerConfig,
    access: Access,
    link: Arc<Link>,
) -> Result<StreamableHttpClientTransport<Http>, String> {
    let url = parse_url(url)?;
    let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers(config)?)
        .max_concurrent_requests(256)
        // `Server::request` decides what is retried, for both transports.
        .reinit_on_expired_session(false);
    settings.retry_config = Arc::new(StreamRetryPolicy(link.clone()));
    // Let the overall startup timeout fire first, because its error names the setting to change.
    let handshake_timeout = config.startup_timeout.saturating_add(Duration::from_secs(1));
    let client = client(&url).await?;
    let http =
        Http { access, client, link, handshake_timeout, had_notification_stream: Arc::default() };
    Ok(StreamableHttpClientTransport::with_client(http, settings))
}

impl Http {
    async fn token(&self, rejected: Option<String>) -> Result<Option<String>, HttpError> {
        match &self.access.account {
            Some(account) => account.token(rejected).await.map_err(failed),
            None => Ok(None),
        }
    }

    /// Sends a message. If the token is refused, it is renewed and the message is sent once more.
    async fn send(
        &self,
        request: impl Fn() -> RequestBuilder,
        message: &ClientJsonRpcMessage,
    ) -> Result<Response, HttpError> {
        let send_with = async |token: &Option<String>| {
            let request = match token {
                Some(token) => request().bearer_auth(token),
                None => request(),
            };
            request.send().await.map_err(|cause| {
                if cause.is_connect() {
                    mark_undelivered(message);
                }
                failed(describe(cause))
            })
        };
        let token = self.token(None).await?;
        if !self.link.before_send(message) {
            return Err(failed("the request was withdrawn"));
        }
        let response = send_with(&token).await?;
        if response.status() != 401 || token.is_none() {
            return Ok(response);
        }
        match self.token(token).await.inspect_err(|_| mark_undelivered(message))? {
            None => Ok(response),
            renewed => send_with(&renewed).await,
        }
    }

    /// Turns a response with an error status into a JSON-RPC error or a transport error, and
    /// records whether the request is known not to have run.
    async fn handle_error_status(
        &self,
        response: Response,
        message: &ClientJsonRpcMessage,
        in_session: bool,
    ) -> Result<Posted, HttpError> {
        let status = response.status();
        let login = self.login_needed(&response).await;
        let body = read(response, MAX_ERROR_BODY_BYTES).await.unwrap_or_default().text;
        // Revision 2026-07-28 has no sessions, and sends the protocol's errors with these statuses.
        if !in_session
            && matches!(status.as_u16(), 400 | 404)
            && let ClientJsonRpcMessage::Request(request) = message
            && let Ok(answer) = serde_json::from_str::<Value>(&body)
            && answer["error"]["code"].as_i64().is_some_and(|code| code < 0)
        {
            let answer = json!({"jsonrpc": "2.0", "id": request.id, "error": answer["error"]});
            if let Some(answer) = self.link.on_receive(&answer.to_string()) {
                return Ok(Posted::Json(answer, None));
            }
        }
        // The protocol says 404 for an unknown session, but the published servers say 400.
        let session_expired =
            status == 404 || status == 400 && body.to_lowercase().contains("session");
        if session_expired {
            self.link.retire();
        }
        if session_expired || matches!(status.as_u16(), 401 | 403 | 405 | 413 | 429) {
            mark_undelivered(message);
        }
        let advice = match status.as_u16() {
            401 | 403 if login.is_none() => " (check the key in its `headers`)",
            300..=308 | 404 | 405 => " (check that its `url` is a streamable HTTP endpoint)",
            _ => "",
        };
        let login = login.unwrap_or_default();
        let why = format!("{login}it answered HTTP {status}{advice} {}", body.trim());
        // rmcp logs this error, and the body may quote a token.
        Err(failed(self.link.secrets.redact(&why)))
    }

    /// The start of the error's message, if a login would get the request through.
    async fn login_needed(&self, response: &Response) -> Option<String> {
        let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
        let challenge = WWWAuthenticateParams::parse(challenge.unwrap_or_default(), response.url());
        let need = match response.status().as_u16() {
            _ if self.access.has_key => return None,
            401 => "it needs a login, or a key in its `headers`; ".to_owned(),
            403 if challenge.is_insufficient_scope() => {
                let scopes = challenge.scope.unwrap_or_default();
                if let Some(account) = &self.access.account
                    && let Err(why) = account.record_missing_scopes(&scopes).await
                {
                    tracing::warn!(why, "the scopes for the next MCP login could not be stored");
                }
                format!("it needs a new login, for the scope {scopes:?}; ")
            }
            _ => return None,
        };
        self.access.needs_login.store(true, Ordering::SeqCst);
        Some(need)
    }

    /// Parses a response as server-sent events. The size limit applies to the bytes since the last
    /// complete event, so that an endless event cannot fill memory.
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
        self.route_events(events.inspect(move |_| unparsed.store(0, Ordering::Relaxed)).boxed())
    }

    /// Passes the data of each event through [`Link::on_receive`] before rmcp sees it.
    fn route_events(&self, events: Events) -> Events {
        let link = self.link.clone();
        let route = move |mut event: Sse| {
            event.data = event.data.and_then(|data| {
                if data.len() > link.max_message_size {
                    link.fail_too_large();
                    return None;
                }
                serde_json::to_string(&link.on_receive(&data)?).ok()
            });
            event
        };
        events.map_ok(route).boxed()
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
        let request = || {
            let mut request =
                self.client.post(&*url).headers(headers.clone().into_iter().collect());
            request = request.header(ACCEPT, "application/json, text/event-stream").json(&message);
            if let Some(session) = &session {
                request = request.header(HEADER_SESSION_ID, &**session);
            }
            // rmcp's worker cannot be cancelled during the handshake. Without a timeout it would
            // keep the socket open for ever.
            if is_handshake(&message) { request.timeout(self.handshake_timeout) } else { request }
        };
        let response = self.send(request, &message).await?;
        if !response.status().is_success() {
            return self.handle_error_status(response, &message, session.is_some()).await;
        }
        // HTTP 202 promises an answer on a stream, but no stream exists before the handshake, so
        // rmcp would wait for ever.
        let is_request = matches!(message, ClientJsonRpcMessage::Request(_));
        if is_request && response.status() == 202 && is_handshake(&message) {
            return Err(failed("it answered the handshake with HTTP 202, and no result"));
        }
        if !is_request || response.status() == 202 {
            return Ok(Posted::Accepted);
        }
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (session, kind) =
            (header(HEADER_SESSION_ID), header("content-type").unwrap_or_default());
        if kind.to_ascii_lowercase().starts_with("text/event-stream") {
            return Ok(Posted::Sse(self.events(response), session));
        }
        let body = read(response, self.link.max_message_size).await.map_err(failed)?;
        if body.is_over_limit {
            return Err(failed(self.link.fail_too_large()));
        }
        match self.link.on_receive(&body.text) {
            Some(answer) => Ok(Posted::Json(answer, session)),
            None => Err(failed(format!("it answered with {kind:?} that is not MCP"))),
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
        let get = |token| {
            let (url, session, last_event) = (url.clone(), session.clone(), last_event.clone());
            let headers = headers.clone();
            self.client
                .get_stream_with_max_sse_event_size(url, session, last_event, token, headers, limit)
        };
        let token = self.token(None).await?;
        let mut events = get(token.clone()).await;
        if matches!(events, Err(HttpError::AuthRequired(_)))
            && token.is_some()
            && let Some(renewed) = self.token(token).await?
        {
            events = get(Some(renewed)).await;
        }
        let had_notification_stream = self.had_notification_stream.load(Ordering::SeqCst);
        match events.map_err(without_secrets) {
            Ok(events) => {
                self.had_notification_stream.fetch_or(!resumes, Ordering::SeqCst);
                if had_notification_stream && !resumes {
                    self.link.mark_tools_stale();
                }
                Ok(self.route_events(events))
            }
            // A 404 means an expired session only if a stream has worked before. On the first GET
            // it may just mean that the server has no such route.
            Err(HttpError::SessionExpired) if resumes || had_notification_stream => {
                self.link.mark_stream_lost();
                // Do not return `SessionExpired`: rmcp would turn it into a JSON-RPC error that
                // looks as if the server had sent it.
                Err(HttpError::ServerDoesNotSupportSse)
            }
            // After some kinds of error rmcp gives up without consulting the retry policy, so
            // convert the error to a kind that it retries.
            Err(error) if had_notification_stream => Err(failed(error.to_string())),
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
        let token = self.token(None).await?;
        self.client.delete_session(url, session, token, headers).await.map_err(without_secrets)
    }
}

fn is_handshake(message: &ClientJsonRpcMessage) -> bool {
    match message {
        ClientJsonRpcMessage::Request(message) => {
            matches!(
                message.request,
                ClientRequest::InitializeRequest(_) | ClientRequest::DiscoverRequest(_)
            )
        }
        ClientJsonRpcMessage::Notification(message) => {
            matches!(message.notification, ClientNotification::InitializedNotification(_))
        }
        _ => false,
    }
}

fn mark_undelivered(message: &ClientJsonRpcMessage) {
    if let Some(tracker) = RequestTracker::of(message) {
        tracker.mark_undelivered();
    }
}

fn failed(why: impl Into<String>) -> HttpError {
    HttpError::UnexpectedServerResponse(why.into().into())
}

/// Removes secrets from an error before rmcp logs it. A URL may hold a key, and a
/// `WWW-Authenticate` challenge may quote a token.
fn without_secrets(error: HttpError) -> HttpError {
    match error {
        HttpError::Client(cause) => HttpError::Client(cause.without_url()),
        HttpError::AuthRequired(_) | HttpError::InsufficientScope(_) => failed(error.to_string()),
        other => other,
    }
}
