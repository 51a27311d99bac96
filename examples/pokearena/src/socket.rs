//! Opens the WebSocket. reqwest makes the upgrade, which gives the backends' TLS and proxy
//! handling and the whole body of a refusal. tungstenite's own handshake would log the token.

use std::error::Error as _;
use std::time::Duration;

use lariat_harness::{Error, ErrorKind};
use lariat_provider_http::Settings;
use lariat_provider_http::adapter::{client_builder, finish_client};
use reqwest::{Response, StatusCode, Upgraded, Url, header};
use serde_json::Value;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use crate::Link;

pub(crate) type Socket = WebSocketStream<Upgraded>;

/// A real view is under 10 KiB.
const MAX_FRAME: usize = 1 << 20;

pub(crate) struct Dialer {
    http: reqwest::Client,
    url: Url,
    link: Link,
}

impl Dialer {
    pub(crate) fn new(link: &Link, name: Option<&str>) -> Result<Self, Error> {
        let url = link.secret_url(name);
        // The shared client follows no redirect, which would take the token elsewhere.
        let http = finish_client(client_builder(&Settings::new(), &url)?.http1_only())?;
        Ok(Self { http, url, link: link.clone() })
    }

    pub(crate) async fn dial(&self, patience: Duration) -> Result<Socket, Error> {
        let silent = "the gateway did not answer in time; check the link's host";
        let dialed = tokio::time::timeout(patience, self.upgrade()).await;
        dialed.unwrap_or_else(|_| Err(Error::new(ErrorKind::Timeout, silent)))
    }

    async fn upgrade(&self) -> Result<Socket, Error> {
        let key = generate_key();
        let request = self.http.get(self.url.clone()).header(header::CONNECTION, "Upgrade");
        let request = request
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &key);
        let response = request.send().await.map_err(unreachable)?;
        let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
        if response.status() != StatusCode::SWITCHING_PROTOCOLS
            || accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes()))
        {
            return Err(self.refusal(response).await);
        }
        let connection = response.upgrade().await.map_err(unreachable)?;
        let limit = Some(MAX_FRAME);
        let limits = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        Ok(WebSocketStream::from_raw_socket(connection, Role::Client, Some(limits)).await)
    }

    async fn refusal(&self, mut response: Response) -> Error {
        let mut body = Vec::new();
        while body.len() < 4096
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let why = self.link.redact(body["error"].as_str().unwrap_or("no reason given"));
        let status = response.status().as_u16();
        let (kind, advice) = match status {
            400 => (ErrorKind::InvalidRequest, "ask for a new link"),
            401 | 403 => {
                (ErrorKind::Auth, "check that the link is whole and nobody else is using it")
            }
            429 | 500.. => (ErrorKind::Server, "try again later"),
            _ => (ErrorKind::Protocol, "check that the link points at a PokéArena gateway"),
        };
        let message = format!("the gateway refused the seat (HTTP {status}: {why}); {advice}");
        Error::new(kind, message).with_status(status)
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    let cause = root.unwrap_or(&error);
    let message = format!("cannot reach the gateway: {cause}; check the link's host");
    Error::new(ErrorKind::Network, message)
}
