//! Follows one request from the caller to the wire and back.

use std::sync::{Arc, Mutex};

use lariat_tools::Context;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions};
use serde_json::Value;

use crate::sync::lock;

/// Travels with a request. It learns whether the request may have reached the server, and it
/// carries the result back untouched.
pub(crate) struct Ticket {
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

impl Ticket {
    pub(crate) fn new(context: Option<Context>) -> Arc<Self> {
        Arc::new(Self { context, result: Mutex::default(), delivery: Mutex::new(Delivery::Queued) })
    }

    /// The ticket of a message. The messages that rmcp sends of its own accord have none.
    pub(crate) fn of(message: &ClientJsonRpcMessage) -> Option<&Arc<Self>> {
        match message {
            ClientJsonRpcMessage::Request(message) => message.request.extensions().get(),
            _ => None,
        }
    }

    /// Records that the request is being sent, unless it has been withdrawn.
    pub(crate) fn send(&self) -> bool {
        self.leave_queue(Delivery::Sent) == Delivery::Sent
    }

    /// Makes sure that the request is never sent, unless it is too late for that.
    pub(crate) fn withdraw(&self) -> bool {
        self.leave_queue(Delivery::Withdrawn) == Delivery::Withdrawn
    }

    /// Records that the request provably did not get through.
    pub(crate) fn bounce(&self) {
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
