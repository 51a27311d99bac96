//! Arranges messages into the turns that Gemini accepts.
//!
//! All calls of a step go in one `model` turn. The next turn holds one response to each, in the
//! same order, and nothing else.

use std::collections::{BTreeMap, VecDeque};

use lariat_provider_core::{
    CallOptions, Content, Error, ErrorKind, File, Message, Role, ToolCall, ToolResult, Warning,
};
use lariat_provider_http::adapter::{Plan, warn_once};
use lariat_provider_http::backend::{History, check_last_message, image_type, left_out};
use serde::Serialize;

use crate::part::{Data, Part};
use crate::rules::Rules;

/// Gemini 3 requires a signature on a turn's first call. It accepts this value for a call that has
/// none, such as another model's.
const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";
const USER: &str = "user";
const MODEL: &str = "model";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Contents<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Turn<'a>>,
    contents: History<Turn<'a>>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

impl Contents<'_> {
    /// Takes the system instruction out, and says whether there was one.
    pub(crate) fn drop_system(&mut self) -> bool {
        self.system_instruction.take().is_some()
    }

    pub(crate) fn has_server_calls(&self) -> bool {
        self.contents.fresh().flat_map(|turn| &turn.parts).any(|part| part.data.is_server_call())
    }
}

struct Builder<'a, 'w> {
    rules: Rules,
    system: Vec<Part<'a>>,
    turns: Vec<Turn<'a>>,
    /// The calls of the last model turn, and the results that have come for them, by id.
    calls: Vec<&'a ToolCall>,
    results: BTreeMap<&'a str, VecDeque<&'a ToolResult>>,
    warnings: &'w mut Vec<Warning>,
}

pub(crate) fn build<'a>(
    rules: Rules,
    call: &CallOptions,
    prompt: &'a [Message],
    warnings: &mut Vec<Warning>,
) -> Result<Contents<'a>, Error> {
    let (system, turns, calls, results) = Default::default();
    let mut builder = Builder { rules, system, turns, calls, results, warnings: &mut Vec::new() };
    let key = &format!("{} {}", rules.is_3_or_later, rules.is_vertex);
    let plan = Plan { cache: call.values.get(), prompt, key, is_independent: &|_| true };
    let mut contents = History::encode_with_state(plan, &mut 0, warnings, |piece, _, warnings| {
        prompt[piece].iter().try_for_each(|message| builder.message(message))?;
        builder.write_results()?;
        warnings.append(builder.warnings);
        let mut turns = std::mem::take(&mut builder.turns);
        // Vertex AI refuses these ids, and pairs calls with responses by their order.
        if rules.is_vertex {
            let parts = turns.iter_mut().flat_map(|turn| &mut turn.parts);
            parts.for_each(|part| part.data.drop_function_id());
        }
        Ok(turns)
    })?;
    let Some(last) = contents.fresh().next_back() else {
        return Err(invalid("the prompt is empty; give at least one user message".into()));
    };
    check_last_message(prompt, last.role == MODEL)?;
    let (mut system, turns) = (builder.system, contents.opening_mut());
    // Gemma refuses a system instruction.
    if rules.is_gemma && !system.is_empty() {
        system.push(Data::Text("\n\n".into()).into_part());
        let mut parts = std::mem::take(&mut system);
        if turns.first().is_some_and(|first| first.role == USER) {
            parts.append(&mut turns.remove(0).parts);
        }
        turns.insert(0, Turn { role: USER, parts });
    }
    let system_instruction = (!system.is_empty()).then_some(Turn { role: USER, parts: system });
    Ok(Contents { system_instruction, contents })
}

impl<'a> Builder<'a, '_> {
    fn message(&mut self, message: &'a Message) -> Result<(), Error> {
        let role = message.role();
        match role {
            Role::System | Role::Tool => {}
            Role::Assistant if self.results.is_empty() => {}
            _ => self.write_results()?,
        }
        let parts: Vec<_> =
            message.content().iter().filter_map(|content| self.part(role, content)).collect();
        match (role, self.turns.last_mut()) {
            // Gemini answers 400 to a turn without parts.
            _ if parts.is_empty() => {}
            (Role::System, last) => {
                if last.is_some() {
                    let details = "Gemini takes them only at the start, so a later one moved there";
                    warn_once(self.warnings, Warning::compatibility("system messages", details));
                }
                if !self.system.is_empty() {
                    self.system.push(Data::Text("\n\n".into()).into_part());
                }
                self.system.extend(parts);
            }
            (Role::Assistant, Some(last)) if last.role == MODEL => last.parts.extend(parts),
            (Role::Assistant, _) => self.turns.push(Turn { role: MODEL, parts }),
            _ => self.turns.push(Turn { role: USER, parts }),
        }
        Ok(())
    }

    fn part(&mut self, role: Role, content: &'a Content) -> Option<Part<'a>> {
        let part = match (role, content) {
            (Role::Tool, Content::ToolResult(result)) => {
                self.results.entry(&result.tool_call_id).or_default().push_back(result);
                return None;
            }
            (Role::Tool, _) => None,
            (_, Content::Text(piece)) | (Role::Assistant, Content::Reasoning(piece)) => {
                let part =
                    Data::Text(piece.text.as_str().into()).with_metadata(&piece.provider_options);
                let thought = matches!(content, Content::Reasoning(_));
                let is_empty = piece.text.is_empty() && part.thought_signature.is_none();
                return (!is_empty).then_some(Part { thought, ..part });
            }
            (_, Content::File(file)) => Data::file(file)
                .filter(|data| role != Role::System || matches!(data, Data::Text(_)))
                .map(|data| data.with_metadata(&file.provider_options)),
            (Role::Assistant, Content::ToolCall(call)) if call.provider_executed => {
                Data::server_call(call).map(|data| data.with_metadata(&call.provider_options))
            }
            (Role::Assistant, Content::ToolCall(call)) => Some(self.call(call)),
            (Role::Assistant, Content::ToolResult(result)) => {
                Data::server_result(result).map(|data| data.with_metadata(&result.provider_options))
            }
            _ => None,
        };
        let part = part.filter(|part| self.rules.is_3_or_later || !part.data.is_server_call());
        if part.is_none() {
            let feature = match content {
                Content::File(file) => &format!("file of type {}", file.media_type),
                Content::ToolCall(_) | Content::ToolResult(_) => "provider-executed tools",
                other => other.kind(),
            };
            self.leave_out(feature);
        }
        part
    }

    fn call(&mut self, call: &'a ToolCall) -> Part<'a> {
        let mut part = Data::call(call).with_metadata(&call.provider_options);
        if self.calls.is_empty() && self.rules.is_3_or_later {
            part.thought_signature.get_or_insert(PLACEHOLDER_SIGNATURE);
        }
        if !(call.input.is_object() || call.input.is_null()) {
            left_out(self.warnings, "tool input", "Gemini takes only an object");
        }
        self.calls.push(call);
        part
    }

    /// Writes the turn with the results of the pending calls. Media that cannot go inside a result
    /// follows in a turn of its own.
    fn write_results(&mut self) -> Result<(), Error> {
        let (mut responses, mut media) = (Vec::new(), Vec::new());
        for call in std::mem::take(&mut self.calls) {
            let (id, name) = (call.tool_call_id.as_str(), &call.tool_name);
            let result = self.results.get_mut(id).and_then(VecDeque::pop_front).ok_or_else(|| {
                invalid(format!(
                    "the call '{id}' to '{name}' has no result; put one right after it, if only an error"
                ))
            })?;
            let (inside, after): (Vec<_>, Vec<_>) =
                result.output.media().partition(|file| self.fits_in_response(file));
            let inside = inside.into_iter().filter_map(Data::file).collect();
            responses.push(Data::response(call, &result.output, inside).into_part());
            if !after.is_empty() {
                media
                    .push(Data::Text(format!("Files from the call to {name}:").into()).into_part());
                for file in after {
                    match Data::file(file) {
                        Some(data) => media.push(data.into_part()),
                        None => self.leave_out(&format!("file of type {}", file.media_type)),
                    }
                }
            }
        }
        if let Some(extra) = std::mem::take(&mut self.results).into_values().flatten().next() {
            return Err(invalid(format!(
                "the result '{}' of '{}' answers no call in the message before it; remove it",
                extra.tool_call_id, extra.tool_name
            )));
        }
        let turns = [responses, media].into_iter().filter(|parts| !parts.is_empty());
        self.turns.extend(turns.map(|parts| Turn { role: USER, parts }));
        Ok(())
    }

    fn leave_out(&mut self, feature: &str) {
        left_out(self.warnings, feature, "this model cannot take it there");
    }

    fn fits_in_response(&self, file: &File) -> bool {
        self.rules.is_3_or_later
            && (image_type(file).is_some() || file.media_type == "application/pdf")
            && matches!(Data::file(file), Some(Data::Inline { .. }))
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}
