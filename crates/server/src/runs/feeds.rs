//! Finds or makes the feed of a run, whether it is driven here, driven elsewhere or over.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::select;
use lariat_agent_loop::{CancelToken, Journal};
use lariat_cluster::{Follower, Node, Status, Update};

use super::Journals;
use super::feed::{Feed, FeedWriter};
use super::locks::Locks;
use crate::Error;
use crate::conversation::Chat;
use crate::ui::Presenter;
use crate::ui::translator::Translator;

/// The feed of each conversation whose run is under way and has a driver or a reader here.
type Live = HashMap<Chat, FeedWriter>;

pub(crate) struct Feeds {
    node: Node,
    journals: Journals,
    pub(super) presenter: Presenter,
    pub(super) halted: CancelToken,
    live: Mutex<Live>,
    /// Lets readers that arrive together share one read of the journal and one relay.
    opening: Locks,
}

/// A feed that readers can find. Dropping it closes the feed, also on a panic.
pub(super) struct Publication {
    feeds: Arc<Feeds>,
    chat: Chat,
    pub(super) writer: FeedWriter,
}

impl Feeds {
    pub(super) fn new(
        node: &Node,
        journals: &Journals,
        presenter: &Presenter,
        halted: &CancelToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            node: node.clone(),
            journals: journals.clone(),
            presenter: presenter.clone(),
            halted: halted.clone(),
            live: Mutex::default(),
            opening: Locks::default(),
        })
    }

    /// The feed of the run `run_id` or, with none named, of the run under way.
    pub(crate) async fn find(
        self: &Arc<Self>,
        chat: &Chat,
        run_id: Option<&str>,
    ) -> Result<Option<Feed>, Error> {
        let _opening = self.opening.lock(chat).await;
        let existing = subscribe_if_live(&self.live(), chat, run_id);
        if let Some(feed) = existing {
            return Ok(Some(feed));
        }
        let mut journal = self.journals.recent(chat).await?;
        // A slow reader may ask for a run from before the last compaction, which `recent` leaves
        // out.
        let is_missing = |id| journal.runs().iter().all(|run| run.id() != id);
        if !journal.is_whole() && run_id.is_some_and(is_missing) {
            journal = self.journals.whole(chat).await?;
        }
        let running = journal.runs().last().filter(|_| journal.status() == Status::Running);
        let run_id = run_id.or(running.map(|run| run.id())).map(str::to_owned);
        Ok(run_id.and_then(|id| self.of_run(chat, journal, &id)))
    }

    /// The feed of a run, if the journal has it.
    pub(super) fn of_run(
        self: &Arc<Self>,
        chat: &Chat,
        journal: Journal,
        run_id: &str,
    ) -> Option<Feed> {
        let run = journal.runs().iter().rfind(|run| run.id() == run_id)?;
        if run.is_open() && journal.status() == Status::Running {
            // Look up and register under one lock. Otherwise the relay could replace the feed of a
            // driver that starts on this replica in between.
            let mut live = self.live();
            if let Some(feed) = subscribe_if_live(&live, chat, Some(run_id)) {
                return Some(feed);
            }
            let publication = self.register(&mut live, chat, &journal);
            drop(live);
            return Some(publication.relay(journal));
        }
        let mut translator = Translator::after_steps(&self.presenter, run, run.steps().len());
        translator.end(run, &if run.is_open() { journal.pending() } else { Vec::new() });
        let writer = FeedWriter::new(run_id);
        writer.extend(translator.take());
        Some(writer.subscribe())
    }

    /// Starts a new feed for the journal's last run.
    pub(super) fn publish(self: &Arc<Self>, chat: &Chat, journal: &Journal) -> Publication {
        self.register(&mut self.live(), chat, journal)
    }

    fn register(self: &Arc<Self>, live: &mut Live, chat: &Chat, journal: &Journal) -> Publication {
        let writer = FeedWriter::new(journal.runs().last().map_or("", |run| run.id()));
        let replaced = live.insert(chat.clone(), writer.clone());
        // After a failover to this replica, readers of the old driver's relay move here at once.
        if let Some(replaced) = replaced.filter(|it| it.run_id == writer.run_id) {
            replaced.close();
        }
        Publication { feeds: self.clone(), chat: chat.clone(), writer }
    }

    fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn subscribe_if_live(live: &Live, chat: &Chat, run_id: Option<&str>) -> Option<Feed> {
    let writer = live.get(chat).filter(|writer| !writer.is_closed())?;
    run_id.is_none_or(|id| id == writer.run_id).then(|| writer.subscribe())
}

impl Publication {
    /// Fills the feed from the run's driver, wherever that is, for as long as it has readers.
    pub(super) fn relay(self, journal: Journal) -> Feed {
        let (feed, follower) = (self.writer.subscribe(), self.feeds.node.follow(journal));
        tokio::spawn(async move {
            let (forwarding, closing) =
                (pin!(self.forward_events(follower)), pin!(self.close_when_unread()));
            self.feeds.halted.until_cancelled(select(forwarding, closing)).await;
        });
        feed
    }

    /// Writes the follower's events to the feed. Returns when the run has ended, or when events
    /// were missed and readers must start over.
    async fn forward_events(&self, mut follower: Follower) {
        let mut translator = None;
        loop {
            let update = match follower.next().await {
                Ok(update) => update,
                Err(error) => return tracing::debug!(%error, "a run could not be followed"),
            };
            let Some(run) = follower.run() else {
                return;
            };
            let translator = match (update, &mut translator) {
                (Update::Stored { steps }, unset @ None) => {
                    unset.insert(Translator::after_steps(&self.feeds.presenter, run, steps))
                }
                (Update::Event(event), Some(translator)) => {
                    translator.event(event);
                    translator
                }
                (Update::Ended, Some(translator)) => {
                    let pending = run.is_open().then(|| follower.journal().pending());
                    translator.end(run, &pending.unwrap_or_default());
                    return self.writer.extend(translator.take());
                }
                _ => return,
            };
            self.writer.extend(translator.take());
            tokio::task::consume_budget().await;
        }
    }

    /// Waits until the feed has no reader, and closes it.
    async fn close_when_unread(&self) {
        loop {
            self.writer.readers_gone().await;
            // Readers join under this lock, so none can join between the check and the close.
            let _live = self.feeds.live();
            if !self.writer.has_readers() {
                return self.writer.close();
            }
        }
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        let mut live = self.feeds.live();
        self.writer.close();
        if live.get(&self.chat).is_some_and(|writer| writer.is_same(&self.writer)) {
            live.remove(&self.chat);
        }
    }
}
