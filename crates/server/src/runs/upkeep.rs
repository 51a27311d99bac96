//! A replica's background work: showing that it lives, taking requests from other replicas, and
//! taking up the runs of those that died.
//!
//! No clocks are compared. A replica counts as dead when its heartbeat has stood still for
//! several looks in a row, so neither a paused observer nor a lost store makes it seem so.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use futures::StreamExt;

use super::conversation::{Extent, Status};
use super::keys::{self, Chat, LIVE, Ticket, log};
use super::{POLL, Runs};
use crate::problem::Problem;
use crate::{Error, notes};

/// Heartbeats, and looks at them, in one lease.
const BEATS: u32 = 5;
/// The heartbeat's log starts anew at this length.
const MOST_BEATS: u64 = 500;
/// A run that brings down whoever drives it must not do so for ever.
const MOST_TAKEOVERS: u64 = 20;

type Beat = Option<(u64, SystemTime)>;

/// For each live log, its replica's heartbeat and the looks for which that has stood still.
type Sightings = HashMap<String, (Beat, u32)>;

pub(super) fn spawn(runs: &Arc<Runs>) {
    let (weak, gap) = (Arc::downgrade(runs), runs.settings.lease / BEATS);
    let replica = weak.clone();
    tokio::spawn(async move {
        let mut beats = 0;
        while let Some(runs) = after(gap, &replica).await {
            beats = or_default(runs.beat(beats).await);
        }
    });
    let replica = weak.clone();
    tokio::spawn(async move {
        while let Some(runs) = after(POLL, &replica).await {
            or_default(runs.take_requests().await);
        }
    });
    tokio::spawn(async move {
        let mut sightings = Sightings::new();
        while let Some(runs) = after(gap, &weak).await {
            runs.drop_unused_slots();
            sightings = or_default(runs.sweep(sightings).await);
        }
    });
}

async fn after(pause: Duration, runs: &Weak<Runs>) -> Option<Arc<Runs>> {
    tokio::time::sleep(pause).await;
    runs.upgrade().filter(|runs| !runs.halted.is_cancelled())
}

fn or_default<T: Default>(result: Result<T, Error>) -> T {
    result.inspect_err(|error| tracing::warn!(%error, "upkeep failed")).unwrap_or_default()
}

impl Runs {
    fn is_idle(&self) -> bool {
        self.active.borrow().is_empty()
    }

    /// Returns the log's new length. An idle replica writes nothing.
    async fn beat(&self, mut beats: u64) -> Result<u64, Error> {
        let (key, is_idle) = (keys::heartbeat(&self.replica), self.is_idle());
        if (is_idle && beats > 0) || (!is_idle && beats.is_multiple_of(MOST_BEATS)) {
            self.store().delete(&key).await?;
            beats = 0;
        }
        if is_idle {
            return Ok(0);
        }
        self.store().append(&key, beats, &[String::new()]).await?;
        Ok(beats + 1)
    }

    async fn take_requests(&self) -> Result<(), Error> {
        if self.is_idle() {
            return Ok(());
        }
        for request in self.store().list(&format!("{LIVE}{}/{}", self.replica, log::ASK)).await? {
            let asked = Ticket::in_key(&request.key);
            match asked.and_then(|(ticket, what)| Some((self.signals(&ticket)?, what))) {
                Some((signals, log::ASK_STOP)) => signals.stop.cancel(),
                Some((signals, log::ASK_RELAY)) => signals.relay.cancel(),
                _ => {}
            }
        }
        Ok(())
    }

    /// Clears away every live log that nobody has looked after for a whole lease.
    async fn sweep(self: &Arc<Self>, before: Sightings) -> Result<Sightings, Error> {
        let logs = self.store().list(LIVE).await?;
        let states: HashMap<_, _> =
            logs.iter().map(|log| (&*log.key, (log.len, log.updated))).collect();
        let (mut now, mut deserted) = (Sightings::new(), Vec::new());
        for key in logs.iter().map(|log| &log.key) {
            let beat = match Ticket::in_key(key) {
                Some((ticket, _)) if ticket.replica != self.replica => {
                    states.get(&*keys::heartbeat(&ticket.replica)).copied()
                }
                // One of its own that it no longer drives: it lost the store, or the run has ended.
                Some((ticket, name))
                    if name != log::HEARTBEAT && self.signals(&ticket).is_none() =>
                {
                    None
                }
                _ => continue,
            };
            let looks = before.get(key).filter(|seen| seen.0 == beat).map_or(0, |seen| seen.1 + 1);
            if looks < BEATS {
                now.insert(key.clone(), (beat, looks));
            } else if !self.draining.is_cancelled() {
                deserted.push(key.clone());
            }
        }
        let clear = |key: String| async move {
            match self.take_up(&key).await {
                Ok(()) => self.forget(&key).await,
                // Another replica took it up, or will after a further lease.
                Err(problem) if problem.raced => {}
                Err(Problem { message, .. }) => tracing::warn!(message, "a run was not taken up"),
            }
        };
        futures::stream::iter(deserted).for_each_concurrent(8, clear).await;
        Ok(now)
    }

    /// Goes on with the run that the deserted log `key` marks, if that is still its driver's.
    async fn take_up(self: &Arc<Self>, key: &str) -> Result<(), Problem> {
        let Some((deserter, log::MARKER)) = Ticket::in_key(key) else {
            return Ok(());
        };
        let marker = self.store().read(key, 0).await?;
        let Some(chat) = marker.first().and_then(|it| serde_json::from_str::<Chat>(it).ok()) else {
            return Ok(());
        };
        let mut conversation = self.open(&chat, Extent::Recent).await?;
        let (choice, takeovers) = match (conversation.status(), conversation.last_run()) {
            (Status::Running(ticket), Some(run)) if ticket == deserter => {
                (notes::choice(run), notes::takeovers(run))
            }
            (Status::Waiting(ticket), _) => {
                return Ok(self.mark(&chat.waiting_since(&ticket), &chat).await?);
            }
            _ => return Ok(()),
        };
        if takeovers >= MOST_TAKEOVERS {
            let why =
                format!("the run was interrupted {MOST_TAKEOVERS} times; see the server's log");
            return self.give_up(conversation, &why).await;
        }
        let agent = match self.settings.agents.get(&choice).await {
            Ok(agent) => agent,
            Err(problem) => return self.give_up(conversation, &problem.message).await,
        };
        conversation.journal.note(notes::TAKEOVERS, takeovers + 1)?;
        self.lease()?.drive(conversation, agent).await?;
        tracing::info!(chat = chat.id, "took up a run whose driver had gone");
        Ok(())
    }
}
