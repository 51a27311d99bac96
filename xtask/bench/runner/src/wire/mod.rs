//! Events as each service writes them, with its keys in its order.

mod anthropic;
mod gemini;
mod ollama;
mod openai;
mod responses;

use bench_job::Protocol;
use serde_json::Value;

const INPUT_TOKENS: usize = 12;
/// When a reply was made, in seconds since 1970.
const CREATED: u64 = 1_767_608_130;

/// Writes one reply. Each method returns the events that the service sends for that much of it.
pub(crate) trait Writer: Send + Sync {
    fn text(&mut self, text: &str) -> Vec<String>;
    fn call(&mut self, call: &Call) -> Vec<String>;
    fn finish(&mut self) -> Vec<String>;
}

pub(crate) struct Call {
    /// Unique in the run. The call's id is made from it.
    pub(crate) number: usize,
    pub(crate) name: String,
    pub(crate) arguments: Value,
}

impl Call {
    /// The arguments as JSON text, in pieces the size of a token.
    fn argument_deltas(&self) -> Vec<String> {
        let characters: Vec<_> = self.arguments.to_string().chars().collect();
        characters.chunks(4).map(String::from_iter).collect()
    }
}

/// A writer for the run's reply with this `number`, whose request offered `tools` tools.
pub(crate) fn writer(protocol: Protocol, number: usize, tools: usize) -> Box<dyn Writer> {
    match protocol {
        Protocol::Gemini => Box::new(gemini::Gemini::default()),
        Protocol::Ollama => Box::new(ollama::Ollama::default()),
        Protocol::OpenAi => Box::new(openai::ChatCompletions::new(number)),
        Protocol::Responses => Box::new(responses::Responses::new(number, tools)),
        Protocol::Anthropic => Box::new(anthropic::Anthropic::new(number)),
    }
}

pub(crate) fn content_type(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Ollama => "application/x-ndjson",
        _ => "text/event-stream",
    }
}

/// A server-sent event that is named after the `type` of its data.
fn named_event(data: &Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default())
}

/// The padding that OpenAI adds to a delta, so that an event's size does not give away its text.
fn obfuscation(delta: &str) -> &'static str {
    &"q7ZkP2mXw9RbT4nc"[delta.len() % 16..]
}
