//! The five tools: what they take and what they answer.

use std::time::Duration;

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::game::{Offer, Phase};
use crate::one_line;

/// This is shorter than the 60 seconds after which the official MCP clients give up on a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const MAX_WAIT: Duration = Duration::from_secs(120);

pub(super) const INSTRUCTIONS: &str = "Call join, then act whenever the status is your_turn and wait whenever it is waiting, until it is over.";

pub(super) fn list(link_help: &str) -> Vec<Tool> {
    let timeout = json!({
        "type": "number", "minimum": 0, "maximum": MAX_WAIT.as_secs(),
        "description": format!("How long to wait; {} by default", DEFAULT_WAIT.as_secs()),
    });
    let link = json!({ "link": { "type": "string", "description": link_help } });
    let act = json!({
        "choice": { "type": "integer", "minimum": 0, "description": "The number of a legal action" },
        "turn": { "type": "integer", "description": "The turn that you are answering; guards against a repeated call" },
        "timeout_seconds": timeout,
    });
    let wait = json!({ "timeout_seconds": timeout });
    let read_only = || ToolAnnotations::new().read_only(true);
    vec![
        tool("join", "Join a game and read its rules. One game at a time.", link, &["link"]),
        tool("view", "See how the game stands, at once.", json!({}), &[]).annotate(read_only()),
        tool("wait", "Wait for your turn or the end of the game.", wait, &[]).annotate(read_only()),
        tool("act", "Play a legal action, then wait as `wait` does.", act, &["choice"]),
        tool("leave", "Leave the game. This gives up a game that is not over.", json!({}), &[]),
    ]
}

fn tool(name: &'static str, about: &'static str, properties: Value, required: &[&str]) -> Tool {
    let schema =
        [("type", json!("object")), ("properties", properties), ("required", json!(required))];
    Tool::new(
        name,
        about,
        JsonObject::from_iter(schema.map(|(key, value)| (key.to_owned(), value))),
    )
}

pub(super) struct Arguments(pub(super) JsonObject);

impl Arguments {
    fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    pub(super) fn link(&self) -> Result<&str, &'static str> {
        self.get("link").and_then(Value::as_str).ok_or("give `link`, a string")
    }

    pub(super) fn choice(&self) -> Result<&Value, &'static str> {
        self.get("choice").ok_or("give `choice`, the number of a legal action")
    }

    pub(super) fn turn(&self) -> Result<Option<u64>, &'static str> {
        self.get("turn")
            .map(|turn| turn.as_u64().ok_or("`turn` must be a whole number"))
            .transpose()
    }

    pub(super) fn timeout(&self) -> Result<Duration, &'static str> {
        let Some(seconds) = self.get("timeout_seconds") else { return Ok(DEFAULT_WAIT) };
        let seconds = seconds.as_f64().map(|seconds| seconds.min(MAX_WAIT.as_secs_f64()));
        seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .ok_or("`timeout_seconds` must be a number, 0 or more")
    }
}

/// The same answer as text, for a model, and as data, for a program.
pub(super) fn answer(text: String, data: Value) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(data);
    result
}

pub(super) fn describe(phase: Phase) -> Result<CallToolResult, String> {
    Ok(match phase {
        Phase::Waiting | Phase::Chosen(_) => {
            answer("It is not your turn yet. Call wait.".to_owned(), json!({ "status": "waiting" }))
        }
        Phase::Offered(offer) => describe_offer(&offer),
        Phase::Over(outcome) => answer(
            format!("The game is over: {outcome}"),
            json!({ "status": "over", "outcome": outcome.ending.as_str(), "note": outcome.note }),
        ),
        Phase::Failed(error) => return Err(error.to_string()),
    })
}

fn describe_offer(Offer { turn, menu, refusal, deadline, .. }: &Offer) -> CallToolResult {
    let seconds_left = deadline.map(|end| end.saturating_duration_since(Instant::now()).as_secs());
    let refused =
        refusal.as_ref().map_or(String::new(), |reason| format!("Choose again: {reason}\n"));
    let time_limit =
        seconds_left.map_or(String::new(), |seconds| format!(" within {seconds} seconds"));
    let actions: Vec<_> = menu
        .legal_choices()
        .map(|choice| json!({ "choice": choice, "label": one_line(menu.label(choice)) }))
        .collect();
    answer(
        format!("{refused}{menu}\nCall act{time_limit}, with a choice and turn {turn}."),
        json!({
            "status": "your_turn", "turn": turn, "view": menu.to_string(), "actions": actions,
            "refused": refusal, "seconds_left": seconds_left,
        }),
    )
}
