//! Follows a run for one connection, from one driver to the next if need be.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use serde_json::json;

use super::{Feed, Feeds};
use crate::conversation::Chat;
use crate::ui::item;
use crate::ui::view::View;

const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// Keeps a reader from spinning while every feed that it finds closes at once.
const REOPEN_PAUSE: Duration = Duration::from_millis(25);

pub(crate) struct Reader {
    feeds: Arc<Feeds>,
    chat: Chat,
    feed: Feed,
    view: View,
}

impl Reader {
    pub(crate) fn body(feeds: Arc<Feeds>, chat: Chat, feed: Feed, view: View) -> Body {
        let reader = Self { feeds, chat, feed, view };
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
            match tokio::time::timeout(KEEP_ALIVE, self.feed.read()).await {
                Ok(Some(items)) => items.into_iter().for_each(|item| self.view.push_item(item)),
                Ok(None) => self.reopen().await?,
                Err(_) => return Ok(Some(": keep-alive\n\n".into())),
            }
        }
    }

    /// Looks for the run again, because its feed closed before its ending.
    async fn reopen(&mut self) -> io::Result<()> {
        let finding = async {
            tokio::time::sleep(REOPEN_PAUSE).await;
            self.feeds.find(&self.chat, Some(&self.feed.run_id)).await
        };
        // On shutdown, end the body with an error so that the client reconnects. It would take a
        // clean end for success.
        let found = self.feeds.halted.until_cancelled(finding).await;
        match found.ok_or(io::ErrorKind::ConnectionAborted)? {
            Ok(Some(feed)) => {
                self.feed = feed;
                self.view.start_over();
            }
            // The run was regenerated, or its conversation deleted.
            Ok(None) => self.view.end_with(&json!({"type": "abort"})),
            Err(error) => self.view.end_with(&item::error(self.feeds.presenter.error(&error))),
        }
        Ok(())
    }
}
