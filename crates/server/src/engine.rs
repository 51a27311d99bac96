//! Lets an outside engine, such as Temporal, drive runs instead of this process.

use std::fmt;
use std::sync::Arc;

use lariat_agent_loop::{Agent, Journal, async_trait};

use crate::Error;

/// Drives runs in other processes, as `lariat-temporal` does. This is not a stable API.
///
/// The server stores every change itself. It reads a run's events, and stops the run, through
/// `lariat-cluster`, so the engine's workers must hold a turn there while they drive.
#[async_trait]
pub trait Engine: fmt::Debug + Send + Sync {
    /// Called before the server stores a run that needs a driver. Notes that it adds to the
    /// journal are stored in the same append.
    async fn prepare(&self, key: &str, journal: &mut Journal) -> Result<(), Error>;

    /// Says that the journal has changed or was deleted. It must be safe to repeat.
    async fn wake(&self, key: &str) -> Result<(), Error>;
}

/// Who is to drive a run.
pub(crate) enum Runner {
    Local(Agent),
    Engine(Arc<dyn Engine>),
}
