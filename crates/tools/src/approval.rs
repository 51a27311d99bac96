use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ToolOutput, async_trait};

/// What a call would do, for whoever is asked to approve it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ApprovalDetails {
    /// It would change a file.
    #[non_exhaustive]
    Edit {
        /// The file.
        path: String,
        /// The change, as a unified diff.
        diff: String,
    },
    /// It would run a command.
    #[non_exhaustive]
    Exec {
        /// The command.
        command: String,
    },
    /// Anything else.
    #[non_exhaustive]
    Info {
        /// What it would do.
        text: String,
    },
}

impl ApprovalDetails {
    /// It would change `path` by the unified `diff`.
    pub fn edit(path: impl Into<String>, diff: impl Into<String>) -> Self {
        Self::Edit { path: path.into(), diff: diff.into() }
    }

    /// It would run `command`.
    pub fn exec(command: impl Into<String>) -> Self {
        Self::Exec { command: command.into() }
    }

    /// It would do what `text` says.
    pub fn info(text: impl Into<String>) -> Self {
        Self::Info { text: text.into() }
    }
}

/// A call that waits for an [`Answer`]: an approval, or the result of a client tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Pending {
    /// The id to answer with. For a client tool it is the call's id. Each approval has its own,
    /// so an answer never applies to arguments that it did not see.
    pub id: String,
    /// The call's id.
    pub tool_call_id: String,
    /// The tool's full name.
    pub tool_name: String,
    /// The tool's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The arguments that it would run with.
    pub input: Value,
    /// What there is to approve. `None` when a client tool waits for its result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalDetails>,
    /// Why the approval is requested again, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The tool names of the sub-agents that lead to the call, outermost first. Inside a
    /// sub-agent, both ids start with the ids of those calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
    /// How many approvals this call has asked for.
    #[serde(default)]
    pub(crate) round: u32,
}

impl Pending {
    /// Whether `answer` is of the kind that this waits for.
    pub fn accepts(&self, answer: &Answer) -> bool {
        self.approval.is_none() == matches!(answer, Answer::Result(_))
    }
}

/// The answer to a [`Pending`] call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Answer {
    /// Run it, this once.
    Once,
    /// Run it, and trust this tool from now on.
    AlwaysTool,
    /// Run it, and trust its namespace from now on; in the default namespace, only this tool.
    AlwaysNamespace,
    /// Check these arguments and ask again.
    Modify(Value),
    /// Do not run it. The model gets the reason.
    Deny(Option<String>),
    /// The result of a client tool.
    Result(ToolOutput),
}

impl Answer {
    /// A denial, with the reason that the model gets.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(Some(reason.into()))
    }
}

/// Answers approval requests while the run waits. It is implemented for async closures that take a
/// [`Pending`].
#[async_trait]
pub trait Approver: Send + Sync {
    /// Answers one request. The requests of a step come one at a time. Returning `None` leaves the
    /// request pending, which suspends the run.
    async fn approve(&self, request: Pending) -> Option<Answer>;
}

#[async_trait]
impl<F, Fut> Approver for F
where
    F: Fn(Pending) -> Fut + Send + Sync,
    Fut: Future<Output = Option<Answer>> + Send,
{
    async fn approve(&self, request: Pending) -> Option<Answer> {
        self(request).await
    }
}

/// A policy's decision about a call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ruling {
    /// Ask if the tool itself asks and is not trusted.
    #[default]
    Defer,
    /// Run it without asking.
    Allow,
    /// Ask, unless the tool is trusted.
    Ask,
    /// Refuse it, whatever is trusted or answered. The model gets this reason.
    Deny(String),
}
