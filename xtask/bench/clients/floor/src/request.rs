//! The JSON of a request in each protocol, in parts that are each encoded once.

use bench_job::{PROMPT, Protocol, tool};
use serde_json::{Value, json};

/// What every request of a run ends with. It closes the list of messages and the body.
pub(crate) const CLOSING: &str = "]}";

/// A first request without its [`CLOSING`], so that messages can be appended to it.
pub(crate) fn opening(protocol: Protocol, tools: usize) -> String {
    let model = protocol.model();
    let mut settings = match protocol {
        Protocol::Gemini => json!({ "generationConfig": {} }),
        Protocol::Ollama | Protocol::OpenAi => json!({ "model": model, "stream": true }),
        Protocol::Responses => json!({ "model": model, "stream": true, "store": false }),
        Protocol::Anthropic => json!({ "model": model, "stream": true, "max_tokens": 4096 }),
    };
    if tools > 0 {
        let tools: Value = (0..tools).map(|index| declaration(protocol, index)).collect();
        settings["tools"] = match protocol {
            Protocol::Gemini => json!([{ "functionDeclarations": tools }]),
            _ => tools,
        };
    }
    let (key, prompt) = match protocol {
        Protocol::Gemini => ("contents", json!({ "role": "user", "parts": [{ "text": PROMPT }] })),
        Protocol::Responses => ("input", json!({ "role": "user", "content": PROMPT })),
        _ => ("messages", json!({ "role": "user", "content": PROMPT })),
    };
    let mut opening = settings.to_string();
    opening.pop();
    format!("{opening},\"{key}\":[{prompt}")
}

fn declaration(protocol: Protocol, index: usize) -> Value {
    let schema_key = match protocol {
        Protocol::Gemini => "parametersJsonSchema",
        Protocol::Anthropic => "input_schema",
        _ => "parameters",
    };
    let mut function = json!({ "name": tool::name(index), "description": tool::DESCRIPTION });
    function[schema_key] = tool::schema();
    match protocol {
        Protocol::Gemini | Protocol::Anthropic => function,
        Protocol::Ollama | Protocol::OpenAi => json!({ "type": "function", "function": function }),
        Protocol::Responses => {
            function["type"] = json!("function");
            function
        }
    }
}

/// The messages that a step adds: the model's word and call with this `number`, and the result.
pub(crate) fn step(protocol: Protocol, number: usize, name: &str, result: &str) -> Vec<Value> {
    // The floor does not read the reply, so a word of the usual length takes the place of its text.
    let text = " left";
    let (id, arguments) = (format!("call_{number:024}"), tool::arguments(number));
    match protocol {
        Protocol::Gemini => {
            let call = json!({ "functionCall": { "name": name, "args": arguments } });
            let response = json!({ "name": name, "response": { "output": result } });
            vec![
                json!({ "role": "model", "parts": [{ "text": text }, call] }),
                json!({ "role": "user", "parts": [{ "functionResponse": response }] }),
            ]
        }
        Protocol::Ollama => {
            let call = json!({ "function": { "name": name, "arguments": arguments } });
            vec![
                json!({ "role": "assistant", "content": text, "tool_calls": [call] }),
                json!({ "role": "tool", "tool_name": name, "content": result }),
            ]
        }
        Protocol::OpenAi => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let call = json!({ "id": id, "type": "function", "function": function });
            vec![
                json!({ "role": "assistant", "content": text, "tool_calls": [call] }),
                json!({ "role": "tool", "tool_call_id": id, "content": result }),
            ]
        }
        Protocol::Responses => {
            // The service wants its output items back as it sent them, ids included.
            let message = json!({
                "id": format!("msg_{number:050}"),
                "type": "message",
                "role": "assistant",
                "content": [{ "type": "output_text", "text": text, "annotations": [] }],
            });
            let call = json!({
                "id": format!("fc_{number:050}"),
                "type": "function_call",
                "call_id": id,
                "name": name,
                "arguments": arguments.to_string(),
            });
            vec![
                message,
                call,
                json!({ "type": "function_call_output", "call_id": id, "output": result }),
            ]
        }
        Protocol::Anthropic => {
            let call = json!({ "type": "tool_use", "id": id, "name": name, "input": arguments });
            let result = json!({ "type": "tool_result", "tool_use_id": id, "content": result });
            vec![
                json!({ "role": "assistant", "content": [{ "type": "text", "text": text }, call] }),
                json!({ "role": "user", "content": [result] }),
            ]
        }
    }
}
