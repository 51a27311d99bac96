//! The embedded model through its public API, on tiny models made here.
#![cfg(test)]

mod answers;
mod download;
mod embedding;
mod live;
mod loading;
mod prompts;
mod running;
mod tiny;

use lariat_embedded::provider_core::ToolSpec;
use lariat_embedded::{CallOptions, Message};
use serde_json::json;

/// A tool with one required string.
fn tool(name: &str, description: &str, field: &str, meaning: &str) -> ToolSpec {
    let properties = json!({ field: { "type": "string", "description": meaning } });
    let schema = json!({ "type": "object", "properties": properties, "required": [field] });
    ToolSpec::new(name, description, schema)
}

fn with_weather(prompt: &str) -> CallOptions {
    let mut call = CallOptions::from_messages([Message::user(prompt)]);
    call.tools = vec![tool("weather", "Current weather in a city", "city", "The city's name")];
    call
}
