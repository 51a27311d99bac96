//! Carries a run's items through the store to another replica. Nothing is written until one asks.

use std::sync::{Arc, Weak};

use super::conversation::{Extent, Status};
use super::keys::{Chat, Ticket, log};
use super::{Feed, POLL, Runs};
use crate::Error;
use crate::ui::item::{Item, Kind};

impl Runs {
    /// The driver's half. If it fails, the readers get the rest from the journal in the end.
    pub(super) async fn relay(&self, ticket: &Ticket, feed: &Feed) {
        let (key, mut position) = (ticket.key(log::RELAY), 0);
        let mut stored = 0;
        loop {
            let mut entries = Vec::new();
            while entries.is_empty() || position < feed.len() {
                let Some(items) = feed.read(&mut position).await else {
                    return;
                };
                entries.push(write(&items));
            }
            if let Err(error) = self.store().append(&key, stored, &entries).await {
                return tracing::warn!(%error, "a run could not be relayed");
            }
            stored += entries.len() as u64;
            if !feed.is_closed() {
                tokio::time::sleep(POLL / 2).await;
            }
        }
    }

    /// The other half: fills `feed` for as long as it has readers and its driver has the run.
    pub(super) async fn mirror(self: Arc<Self>, chat: Chat, ticket: Ticket, feed: Weak<Feed>) {
        let copying = self.halted.until_cancelled(self.copy(&chat, &ticket, &feed));
        if let Some(Err(error)) = copying.await {
            tracing::warn!(%error, "a relayed run could not be read");
        }
        feed.upgrade().inspect(|feed| feed.close());
    }

    async fn copy(&self, chat: &Chat, ticket: &Ticket, feed: &Weak<Feed>) -> Result<(), Error> {
        let (marker, relay) = (ticket.key(log::MARKER), ticket.key(log::RELAY));
        self.mark(&ticket.key(log::ASK_RELAY), chat).await?;
        let mut read = 0;
        loop {
            let is_marked = !self.store().read(&marker, 0).await?.is_empty();
            let entries = self.store().read(&relay, read).await?;
            read += entries.len() as u64;
            let Some(feed) = feed.upgrade() else {
                return Ok(());
            };
            // A newer release's items cannot be read, and none may follow a gap.
            match entries.iter().map(|entry| self::read(entry)).collect::<Option<Vec<_>>>() {
                Some(batches) => batches.into_iter().for_each(|items| feed.extend(items)),
                None => read = u64::MAX,
            }
            if feed.is_closed() {
                return Ok(());
            }
            drop(feed);
            if !is_marked {
                if Status::of(&self.journal(chat, Extent::Recent).await?)
                    != Status::Running(ticket.clone())
                {
                    return Ok(());
                }
                // An open run with no marker would never be taken up.
                self.mark(&marker, chat).await?;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

fn write(items: &[Item]) -> String {
    let pairs = items.iter().map(|item| (&item.kind, String::from_utf8_lossy(&item.events)));
    serde_json::to_string(&pairs.collect::<Vec<_>>()).unwrap_or_default()
}

fn read(entry: &str) -> Option<Vec<Item>> {
    let pairs: Vec<(Kind, String)> = serde_json::from_str(entry).ok()?;
    Some(pairs.into_iter().map(|(kind, events)| Item { kind, events: events.into() }).collect())
}
