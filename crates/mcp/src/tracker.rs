//! Follows one request from the caller to the wire and back.

use std::sync::{Arc, Mutex};

use lariat_tools::Context;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions};
use serde_json::Value;

use crate::sync::lock;

/// Attached to a request as an rmcp extension. It records whether the request may have reached the
/// server, and carries the raw result back to the caller.
pub(crate) struct RequestTracker {
    pub(crate) context: Option<Context>,
    pub(crate) result: Mutex<Option<Value>>,
    delivery: Mutex<Delivery>,
}

#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    Queued,
    Sent,
    /// It did not reach the server, and never will.
    Withdrawn,
}

impl RequestTracker {
    pub(crate) fn new(context: Option<Context>) -> Arc<Self> {
        Arc::new(Self { context, result: Mutex::default(), delivery: Mutex::new(Delivery::Queued) })
    }

    /// The tracker of a message. Messages that rmcp sends by itself have none.
    pub(crate) fn of(message: &ClientJsonRpcMessage) -> Option<&Arc<Self>> {
        match message {
            ClientJsonRpcMessage::Request(message) => message.request.extensions().get(),
            _ => None,
        }
    }

    /// Marks the request as sent. Returns `false` if it has already been withdrawn.
    pub(crate) fn send(&self) -> bool {
        self.leave_queue(Delivery::Sent) == Delivery::Sent
    }

    /// Prevents the request from being sent. Returns `false` if it may already have reached the
    /// server.
    pub(crate) fn withdraw(&self) -> bool {
        self.leave_queue(Delivery::Withdrawn) == Delivery::Withdrawn
    }

    /// Records that the request provably did not get through.
    pub(crate) fn mark_undelivered(&self) {
        *lock(&self.delivery) = Delivery::Withdrawn;
    }

    fn leave_queue(&self, to: Delivery) -> Delivery {
        let mut delivery = lock(&self.delivery);
        if *delivery == Delivery::Queued {
            *delivery = to;
        }
        *delivery
    }
}
