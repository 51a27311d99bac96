//! Describes a call as the JSON that a recording stores and matches.
//!
//! This is part of the stored format. A setting is left out unless it is in use, so that one added
//! in a later release does not keep old recordings from matching.

use std::collections::HashMap;

use lariat_provider_core::{CallOptions, Error, ErrorKind, FileData, ToolChoice, nesting};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::secrets::{self, Secrets};

/// The most levels that fit in a file which a parser can still read.
const MAX_DEPTH: usize = nesting::MAX_DEPTH + 20;

pub(super) fn describe(call: &CallOptions, secrets: &Secrets) -> Result<Value, Error> {
    secrets.learn_from_headers(&call.headers);
    let provider_tools = call.provider_tools.iter().map(|tool| {
        json!({ "id": tool.id, "name": tool.name, "args": secrets.clean_settings(json!(tool.args)) })
    });
    let provider_options = secrets.clean_settings(json!(call.provider_options));
    let mut request = json!({
        "prompt": prompt(call),
        "maxOutputTokens": call.max_output_tokens,
        "temperature": call.temperature,
        "topP": call.top_p,
        "topK": call.top_k,
        "presencePenalty": call.presence_penalty,
        "frequencyPenalty": call.frequency_penalty,
        "stopSequences": call.stop_sequences,
        "seed": call.seed,
        "responseFormat": call.response_format.as_ref().map(|format| {
            json!({ "name": format.name, "schema": format.schema.as_deref() })
        }),
        "tools": call.tools.iter().map(|tool| with_stable_options(json!(tool))).collect::<Value>(),
        "providerTools": provider_tools.collect::<Value>(),
        "toolChoice": tool_choice(&call.tool_choice),
        "reasoning": call.reasoning.map(|level| format!("{level:?}").to_lowercase()),
        "providerOptions": provider_options,
    });
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    let mut request = with_stable_options(request);
    secrets.redact(&mut request);
    check_depth(&request)?;
    Ok(request)
}

/// The request as it would be read back from a file. Parsing can change the last digit of a number,
/// so a call is compared in this form.
pub(super) fn as_read_back(request: Value) -> Value {
    serde_json::from_str(&request.to_string()).unwrap_or(request)
}

fn check_depth(request: &Value) -> Result<(), Error> {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    if depth(request) > MAX_DEPTH {
        let message = format!(
            "the call's JSON nests deeper than {MAX_DEPTH}, which a recording cannot hold; flatten it"
        );
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(())
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::Auto => Value::Null,
        ToolChoice::Tool(name) => json!({ "toolName": name }),
        other => format!("{other:?}").to_lowercase().into(),
    }
}

/// The messages, without what differs between two runs of the same conversation.
fn prompt(call: &CallOptions) -> Value {
    let mut ids = IdNumbers::default();
    let messages = call.prompt.iter().map(|message| {
        let mut message = with_stable_options(json!(message));
        for part in items_at(&mut message, "/content") {
            ids.renumber(part);
            *part = with_stable_options(part.take());
            shorten_file(part);
            if part["output"]["type"] == "content" {
                for item in items_at(part, "/output/value") {
                    *item = with_stable_options(item.take());
                    shorten_file(item);
                }
            }
        }
        message
    });
    messages.collect()
}

fn items_at<'a>(value: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Numbers ids in order of appearance, which keeps the link between a call and its result.
#[derive(Default)]
struct IdNumbers(HashMap<Value, usize>);

impl IdNumbers {
    fn renumber(&mut self, part: &mut Value) {
        for key in ["toolCallId", "approvalId"] {
            if let Some(id) = part.get_mut(key) {
                let next = self.0.len() + 1;
                *id = format!("id-{}", self.0.entry(id.take()).or_insert(next)).into();
            }
        }
    }
}

/// Removes credentials and made-up ids from the `providerOptions` of `owner`.
fn with_stable_options(mut owner: Value) -> Value {
    let Some(fields) = owner.as_object_mut() else { return owner };
    let Some(Value::Object(mut providers)) = fields.remove("providerOptions") else { return owner };
    providers.retain(|_, options| {
        secrets::remove_credentials(options);
        let Some(options) = options.as_object_mut() else { return true };
        options.retain(|key, _| !matches!(key.as_str(), "sessionId" | "messageId" | "wireId"));
        !options.is_empty()
    });
    if !providers.is_empty() {
        fields.insert("providerOptions".to_owned(), providers.into());
    }
    owner
}

/// If `part` is a file, replaces its bytes with their hash, or removes the secrets from its URL.
fn shorten_file(part: &mut Value) {
    let Some(Value::String(data)) = part.get_mut("data") else { return };
    *data = match FileData::from(data.clone()) {
        FileData::Url(url) => secrets::without_url_credentials(&url),
        _ => {
            let hash = Sha256::digest(data.as_bytes());
            let hex: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
            format!("sha256:{hex}")
        }
    };
}
