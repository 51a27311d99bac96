//! The state of a connection, and the hooks that both transports call for each message that passes
//! between rmcp and the wire.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use lariat_tools::{CancelToken, Progress};
use rmcp::model::{ClientJsonRpcMessage, GetMeta, ServerJsonRpcMessage};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::message;
use crate::secrets::Secrets;
use crate::sync::lock;
use crate::tracker::RequestTracker;

/// The state that a connection shares with its transport.
pub(crate) struct Link {
    pub(crate) max_message_size: usize,
    /// Whether the server's tools may have changed.
    tools_stale: Arc<AtomicBool>,
    pub(crate) secrets: Secrets,
    requests: Mutex<HashMap<Key, Weak<RequestTracker>>>,
    retired: AtomicBool,
    broken: CancelToken,
    reason: OnceLock<String>,
}

/// The two ways in which a server refers to a request.
#[derive(Eq, Hash, PartialEq)]
enum Key {
    Id(String),
    ProgressToken(String),
}

impl Link {
    pub(crate) fn new(
        max_message_size: usize,
        tools_stale: Arc<AtomicBool>,
        secrets: Secrets,
    ) -> Arc<Self> {
        Arc::new(Self {
            max_message_size,
            tools_stale,
            secrets,
            requests: Mutex::default(),
            retired: AtomicBool::new(false),
            broken: CancelToken::new(),
            reason: OnceLock::new(),
        })
    }

    /// Stops new requests from using this connection. Requests in progress continue.
    pub(crate) fn retire(&self) {
        self.retired.store(true, Ordering::SeqCst);
    }

    /// Retires the connection after an event stream could not be reopened. The stream may have
    /// announced new tools, so they are listed again.
    pub(crate) fn mark_stream_lost(&self) {
        self.retire();
        self.mark_tools_stale();
    }

    /// Notifications may have been lost, so the tools must be listed again.
    pub(crate) fn mark_tools_stale(&self) {
        self.tools_stale.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::SeqCst)
    }

    /// Records why the connection ended. Only the first reason is kept.
    pub(crate) fn set_reason(&self, reason: impl Into<String>) {
        self.reason.get_or_init(|| reason.into());
    }

    /// Retires the connection, and fails the requests in progress too.
    pub(crate) fn fail(&self, reason: impl Into<String>) {
        self.set_reason(reason);
        self.retire();
        self.broken.cancel();
    }

    pub(crate) fn fail_too_large(&self) -> String {
        let limit = self.max_message_size;
        let reason = format!("it sent more than its limit of {limit} bytes (`maxMessageBytes`)");
        self.fail(&reason);
        reason
    }

    /// Waits until the connection fails, and returns the reason.
    pub(crate) async fn failure(&self) -> String {
        self.broken.cancelled().await;
        self.reason().unwrap_or_default()
    }

    pub(crate) fn reason(&self) -> Option<String> {
        self.reason.get().cloned()
    }

    /// Registers a message that is about to be written. Returns `false` if the caller has withdrawn
    /// the request, in which case it must not be written.
    pub(crate) fn before_send(&self, message: &ClientJsonRpcMessage) -> bool {
        let (ClientJsonRpcMessage::Request(sent), Some(tracker)) =
            (message, RequestTracker::of(message))
        else {
            return true;
        };
        let mut requests = lock(&self.requests);
        requests.retain(|_, tracker| tracker.strong_count() > 0);
        requests.insert(Key::Id(id_text(&json!(sent.id))), Arc::downgrade(tracker));
        if let Some(token) = sent.request.get_meta().get_progress_token() {
            requests.insert(Key::ProgressToken(id_text(&json!(token))), Arc::downgrade(tracker));
        }
        tracker.send()
    }

    /// Handles a message from the server, and returns what should be passed on to rmcp, if
    /// anything.
    ///
    /// rmcp would drop the unknown keys of a result, and reject a whole list for one bad tool. So
    /// the real result goes to the request's tracker, and rmcp gets only a stub.
    pub(crate) fn on_receive(&self, text: &str) -> Option<ServerJsonRpcMessage> {
        let mut message = message::parse(text)?;
        let is_answer = message.get("method").is_none();
        if !is_answer && message.get("id").is_none() {
            self.on_notification(&message);
            return None;
        }
        if let Some(tracker) = self.tracker(&Key::Id(id_text(&message["id"])))
            && let Some(result) = message.get_mut("result")
        {
            let stub = stub_of(result);
            *lock(&tracker.result) = Some(std::mem::replace(result, stub));
        }
        // rmcp logs the errors that it gets.
        if let Some(error) = message.get_mut("error") {
            self.secrets.redact_json(error);
        }
        match ServerJsonRpcMessage::deserialize(&message) {
            Ok(message) => Some(message),
            Err(cause) => {
                let id = message.get("id").filter(|_| is_answer)?;
                serde_json::from_value(message::unreadable(id, &cause)).ok()
            }
        }
    }

    fn tracker(&self, key: &Key) -> Option<Arc<RequestTracker>> {
        lock(&self.requests).get(key)?.upgrade()
    }

    /// Handles a notification in the order of arrival. rmcp would spawn a task for each one, which
    /// would let a result overtake the progress reports before it.
    fn on_notification(&self, notification: &Value) {
        let params = &notification["params"];
        match notification["method"].as_str() {
            // The list may also have changed before a subscription to it began.
            Some(
                "notifications/tools/list_changed" | "notifications/subscriptions/acknowledged",
            ) => {
                self.mark_tools_stale();
            }
            Some("notifications/progress") => {
                let tracker = self.tracker(&Key::ProgressToken(id_text(&params["progressToken"])));
                if let Some(context) = tracker.as_ref().and_then(|tracker| tracker.context.as_ref())
                {
                    let mut progress = Progress::default();
                    progress.done = params["progress"].as_f64();
                    progress.total = params["total"].as_f64();
                    progress.message = params["message"].as_str().map(str::to_owned);
                    context.progress(progress);
                }
            }
            _ => {}
        }
    }
}

/// An id as text, because some servers answer the id `1` with `"1"`.
fn id_text(id: &Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

/// All that rmcp needs of a result: the tools whose arguments it must repeat in HTTP headers.
fn stub_of(result: &Value) -> Value {
    let tools = result["tools"].as_array().into_iter().flatten();
    let with_headers: Vec<_> = tools
        .filter(|tool| tool["name"].is_string() && names_a_header(&tool["inputSchema"]))
        .map(|tool| json!({"name": tool["name"], "inputSchema": tool["inputSchema"]}))
        .collect();
    if with_headers.is_empty() { json!({}) } else { json!({"tools": with_headers}) }
}

fn names_a_header(schema: &Value) -> bool {
    let properties = schema["properties"].as_object();
    schema.get("x-mcp-header").is_some()
        || properties.is_some_and(|properties| properties.values().any(names_a_header))
}

#[cfg(test)]
mod tests {
    use rmcp::model::{ClientRequest, CustomRequest, RequestId};

    use super::*;

    #[test]
    fn an_answer_is_routed_by_its_request_however_rmcp_numbers_them() {
        let info = json!({"name": "server", "version": "1"});
        let result =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info});
        for (handshake, call) in
            [(json!(0), json!(1)), (json!(1), json!(0)), (json!("a"), json!(7))]
        {
            let link = Link::new(usize::MAX, Arc::default(), Secrets::default());
            let (tracker, mut request) =
                (RequestTracker::new(None), CustomRequest::new("tools/call", None));
            request.extensions.insert(tracker.clone());
            let (request, id) =
                (ClientRequest::CustomRequest(request), RequestId::deserialize(&call));
            assert!(link.before_send(&ClientJsonRpcMessage::request(request, id.unwrap())));

            let answer = |id| json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string();
            assert_eq!(json!(link.on_receive(&answer(handshake)))["result"], result);
            assert_eq!(*lock(&tracker.result), None);
            link.on_receive(&answer(call)).unwrap();
            assert_eq!(lock(&tracker.result).as_ref(), Some(&result));
        }
    }
}
