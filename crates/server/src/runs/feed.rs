//! A feed holds a run's stream items from its start, once for all the readers on this replica.

use tokio::sync::watch;

use crate::ui::item::{Item, Kind};

const BATCH: usize = 256;

/// One reader's position in a run's items. A slow reader holds back nobody and queues nothing.
pub(crate) struct Feed {
    pub(crate) run_id: String,
    state: watch::Receiver<State>,
    position: usize,
}

/// The writing end of a feed.
#[derive(Clone)]
pub(super) struct FeedWriter {
    pub(super) run_id: String,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// The items of a retracted step become `None`, so that a later reader never sees them.
    items: Vec<Option<Item>>,
    step_start: usize,
    is_closed: bool,
}

impl Feed {
    /// Waits for the next items. `None` when no more will come.
    pub(super) async fn read(&mut self) -> Option<Vec<Item>> {
        let position = self.position;
        let has_news = |state: &State| state.is_closed || state.items.len() > position;
        let state = self.state.wait_for(has_news).await.ok()?;
        let batch = state.items.get(position..)?.chunks(BATCH).next()?;
        self.position += batch.len();
        Some(batch.iter().flatten().cloned().collect())
    }
}

impl FeedWriter {
    pub(super) fn new(run_id: &str) -> Self {
        Self { run_id: run_id.to_owned(), state: watch::Sender::default() }
    }

    pub(super) fn subscribe(&self) -> Feed {
        Feed { run_id: self.run_id.clone(), state: self.state.subscribe(), position: 0 }
    }

    pub(super) fn extend(&self, items: Vec<Item>) {
        if items.is_empty() {
            return;
        }
        self.state.send_modify(|state| {
            for item in items {
                match item.kind {
                    Kind::StepStart => state.step_start = state.items.len() + 1,
                    Kind::Retract => {
                        state.items.get_mut(state.step_start..).unwrap_or_default().fill(None)
                    }
                    Kind::End => state.is_closed = true,
                    _ => {}
                }
                state.items.push(Some(item));
            }
        });
    }

    /// Closes the feed. If the run has not ended, its readers then look for a new feed.
    pub(super) fn close(&self) {
        self.state.send_modify(|state| state.is_closed = true);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.borrow().is_closed
    }

    pub(super) fn has_readers(&self) -> bool {
        !self.state.is_closed()
    }

    /// Waits for a moment at which there is no reader.
    pub(super) async fn readers_gone(&self) {
        self.state.closed().await;
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.state.same_channel(&other.state)
    }
}
