//! Follows a run for one connection, from one driver to the next if need be.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use serde_json::json;

use super::conversation::{Conversation, Extent, Status};
use super::{Chat, Feed, POLL, Runs};
use crate::Error;
use crate::ui::item;
use crate::ui::view::View;

const KEEP_ALIVE: Duration = Duration::from_secs(15);

impl Runs {
    /// The feed of the run `run_id` or, with none named, of the run under way.
    pub(crate) async fn feed(
        self: &Arc<Self>,
        chat: &Chat,
        run_id: Option<&str>,
    ) -> Result<Option<Arc<Feed>>, Error> {
        let slot = self.slot(chat).await;
        let shared = slot.upgrade().filter(|feed| !feed.is_closed());
        if let Some(feed) = shared.filter(|feed| run_id.is_none_or(|id| id == feed.run_id)) {
            return Ok(Some(feed));
        }
        let mut journal = self.journal(chat, Extent::Recent).await?;
        // A slow reader's run may have been compacted away by now.
        let is_unread = |id| journal.runs().iter().all(|run| run.id() != id);
        if !journal.is_whole() && run_id.is_some_and(is_unread) {
            journal = self.journal(chat, Extent::Whole).await?;
        }
        let conversation = Conversation { chat: chat.clone(), journal, slot };
        let is_running = matches!(conversation.status(), Status::Running(_));
        let running = conversation.last_run().filter(|_| is_running).map(|run| run.id());
        let run_id = run_id.or(running).map(str::to_owned);
        Ok(run_id.and_then(|id| self.feed_of(conversation, &id)))
    }

    pub(super) fn feed_of(
        self: &Arc<Self>,
        mut conversation: Conversation,
        run_id: &str,
    ) -> Option<Arc<Feed>> {
        let run = conversation.journal.runs().iter().rfind(|run| run.id() == run_id)?;
        let feed = Arc::new(Feed::new(run_id));
        match conversation.status() {
            Status::Running(ticket) if run.is_open() => {
                let shared = conversation.slot.upgrade();
                if let Some(feed) = shared.filter(|feed| !feed.is_closed() && feed.run_id == run_id)
                {
                    return Some(feed);
                }
                *conversation.slot = Arc::downgrade(&feed);
                tokio::spawn(self.clone().mirror(conversation.chat, ticket, Arc::downgrade(&feed)));
            }
            _ => {
                let mut translator = self.settings.presenter.translator(run, run.steps().len());
                let pending =
                    if run.is_open() { conversation.journal.pending() } else { Vec::new() };
                translator.end(run, &pending);
                feed.extend(translator.take());
            }
        }
        Some(feed)
    }
}

pub(crate) struct Reader {
    runs: Arc<Runs>,
    chat: Chat,
    feed: Arc<Feed>,
    position: usize,
    view: View,
}

impl Reader {
    pub(crate) fn body(runs: Arc<Runs>, chat: Chat, feed: Arc<Feed>, view: View) -> Body {
        let reader = Self { runs, chat, feed, position: 0, view };
        Body::from_stream(futures::stream::try_unfold(reader, |mut reader| async move {
            reader.next().await.map(|frame| Some((frame?, reader)))
        }))
    }

    async fn next(&mut self) -> io::Result<Option<Bytes>> {
        loop {
            if let Some(frame) = self.view.next_frame() {
                return Ok(Some(frame));
            }
            if self.view.has_ended() {
                return Ok(None);
            }
            match tokio::time::timeout(KEEP_ALIVE, self.feed.read(&mut self.position)).await {
                Ok(Some(items)) => items.into_iter().for_each(|item| self.view.take_in(item)),
                Ok(None) => self.find_run().await?,
                Err(_) => return Ok(Some(": keep-alive\n\n".into())),
            }
        }
    }

    /// The feed closed before the run's ending.
    async fn find_run(&mut self) -> io::Result<()> {
        // A body that just ends counts as success. A broken one makes the client reconnect.
        let pause = self.runs.halted.until_cancelled(tokio::time::sleep(POLL / 4));
        pause.await.ok_or(io::ErrorKind::ConnectionAborted)?;
        match self.runs.feed(&self.chat, Some(&self.feed.run_id)).await {
            Ok(Some(feed)) => {
                (self.feed, self.position) = (feed, 0);
                self.view.start_over();
            }
            // It was regenerated, or deleted.
            Ok(None) => self.view.end_with(&json!({"type": "abort"})),
            Err(error) => {
                self.view.end_with(&item::error(self.runs.settings.presenter.error(&error)))
            }
        }
        Ok(())
    }
}
