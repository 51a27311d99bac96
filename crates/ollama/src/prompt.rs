//! Converts a conversation into Ollama's chat messages. Earlier messages may come from other
//! providers.

use std::borrow::Cow;

use lariat_provider_core::{
    CallOptions, Content, Error, ErrorKind, File, FileData, Message, Role, ToolCall, Warning,
};
use lariat_provider_http::backend::{History, check_last_message, image_type, left_out};
use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Default, Serialize)]
pub(crate) struct Turn<'a> {
    role: &'static str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    thinking: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: Cow<'a, Map<String, Value>>,
}

pub(crate) fn turns<'a>(
    call: &'a CallOptions,
    warnings: &mut Vec<Warning>,
) -> Result<History<Turn<'a>>, Error> {
    // Every model takes the same form, so the key is empty.
    let turns = History::encode(call, "", warnings, |messages, warnings| {
        let mut turns = Vec::with_capacity(messages.len());
        messages.iter().for_each(|message| add_turns(message, &mut turns, warnings));
        Ok(turns)
    })?;
    // Given no messages, Ollama only loads the model and reports success.
    let Some(last) = turns.fresh().next_back() else {
        let message = "the prompt is empty; give at least one message";
        return Err(Error::new(ErrorKind::InvalidRequest, message));
    };
    check_last_message(&call.prompt, last.role == "assistant")?;
    Ok(turns)
}

fn add_turns<'a>(message: &'a Message, turns: &mut Vec<Turn<'a>>, warnings: &mut Vec<Warning>) {
    let (role, separator) = match message.role() {
        Role::System => ("system", "\n\n"),
        Role::Assistant => ("assistant", ""),
        _ => ("user", "\n\n"),
    };
    let mut turn = Turn { role, ..Turn::default() };
    for content in message.content() {
        match content {
            Content::Text(piece) => turn.push_text(separator, piece.text.as_str().into()),
            Content::Reasoning(piece) => turn.thinking += piece.text.as_str(),
            Content::File(file) => turn.attach(file, warnings),
            Content::ToolCall(call) if !call.provider_executed => turn.call(call, warnings),
            Content::ToolResult(result) if message.role() == Role::Tool => {
                let mut answer = Turn {
                    role: "tool",
                    content: result.output.to_flagged_text(),
                    tool_name: Some(&result.tool_name),
                    tool_call_id: Some(&result.tool_call_id),
                    ..Turn::default()
                };
                result.output.media().for_each(|file| answer.attach(file, warnings));
                turns.push(answer);
            }
            Content::ToolCall(_) | Content::ToolResult(_) => {
                left_out(warnings, "provider-executed tools", "another provider ran them")
            }
            other => left_out(warnings, other.kind(), "Ollama takes none"),
        }
    }
    if !(turn.content.is_empty()
        && turn.thinking.is_empty()
        && turn.images.is_empty()
        && turn.tool_calls.is_empty())
    {
        turns.push(turn);
    }
}

impl<'a> Turn<'a> {
    fn push_text(&mut self, separator: &'a str, text: Cow<'a, str>) {
        if !self.content.is_empty() && !text.is_empty() {
            self.content += separator;
        }
        self.content += text;
    }

    fn call(&mut self, call: &'a ToolCall, warnings: &mut Vec<Warning>) {
        // Ollama answers 400 to arguments that are not an object.
        if !(call.input.is_object() || call.input.is_null()) {
            left_out(warnings, "tool input", "Ollama takes only an object");
        }
        let arguments = call.input.as_object().map(Cow::Borrowed).unwrap_or_default();
        let function = Invocation { name: &call.tool_name, arguments };
        self.tool_calls.push(Call { id: &call.tool_call_id, function });
    }

    fn attach(&mut self, file: &'a File, warnings: &mut Vec<Warning>) {
        match (&file.data, file.to_prompt_text()) {
            (_, Some(text)) => self.push_text("\n\n", text.into()),
            (FileData::Base64(data), None) if image_type(file).is_some() => self.images.push(data),
            _ => left_out(
                warnings,
                &format!("file of type {}", file.media_type),
                "Ollama takes only images and UTF-8 text, as bytes and not by URL",
            ),
        }
    }
}
