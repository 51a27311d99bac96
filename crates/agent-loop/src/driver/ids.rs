//! Keeps call ids unique across a conversation: many backends start again at `call_1`.

use std::collections::{HashMap, HashSet};

use crate::StreamPart;
use crate::journal::state::State;

#[derive(Default)]
pub(super) struct CallIds {
    /// Maps each id that the provider sent in this step to the unique id that replaces it.
    renamed: HashMap<String, String>,
    /// Wire ids whose input has started and whose call is still to come.
    announced: HashSet<String>,
    taken: HashSet<String>,
    /// A suffix for every id, made from the run's id. It is empty unless earlier runs were not
    /// loaded, in which case their ids cannot be checked for clashes.
    run_mark: String,
}

impl CallIds {
    pub(super) fn new(state: &State) -> Self {
        let run = state.runs.last().filter(|_| state.unread > 0);
        let run_mark = run.map(|run| "_".chars().chain(run.id().chars().take(8)).collect());
        Self { run_mark: run_mark.unwrap_or_default(), ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.taken.len()
    }

    /// Rewrites the call id in `part` if it repeats one of `earlier` or of this step.
    pub(super) fn make_unique(&mut self, part: &mut StreamPart, earlier: &HashSet<String>) {
        match part {
            StreamPart::ToolInputStart { id, provider_executed, .. } => {
                self.announced.insert(id.to_string());
                self.claim(id, *provider_executed, earlier);
                *id = self.current(id).into();
            }
            StreamPart::ToolInputDelta { id, .. } | StreamPart::ToolInputEnd { id, .. } => {
                *id = self.current(id).into()
            }
            StreamPart::ToolCall(call) => {
                if !self.announced.remove(&call.tool_call_id) {
                    self.claim(&call.tool_call_id, call.provider_executed, earlier);
                }
                let id = self.current(&call.tool_call_id);
                if id != call.tool_call_id {
                    call.rename(id);
                }
            }
            StreamPart::ToolResult(result) => {
                result.tool_call_id = self.current(&result.tool_call_id)
            }
            StreamPart::ToolApprovalRequest { tool_call_id, .. } => {
                *tool_call_id = self.current(tool_call_id)
            }
            _ => {}
        }
    }

    fn claim(&mut self, wire_id: &str, is_providers: bool, earlier: &HashSet<String>) {
        // A provider-executed call gets no run suffix, because its result can arrive in a later
        // step under the original id.
        let marked = format!("{wire_id}{}", if is_providers { "" } else { &self.run_mark });
        let (mut id, mut suffix) = (marked.clone(), earlier.len() + self.taken.len());
        while id.is_empty() || earlier.contains(&id) || self.taken.contains(&id) {
            suffix += 1;
            id = format!("{marked}_{suffix}");
        }
        self.taken.insert(id.clone());
        self.renamed.insert(wire_id.to_owned(), id);
    }

    fn current(&self, wire_id: &str) -> String {
        self.renamed.get(wire_id).map_or(wire_id, String::as_str).to_owned()
    }
}
