//! Reads a posted UI message.
//!
//! JSON made of many small values takes a hundred times its size as a `serde_json::Value`. So the
//! fields in which a client can put arbitrary JSON are kept as text.

use std::collections::HashSet;

use data_url::DataUrl;
use lariat_agent_loop::provider_core::nesting::{MAX_DEPTH, text_is_too_deep};
use lariat_agent_loop::provider_core::{Content, FileData, Role};
use lariat_agent_loop::{Answer, File, Message, ToolOutput};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{for_each, parse};
use crate::notes;
use crate::problem::Problem;

/// The most text and file parts in a user's message.
const MAX_PARTS: usize = 10_000;
/// The most values that are parsed from the tool results or the arguments in one request.
const MAX_VALUES: usize = 100_000;

type Notes = Vec<(&'static str, Value)>;
type Answers = Vec<(String, Answer)>;

#[derive(Deserialize)]
#[serde(expecting = "an object with `role` and `parts`")]
pub(super) struct UiMessage<'a> {
    pub(super) id: Option<String>,
    pub(super) role: String,
    #[serde(borrow)]
    parts: &'a RawValue,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
}

/// The fields that are read from any kind of part. Each is checked only where it is needed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    r#type: Option<&'a RawValue>,
    text: Option<&'a RawValue>,
    url: Option<&'a RawValue>,
    media_type: Option<&'a RawValue>,
    filename: Option<&'a RawValue>,
    tool_call_id: Option<&'a RawValue>,
    state: Option<&'a RawValue>,
    approval: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
    error_text: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Approval<'a> {
    id: String,
    approved: bool,
    #[serde(borrow)]
    reason: Option<&'a RawValue>,
}

impl UiMessage<'_> {
    /// The user's message for the model, and the notes that keep the rest of it.
    pub(super) fn question(&self) -> Result<(Message, Notes), Problem> {
        let is_too_deep = |json: &RawValue| text_is_too_deep(json.get());
        if is_too_deep(self.parts) || self.metadata.is_some_and(is_too_deep) {
            let why = format!("the message nests past the recursion limit of {MAX_DEPTH} levels");
            return Err(Problem::bad_request(why));
        }
        let (mut content, mut data_parts) = (Vec::new(), String::new());
        for_each("`parts`", self.parts, |json| {
            let part: Part<'_> = read(Some(json)).unwrap_or_default();
            match &*read::<String>(part.r#type).unwrap_or_default() {
                "text" => match required_string(part.text, "text")? {
                    blank if blank.trim().is_empty() => {}
                    text => content.push(Content::from(text)),
                },
                "file" => content.push(file(&part)?.into()),
                kind if kind.starts_with("data-") => {
                    data_parts.push(if data_parts.is_empty() { '[' } else { ',' });
                    data_parts.push_str(json.get());
                }
                _ => {
                    let why = "a user's message takes only parts of type text, file and data-*";
                    return Err(Problem::bad_request(why));
                }
            }
            if content.len() > MAX_PARTS {
                let why = format!("a message takes at most {MAX_PARTS} text and file parts");
                return Err(Problem::bad_request(why));
            }
            Ok(())
        })?;
        if content.is_empty() {
            return Err(Problem::bad_request("the message is empty; send text or a file"));
        }
        let mut notes = Notes::new();
        if let Some(metadata) = self.metadata {
            notes.push((notes::METADATA, metadata.get().into()));
        }
        if !data_parts.is_empty() {
            notes.push((notes::DATA_PARTS, (data_parts + "]").into()));
        }
        Ok((Message::new(Role::User, content), notes))
    }

    /// The answers in the assistant's message, and the ids of all the calls that it shows.
    ///
    /// A call's name and input are never read from the client's message. Tools run with the stored
    /// ones.
    pub(super) fn answers(&self) -> Result<(Answers, HashSet<String>), Problem> {
        let (mut found, mut calls) = (Vec::new(), HashSet::new());
        for_each("`parts`", self.parts, |json| {
            let part: Part<'_> = read(Some(json)).unwrap_or_default();
            calls.extend(read::<String>(part.tool_call_id));
            found.extend(Reply::of(&part));
            Ok(())
        })?;
        // Parse from the end, so that the pending calls, which come last, get the budget of values
        // first.
        let mut values_left = MAX_VALUES;
        let answers = found.into_iter().rev().map(|(id, reply)| match reply {
            Reply::Answer(answer) => Ok((id, answer)),
            Reply::Output(json) => Ok((id, Answer::Result(output(json, &mut values_left)?))),
        });
        let mut answers = answers.collect::<Result<Answers, Problem>>()?;
        answers.reverse();
        Ok((answers, calls))
    }
}

/// What a tool part answers with.
enum Reply<'a> {
    Answer(Answer),
    /// The result of a client tool, as JSON text.
    Output(&'a str),
}

impl<'a> Reply<'a> {
    fn of(part: &Part<'a>) -> Option<(String, Self)> {
        let reply = match &*read::<String>(part.state)? {
            "approval-responded" => {
                let Approval { id, approved, reason } = read(part.approval)?;
                return Some((id, Self::Answer(approval_answer(approved, read(reason)))));
            }
            "output-available" => Self::Output(part.output.map_or("null", RawValue::get)),
            "output-error" => {
                let text = read(part.error_text).unwrap_or_else(|| "The tool failed.".to_owned());
                Self::Answer(Answer::Result(ToolOutput::error_text(text)))
            }
            _ => return None,
        };
        Some((read(part.tool_call_id)?, reply))
    }
}

/// Parses a client tool's result, and deducts its values from `values_left`. A result that exceeds
/// that budget is not parsed, and reaches the model as JSON text.
fn output(json: &str, values_left: &mut usize) -> Result<ToolOutput, Problem> {
    match values_left.checked_sub(count_values(json)) {
        Some(left) => *values_left = left,
        None => return Ok(ToolOutput::text(json)),
    }
    Ok(match parse("a tool's output", json)? {
        Value::String(text) => ToolOutput::text(text),
        json => ToolOutput::json(json),
    })
}

/// The answer that gives a call other arguments.
pub(super) fn changed_input(json: &RawValue) -> Result<Answer, Problem> {
    if count_values(json.get()) > MAX_VALUES {
        return Err(Problem::bad_request(format!("`input` takes at most {MAX_VALUES} values")));
    }
    parse("`input`", json.get()).map(Answer::Modify)
}

/// An upper bound on the number of values nested in `json`, found without parsing it.
fn count_values(json: &str) -> usize {
    match json.starts_with(['[', '{']) {
        true => json.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count(),
        false => 0,
    }
}

/// Approves a call once, or denies it. HTTP has no "always" answer, because an agent's trust is
/// shared by all callers.
pub(super) fn approval_answer(approved: bool, reason: Option<String>) -> Answer {
    if approved { Answer::Once } else { Answer::Deny(reason) }
}

fn file(part: &Part<'_>) -> Result<File, Problem> {
    let (url, media_type) =
        (required_string(part.url, "url")?, required_string(part.media_type, "mediaType")?);
    let scheme = url.trim_start().split_once(':').unwrap_or_default().0.to_ascii_lowercase();
    let mut file = match DataUrl::process(&url).map(|data| data.decode_to_vec()) {
        Ok(Ok((bytes, _fragment))) => File::from_bytes(media_type, bytes),
        Ok(Err(why)) => {
            return Err(Problem::bad_request(format!("a file's data is not base64: {why}")));
        }
        Err(_) => Some(File::new(media_type, url))
            .filter(|file| matches!((&file.data, &*scheme), (FileData::Url(_), "http" | "https")))
            .ok_or_else(|| {
                Problem::bad_request(
                    "a file's url must be http, https or a base64 or percent-encoded data: URL",
                )
            })?,
    };
    file.filename = read(part.filename);
    Ok(file)
}

fn read<'a, T: Deserialize<'a>>(field: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}

fn required_string(field: Option<&RawValue>, name: &str) -> Result<String, Problem> {
    let missing =
        || Problem::bad_request(format!("a part of the message needs `{name}`, a string"));
    let text = field.map(RawValue::get).filter(|json| json.starts_with('"')).ok_or_else(missing)?;
    parse("the last message", text)
}
