use serde_json::Value;

use crate::{Context, Tool, ToolError, ToolReply, async_trait};

/// Wraps every call of an agent and of its sub-agents, for guardrails and audit.
///
/// It has two halves because a call can wait for a person, and end in another process than the
/// one that began it. Both are under the scheduler's time limit. If either panics or runs out of
/// time, the call ends in an error and its result is withheld.
#[async_trait]
pub trait ToolHook: Send + Sync {
    /// Sees a valid call after any approval, just before it runs. An error refuses the call, and
    /// the model gets that text as the reason.
    async fn before(&self, _call: &HookedCall) -> Result<(), String> {
        Ok(())
    }

    /// Sees how a call ended, and returns what is stored, shown and sent to the model.
    ///
    /// That includes calls to unknown tools, invalid, denied and cancelled calls, and the results
    /// of client tools. Tell them apart by [`ToolError::code`]. A client's result is stored as it
    /// came, and this replaces it when the run goes on; if the run ends first, it is withheld. Calls that are closed with no agent
    /// present, as by `Journal::cancel`, pass no hook.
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
