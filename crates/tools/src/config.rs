//! A scheduler's settings, and the user code that they name.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::activity::Activity;
use crate::{Approver, Registry, Ruling, Tool, ToolError, ToolReply, Trust, async_trait};

/// Saves the state of the world before a destructive call.
#[async_trait]
pub trait Checkpointer: Send + Sync {
    /// Takes a checkpoint before `tool` runs with `input`. If this fails, the tool does not run.
    /// A cancel drops the future.
    async fn checkpoint(&self, tool: &Tool, input: &Value) -> Result<(), ToolError>;
}

/// What to do about a tool's error.
#[derive(Debug)]
#[non_exhaustive]
pub enum Recovery {
    /// Run the call once more, if the tool is read-only or the error is
    /// [recoverable](ToolError::recoverable).
    Retry,
    /// Return this reply instead of the error.
    Reply(ToolReply),
    /// Keep the error.
    GiveUp,
}

type Policy = Arc<dyn Fn(&Tool, &Value) -> Ruling + Send + Sync>;
type Recover = Arc<dyn Fn(ToolError) -> BoxFuture<'static, Recovery> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) registry: Registry,
    pub(crate) concurrency: usize,
    /// Permits for the calls of all runs together.
    pub(crate) total_concurrency: Option<Arc<Semaphore>>,
    pub(crate) timeout: Duration,
    pub(crate) policy: Option<Policy>,
    pub(crate) trust: Trust,
    pub(crate) approver: Option<Arc<dyn Approver>>,
    pub(crate) checkpointer: Option<Arc<dyn Checkpointer>>,
    pub(crate) recoveries: HashMap<String, Recover>,
    pub(crate) activity: Arc<Activity>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            registry: Registry::new(),
            concurrency: 5,
            total_concurrency: None,
            timeout: Duration::from_secs(300),
            policy: None,
            trust: Trust::default(),
            approver: None,
            checkpointer: None,
            recoveries: HashMap::new(),
            activity: Arc::default(),
        }
    }
}
