use std::any::Any;
use std::sync::Arc;

use lariat_provider_core::Values;

/// The run that a call or an event belongs to. Cheap to clone.
#[derive(Clone, Debug)]
pub struct RunInfo(Arc<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    id: String,
    conversation_key: Option<String>,
    values: Values,
    path: Vec<String>,
    /// The run's id, and the id of each call that leads to the sub-agent.
    key_prefix: String,
}

impl RunInfo {
    #[doc(hidden)]
    pub fn new(id: String, conversation_key: Option<String>, values: Values) -> Self {
        let key_prefix = id.clone();
        Self(Arc::new(Inner { id, conversation_key, values, path: Vec::new(), key_prefix }))
    }

    /// The same run, inside the sub-agent that the call `call_id` to `tool_name` started.
    #[doc(hidden)]
    #[must_use]
    pub fn inside(&self, tool_name: &str, call_id: &str) -> Self {
        let mut inner = Inner::clone(&self.0);
        inner.path.push(tool_name.to_owned());
        inner.key_prefix = self.key_of(call_id);
        Self(Arc::new(inner))
    }

    /// The run's id, which sub-agents share. Calls that a scheduler runs by itself get a new one.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The key of the conversation, if it is kept in a store.
    pub fn conversation_key(&self) -> Option<&str> {
        self.0.conversation_key.as_deref()
    }

    /// The tool names of the sub-agents that lead here, outermost first. It is empty outside them.
    pub fn path(&self) -> &[String] {
        &self.0.path
    }

    /// The caller's value of this type, if it gave one for this run.
    pub fn value<T: Any + Send + Sync>(&self) -> Option<&T> {
        self.0.values.get()
    }

    #[doc(hidden)]
    pub fn values(&self) -> &Values {
        &self.0.values
    }

    pub(crate) fn key_of(&self, call_id: &str) -> String {
        format!("{}:{call_id}", self.0.key_prefix)
    }
}
