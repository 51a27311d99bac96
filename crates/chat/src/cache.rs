//! A least-recently-used cache of built agents.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Agent, Provider};

/// What an agent was built from. A change of settings makes a new provider, and so a new key.
pub(crate) struct Key {
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) model: String,
    pub(crate) agent: String,
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.provider, &other.provider)
            && (&self.model, &self.agent) == (&other.model, &other.agent)
    }
}

/// The most recently used agents, the latest first.
pub(crate) struct Cache {
    entries: Mutex<VecDeque<(Key, Agent)>>,
    limit: usize,
}

impl Cache {
    pub(crate) fn new(limit: usize) -> Self {
        Self { entries: Mutex::default(), limit }
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Agent> {
        promote(&mut self.entries(), key)
    }

    /// Caches `agent` and returns it. If another request cached one under the same key meanwhile,
    /// this returns that one.
    pub(crate) fn insert(&self, key: Key, agent: Agent) -> Agent {
        let mut entries = self.entries();
        promote(&mut entries, &key).unwrap_or_else(|| {
            entries.push_front((key, agent.clone()));
            entries.truncate(self.limit);
            agent
        })
    }

    /// Evicts the agents of a replaced provider, so that its old API key and connections are
    /// dropped.
    pub(crate) fn forget(&self, provider: &Arc<dyn Provider>) {
        self.entries().retain(|(key, _)| !Arc::ptr_eq(&key.provider, provider));
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<(Key, Agent)>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn promote(entries: &mut VecDeque<(Key, Agent)>, key: &Key) -> Option<Agent> {
    let (key, agent) = entries.remove(entries.iter().position(|(held, _)| held == key)?)?;
    entries.push_front((key, agent.clone()));
    Some(agent)
}
