//! What both transports do with a message on its way between rmcp and the wire.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use lariat_tools::{CancelToken, Context, Progress};
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, GetMeta, ServerJsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::lock;

/// rmcp would drop the unknown keys of a result, and a whole list for one bad tool. Under this
/// key it recognises nothing, and hands the result over as it came.
pub(crate) const RAW: &str = "lariat/raw";

/// The id of `initialize`, the one result that rmcp must read.
const HANDSHAKE_ID: &str = "0";

/// The state of one connection that its transport shares.
pub(crate) struct Link {
    pub(crate) max_message_size: usize,
    /// Whether the server's tools may have changed.
    stale: Arc<AtomicBool>,
    /// Requests by progress token.
    tickets: Mutex<HashMap<String, Weak<Ticket>>>,
    retired: AtomicBool,
    broken: CancelToken,
    reason: OnceLock<String>,
}

/// Travels with a request, to learn whether it may have reached the server.
pub(crate) struct Ticket {
    context: Option<Context>,
    delivery: Mutex<Delivery>,
}

#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Queued,
    Sent,
    /// It did not reach the server, and never will.
    Withdrawn,
}

impl Ticket {
    pub(crate) fn new(context: Option<Context>) -> Arc<Self> {
        Arc::new(Self { context, delivery: Mutex::new(Delivery::Queued) })
    }

    /// Makes sure that the request is never sent, unless it is too late for that.
    pub(crate) fn withdraw(&self) -> bool {
        self.leave_queue(Delivery::Withdrawn) == Delivery::Withdrawn
    }

    /// Records that the request provably did not get through.
    pub(crate) fn bounce(message: &ClientJsonRpcMessage) {
        if let ClientJsonRpcMessage::Request(message) = message
            && let Some(ticket) = message.request.extensions().get::<Arc<Self>>()
        {
            *lock(&ticket.delivery) = Delivery::Withdrawn;
        }
    }

    fn leave_queue(&self, to: Delivery) -> Delivery {
        let mut delivery = lock(&self.delivery);
        if *delivery == Delivery::Queued {
            *delivery = to;
        }
        *delivery
    }
}

impl Link {
    pub(crate) fn new(max_message_size: usize, stale: Arc<AtomicBool>) -> Arc<Self> {
        Arc::new(Self {
            max_message_size,
            stale,
            tickets: Mutex::default(),
            retired: AtomicBool::new(false),
            broken: CancelToken::new(),
            reason: OnceLock::new(),
        })
    }

    /// Sends later requests to a new connection. Those under way go on.
    pub(crate) fn retire(&self) {
        self.retired.store(true, Ordering::SeqCst);
    }

    /// Retires it because a stream is gone for good, along with any word of new tools.
    pub(crate) fn lose_stream(&self) {
        self.retire();
        self.missed_events();
    }

    /// Notifications may have been lost, so the tools must be listed again.
    pub(crate) fn missed_events(&self) {
        self.stale.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::SeqCst)
    }

    /// Says why the connection ended. The first reason stands.
    pub(crate) fn explain(&self, reason: impl Into<String>) {
        self.reason.get_or_init(|| reason.into());
    }

    /// Retires it, and ends the requests under way too.
    pub(crate) fn fail(&self, reason: impl Into<String>) {
        self.explain(reason);
        self.retire();
        self.broken.cancel();
    }

    pub(crate) fn fail_too_large(&self) -> String {
        let limit = self.max_message_size;
        let reason = format!("it sent more than its limit of {limit} bytes (`maxMessageBytes`)");
        self.fail(&reason);
        reason
    }

    pub(crate) async fn failure(&self) -> String {
        self.broken.cancelled().await;
        self.reason().unwrap_or_default()
    }

    pub(crate) fn reason(&self) -> Option<String> {
        self.reason.get().cloned()
    }

    /// Call just before writing a message. `false` means that it must not be written.
    pub(crate) fn depart(&self, message: &ClientJsonRpcMessage) -> bool {
        let ClientJsonRpcMessage::Request(message) = message else {
            return true;
        };
        let Some(ticket) = message.request.extensions().get::<Arc<Ticket>>() else {
            return true;
        };
        if let Some(token) = message.request.get_meta().get_progress_token() {
            let mut tickets = lock(&self.tickets);
            tickets.retain(|_, ticket| ticket.strong_count() > 0);
            tickets.insert(id_text(&json!(token)), Arc::downgrade(ticket));
        }
        ticket.leave_queue(Delivery::Sent) == Delivery::Sent
    }

    /// What rmcp should get of a message from the server, if anything.
    pub(crate) fn arrive(&self, text: &str) -> Option<ServerJsonRpcMessage> {
        let text = text.trim_start_matches('\u{feff}');
        let mut message = match serde_json::from_str(text) {
            Ok(Value::Object(message)) => message,
            Ok(_) => return None,
            Err(cause) => return unreadable(text, &cause),
        };
        if message.contains_key("method") && !message.contains_key("id") {
            self.notice(&Value::Object(message));
            return None;
        }
        // Some servers send both keys, one of them null.
        message.retain(|key, value| key != "error" || !value.is_null());
        if message.contains_key("error") {
            message.remove("result");
        }
        if message.get("id").is_some_and(|id| id_text(id) != HANDSHAKE_ID)
            && let Some(result) = message.get_mut("result")
        {
            *result = Value::from_iter([(RAW, result.take())]);
        }
        serde_json::from_value(Value::Object(message))
            .map_or_else(|cause| unreadable(text, &cause), Some)
    }

    /// rmcp gives each notification a task of its own, which would let a result overtake them.
    fn notice(&self, notification: &Value) {
        let params = &notification["params"];
        match notification["method"].as_str() {
            Some("notifications/tools/list_changed") => self.stale.store(true, Ordering::SeqCst),
            Some("notifications/progress") => {
                let token = id_text(&params["progressToken"]);
                let ticket = lock(&self.tickets).get(&token).and_then(Weak::upgrade);
                if let Some(context) = ticket.as_ref().and_then(|ticket| ticket.context.as_ref()) {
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

/// Some servers answer the id `1` with `"1"`.
fn id_text(id: &Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), str::to_owned)
}

/// Fails the request that a bad answer was meant for, which would otherwise wait out its limit.
/// What is no answer at all, such as a banner, is skipped.
fn unreadable(text: &str, cause: &serde_json::Error) -> Option<ServerJsonRpcMessage> {
    #[derive(Deserialize)]
    struct Head {
        jsonrpc: String,
        id: Value,
        method: Option<IgnoredAny>,
    }
    let Head { jsonrpc, id, .. } =
        serde_json::from_str::<Head>(text).ok().filter(|head| head.method.is_none())?;
    let error = json!({"code": -32700, "message": format!("its answer cannot be read: {cause}")});
    serde_json::from_value(json!({"jsonrpc": jsonrpc, "id": id, "error": error})).ok()
}
