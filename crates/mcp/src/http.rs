//! rmcp's streamable HTTP transport. It keeps the session, sets the protocol's headers and resumes
//! streams. The POST is ours, because rmcp's parses a JSON answer before anyone can see it whole.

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
use crate::ticket::Ticket;

const ERROR_BODY_KEPT: usize = 32 << 10;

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
        // What is sent again is decided in one place, for both transports.
        .reinit_on_expired_session(false);
    settings.retry_config = Arc::new(Reopen(link.clone()));
    // Later than the limit on the whole start, whose error names the setting.
    let handshake_timeout = config.startup_timeout.saturating_add(Duration::from_secs(1));
    let client = client(&url).await?;
    let http = Http { access, client, link, handshake_timeout, listened: Arc::default() };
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
                    bounce(message);
                }
                failed(describe(cause))
            })
        };
        let token = self.token(None).await?;
        if !self.link.depart(message) {
            return Err(failed("the request was withdrawn"));
        }
        let response = send_with(&token).await?;
        if response.status() != 401 || token.is_none() {
            return Ok(response);
        }
        match self.token(token).await.inspect_err(|_| bounce(message))? {
            None => Ok(response),
            renewed => send_with(&renewed).await,
        }
    }

    /// What an answer with an error status means.
    async fn refusal(
        &self,
        response: Response,
        message: &ClientJsonRpcMessage,
        in_session: bool,
    ) -> Result<Posted, HttpError> {
        let status = response.status();
        let login = self.login_needed(&response).await;
        let (body, _) = read(response, ERROR_BODY_KEPT).await.unwrap_or_default();
        // Revision 2026-07-28 has no sessions, and sends the protocol's errors with these statuses.
        if !in_session
            && matches!(status.as_u16(), 400 | 404)
            && let ClientJsonRpcMessage::Request(request) = message
            && let Ok(answer) = serde_json::from_str::<Value>(&body)
            && answer["error"]["code"].as_i64().is_some_and(|code| code < 0)
        {
            let answer = json!({"jsonrpc": "2.0", "id": request.id, "error": answer["error"]});
            if let Some(answer) = self.link.arrive(&answer.to_string()) {
                return Ok(Posted::Json(answer, None));
            }
        }
        // The protocol says 404 for an unknown session, but the published servers say 400.
        let lost = status == 404 || status == 400 && body.to_lowercase().contains("session");
        if lost {
            self.link.retire();
        }
        if lost || matches!(status.as_u16(), 401 | 403 | 405 | 413 | 429) {
            bounce(message);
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
                    && let Err(why) = account.note_missing(&scopes).await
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
        let request = || {
            let mut request =
                self.client.post(&*url).headers(headers.clone().into_iter().collect());
            request = request.header(ACCEPT, "application/json, text/event-stream").json(&message);
            if let Some(session) = &session {
                request = request.header(HEADER_SESSION_ID, &**session);
            }
            // rmcp's worker cannot be cancelled during the handshake, and would keep the socket.
            if is_handshake(&message) { request.timeout(self.handshake_timeout) } else { request }
        };
        let response = self.send(request, &message).await?;
        if !response.status().is_success() {
            return self.refusal(response, &message, session.is_some()).await;
        }
        // rmcp would wait for an answer, but before the handshake no stream can carry one.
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
        let listened = self.listened.load(Ordering::SeqCst);
        match events.map_err(without_secrets) {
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

fn bounce(message: &ClientJsonRpcMessage) {
    if let Some(ticket) = Ticket::of(message) {
        ticket.bounce();
    }
}

fn failed(why: impl Into<String>) -> HttpError {
    HttpError::UnexpectedServerResponse(why.into().into())
}

/// rmcp logs these errors. A URL may hold a key, and a challenge may quote a token.
fn without_secrets(error: HttpError) -> HttpError {
    match error {
        HttpError::Client(cause) => HttpError::Client(cause.without_url()),
        HttpError::AuthRequired(_) | HttpError::InsufficientScope(_) => failed(error.to_string()),
        other => other,
    }
}
