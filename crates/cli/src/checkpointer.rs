//! This folder's checkpoints, and their expiry.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lariat_agent_loop::tools::Checkpointer;
use lariat_agent_loop::{Tool, ToolError, async_trait};
use lariat_project_tools::Checkpoints;
use serde_json::Value;
use tokio::sync::Notify;

use crate::exit::Result;
use crate::{folders, terminal};

const KEEP: usize = 200;
const MAX_AGE: Duration = Duration::from_hours(30 * 24);
/// Expiry repacks the store, which is slow, so a long-running process does it only this often.
const EXPIRY_PERIOD: Duration = Duration::from_hours(1);
const CHECKPOINTS_PER_EXPIRY: usize = 50;

pub(crate) fn open() -> Result<Checkpoints> {
    Ok(Checkpoints::new(folders::current()?, folders::data()?)?)
}

/// Takes checkpoints, and removes old ones for as long as the process runs.
#[derive(Clone)]
pub(crate) struct ExpiringCheckpoints {
    pub(crate) store: Checkpoints,
    taken: Arc<AtomicUsize>,
    expiry_due: Arc<Notify>,
}

impl ExpiringCheckpoints {
    pub(crate) fn open() -> Result<Self> {
        let this = Self { store: open()?, taken: Arc::default(), expiry_due: Arc::default() };
        let background = this.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::timeout(EXPIRY_PERIOD, background.expiry_due.notified()).await.ok();
                background.expire().await;
            }
        });
        Ok(this)
    }

    /// How many checkpoints this process has taken.
    pub(crate) fn taken(&self) -> usize {
        self.taken.load(Ordering::Relaxed)
    }

    pub(crate) async fn expire(&self) {
        if let Err(cause) = self.store.expire(KEEP, MAX_AGE).await {
            terminal::warn(format!("old checkpoints were not removed: {cause}"));
        }
    }
}

#[async_trait]
impl Checkpointer for ExpiringCheckpoints {
    async fn checkpoint(&self, tool: &Tool, input: &Value) -> std::result::Result<(), ToolError> {
        self.store.checkpoint(tool, input).await?;
        if self.taken.fetch_add(1, Ordering::Relaxed).is_multiple_of(CHECKPOINTS_PER_EXPIRY) {
            self.expiry_due.notify_one();
        }
        Ok(())
    }
}
