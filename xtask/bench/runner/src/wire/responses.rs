//! OpenAI's Responses API. It repeats a message's whole text in four events after the deltas, and
//! the request's tools in the three events that hold the response object.

use bench_job::{Protocol, tool};
use serde_json::{Value, json};

use super::{CREATED, Call, INPUT_TOKENS, Writer, named_event, obfuscation};

#[derive(Default)]
pub(super) struct Responses {
    number: usize,
    tools: usize,
    /// Written and not yet returned.
    events: Vec<String>,
    sequence_number: usize,
    /// The items that are done.
    output: Vec<Value>,
    /// The text so far of the open message.
    text: Option<String>,
    tokens: usize,
}

impl Responses {
    pub(super) fn new(number: usize, tools: usize) -> Self {
        let mut writer = Self { number, tools, ..Self::default() };
        for kind in ["created", "in_progress"] {
            writer.emit(kind, json!({ "response": writer.response("in_progress", Value::Null) }));
        }
        writer
    }

    fn response(&self, status: &str, usage: Value) -> Value {
        let declare = |index| {
            json!({
                "type": "function",
                "description": tool::DESCRIPTION,
                "name": tool::name(index),
                "parameters": tool::schema(),
                "strict": false,
            })
        };
        json!({
            "id": format!("resp_{:050}", self.number),
            "object": "response",
            "created_at": CREATED,
            "status": status,
            "background": false,
            "error": null,
            "incomplete_details": null,
            "instructions": null,
            "max_output_tokens": null,
            "max_tool_calls": null,
            "model": Protocol::Responses.model(),
            "output": self.output,
            "parallel_tool_calls": true,
            "previous_response_id": null,
            "prompt_cache_key": null,
            "reasoning": { "effort": null, "summary": null },
            "safety_identifier": null,
            "service_tier": "default",
            "store": false,
            "temperature": 1.0,
            "text": { "format": { "type": "text" }, "verbosity": "medium" },
            "tool_choice": "auto",
            "tools": Vec::from_iter((0..self.tools).map(declare)),
            "top_logprobs": 0,
            "top_p": 1.0,
            "truncation": "disabled",
            "usage": usage,
            "user": null,
            "metadata": {},
        })
    }

    fn emit(&mut self, kind: &str, fields: Value) {
        let kind = format!("response.{kind}");
        let head = json!({ "type": kind, "sequence_number": self.sequence_number });
        self.events.push(named_event(&merge(head, fields)));
        self.sequence_number += 1;
    }

    /// An event about the open item, whose id starts with `prefix`.
    fn emit_in_item(&mut self, kind: &str, prefix: &str, fields: Value) {
        let place = json!({ "item_id": self.item_id(prefix), "output_index": self.output.len() });
        self.emit(kind, merge(place, fields));
    }

    fn emit_in_text(&mut self, kind: &str, fields: Value) {
        self.emit_in_item(kind, "msg", merge(json!({ "content_index": 0 }), fields));
    }

    fn item_id(&self, prefix: &str) -> String {
        format!("{prefix}_{:040}{:010}", self.number, self.output.len())
    }

    fn add_item(&mut self, item: Value) {
        self.emit("output_item.added", json!({ "output_index": self.output.len(), "item": item }));
    }

    fn end_item(&mut self, item: Value) {
        self.emit("output_item.done", json!({ "output_index": self.output.len(), "item": item }));
        self.output.push(item);
    }

    fn message(&self, status: &str, content: Value) -> Value {
        let id = self.item_id("msg");
        json!({ "id": id, "type": "message", "status": status, "content": content, "role": "assistant" })
    }

    fn function_call(&self, status: &str, call: &Call, arguments: &str) -> Value {
        json!({
            "id": self.item_id("fc"),
            "type": "function_call",
            "status": status,
            "arguments": arguments,
            "call_id": format!("call_{:024}", call.number),
            "name": call.name,
        })
    }

    fn end_text(&mut self) {
        if let Some(text) = self.text.take() {
            self.emit_in_text("output_text.done", json!({ "text": text, "logprobs": [] }));
            self.emit_in_text("content_part.done", json!({ "part": text_part(&text) }));
            self.end_item(self.message("completed", json!([text_part(&text)])));
        }
    }
}

impl Writer for Responses {
    fn text(&mut self, text: &str) -> Vec<String> {
        if self.text.is_none() {
            self.add_item(self.message("in_progress", json!([])));
            self.emit_in_text("content_part.added", json!({ "part": text_part("") }));
        }
        self.text.get_or_insert_default().push_str(text);
        self.tokens += 1;
        let fields = json!({ "delta": text, "logprobs": [], "obfuscation": obfuscation(text) });
        self.emit_in_text("output_text.delta", fields);
        std::mem::take(&mut self.events)
    }

    fn call(&mut self, call: &Call) -> Vec<String> {
        self.end_text();
        self.add_item(self.function_call("in_progress", call, ""));
        for delta in call.argument_deltas() {
            self.tokens += 1;
            let fields = json!({ "delta": delta, "obfuscation": obfuscation(&delta) });
            self.emit_in_item("function_call_arguments.delta", "fc", fields);
        }
        let arguments = call.arguments.to_string();
        self.emit_in_item("function_call_arguments.done", "fc", json!({ "arguments": arguments }));
        self.end_item(self.function_call("completed", call, &arguments));
        std::mem::take(&mut self.events)
    }

    fn finish(&mut self) -> Vec<String> {
        self.end_text();
        let usage = json!({
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": { "cached_tokens": 0 },
            "output_tokens": self.tokens,
            "output_tokens_details": { "reasoning_tokens": 0 },
            "total_tokens": INPUT_TOKENS + self.tokens,
        });
        self.emit("completed", json!({ "response": self.response("completed", usage) }));
        std::mem::take(&mut self.events)
    }
}

fn text_part(text: &str) -> Value {
    json!({ "type": "output_text", "annotations": [], "logprobs": [], "text": text })
}

/// The fields of the object `first`, followed by those of `second`.
fn merge(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
