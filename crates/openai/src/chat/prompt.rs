//! Converts a conversation into chat messages. Earlier messages may come from other providers.

use std::borrow::Cow;

use lariat_provider_core::{
    CallOptions, Content, Error, File, FileData, Message, Role, Text, ToolCall, ToolResult, Warning,
};
use lariat_provider_http::adapter::warn_once;
use lariat_provider_http::backend::{History, image_type, left_out};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::think;
use crate::encode::{media_type, pdf_name, quoted, url};
use crate::functions::NAMES;
use crate::rules::{Pdf, ReasoningReplay};
use crate::target::Target;

#[derive(Default, Serialize)]
pub(super) struct Turn<'a> {
    role: &'static str,
    #[serde(serialize_with = "content")]
    content: Vec<Part<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    reasoning: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prefix: bool,
    /// Reasoning that came inside the content. It goes back at the start of the content.
    #[serde(skip)]
    thoughts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: Cow<'a, str>,
    },
    /// Mistral's form of reasoning.
    Thinking {
        thinking: [Value; 1],
        closed: bool,
    },
    ImageUrl {
        image_url: Image<'a>,
    },
    InputAudio {
        input_audio: Audio<'a>,
    },
    File {
        file: Document<'a>,
    },
    DocumentUrl {
        #[serde(serialize_with = "url")]
        document_url: &'a File,
    },
}

#[derive(Serialize)]
struct Image<'a> {
    #[serde(serialize_with = "url")]
    url: &'a File,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a Value>,
}

#[derive(Serialize)]
struct Audio<'a> {
    data: &'a FileData,
    format: &'static str,
}

#[derive(Serialize)]
struct Document<'a> {
    filename: &'a str,
    #[serde(serialize_with = "url")]
    file_data: &'a File,
}

#[derive(Serialize)]
struct Call<'a> {
    id: Cow<'a, str>,
    r#type: &'static str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    #[serde(serialize_with = "quoted")]
    arguments: &'a Value,
}

/// Text alone goes as a plain string, which is all that some servers take.
fn content<S: Serializer>(parts: &[Part<'_>], serializer: S) -> Result<S::Ok, S::Error> {
    match parts {
        [] => serializer.serialize_str(""),
        [Part::Text { text }] => serializer.serialize_str(text),
        _ => serializer.collect_seq(parts),
    }
}

impl<'a> Turn<'a> {
    fn new(role: &'static str) -> Self {
        Self { role, ..Self::default() }
    }

    fn with_text(role: &'static str, text: impl Into<Cow<'a, str>>) -> Self {
        Self { content: vec![Part::Text { text: text.into() }], ..Self::new(role) }
    }

    pub(super) fn is_assistant(&self) -> bool {
        self.role == "assistant"
    }

    fn add(&mut self, part: Part<'a>) {
        let separator = if self.role == "assistant" { "" } else { "\n\n" };
        match (self.content.last_mut(), part) {
            (_, Part::Text { text }) if text.is_empty() => {}
            (Some(Part::Text { text }), Part::Text { text: more }) => {
                text.to_mut().extend([separator, &more])
            }
            (_, part) => self.content.push(part),
        }
    }
}

/// The messages of a request. `instruction` is added to the system text.
pub(super) fn turns<'a>(
    target: &Target,
    call: &'a CallOptions,
    instruction: Option<String>,
    warnings: &mut Vec<Warning>,
) -> Result<History<Turn<'a>>, Error> {
    let mut history =
        History::encode(call, &target.cache_key(), warnings, |messages, warnings| {
            let mut builder =
                Builder { target, warnings, turns: Vec::new(), media: Turn::new("user") };
            messages.iter().for_each(|message| builder.add(message));
            builder.flush_media();
            Ok(builder.turns)
        })?;
    let (turns, rules) = (history.opening_mut(), &target.rules);
    match (instruction, turns.first_mut()) {
        (None, _) | (_, None) => {}
        (Some(text), Some(first)) if first.role == rules.system_role => {
            first.add(Part::Text { text: text.into() })
        }
        (Some(text), _) => turns.insert(0, Turn::with_text(rules.system_role, text)),
    }
    if let Some(last) = history.fresh_mut().next_back() {
        last.prefix = rules.strict_order && last.role == "assistant";
    }
    Ok(history)
}

struct Builder<'a, 'b> {
    target: &'b Target,
    warnings: &'b mut Vec<Warning>,
    turns: Vec<Turn<'a>>,
    /// The files of tool results. Tool messages take only text and must be consecutive, so the
    /// files follow them in a user message.
    media: Turn<'a>,
}

impl<'a> Builder<'a, '_> {
    fn add(&mut self, message: &'a Message) {
        let role = message.role();
        let mut turn = Turn::new(match role {
            Role::System => self.target.rules.system_role,
            Role::Assistant => "assistant",
            _ => "user",
        });
        for content in message.content() {
            match (role, content) {
                (_, Content::Text(piece)) => turn.add(Part::Text { text: (&*piece.text).into() }),
                (Role::User | Role::Tool, Content::File(file)) => {
                    if let Some(part) = self.file(file) {
                        turn.add(part);
                    }
                }
                (Role::User | Role::Tool, Content::ToolResult(result)) => self.result(result),
                (Role::Assistant, Content::Reasoning(piece)) => {
                    self.replay_reasoning(piece, &mut turn)
                }
                (Role::Assistant, Content::ToolCall(call)) if !call.provider_executed => {
                    turn.tool_calls.push(self.call(call, message))
                }
                (_, Content::ToolCall(_) | Content::ToolResult(_)) => {
                    left_out(self.warnings, "provider-executed tools", "another provider ran them")
                }
                (_, other) => {
                    left_out(self.warnings, other.kind(), "a message of this role takes none")
                }
            }
        }
        if turn.content.is_empty() && turn.tool_calls.is_empty() {
            if turn.reasoning_content.is_some()
                || !turn.reasoning.is_empty()
                || !turn.thoughts.is_empty()
            {
                left_out(self.warnings, "reasoning", "no answer followed it");
            }
            return;
        }
        if role == Role::Assistant
            && self.target.rules.reasoning_replay == ReasoningReplay::Required
        {
            turn.reasoning_content.get_or_insert_default();
        }
        if !turn.reasoning_details.is_empty() {
            // `reasoning_details` already holds the reasoning text, so it is not sent twice.
            turn.reasoning = "".into();
        }
        if !turn.thoughts.is_empty() {
            let answer = std::mem::take(&mut turn.content);
            for part in std::mem::take(&mut turn.thoughts).into_iter().chain(answer) {
                turn.add(part);
            }
        }
        self.flush_media();
        self.push(turn);
    }

    fn push(&mut self, turn: Turn<'a>) {
        match self.turns.last_mut() {
            // Many chat templates refuse two user or system messages in a row.
            Some(last) if last.role == turn.role && turn.role != "assistant" => {
                return turn.content.into_iter().for_each(|part| last.add(part));
            }
            Some(last)
                if self.target.rules.strict_order
                    && last.role == "tool"
                    && turn.role != "assistant" =>
            {
                self.turns.push(Turn::with_text("assistant", "I have the results."));
                let how = "a short assistant message was put between results and the next message";
                warn_once(self.warnings, Warning::compatibility("message order", how));
            }
            _ => {}
        }
        self.turns.push(turn);
    }

    fn flush_media(&mut self) {
        if !self.media.content.is_empty() {
            let media = std::mem::replace(&mut self.media, Turn::new("user"));
            self.push(media);
        }
    }

    fn replay_reasoning(&mut self, piece: &'a Text, turn: &mut Turn<'a>) {
        let stored = |name| piece.provider_options.get(self.target.provider, name);
        let is_own = match self.target.rules.reasoning_replay {
            ReasoningReplay::Never => false,
            ReasoningReplay::Own => {
                stored("model").is_some_and(|model| *model == self.target.model)
            }
            ReasoningReplay::Required => true,
        };
        match (stored("details"), stored("field").and_then(Value::as_str)) {
            (Some(Value::Array(details)), _) if is_own => turn.reasoning_details.extend(details),
            (_, Some("reasoning")) if is_own => turn.reasoning += &*piece.text,
            (_, Some("reasoning_content")) if is_own => {
                *turn.reasoning_content.get_or_insert_default() += &*piece.text
            }
            (_, Some("content")) if is_own => {
                let thinking = [json!({ "type": "text", "text": piece.text })];
                turn.thoughts.push(Part::Thinking { thinking, closed: true })
            }
            (_, Some("think")) if is_own => {
                let text = [think::OPEN, &piece.text, think::CLOSE, "\n\n"].concat();
                turn.thoughts.push(Part::Text { text: text.into() })
            }
            _ => left_out(
                self.warnings,
                "reasoning",
                "it is another model's, or this one takes none back",
            ),
        }
    }

    fn call(&self, call: &'a ToolCall, message: &'a Message) -> Call<'a> {
        let provider = self.target.provider;
        let late = || message.provider_options().get(provider, "extraContent")?.get(call.wire_id());
        Call {
            id: self.target.rules.ids.legal(&call.tool_call_id),
            r#type: "function",
            function: Invocation { name: NAMES.legal(&call.tool_name), arguments: &call.input },
            extra_content: call.provider_options.get(provider, "extraContent").or_else(late),
        }
    }

    fn result(&mut self, result: &'a ToolResult) {
        let id = self.target.rules.ids.legal(&result.tool_call_id);
        let mut turn = Turn::with_text("tool", result.output.to_flagged_text());
        for file in result.output.media() {
            match self.file(file) {
                Some(text @ Part::Text { .. }) => turn.add(text),
                Some(media) => {
                    turn.add(Part::Text {
                        text: "(A file follows in the next user message.)".into(),
                    });
                    self.media.add(Part::Text { text: format!("From tool call {id}:").into() });
                    self.media.add(media);
                }
                None => {}
            }
        }
        self.turns.push(Turn { tool_call_id: Some(id), ..turn });
    }

    fn file(&mut self, file: &'a File) -> Option<Part<'a>> {
        if let Some(text) = file.to_prompt_text() {
            return Some(Part::Text { text: text.into() });
        }
        let audio = |format| Part::InputAudio { input_audio: Audio { data: &file.data, format } };
        let rules = &self.target.rules;
        let why = match (media_type(file), &file.data) {
            _ if image_type(file).is_some() && rules.takes_images => {
                let detail = file.provider_options.get(self.target.provider, "detail");
                return Some(Part::ImageUrl { image_url: Image { url: file, detail } });
            }
            _ if image_type(file).is_some() => "this model takes no images",
            ("application/pdf", data) => match (rules.pdf, data) {
                (Pdf::Refused, _) => "this server takes no PDFs",
                (Pdf::DocumentUrl, _) => return Some(Part::DocumentUrl { document_url: file }),
                (Pdf::File, FileData::Base64(_)) => {
                    let document = Document { filename: pdf_name(file), file_data: file };
                    return Some(Part::File { file: document });
                }
                (Pdf::File, _) => "the API takes the bytes of a PDF, and not its URL",
            },
            (kind, _) if kind.starts_with("audio/") && !rules.takes_audio => {
                "this model takes no audio"
            }
            ("audio/wav" | "audio/x-wav", FileData::Base64(_)) => return Some(audio("wav")),
            ("audio/mpeg" | "audio/mp3", FileData::Base64(_)) => return Some(audio("mp3")),
            _ => "the API takes images, and the bytes of PDF, WAV, MP3 or UTF-8 text",
        };
        left_out(self.warnings, &format!("file of type {}", file.media_type), why);
        None
    }
}
