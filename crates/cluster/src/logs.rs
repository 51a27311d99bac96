//! Coordination through plain logs, for every store that has none of its own.
//!
//! No clocks are compared. A node counts as dead when its heartbeat has stood still for several
//! looks in a row, so neither a paused observer nor a lost store makes it seem so. An idle node
//! writes nothing. The keys, `live/NODE/KIND/NAME`, are part of the stored format.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use lariat_agent_loop::extension::{Coordinator, Orphan};
use lariat_agent_loop::{Error, ErrorKind, LogInfo, Store, async_trait};
use tokio::time::Instant;

use crate::address::Address;
use crate::lease::RENEWALS;
use crate::lock;

const LIVE: &str = "live/";
/// A marker holds the key of a journal that the turn of its name drives.
const MARKER: &str = "run";
/// It grows while the node has markers.
const HEARTBEAT: &str = "heartbeat";
/// It says that the node has shut down, so that nobody waits for its lease.
const RELEASED: &str = "released";
const MAIL: &str = "mail";

/// The heartbeat's log starts anew at this length.
const MAX_BEATS: u64 = 500;
const BUSY_POLL: Duration = Duration::from_millis(100);
const IDLE_POLL: Duration = Duration::from_secs(1);
/// Each piece of mail is a durable write, so events are given this long to gather.
const SEND_GAP: Duration = Duration::from_millis(50);
/// These writes queue with the journals' own, so all but a heartbeat get as long as those do.
const DEADLINE: Duration = Duration::from_secs(60);
const MIN_BEAT_DEADLINE: Duration = Duration::from_secs(1);

type Beat = Option<(u64, SystemTime)>;

pub(crate) struct LogCoordinator {
    store: Arc<dyn Store>,
    node: String,
    lease: Duration,
    /// The journal key of each of this node's markers, by the marker's key.
    markers: Mutex<HashMap<String, String>>,
    /// The heartbeat's length and the last renewal's time, or `None` after a failed write.
    beats: tokio::sync::Mutex<Option<(u64, Instant)>>,
    sightings: Mutex<Sightings>,
    sent: AtomicU64,
}

#[derive(Default)]
struct Sightings {
    last_look: Option<Instant>,
    /// For each log of another node, that node's heartbeat and the looks for which it stood still.
    logs: HashMap<String, (Beat, u32)>,
}

fn key(node: &str, kind: &str, name: impl std::fmt::Display) -> String {
    format!("{LIVE}{node}/{kind}/{name}")
}

/// The node, kind and name in a key.
fn parts(key: &str) -> Option<(&str, &str, &str)> {
    let (node, rest) = key.strip_prefix(LIVE)?.split_once('/')?;
    let (kind, name) = rest.split_once('/')?;
    Some((node, kind, name))
}

fn marker(driver: &str) -> Option<String> {
    Address::parse(driver).map(|Address { node, turn }| key(&node, MARKER, turn))
}

async fn within<T>(
    deadline: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late =
        |_| Error::new(ErrorKind::Storage, format!("the store did not answer within {deadline:?}"));
    tokio::time::timeout(deadline, work).await.map_err(late)?
}

impl LogCoordinator {
    pub(crate) fn new(store: Arc<dyn Store>, node: &str, lease: Duration) -> Self {
        Self {
            store,
            node: node.to_owned(),
            lease,
            markers: Mutex::default(),
            beats: tokio::sync::Mutex::new(Some((0, Instant::now()))),
            sightings: Mutex::default(),
            sent: AtomicU64::new(0),
        }
    }

    /// Makes a log of one entry, unless it is there.
    async fn create(&self, key: &str, entry: &str) -> Result<(), Error> {
        match within(DEADLINE, self.store.append(key, 0, &[entry.to_owned()])).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            done => done,
        }
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        within(DEADLINE, self.store.delete(key)).await.map(drop)
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        within(DEADLINE, self.store.list(prefix)).await
    }

    async fn entry(&self, key: &str) -> Result<Option<String>, Error> {
        Ok(within(DEADLINE, self.store.read(key, 0)).await?.pop())
    }

    /// The run that a log marks, if it is a marker and is still there.
    async fn orphan(&self, log: &str) -> Result<Option<Orphan>, Error> {
        let Some((node, MARKER, turn)) = parts(log) else {
            return Ok(None);
        };
        Ok(self.entry(log).await?.map(|key| Orphan { key, driver: format!("{node}/{turn}") }))
    }

    /// Takes one look, and gives the logs of the nodes that have died or shut down.
    fn abandoned(&self, logs: &[LogInfo]) -> Vec<String> {
        let states: HashMap<_, _> =
            logs.iter().map(|it| (&*it.key, (it.len, it.updated))).collect();
        let mut sightings = lock(&self.sightings);
        let before = std::mem::take(&mut sightings.logs);
        let mut abandoned = Vec::new();
        for log in logs {
            let Some((node, kind, _)) = parts(&log.key).filter(|(node, ..)| *node != self.node)
            else {
                continue;
            };
            let beat = states.get(&*key(node, HEARTBEAT, 0)).copied();
            let looks = before.get(&log.key).filter(|it| it.0 == beat).map_or(0, |it| it.1 + 1);
            let is_released = kind == MARKER && states.contains_key(&*key(node, RELEASED, 0));
            if looks >= RENEWALS || is_released {
                abandoned.push(log.key.clone());
            } else {
                sightings.logs.insert(log.key.clone(), (beat, looks));
            }
        }
        abandoned
    }
}

#[async_trait]
impl Coordinator for LogCoordinator {
    async fn renew(&self) -> Result<(), Error> {
        let mut beats = self.beats.lock().await;
        let (heartbeat, known) = (key(&self.node, HEARTBEAT, 0), beats.take());
        let is_idle = lock(&self.markers).is_empty();
        let mut len = known.map_or(MAX_BEATS, |(len, _)| len);
        if len >= MAX_BEATS || (is_idle && len > 0) {
            self.delete(&heartbeat).await?;
            len = 0;
        }
        if !is_idle {
            let deadline = (self.lease / 2).max(MIN_BEAT_DEADLINE);
            within(deadline, self.store.append(&heartbeat, len, &[String::new()])).await?;
            len += 1;
        }
        // After a failure or a pause, others may have taken this node for dead and deleted its
        // markers.
        if known.is_none_or(|(_, renewed)| renewed.elapsed() > self.lease / 2) {
            let markers = lock(&self.markers).clone();
            for (marker, journal) in markers {
                self.create(&marker, &journal).await?;
            }
        }
        *beats = Some((len, Instant::now()));
        Ok(())
    }

    async fn check(&self) -> Result<(), Error> {
        self.entry("health").await?;
        match self.store.extension() {
            Some(store) => within(DEADLINE, store.check_writes()).await,
            None => Ok(()),
        }
    }

    /// Others find the release at their next look, so no mail is sent.
    async fn release(&self, _: &str) -> Result<(), Error> {
        if !lock(&self.markers).is_empty() {
            self.create(&key(&self.node, RELEASED, 0), "").await?;
        }
        self.delete(&key(&self.node, HEARTBEAT, 0)).await
    }

    async fn track(&self, driver: &str, key: &str) -> Result<(), Error> {
        let Some(marker) = marker(driver) else {
            return Ok(());
        };
        lock(&self.markers).insert(marker.clone(), key.to_owned());
        self.create(&marker, key).await.inspect_err(|_| drop(lock(&self.markers).remove(&marker)))
    }

    async fn untrack(&self, driver: &str) -> Result<(), Error> {
        let Some(marker) = marker(driver) else {
            return Ok(());
        };
        lock(&self.markers).remove(&marker);
        self.delete(&marker).await
    }

    /// It gives all the orphans at once. If two replicas get the same, the journal picks one.
    async fn claim(&self, _: usize) -> Result<Vec<Orphan>, Error> {
        {
            let mut sightings = lock(&self.sightings);
            // Looks count as time, so one that follows another at once is not taken.
            if sightings.last_look.is_some_and(|last| last.elapsed() < self.lease / RENEWALS / 2) {
                return Ok(Vec::new());
            }
            sightings.last_look = Some(Instant::now());
        }
        let mut orphans = Vec::new();
        for log in self.abandoned(&self.list(LIVE).await?) {
            match self.orphan(&log).await? {
                Some(orphan) => orphans.push(orphan),
                None => self.delete(&log).await?,
            }
        }
        Ok(orphans)
    }

    async fn owned(&self) -> Result<Vec<Orphan>, Error> {
        let mut owned = Vec::new();
        for log in self.list(&key(&self.node, MARKER, "")).await? {
            owned.extend(self.orphan(&log.key).await?);
        }
        Ok(owned)
    }

    async fn send(&self, mail: &[(String, String)]) -> Result<(), Error> {
        for (recipient, body) in mail {
            let number = self.sent.fetch_add(1, Ordering::Relaxed);
            self.create(&key(recipient, MAIL, format!("{}-{number:020}", self.node)), body).await?;
        }
        tokio::time::sleep(SEND_GAP).await;
        Ok(())
    }

    async fn wait_for_mail(&self, is_busy: bool) {
        tokio::time::sleep(if is_busy { BUSY_POLL } else { IDLE_POLL }).await;
    }

    async fn receive(&self) -> Result<Vec<String>, Error> {
        let mut bodies = Vec::new();
        for log in self.list(&key(&self.node, MAIL, "")).await? {
            bodies.extend(self.entry(&log.key).await?);
            self.delete(&log.key).await?;
        }
        Ok(bodies)
    }
}
