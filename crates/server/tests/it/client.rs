//! Builds a message from chunks as `useChat` does, and fails on all that any version fails on.

use std::collections::HashMap;

use serde_json::{Value, json};

/// The keys that a chunk needs, and those that it may have.
fn keys(kind: &str) -> (&'static [&'static str], &'static [&'static str]) {
    match kind {
        "start" => (&["messageId"], &[]),
        "start-step" | "finish-step" | "reset-step" | "abort" => (&[], &[]),
        "text-start" | "text-end" | "reasoning-start" | "reasoning-end" => (&["id"], &[]),
        "text-delta" | "reasoning-delta" => (&["id", "delta"], &[]),
        "tool-input-start" => (&["toolCallId", "toolName"], &["providerExecuted"]),
        "tool-input-delta" => (&["toolCallId", "inputTextDelta"], &[]),
        "tool-input-available" => (&["toolCallId", "toolName", "input"], &["providerExecuted"]),
        "tool-approval-request" => (&["toolCallId", "approvalId"], &[]),
        "tool-output-available" => (&["toolCallId", "output"], &["providerExecuted"]),
        "tool-output-error" => (&["toolCallId", "errorText"], &["providerExecuted"]),
        "tool-output-denied" => (&["toolCallId"], &[]),
        "source-url" => (&["sourceId", "url"], &["title"]),
        "source-document" => {
            (&["sourceId", "mediaType", "title"], &["filename", "providerMetadata"])
        }
        "file" => (&["url", "mediaType"], &[]),
        "message-metadata" => (&["messageMetadata"], &[]),
        "error" => (&["errorText"], &[]),
        "finish" => (&["finishReason"], &["messageMetadata"]),
        data if data.starts_with("data-") => (&["data"], &["id", "transient"]),
        unknown => panic!("unknown chunk {unknown}"),
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reply {
    pub(crate) id: String,
    pub(crate) parts: Vec<Value>,
    pub(crate) metadata: Value,
    /// The finish reason, `abort`, or `error: …`.
    pub(crate) ending: String,
    /// The chunks of the last response.
    pub(crate) chunks: Vec<Value>,
    /// The tools for which `onToolCall` fired.
    pub(crate) fired: Vec<String>,
    open: HashMap<String, usize>,
    inputs: HashMap<String, String>,
}

impl Reply {
    pub(crate) fn of_message(message: &Value) -> Self {
        let parts = message["parts"].as_array().unwrap().clone();
        Self { id: message["id"].as_str().unwrap().to_owned(), parts, ..Self::default() }
    }

    pub(crate) fn message(&self) -> Value {
        json!({"id": self.id, "role": "assistant", "parts": self.parts})
    }

    pub(crate) fn extended_by(mut self, body: &str) -> Self {
        let events = body.strip_suffix("data: [DONE]\n\n").unwrap_or_else(|| panic!("{body}"));
        let data = events.split_terminator("\n\n").filter(|event| !event.starts_with(':'));
        let chunks = data.map(|event| serde_json::from_str(event.strip_prefix("data: ").unwrap()));
        (self.chunks, self.ending) = (chunks.map(Result::unwrap).collect(), String::new());
        assert_eq!(self.chunks[0]["type"], "start");
        self.chunks.clone().iter().for_each(|chunk| self.apply(chunk));
        assert!(self.open.is_empty() && !self.ending.is_empty(), "{body}");
        self
    }

    fn apply(&mut self, chunk: &Value) {
        let kind = chunk["type"].as_str().unwrap();
        let (needed, optional) = keys(kind);
        assert!(self.ending.is_empty(), "{chunk} after the ending");
        assert!(needed.iter().all(|key| chunk.get(key).is_some()), "{chunk}");
        for (key, value) in chunk.as_object().unwrap() {
            let is_optional = optional.contains(&&**key) && !value.is_null();
            assert!(key == "type" || needed.contains(&&**key) || is_optional, "{chunk}");
        }
        if let Some(metadata) = chunk.get("messageMetadata") {
            self.metadata = metadata.clone();
        }
        let text = |key: &str| chunk[key].as_str().unwrap().to_owned();
        match kind.split_once('-').unwrap_or((kind, "")) {
            ("start", "") => {
                assert!(self.id.is_empty() || self.id == text("messageId"));
                self.id = text("messageId");
            }
            ("start", _) => self.parts.push(json!({"type": "step-start"})),
            ("finish", "step") => self.open.clear(),
            ("reset", _) => {
                self.open.clear();
                self.parts.truncate(self.last_step());
            }
            (block @ ("text" | "reasoning"), edge) => self.block(block, edge, chunk),
            ("tool", change) => self.tool(change, chunk),
            ("finish", _) => self.ending = text("finishReason"),
            ("abort", _) => self.ending = "abort".into(),
            ("error", _) => self.ending = format!("error: {}", text("errorText")),
            ("message", _) => {}
            _ if chunk["transient"] == true => {}
            _ => {
                let same = |part: &&mut Value| part["type"] == kind && part["id"] == chunk["id"];
                match self.parts.iter_mut().find(same).filter(|_| kind.starts_with("data-")) {
                    Some(part) => *part = chunk.clone(),
                    None => self.parts.push(chunk.clone()),
                }
            }
        }
    }

    fn block(&mut self, kind: &str, edge: &str, chunk: &Value) {
        let id = format!("{kind} {}", chunk["id"]);
        match edge {
            "start" => {
                self.open.insert(id, self.parts.len());
                self.parts.push(json!({"type": kind, "text": "", "state": "streaming"}));
            }
            "delta" => match &mut self.parts[self.open[&id]]["text"] {
                Value::String(text) => text.push_str(chunk["delta"].as_str().unwrap()),
                _ => panic!(),
            },
            _ => self.parts[self.open.remove(&id).unwrap()]["state"] = "done".into(),
        }
    }

    fn tool(&mut self, change: &str, chunk: &Value) {
        let id = chunk["toolCallId"].as_str().unwrap();
        let name = chunk["toolName"].as_str();
        // A call's input looks only in the last step, and makes a new part if it is not there.
        let from = name.map_or(0, |_| self.last_step());
        let found = self.parts[from..].iter().rposition(|part| part["toolCallId"] == id);
        let at = found.map(|at| from + at).unwrap_or_else(|| {
            let name = name.unwrap_or_else(|| panic!("{chunk} is for no call"));
            self.parts.push(json!({"type": format!("tool-{name}"), "toolCallId": id}));
            self.parts.len() - 1
        });
        let part = &mut self.parts[at];
        part["state"] = change.into();
        for key in ["input", "output", "errorText", "providerExecuted"] {
            chunk.get(key).into_iter().for_each(|value| part[key] = value.clone());
        }
        match change {
            "input-start" => drop(self.inputs.insert(id.to_owned(), String::new())),
            "input-delta" => {
                let input = self.inputs.get_mut(id).unwrap();
                input.push_str(chunk["inputTextDelta"].as_str().unwrap());
                part["input"] = serde_json::from_str(input).unwrap_or_default();
            }
            "input-available" if chunk["providerExecuted"] != true => {
                self.fired.push(name.unwrap().to_owned());
            }
            "approval-request" => {
                part["state"] = "approval-requested".into();
                part["approval"] = json!({"id": chunk["approvalId"]});
            }
            _ => {}
        }
    }

    fn last_step(&self) -> usize {
        self.parts.iter().rposition(|part| part["type"] == "step-start").map_or(0, |at| at + 1)
    }

    /// Whether a client that posts automatically would post now. Versions differ in whether they
    /// count the server's own calls, so for an approval both ways must agree.
    pub(crate) fn would_post(&self) -> bool {
        let calls =
            || self.parts[self.last_step()..].iter().filter(|it| it["toolCallId"].is_string());
        let unmarked: Vec<_> = calls().filter(|call| call["providerExecuted"] != true).collect();
        let ended = |call: &Value| call["state"].as_str().unwrap().starts_with("output-");
        let responded = |call: &Value| call["state"] == "approval-responded";
        let has_results = !unmarked.is_empty() && unmarked.iter().all(|call| ended(call));
        has_results
            || (unmarked.iter().any(|call| responded(call))
                && calls().all(|call| ended(call) || responded(call)))
    }

    pub(crate) fn all(&self, kind: &str) -> Vec<&Value> {
        self.parts.iter().filter(|part| part["type"] == kind).collect()
    }

    pub(crate) fn part(&mut self, kind: &str) -> &mut Value {
        self.parts.iter_mut().rfind(|part| part["type"] == kind).expect(kind)
    }

    pub(crate) fn text(&self) -> String {
        self.all("text").iter().map(|part| part["text"].as_str().unwrap()).collect()
    }

    /// Answers the first approval that waits.
    pub(crate) fn approve(&mut self, approved: bool) {
        let part = self.parts.iter_mut().find(|it| it["state"] == "approval-requested").unwrap();
        part["state"] = "approval-responded".into();
        part["approval"]["approved"] = approved.into();
    }
}
