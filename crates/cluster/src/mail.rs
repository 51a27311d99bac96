//! The messages that nodes send each other through the store. Any message may be lost, so a node
//! that waits for a reply repeats its request.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use lariat_agent_loop::extension::Coordinator;
use lariat_agent_loop::{Event, StreamPart};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use crate::address::Address;
use crate::lock;

/// One message, sent as a line of JSON. A node skips lines that it cannot parse, because a newer
/// release may send kinds that it does not know.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mail {
    Request {
        turn: u64,
        sender: Sender,
        request: Request,
    },
    Reply {
        inbox: u64,
        reply: Reply,
    },
    /// Another replica has failed this turn's run over.
    Revoke {
        turn: u64,
    },
    /// A replica has shut down and left its runs.
    Handover,
}

/// Where the replies to a request go.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Sender {
    pub(crate) node: String,
    pub(crate) inbox: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Request {
    /// Subscribes to the turn's events for `millis`, or extends the subscription.
    Watch {
        millis: u64,
    },
    Unwatch,
    Stop,
    /// Asks whether the driver is alive. The driver also replies `Gone` when its turn ends.
    Ping,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reply {
    /// The events to come follow this many stored steps.
    Start { steps: usize },
    /// `sent` counts the events before it, so that a watcher notices a lost one.
    Event { sent: u64, event: Box<RawValue> },
    /// The driver is there, and has sent this many events.
    Alive { sent: u64 },
    /// The driver has stored the run's ending or suspension, after sending this many events.
    Finished { sent: u64 },
    /// The node does not drive the run, or no longer does.
    Gone,
}

/// Wraps a relayed event. Some stream parts serialise with the same tags as other events, so they
/// could not be decoded without it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Relayed<E, P> {
    Event(E),
    Part(P),
}

pub(crate) fn encode(event: &Event) -> Option<Box<RawValue>> {
    let relayed = match event {
        Event::Part(part) => Relayed::Part(part),
        other => Relayed::Event(other),
    };
    serde_json::value::to_raw_value(&relayed).ok()
}

pub(crate) fn decode(json: &RawValue) -> Option<Event> {
    match serde_json::from_str::<Relayed<Event, Box<StreamPart>>>(json.get()) {
        Ok(Relayed::Event(event)) => Some(event),
        Ok(Relayed::Part(part)) => Some(Event::Part(part)),
        Err(error) => {
            tracing::warn!(%error, "a relayed event is unreadable, and was skipped");
            None
        }
    }
}

/// The queue of outgoing mail. Everything that is queued during one write is sent in the next.
#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Vec<(String, Mail)>>,
    filled: Notify,
    /// Held during a write, so that mail keeps its order.
    writing: tokio::sync::Mutex<()>,
}

impl Outbox {
    pub(crate) fn send(&self, node: &str, mail: Mail) {
        lock(&self.queue).push((node.to_owned(), mail));
        self.filled.notify_one();
    }

    pub(crate) fn reply(&self, to: &Sender, reply: Reply) {
        self.send(&to.node, Mail::Reply { inbox: to.inbox, reply });
    }

    pub(crate) async fn filled(&self) {
        self.filled.notified().await;
    }

    /// Sends the queued mail. Mail for `own_node` goes straight to `deliver`, and not through the
    /// store.
    pub(crate) async fn flush(
        &self,
        coordinator: &dyn Coordinator,
        own_node: &str,
        deliver: impl Fn(Mail),
    ) {
        let _writing = self.writing.lock().await;
        let queue = std::mem::take(&mut *lock(&self.queue));
        let mut bodies = BTreeMap::<String, String>::new();
        for (node, mail) in queue {
            if node == own_node {
                deliver(mail);
            } else {
                *bodies.entry(node).or_default() += &mail.to_line();
            }
        }
        if !bodies.is_empty()
            && let Err(error) = coordinator.send(&Vec::from_iter(bodies)).await
        {
            tracing::warn!(%error, "mail to another process was not sent");
        }
    }
}

impl Mail {
    pub(crate) fn to_line(&self) -> String {
        serde_json::to_string(self).unwrap_or_default() + "\n"
    }

    pub(crate) fn all_in(body: &str) -> impl Iterator<Item = Self> {
        body.lines().filter_map(|line| serde_json::from_str(line).ok())
    }
}

/// The tasks of this node that wait for replies.
#[derive(Default)]
pub(crate) struct Inboxes {
    last: AtomicU64,
    open: Mutex<HashMap<u64, mpsc::UnboundedSender<Reply>>>,
}

struct Inbox {
    number: u64,
    replies: mpsc::UnboundedReceiver<Reply>,
    inboxes: Arc<Inboxes>,
}

impl Inboxes {
    fn open(self: &Arc<Self>) -> Inbox {
        let number = self.last.fetch_add(1, Ordering::Relaxed);
        let (sender, replies) = mpsc::unbounded_channel();
        lock(&self.open).insert(number, sender);
        Inbox { number, replies, inboxes: self.clone() }
    }

    pub(crate) fn deliver(&self, inbox: u64, reply: Reply) {
        if let Some(inbox) = lock(&self.open).get(&inbox) {
            inbox.send(reply).ok();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.open).is_empty()
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        lock(&self.inboxes.open).remove(&self.number);
    }
}

/// This node's end of the mail system: its id, its outbox and its inboxes.
#[derive(Clone)]
pub(crate) struct Mailbox {
    pub(crate) node: String,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) inboxes: Arc<Inboxes>,
    /// Notified when the node starts to expect mail, so that it switches to the faster poll.
    pub(crate) became_busy: Arc<Notify>,
}

/// Requests to one driver, and its replies.
pub(crate) struct Exchange {
    pub(crate) driver: Address,
    inbox: Inbox,
    mailbox: Mailbox,
}

impl Exchange {
    pub(crate) fn open(mailbox: &Mailbox, driver: Address) -> Self {
        let inbox = mailbox.inboxes.open();
        mailbox.became_busy.notify_one();
        Self { driver, inbox, mailbox: mailbox.clone() }
    }

    pub(crate) fn ask(&self, request: Request) {
        let sender = Sender { node: self.mailbox.node.clone(), inbox: self.inbox.number };
        let mail = Mail::Request { turn: self.driver.turn, sender, request };
        self.mailbox.outbox.send(&self.driver.node, mail);
    }

    /// The next reply, unless `deadline` comes first.
    pub(crate) async fn reply(&mut self, deadline: Instant) -> Option<Reply> {
        tokio::time::timeout_at(deadline, self.inbox.replies.recv()).await.ok().flatten()
    }
}
