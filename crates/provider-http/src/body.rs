use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use lariat_provider_core::{Error, ErrorKind};
use reqwest::Response;
use reqwest::header::HeaderMap;
use tokio::time::timeout;

use crate::Transport;
use crate::failure::root_cause;

/// The body of a successful response. Dropping it closes the connection.
pub struct Body {
    pub(crate) transport: Transport,
    response: Response,
    secrets: Vec<String>,
}

impl Body {
    pub(crate) fn new(transport: Transport, response: Response, secrets: Vec<String>) -> Self {
        Self { transport, response, secrets }
    }

    /// A response header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    /// The next piece, or `None` at the end. It waits for at most the idle timeout.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        self.chunk_within(self.transport.0.timeouts.idle).await
    }

    /// The rest of the body, up to the size limit for one event.
    pub async fn bytes(&mut self) -> Result<Vec<u8>, Error> {
        let mut all = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if all.len() + chunk.len() > self.transport.0.max_event_size {
                return Err(event_too_large(
                    self.transport.0.service.name,
                    self.transport.0.max_event_size,
                ));
            }
            all.extend_from_slice(&chunk);
        }
        Ok(all)
    }

    pub(crate) async fn chunk_within(&mut self, limit: Duration) -> Result<Option<Bytes>, Error> {
        let chunk = timeout(limit, poll_fn(|cx| self.poll_chunk(cx))).await;
        chunk.map_err(|_| stalled(self.transport.0.service.name, self.transport.0.timeouts.idle))?
    }

    /// Polls for the next chunk, with no timeout. reqwest's `chunk` future holds no state, so it is
    /// safe to create a new one for each poll.
    pub(crate) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        let name = self.transport.0.service.name;
        pin!(self.response.chunk()).poll(cx).map_err(|cause| {
            let message = format!(
                "the connection to {name} broke in the middle of its answer: {}; try again",
                root_cause(cause)
            );
            Error::new(ErrorKind::Truncated, message)
        })
    }

    /// Reads the body of an error response, up to a small size and time limit. A partial body is
    /// enough, since the status already gives the kind of error.
    pub(crate) async fn error_text(&mut self) -> String {
        const MAX_BYTES: usize = 64 << 10;
        const TIME_LIMIT: Duration = Duration::from_secs(5);
        let mut all = Vec::new();
        let read = async {
            while let Ok(Some(chunk)) = self.chunk().await {
                all.extend_from_slice(&chunk);
                if all.len() > MAX_BYTES {
                    break;
                }
            }
        };
        timeout(TIME_LIMIT, read).await.ok();
        String::from_utf8_lossy(&all).into_owned()
    }

    pub(crate) fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// Moves the headers out of the response. Left in place, they would keep the connection's first
    /// read buffer allocated for as long as the stream lasts.
    pub(crate) fn take_headers(&mut self) -> Vec<(String, String)> {
        std::mem::take(self.response.headers_mut())
            .iter()
            .map(|(name, value)| {
                (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
            })
            .collect()
    }

    pub(crate) fn redact(&self, error: Error) -> Error {
        self.secrets.iter().fold(error, |error, secret| error.redact(secret))
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "response from {:?}", self.transport)
    }
}

pub(crate) fn event_too_large(name: &str, limit: usize) -> Error {
    let message = format!(
        "{name} sent more than {limit} bytes in one piece; check the base URL, or raise `max_event_size`"
    );
    Error::new(ErrorKind::TooLarge, message)
}

pub(crate) fn stalled(name: &str, limit: Duration) -> Error {
    let message = format!(
        "{name} stalled for {limit:?} in the middle of its answer; try again, or raise the idle timeout"
    );
    Error::new(ErrorKind::Timeout, message)
}

pub(crate) fn stream_too_large(name: &str, limit: u64) -> Error {
    let message = format!(
        "{name} sent more than {limit} bytes in one answer; limit the output tokens, or raise `max_stream_size`"
    );
    Error::new(ErrorKind::TooLarge, message)
}

pub(crate) fn only_keep_alives(name: &str, limit: Duration) -> Error {
    let message = format!(
        "{name} kept the connection alive for {limit:?} but sent no more of its answer; try again, or raise the output timeout"
    );
    Error::new(ErrorKind::Timeout, message)
}
