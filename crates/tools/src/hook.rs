use serde_json::Value;

use crate::{Context, Tool, ToolError, ToolReply, async_trait};

/// Wraps every call of an agent and of its sub-agents, for guardrails and audit.
///
/// There are two methods because a call can wait for a person, and then finish in a different
/// process. Both run under the scheduler's time limit. If either panics or times out, the call ends
/// in an error and its result is withheld.
#[async_trait]
pub trait ToolHook: Send + Sync {
    /// Sees a valid call after any approval, just before it runs. An error refuses the call, and
    /// the model gets that text as the reason.
    async fn before(&self, _call: &HookedCall) -> Result<(), String> {
        Ok(())
    }

    /// Sees how a call ended, and returns what is stored, shown and sent to the model.
    ///
    /// It also sees calls to unknown tools, and invalid, denied and cancelled calls. Tell them
    /// apart by [`ToolError::code`].
    ///
    /// A client tool's result is stored as it arrived, and this method replaces it when the run
    /// resumes. If the run ends before that, the result is withheld. Calls that are closed without
    /// an agent, as by `Journal::cancel`, do not pass through hooks.
    async fn after(
        &self,
        _call: &HookedCall,
        result: Result<ToolReply, ToolError>,
    ) -> Result<ToolReply, ToolError> {
        result
    }
}

/// A call as a [`ToolHook`] sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct HookedCall {
    /// The tool's full name.
    pub tool_name: String,
    /// The tool, if it has been found.
    pub tool: Option<Tool>,
    /// The arguments, or null if they were not JSON.
    pub input: Value,
    /// The call's id, and its run.
    pub context: Context,
}
