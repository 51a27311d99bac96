//! Lets a `lariat-server` hand its runs to workers.

use lariat_agent_loop::provider_core::Values;
use lariat_agent_loop::{Error, Journal, async_trait};
use lariat_server::{Agents, Caller, Engine};

use crate::RemoteAgent;
use crate::assignment::Assignment;

/// A server that is built from a remote agent stores messages and relays events, but runs no agent
/// itself. It must have the same store as the workers.
impl From<RemoteAgent> for Agents {
    fn from(agent: RemoteAgent) -> Self {
        Self::from_engine(agent.name.clone(), Handover(agent))
    }
}

#[derive(Debug)]
struct Handover(RemoteAgent);

#[async_trait]
impl Engine for Handover {
    async fn prepare(&self, _key: &str, journal: &mut Journal) -> Result<(), Error> {
        // A run that was answered keeps its deadline. One that is retried has no outcome, like a
        // new one, and gets the whole time again.
        let was_suspended = journal.runs().last().is_some_and(|run| run.outcome().is_some());
        match Assignment::of(journal) {
            Some(_) if was_suspended => Ok(()),
            _ => self.0.assign(journal),
        }
    }

    async fn wake(&self, key: &str) -> Result<(), Error> {
        let RemoteAgent { client, name, .. } = &self.0;
        client.temporal().wake(key, name, client.task_queue()).await
    }
}

/// The values that a server would give the run itself.
pub(crate) fn values_of(key: &str) -> Values {
    let mut values = Values::default();
    if let Some(caller) = Caller::of_key(key) {
        values.insert(caller);
    }
    values
}
