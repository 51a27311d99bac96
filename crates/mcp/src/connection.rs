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
use crate::ticket::Ticket;

const CLOSED: &str = "it closed the connection";

type Service = RunningService<RoleClient, ClientConfig>;

/// Why a request has no result.
pub(crate) enum Fault {
    /// The server answered with an error.
    Answered(ErrorData),
    /// It never reached the server.
    Unsent(String),
    /// It may have reached the server.
    Lost(String),
}

/// The first request of a connection.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    /// The handshake of the revisions up to 2025-11-25.
    Initialize,
    /// `server/discover`, of revision 2026-07-28.
    Discover,
}

/// Why a connection did not open.
pub(crate) struct Refusal {
    /// The server's error code, if it answered with one.
    pub(crate) code: Option<ErrorCode>,
    pub(crate) why: String,
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self { code: None, why }
    }
}

pub(crate) struct Connection {
    pub(crate) opening: Opening,
    /// Its one permit is taken while there is a subscription to the list of tools.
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
        opening: Opening,
    ) -> Result<Self, Refusal> {
        let lifecycle = match opening {
            Opening::Initialize => ClientLifecycleMode::Initialize,
            Opening::Discover => ClientLifecycleMode::Discover {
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
                return Ok(Self { opening, watching, link, process, peer, service });
            }
            Err(ClientInitializeError::ConnectionClosed(_)) => CLOSED.to_owned(),
            Err(ClientInitializeError::TransportError { error, .. }) => describe(&error),
            Err(other) => {
                let code = match &other {
                    ClientInitializeError::JsonRpcError(error) => Some(error.code),
                    _ => None,
                };
                return Err(Refusal { code, why: format!("the handshake failed: {other}") });
            }
        };
        Err(cause(&link, process.as_deref(), why).await.into())
    }

    pub(crate) fn revision(&self) -> Option<String> {
        Some(self.peer.peer_info()?.protocol_version.as_str().to_owned())
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.peer.peer_info()?.instructions.clone().filter(|text| !text.trim().is_empty())
    }

    /// Subscribes to changes of the list of tools, which older revisions announce unasked.
    pub(crate) fn watch_tools(&self) {
        let announces = self
            .peer
            .peer_info()
            .and_then(|info| info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed));
        if self.opening != Opening::Discover || announces != Some(true) {
            return;
        }
        let Ok(permit) = self.watching.clone().try_acquire_owned() else { return };
        let (peer, link) = (self.peer.clone(), self.link.clone());
        tokio::spawn(async move {
            let params = json!({"notifications": {"toolsListChanged": true}});
            let listen = CustomRequest::new("subscriptions/listen", Some(params));
            // It is answered only when the subscription ends. The next listing then renews it.
            let end = peer.send_request(ClientRequest::CustomRequest(listen)).await;
            drop(permit);
            if !matches!(end, Err(ServiceError::McpError(_))) {
                link.missed_events();
            }
        });
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.link.is_retired() && !self.peer.is_transport_closed()
    }

    /// The result, as the server sent it. Dropping the future cancels the request.
    pub(crate) async fn request(
        &self,
        method: &str,
        params: &Value,
        context: Option<&Context>,
    ) -> Result<Value, Fault> {
        let mut pending =
            Pending { peer: &self.peer, ticket: Ticket::new(context.cloned()), id: None };
        let mut request = CustomRequest::new(method, Some(params.clone()));
        request.extensions.insert(pending.ticket.clone());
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
            Ok(_) => match lock(&pending.ticket.result).take() {
                Some(result) => return Ok(result),
                None => "its answer cannot be read".to_owned(),
            },
            Err(ServiceError::McpError(error)) => return Err(Fault::Answered(error)),
            Err(ServiceError::TransportSend(error)) => {
                // A write to a pipe fails only if nobody is left to read the end of the line.
                if error.error.is::<io::Error>() {
                    pending.ticket.bounce();
                }
                describe(&error)
            }
            Err(ServiceError::TransportClosed) => CLOSED.to_owned(),
            Err(other) => other.to_string(),
        };
        let why = cause(&self.link, self.process.as_deref(), why).await;
        Err(if pending.ticket.withdraw() { Fault::Unsent(why) } else { Fault::Lost(why) })
    }

    /// Closes a program's stdin, or ends an HTTP session.
    pub(crate) async fn close(&self) {
        let service = lock(&self.service).take();
        if let Some(mut service) = service {
            service.close_with_timeout(Duration::from_secs(3)).await.ok();
        }
    }

    /// Closes it in the background.
    pub(crate) fn abandon(&self) {
        lock(&self.service).take();
    }
}

/// Tells the server when nobody waits for a request any more.
struct Pending<'a> {
    peer: &'a Peer<RoleClient>,
    ticket: Arc<Ticket>,
    id: Option<RequestId>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.ticket.withdraw()
            && let (Some(id), Ok(runtime)) = (self.id.take(), Handle::try_current())
        {
            let (peer, notice) =
                (self.peer.clone(), CancelledNotificationParam::new(Some(id), None));
            runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}

/// A broken pipe says less than the exit status that follows it.
async fn cause(link: &Link, process: Option<&Process>, symptom: String) -> String {
    if let Some(process) = process.filter(|_| link.reason().is_none()) {
        process.exits().await;
    }
    link.reason().unwrap_or(symptom)
}

fn describe(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref() {
        Some(HttpError::UnexpectedServerResponse(why)) => why.trim_end().to_owned(),
        _ => error.error.to_string(),
    }
}
