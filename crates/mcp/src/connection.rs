//! One session with a server, from its handshake to its end.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lariat_tools::Context;
use rmcp::model::{
    CancelledNotificationParam, ClientCapabilities, ClientConfig, ClientRequest, CustomRequest,
    ErrorCode, ErrorData, Implementation, ProtocolVersion, RequestId,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
    RunningService,
};
use rmcp::transport::{DynamicTransportError, Transport};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::http::HttpError;
use crate::link::Link;
use crate::process::Process;
use crate::sync::lock;
use crate::tracker::RequestTracker;

const CLOSED: &str = "it closed the connection";

type Service = RunningService<RoleClient, ClientConfig>;

/// Why a request has no result.
pub(crate) enum RequestError {
    /// The server answered with an error.
    Answered(ErrorData),
    /// It never reached the server.
    Unsent(String),
    /// It may have reached the server.
    Lost(String),
}

/// The first request of a connection.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Handshake {
    /// The handshake of the revisions up to 2025-11-25.
    Initialize,
    /// `server/discover`, of revision 2026-07-28.
    Discover,
}

/// Why a connection did not open.
pub(crate) struct HandshakeError {
    /// The server's error code, if it answered with one.
    pub(crate) code: Option<ErrorCode>,
    pub(crate) why: String,
}

impl From<String> for HandshakeError {
    fn from(why: String) -> Self {
        Self { code: None, why }
    }
}

pub(crate) struct Connection {
    pub(crate) handshake: Handshake,
    /// Allows one subscription to the list of tools at a time. The subscription holds the permit.
    watching: Arc<Semaphore>,
    pub(crate) link: Arc<Link>,
    process: Option<Arc<Process>>,
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
}

impl Connection {
    pub(crate) async fn open(
        transport: impl Transport<RoleClient> + 'static,
        link: Arc<Link>,
        process: Option<Arc<Process>>,
        handshake: Handshake,
    ) -> Result<Self, HandshakeError> {
        let lifecycle = match handshake {
            Handshake::Initialize => ClientLifecycleMode::Initialize,
            Handshake::Discover => ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            },
        };
        let lariat = Implementation::new("lariat", env!("CARGO_PKG_VERSION"));
        let client = ClientConfig::new(ClientCapabilities::default(), lariat)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let opened = tokio::select! {
            biased;
            opened = client.serve_with_lifecycle(transport, lifecycle) => opened,
            reason = link.failure() => return Err(reason.into()),
        };
        let why = match opened {
            Ok(service) => {
                let peer = service.peer().clone();
                let (watching, service) = (Arc::new(Semaphore::new(1)), Mutex::new(Some(service)));
                return Ok(Self { handshake, watching, link, process, peer, service });
            }
            Err(ClientInitializeError::ConnectionClosed(_)) => CLOSED.to_owned(),
            Err(ClientInitializeError::TransportError { error, .. }) => describe(&error),
            Err(other) => {
                let code = match &other {
                    ClientInitializeError::JsonRpcError(error) => Some(error.code),
                    _ => None,
                };
                return Err(HandshakeError { code, why: format!("the handshake failed: {other}") });
            }
        };
        Err(failure_reason(&link, process.as_deref(), why).await.into())
    }

    pub(crate) fn revision(&self) -> Option<String> {
        Some(self.peer.peer_info()?.protocol_version.as_str().to_owned())
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.peer.peer_info()?.instructions.clone().filter(|text| !text.trim().is_empty())
    }

    /// Subscribes to changes in the list of tools. Only revision 2026-07-28 needs this, since older
    /// ones send the notification without a subscription.
    pub(crate) fn watch_tools(&self) {
        let announces = self
            .peer
            .peer_info()
            .and_then(|info| info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed));
        if self.handshake != Handshake::Discover || announces != Some(true) {
            return;
        }
        let Ok(permit) = self.watching.clone().try_acquire_owned() else { return };
        let (peer, link) = (self.peer.clone(), self.link.clone());
        tokio::spawn(async move {
            let params = json!({"notifications": {"toolsListChanged": true}});
            let listen = CustomRequest::new("subscriptions/listen", Some(params));
            // The server answers this request only when the subscription ends. The next listing of
            // tools subscribes again.
            let end = peer.send_request(ClientRequest::CustomRequest(listen)).await;
            drop(permit);
            if !matches!(end, Err(ServiceError::McpError(_))) {
                link.mark_tools_stale();
            }
        });
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.link.is_retired() && !self.peer.is_transport_closed()
    }

    /// Sends a request and returns the result as the server sent it. Dropping the future cancels
    /// the request.
    pub(crate) async fn request(
        &self,
        method: &str,
        params: &Value,
        context: Option<&Context>,
    ) -> Result<Value, RequestError> {
        let mut pending =
            Pending { peer: &self.peer, tracker: RequestTracker::new(context.cloned()), id: None };
        let mut request = CustomRequest::new(method, Some(params.clone()));
        request.extensions.insert(pending.tracker.clone());
        let exchange = async {
            let (request, options) =
                (ClientRequest::CustomRequest(request), PeerRequestOptions::no_options());
            let handle = self.peer.send_cancellable_request(request, options).await?;
            pending.id = Some(handle.id.clone());
            handle.await_response().await
        };
        let answer = tokio::select! {
            biased;
            answer = exchange => answer,
            _ = self.link.failure() => Err(ServiceError::TransportClosed),
        };
        pending.id = None;
        let why = match answer {
            Ok(_) => match lock(&pending.tracker.result).take() {
                Some(result) => return Ok(result),
                None => "its answer cannot be read".to_owned(),
            },
            Err(ServiceError::McpError(error)) => return Err(RequestError::Answered(error)),
            Err(ServiceError::TransportSend(error)) => {
                // A write to a pipe fails only when the reader is gone, so the server cannot have
                // read the whole request.
                if error.error.is::<io::Error>() {
                    pending.tracker.mark_undelivered();
                }
                describe(&error)
            }
            Err(ServiceError::TransportClosed) => CLOSED.to_owned(),
            Err(other) => other.to_string(),
        };
        let why = failure_reason(&self.link, self.process.as_deref(), why).await;
        Err(if pending.tracker.withdraw() {
            RequestError::Unsent(why)
        } else {
            RequestError::Lost(why)
        })
    }

    /// Closes a program's stdin, or ends an HTTP session.
    pub(crate) async fn close(&self) {
        let service = lock(&self.service).take();
        if let Some(mut service) = service {
            service.close_with_timeout(Duration::from_secs(3)).await.ok();
        }
    }

    /// Drops the connection without waiting. rmcp closes it in the background.
    pub(crate) fn abandon(&self) {
        lock(&self.service).take();
    }
}

/// A request in progress. Dropping it before the answer sends `notifications/cancelled`.
struct Pending<'a> {
    peer: &'a Peer<RoleClient>,
    tracker: Arc<RequestTracker>,
    id: Option<RequestId>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.tracker.withdraw()
            && let (Some(id), Ok(runtime)) = (self.id.take(), Handle::try_current())
        {
            let (peer, notice) =
                (self.peer.clone(), CancelledNotificationParam::new(Some(id), None));
            runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}

/// The best explanation of a failed connection. It waits briefly for the process to exit, because
/// an exit status says more than `symptom`, which is often just a broken pipe.
async fn failure_reason(link: &Link, process: Option<&Process>, symptom: String) -> String {
    if let Some(process) = process.filter(|_| link.reason().is_none()) {
        process.wait_for_exit().await;
    }
    link.reason().unwrap_or(symptom)
}

fn describe(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref() {
        Some(HttpError::UnexpectedServerResponse(why)) => why.trim_end().to_owned(),
        _ => error.error.to_string(),
    }
}
