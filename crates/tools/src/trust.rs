use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::sync::lock;
use crate::{Answer, Pending, Tool};

/// What may run without asking.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Trusted {
    /// The tool of this full name.
    Tool(String),
    /// Every tool of this namespace.
    Namespace(String),
}

/// The answers of "always" so far. Clones share them.
///
/// To save it, serialise [`list`](Self::list); to load it, collect that list.
#[derive(Clone, Debug, Default)]
pub struct Trust(Arc<Mutex<BTreeSet<Trusted>>>);

impl Trust {
    /// Lets something run without asking.
    pub fn grant(&self, what: Trusted) {
        lock(&self.0).insert(what);
    }

    /// Makes it ask again. Returns whether it was trusted.
    pub fn revoke(&self, what: &Trusted) -> bool {
        lock(&self.0).remove(what)
    }

    /// All that is trusted.
    pub fn list(&self) -> Vec<Trusted> {
        lock(&self.0).iter().cloned().collect()
    }

    pub(crate) fn remember(&self, request: &Pending, answer: &Answer) {
        match (answer, &request.namespace) {
            (Answer::AlwaysNamespace, Some(namespace)) => {
                self.grant(Trusted::Namespace(namespace.clone()))
            }
            (Answer::AlwaysNamespace | Answer::AlwaysTool, _) => {
                self.grant(Trusted::Tool(request.tool_name.clone()))
            }
            _ => {}
        }
    }

    pub(crate) fn covers(&self, tool: &Tool) -> bool {
        let trusted = lock(&self.0);
        trusted.contains(&Trusted::Tool(tool.name().to_owned()))
            || tool.namespace().is_some_and(|namespace| {
                trusted.contains(&Trusted::Namespace(namespace.to_owned()))
            })
    }
}

impl FromIterator<Trusted> for Trust {
    fn from_iter<I: IntoIterator<Item = Trusted>>(trusted: I) -> Self {
        Self(Arc::new(Mutex::new(trusted.into_iter().collect())))
    }
}
