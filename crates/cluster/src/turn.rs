//! A driver's turn with a run, and the sending side of the relay.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lariat_agent_loop::extension::DRIVER_NOTE;
use lariat_agent_loop::{CallState, CancelToken, Error, ErrorKind, Event, Journal};
use tokio::time::Instant;

use crate::address::{self, Address, WORKER_NOTE};
use crate::lock;
use crate::mail::{self, Outbox, Reply, Request, Sender};

/// The turns that this node holds.
#[derive(Default)]
pub(crate) struct Turns {
    last: AtomicU64,
    held: Mutex<HashMap<u64, Arc<Shared>>>,
}

#[derive(Default)]
struct Shared {
    stop: CancelToken,
    revoked: CancelToken,
    relay: Mutex<Relay>,
}

/// The state of one turn's relay. It keeps only the current step's events, because a new watcher
/// reads the earlier steps from the journal.
#[derive(Default)]
struct Relay {
    stored_steps: usize,
    /// The steps that were stored when `events` began.
    steps_before: usize,
    events: Vec<Event>,
    watchers: HashMap<Sender, Watcher>,
    /// The senders of `Stop` and `Ping`, which get a reply when the turn ends.
    waiters: HashSet<Sender>,
    /// Whether the run's ending or suspension was stored.
    has_finished: bool,
}

struct Watcher {
    sent: u64,
    expires: Instant,
}

/// This process's turn at driving one run. Dropping it tells followers to look for the next driver.
pub struct Turn {
    address: Address,
    shared: Arc<Shared>,
    turns: Arc<Turns>,
    outbox: Arc<Outbox>,
}

impl Turns {
    pub(crate) fn begin(self: &Arc<Self>, node: &str, outbox: Arc<Outbox>) -> Turn {
        let turn = self.last.fetch_add(1, Ordering::Relaxed) + 1;
        let shared = Arc::<Shared>::default();
        lock(&self.held).insert(turn, shared.clone());
        Turn {
            address: Address { node: node.to_owned(), turn },
            shared,
            turns: self.clone(),
            outbox,
        }
    }

    pub(crate) fn holds(&self, turn: u64) -> bool {
        lock(&self.held).contains_key(&turn)
    }

    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.held).is_empty()
    }

    pub(crate) fn revoke(&self, turn: u64) {
        if let Some(shared) = lock(&self.held).get(&turn) {
            shared.revoked.cancel();
        }
    }

    pub(crate) fn revoke_all(&self) {
        lock(&self.held).values().for_each(|shared| shared.revoked.cancel());
    }

    pub(crate) fn answer(&self, turn: u64, sender: Sender, request: Request, outbox: &Outbox) {
        // Hold the lock until the reply is queued, so that the turn cannot end in between.
        let held = lock(&self.held);
        match (held.get(&turn), request) {
            (None, Request::Unwatch) => {}
            (None, _) => outbox.reply(&sender, Reply::Gone),
            (Some(shared), Request::Unwatch) => drop(lock(&shared.relay).watchers.remove(&sender)),
            (Some(shared), Request::Watch { millis }) => {
                lock(&shared.relay).watch(sender, Duration::from_millis(millis), outbox);
            }
            (Some(shared), request @ (Request::Stop | Request::Ping)) => {
                if matches!(request, Request::Stop) {
                    shared.stop.cancel();
                }
                outbox.reply(&sender, Reply::Alive { sent: 0 });
                lock(&shared.relay).waiters.insert(sender);
            }
        }
    }
}

impl Relay {
    fn watch(&mut self, sender: Sender, time: Duration, outbox: &Outbox) {
        let expires = Instant::now() + time.min(Duration::from_secs(3600));
        if let Some(watcher) = self.watchers.get_mut(&sender) {
            watcher.expires = expires;
            return outbox.reply(&sender, Reply::Alive { sent: watcher.sent });
        }
        outbox.reply(&sender, Reply::Start { steps: self.steps_before });
        let mut watcher = Watcher { sent: 0, expires };
        self.events.iter().for_each(|event| watcher.send(&sender, event, outbox));
        self.watchers.insert(sender, watcher);
    }

    fn publish(&mut self, event: &Event, outbox: &Outbox) {
        match event {
            Event::RunEnd(result) => {
                // A conflict or a storage failure was never stored, so the run is still open for
                // another driver.
                let unstored = [ErrorKind::Conflict, ErrorKind::Storage];
                self.has_finished = result.error().is_none_or(|it| !unstored.contains(&it.kind()));
                return;
            }
            Event::StepStart { .. } => {
                (self.steps_before, self.events) = (self.stored_steps, vec![])
            }
            Event::StepEnd { .. } => self.stored_steps += 1,
            _ => {}
        }
        if !self.watchers.is_empty() {
            let now = Instant::now();
            self.watchers.retain(|_, watcher| watcher.expires > now);
            self.watchers.iter_mut().for_each(|(sender, it)| it.send(sender, event, outbox));
        }
        if is_worth_keeping(event) {
            self.events.push(event.clone());
        }
    }
}

/// Whether to buffer an event for watchers that join later. Progress reports and sub-agents' events
/// are not buffered, because one step can have any number of them.
fn is_worth_keeping(event: &Event) -> bool {
    match event {
        Event::Child { .. } => false,
        Event::ToolState(call) => !matches!(call.state, CallState::Progress { .. }),
        _ => true,
    }
}

impl Watcher {
    fn send(&mut self, to: &Sender, event: &Event, outbox: &Outbox) {
        if let Some(event) = mail::encode(event) {
            outbox.reply(to, Reply::Event { sent: self.sent, event });
            self.sent += 1;
        }
    }
}

impl Turn {
    /// The text by which a journal names this turn.
    pub fn address(&self) -> String {
        self.address.to_string()
    }

    /// Notes on the open run that this replica drives it, so that it fails over if the node dies.
    pub fn sign_as_replica(&self, journal: &mut Journal) -> Result<(), Error> {
        self.sign(journal, DRIVER_NOTE)
    }

    /// Notes on the open run that this Temporal worker drives it, so that replicas do not fail it
    /// over.
    pub fn sign_as_worker(&self, journal: &mut Journal) -> Result<(), Error> {
        address::clear(journal, DRIVER_NOTE)?;
        self.sign(journal, WORKER_NOTE)
    }

    fn sign(&self, journal: &mut Journal, note: &str) -> Result<(), Error> {
        let steps = journal.runs().last().map_or(0, |run| run.steps().len());
        let mut relay = lock(&self.shared.relay);
        (relay.stored_steps, relay.steps_before) = (steps, steps);
        journal.note(note, self.address())
    }

    /// Cancelled when someone asks for the run to stop.
    pub fn stop_requested(&self) -> &CancelToken {
        &self.shared.stop
    }

    /// Cancelled when a replica must drop the run, because its lease is expiring or another replica
    /// has taken the run over. A Temporal worker may ignore it.
    pub fn revoked(&self) -> &CancelToken {
        &self.shared.revoked
    }

    /// Relays one event. The driver calls this for every event, and nothing is written unless the
    /// run has a follower.
    pub fn publish(&self, event: &Event) {
        lock(&self.shared.relay).publish(event, &self.outbox);
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&self.turns.held).remove(&self.address.turn);
        let relay = lock(&self.shared.relay);
        for (sender, &Watcher { sent, .. }) in &relay.watchers {
            let reply = if relay.has_finished { Reply::Finished { sent } } else { Reply::Gone };
            self.outbox.reply(sender, reply);
        }
        relay.waiters.iter().for_each(|sender| self.outbox.reply(sender, Reply::Gone));
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Turn({})", self.address)
    }
}
