//! An agent that calls one tool a set number of times. The tool keeps its own count, in a file.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lariat_agent_loop::provider_core::StreamResponse;
use lariat_agent_loop::{Agent, CallOptions, Error, LanguageModel, Message, Tool, async_trait};
use lariat_testkit::{Script, ScriptedModel};
use serde::{Deserialize, Serialize};
use temporal_trials::Result;

pub const NAME: &str = "counter";
pub const DONE: &str = "Done.";

/// What a run is to do. It is sent as the user's message.
#[derive(Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Plan {
    pub name: String,
    pub calls: usize,
    pub result_bytes: usize,
    pub model_ms: u64,
    pub tool_ms: u64,
}

impl Plan {
    pub fn message(&self) -> Message {
        Message::user(serde_json::json!(self).to_string())
    }
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Call {
    run: String,
    number: usize,
    result_bytes: usize,
    tool_ms: u64,
}

/// One line of the tool's count.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    pub run: String,
    pub number: usize,
    pub pid: u32,
}

pub fn marks(tally: &Path) -> Result<Vec<Mark>> {
    let text = std::fs::read_to_string(tally)?;
    let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    Ok(whole_lines.map(serde_json::from_str).collect::<serde_json::Result<_>>()?)
}

pub fn agent(tally: Option<PathBuf>) -> Result<Agent> {
    let count = Tool::new("count", "Counts", move |call: Call| {
        let tally = tally.clone();
        async move {
            if let Some(tally) = tally {
                let mark = Mark { run: call.run, number: call.number, pid: std::process::id() };
                let line = format!("{}\n", serde_json::json!(mark));
                std::fs::OpenOptions::new().append(true).open(tally)?.write_all(line.as_bytes())?;
            }
            if call.tool_ms > 0 {
                tokio::time::sleep(Duration::from_millis(call.tool_ms)).await;
            }
            Ok("x".repeat(call.result_bytes))
        }
    });
    Ok(Agent::builder(Counting).tool(count).max_steps(usize::MAX).build()?)
}

/// Its answer depends only on the prompt, and it never asks for a number twice. So a number that
/// is counted twice is the fault of whatever runs the agent.
struct Counting;

#[async_trait]
impl LanguageModel for Counting {
    fn provider(&self) -> &str {
        "trial"
    }

    fn model_id(&self) -> &str {
        NAME
    }

    async fn do_stream(&self, call: &CallOptions) -> std::result::Result<StreamResponse, Error> {
        let plan: Plan = serde_json::from_str(&call.prompt[0].text()).unwrap_or_default();
        let Plan { name: run, calls, result_bytes, model_ms, tool_ms } = plan;
        let mut script = Script::new();
        if model_ms > 0 {
            script = script.wait(Duration::from_millis(model_ms));
        }
        let number = call.prompt.len() / 2;
        let script = match number < calls {
            true => {
                script.call("count", serde_json::json!(Call { run, number, result_bytes, tool_ms }))
            }
            false => script.text(DONE),
        };
        // A scripted model keeps each prompt that it is given, so it is not given this one.
        ScriptedModel::new([script]).do_stream(&CallOptions::default()).await
    }
}
