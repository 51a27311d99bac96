//! Leases, failover and mail on top of plain logs, for every store except Postgres.
//!
//! A node counts as dead when its heartbeat has not changed for several scans in a row. Scans are
//! counted, and no clocks are compared, so a paused observer or a store outage cannot make a live
//! node seem dead. An idle node writes nothing.
//!
//! The keys, `live/NODE/KIND/NAME`, are part of the stored format.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use lariat_agent_loop::extension::{Coordinator, Orphan};
use lariat_agent_loop::{Error, ErrorKind, LogInfo, Store, async_trait};
use tokio::time::Instant;

use crate::address::Address;
use crate::lease::RENEWALS_PER_LEASE;
use crate::lock;

const LIVE: &str = "live/";
/// A marker records that a node drives a run. Its name is the turn's number, and its one entry is
/// the journal's key.
const MARKER: &str = "run";
/// A node appends to its heartbeat log at each renewal, as long as it has markers.
const HEARTBEAT: &str = "heartbeat";
/// A log of this kind says that the node has shut down, so that nobody waits for its lease.
const RELEASED: &str = "released";
const MAIL: &str = "mail";

/// The heartbeat's log starts anew at this length.
const MAX_BEATS: u64 = 500;
const BUSY_POLL: Duration = Duration::from_millis(100);
const IDLE_POLL: Duration = Duration::from_secs(1);
/// The pause after sending mail. Each sending is a durable write, so events are batched for this
/// long.
const SEND_GAP: Duration = Duration::from_millis(50);
/// The timeout for everything but a heartbeat. These writes queue behind those of journals, so they
/// get the same time.
const DEADLINE: Duration = Duration::from_secs(60);
const MIN_BEAT_DEADLINE: Duration = Duration::from_secs(1);

/// The state of a node's heartbeat log. Any change in it shows that the node is alive.
#[derive(Clone, Copy, PartialEq)]
struct Heartbeat {
    len: u64,
    updated: SystemTime,
}

/// What the last scan saw of the node that owns a log.
struct Observation {
    heartbeat: Option<Heartbeat>,
    /// For how many scans in a row that heartbeat has not changed.
    unchanged_scans: u32,
}

pub(crate) struct LogCoordinator {
    store: Arc<dyn Store>,
    node: String,
    lease: Duration,
    /// The journal key of each of this node's markers, by the marker's key.
    markers: Mutex<HashMap<String, String>>,
    /// The heartbeat's length and the last renewal's time, or `None` after a failed write.
    beats: tokio::sync::Mutex<Option<(u64, Instant)>>,
    observations: Mutex<Observations>,
    sent: AtomicU64,
}

#[derive(Default)]
struct Observations {
    last_scan: Option<Instant>,
    /// One for each log of another node, by the log's key.
    logs: HashMap<String, Observation>,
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

async fn with_timeout<T>(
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
            observations: Mutex::default(),
            sent: AtomicU64::new(0),
        }
    }

    /// Makes a log of one entry, unless it is there.
    async fn create(&self, key: &str, entry: &str) -> Result<(), Error> {
        match with_timeout(DEADLINE, self.store.append(key, 0, &[entry.to_owned()])).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            done => done,
        }
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        with_timeout(DEADLINE, self.store.delete(key)).await.map(drop)
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        with_timeout(DEADLINE, self.store.list(prefix)).await
    }

    async fn entry(&self, key: &str) -> Result<Option<String>, Error> {
        Ok(with_timeout(DEADLINE, self.store.read(key, 0)).await?.pop())
    }

    /// The run that a log marks, if it is a marker and is still there.
    async fn orphan(&self, log: &str) -> Result<Option<Orphan>, Error> {
        let Some((node, MARKER, turn)) = parts(log) else {
            return Ok(None);
        };
        Ok(self.entry(log).await?.map(|key| Orphan { key, driver: format!("{node}/{turn}") }))
    }

    /// Records one scan of `logs`, and returns the keys of those whose node has died or shut down.
    fn abandoned(&self, logs: &[LogInfo]) -> Vec<String> {
        let states: HashMap<_, _> = logs
            .iter()
            .map(|it| (&*it.key, Heartbeat { len: it.len, updated: it.updated }))
            .collect();
        let mut observations = lock(&self.observations);
        let before = std::mem::take(&mut observations.logs);
        let mut abandoned = Vec::new();
        for log in logs {
            let Some((node, kind, _)) = parts(&log.key).filter(|(node, ..)| *node != self.node)
            else {
                continue;
            };
            let heartbeat = states.get(&*key(node, HEARTBEAT, 0)).copied();
            let unchanged_scans = match before.get(&log.key) {
                Some(last) if last.heartbeat == heartbeat => last.unchanged_scans + 1,
                _ => 0,
            };
            let is_released = kind == MARKER && states.contains_key(&*key(node, RELEASED, 0));
            if unchanged_scans >= RENEWALS_PER_LEASE || is_released {
                abandoned.push(log.key.clone());
            } else {
                observations
                    .logs
                    .insert(log.key.clone(), Observation { heartbeat, unchanged_scans });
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
            with_timeout(deadline, self.store.append(&heartbeat, len, &[String::new()])).await?;
            len += 1;
        }
        // After a failure or a pause, other nodes may have considered this one dead and deleted its
        // markers, so write them again.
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
            Some(store) => with_timeout(DEADLINE, store.check_writes()).await,
            None => Ok(()),
        }
    }

    /// Sends no mail, because other nodes find the release at their next scan.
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

    /// Returns all the orphans, whatever the limit. If two replicas get the same one, only one of
    /// them succeeds in appending to its journal.
    async fn claim(&self, _: usize) -> Result<Vec<Orphan>, Error> {
        {
            let mut observations = lock(&self.observations);
            // The number of scans stands for elapsed time, so skip a scan that comes too soon after
            // the last.
            if observations
                .last_scan
                .is_some_and(|last| last.elapsed() < self.lease / RENEWALS_PER_LEASE / 2)
            {
                return Ok(Vec::new());
            }
            observations.last_scan = Some(Instant::now());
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
