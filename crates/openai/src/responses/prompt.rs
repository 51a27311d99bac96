//! Converts a conversation into input items. Earlier messages may come from other providers.
//!
//! Ids tie a reasoning item to the item after it, and OpenAI refuses either one alone. So a turn
//! goes back with its reasoning and all its ids if it is intact, and otherwise with none of them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use lariat_provider_core::{
    CallOptions, Content, Error, File, Message, Role, Text, ToolCall, ToolOutput, ToolResult,
    Warning,
};
use lariat_provider_http::adapter::Plan;
use lariat_provider_http::backend::{History, left_out};

use super::hosted::APPROVAL_REQUEST;
use super::input::{Item, Part};
use super::stored::{Origin, Stored};
use crate::functions::NAMES;
use crate::target::Target;

pub(super) struct Prompt<'a> {
    pub(super) instructions: Option<String>,
    pub(super) input: History<Item<'a>>,
}

/// `instruction` is added to the system text.
pub(super) fn build<'a>(
    target: &'a Target,
    call: &'a CallOptions,
    instruction: Option<String>,
    warnings: &mut Vec<Warning>,
) -> Result<Prompt<'a>, Error> {
    let prompt = &call.prompt[..];
    let last_answer = prompt.iter().rposition(|message| message.role() == Role::Assistant);
    let latest = prompt.iter().skip(last_answer.unwrap_or_default()).flat_map(Message::content);
    let mut builder = Builder {
        target,
        origin: Origin::of(target),
        warnings: &mut Vec::new(),
        items: Vec::new(),
        compacted: 0,
        hosted_calls: HashMap::new(),
        approvals: HashMap::new(),
        pending: latest.filter_map(approval_id).collect(),
    };
    let key = &target.cache_key();
    let is_independent = &|message: &Message| has_no_compaction(target, message);
    let plan = Plan { cache: call.values.get(), prompt, key, is_independent };
    let mut input = History::encode_with_state(plan, &mut 0, warnings, |piece, _, warnings| {
        prompt[piece].iter().for_each(|message| builder.add(message));
        warnings.append(builder.warnings);
        Ok(std::mem::take(&mut builder.items))
    })?;
    if !builder.approvals.is_empty() {
        left_out(warnings, "a request for approval", "it was never answered");
    }
    let items = input.opening_mut();
    let is_system = |item: &Item<'_>| item.role() == Some(target.rules.system_role);
    // A compaction item replaces everything before it, except the system text.
    let mut position = 0;
    items.retain(|item| {
        position += 1;
        position > builder.compacted || is_system(item)
    });

    let leading = items.iter().take_while(|item| is_system(item)).count();
    let mut texts: Vec<_> = items.drain(..leading).flat_map(texts_of).collect();
    // OpenAI refuses JSON mode unless `input` itself mentions JSON, and refuses an empty `input`.
    // In both cases the system text goes there instead of in `instructions`.
    let is_input = instruction.is_some() || items.is_empty();
    texts.extend(instruction.filter(|_| leading > 0 || !items.is_empty()).map(Cow::from));
    let mut instructions = (!texts.is_empty()).then(|| texts.join("\n\n"));
    if let Some(text) = instructions.take_if(|_| is_input) {
        let content = vec![Part::InputText { text: text.into() }];
        items.insert(0, Item::message(target.rules.system_role, content));
    }
    Ok(Prompt { instructions, input })
}

/// A compaction item replaces the items before it, so it must be in the opening piece with them.
fn has_no_compaction(target: &Target, message: &Message) -> bool {
    let is_compaction = |piece: &Text| {
        let stored = piece.provider_options.get(target.provider, "item");
        stored.is_some_and(|item| item["type"] == "compaction")
    };
    !message
        .content()
        .iter()
        .any(|it| matches!(it, Content::Reasoning(piece) if is_compaction(piece)))
}

fn texts_of(item: Item<'_>) -> Vec<Cow<'_, str>> {
    let Item::Message { content, .. } = item else { return Vec::new() };
    let texts = content.into_iter().filter_map(|part| match part {
        Part::InputText { text } => Some(text),
        _ => None,
    });
    texts.collect()
}

fn approval_id(content: &Content) -> Option<&str> {
    match content {
        Content::ToolApprovalResponse { approval_id, .. } => Some(approval_id),
        _ => None,
    }
}

struct Builder<'a, 'b> {
    target: &'a Target,
    origin: Origin,
    warnings: &'b mut Vec<Warning>,
    items: Vec<Item<'a>>,
    /// How many leading items the latest compaction item replaces. They are left out, since OpenAI
    /// would still read and bill them.
    compacted: usize,
    /// The calls that a provider ran, by their ids.
    hosted_calls: HashMap<&'a str, &'a ToolCall>,
    /// The calls that asked for approval, by the ids of their requests.
    approvals: HashMap<&'a str, &'a ToolCall>,
    /// The approval requests that were answered after the model last spoke. Only these are sent,
    /// because OpenAI would run the call of an earlier one again.
    pending: HashSet<&'a str>,
}

/// The assistant message that is being added.
struct Turn {
    is_intact: bool,
    /// Maps an item of the original response to its position in the input. The key is the item's
    /// stored `place`, and whether it is reasoning.
    places: HashMap<(u64, bool), usize>,
    has_calls: bool,
}

impl<'a> Builder<'a, '_> {
    fn add(&mut self, message: &'a Message) {
        let role = match message.role() {
            Role::Assistant => return self.answer(message),
            Role::System => self.target.rules.system_role,
            _ => "user",
        };
        let mut parts = Vec::new();
        for content in message.content() {
            match (role, content) {
                (_, Content::Text(piece)) if piece.text.is_empty() => {}
                (_, Content::Text(piece)) => {
                    parts.push(Part::InputText { text: (&*piece.text).into() })
                }
                ("user", Content::File(file)) => {
                    parts.extend(Part::of_file(file, self.target, self.warnings))
                }
                ("user", Content::ToolResult(result)) => self.result(result),
                ("user", Content::ToolApprovalResponse { approval_id, approved, reason, .. }) => {
                    self.approval(approval_id, *approved, reason.as_deref())
                }
                (_, other) => self.misplaced(other),
            }
        }
        if !parts.is_empty() {
            self.items.push(Item::message(role, parts));
        }
    }

    fn answer(&mut self, message: &'a Message) {
        let mut requests = message.content().iter().filter_map(|content| match content {
            Content::ToolCall(call) => self.approval_request(call)?.text("id"),
            _ => None,
        });
        let is_intact =
            requests.all(|id| self.pending.contains(id)) && self.origin.is_intact(message);
        let mut turn = Turn { is_intact, places: HashMap::new(), has_calls: false };
        for content in message.content() {
            match content {
                Content::Text(piece) => self.text(piece, &mut turn),
                Content::Reasoning(piece) => self.reasoning(piece, &mut turn),
                Content::ToolCall(call) if call.provider_executed => {
                    self.hosted_call(call, &mut turn)
                }
                Content::ToolCall(call) => {
                    turn.has_calls = true;
                    self.call(call, turn.is_intact);
                }
                Content::ToolResult(result) => {
                    self.hosted_result(&result.tool_call_id, &result.output)
                }
                other => self.misplaced(other),
            }
        }
        while self.items.pop_if(|item| matches!(item, Item::Reasoning { .. })).is_some() {
            left_out(self.warnings, "reasoning", "no answer followed it");
        }
    }

    fn misplaced(&mut self, content: &Content) {
        left_out(self.warnings, content.kind(), "a message of this role takes none");
    }

    /// The item that an earlier block of the same item made, or else the one that `make` gives.
    fn item_of(
        &mut self,
        place: Option<(u64, bool)>,
        turn: &mut Turn,
        make: impl FnOnce() -> Item<'a>,
    ) -> Option<&mut Item<'a>> {
        let next = self.items.len();
        let at = place.map_or(next, |place| *turn.places.entry(place).or_insert(next));
        if at == next {
            self.items.push(make());
        }
        self.items.get_mut(at)
    }

    fn text(&mut self, piece: &'a Text, turn: &mut Turn) {
        if piece.text.is_empty() {
            return;
        }
        let own = self.origin.read(&piece.provider_options).filter(|stored| stored.is_own);
        let id = own.filter(|_| turn.is_intact).and_then(|stored| stored.text("id"));
        let make = || Item::Message {
            role: "assistant",
            content: Vec::new(),
            id,
            status: id.map(|_| "completed"),
            phase: own.and_then(|stored| stored.text("phase")),
        };
        let place = own.and_then(|stored| Some((stored.place?, false)));
        if let Some(Item::Message { content, .. }) = self.item_of(place, turn, make) {
            content.push(Part::OutputText { text: &piece.text, annotations: [] });
        }
    }

    fn reasoning(&mut self, piece: &'a Text, turn: &mut Turn) {
        let own = self.origin.read(&piece.provider_options).filter(|stored| stored.is_own);
        let stored = match own {
            Some(stored) if stored.item["type"] == "compaction" => {
                return self.compaction(stored, turn);
            }
            Some(stored) if turn.is_intact => stored,
            Some(_) => {
                let why = "its turn was edited or cut, used OpenAI's own tools, or had no encrypted reasoning";
                return left_out(self.warnings, "reasoning", why);
            }
            None => return left_out(self.warnings, "reasoning", "it is another model's"),
        };
        let make = || Item::Reasoning {
            id: None,
            summary: Vec::new(),
            content: Vec::new(),
            encrypted_content: None,
        };
        let item = self.item_of(stored.place.map(|place| (place, true)), turn, make);
        let Some(Item::Reasoning { id, summary, content, encrypted_content }) = item else {
            return;
        };
        // A later block of an item can have newer values.
        *id = stored.text("id").or(*id);
        *encrypted_content = stored.text("encrypted_content").or(*encrypted_content);
        match &*piece.text {
            "" => {}
            text if stored.is_raw => content.push(Part::ReasoningText { text }),
            text => summary.push(Part::SummaryText { text }),
        }
    }

    fn compaction(&mut self, stored: Stored<'a>, turn: &Turn) {
        let Some(encrypted_content) = stored.text("encrypted_content") else { return };
        // After a tool call nothing is dropped, because the result that follows needs its call.
        if !turn.has_calls {
            self.compacted = self.items.len();
        }
        self.items.push(Item::Compaction { id: stored.text("id"), encrypted_content });
    }

    fn call(&mut self, call: &'a ToolCall, keeps_id: bool) {
        let own = self.origin.read(&call.provider_options).filter(|stored| stored.is_own);
        let intact = own.filter(|_| keeps_id);
        self.items.push(Item::FunctionCall {
            id: intact.and_then(|stored| stored.text("id")),
            call_id: self.target.rules.ids.legal(&call.tool_call_id),
            name: NAMES.legal(&call.tool_name),
            arguments: &call.input,
            namespace: own.and_then(|stored| stored.text("namespace")),
            caller: intact.and_then(|stored| stored.item.get("caller")),
        });
    }

    fn result(&mut self, result: &'a ToolResult) {
        // The result of a denied provider call is not sent. The approval response already tells the
        // model.
        if self.hosted_calls.contains_key(&*result.tool_call_id) {
            return;
        }
        self.output(&result.tool_call_id, result.output.to_flagged_text(), result.output.media());
    }

    fn output(&mut self, id: &'a str, text: Cow<'a, str>, media: impl Iterator<Item = &'a File>) {
        let mut output = Vec::from_iter((!text.is_empty()).then_some(Part::InputText { text }));
        output.extend(media.filter_map(|file| Part::of_file(file, self.target, self.warnings)));
        self.items
            .push(Item::FunctionCallOutput { call_id: self.target.rules.ids.legal(id), output });
    }

    fn approval_request(&self, call: &'a ToolCall) -> Option<Stored<'a>> {
        self.origin
            .read(&call.provider_options)
            .filter(|stored| stored.item["type"] == APPROVAL_REQUEST)
    }

    fn hosted_call(&mut self, call: &'a ToolCall, turn: &mut Turn) {
        self.hosted_calls.insert(&call.tool_call_id, call);
        let Some(stored) = self.approval_request(call) else { return };
        let field = |name| stored.text(name).unwrap_or_default();
        let id = field("id");
        self.approvals.insert(id, call);
        if self.pending.contains(id) {
            turn.has_calls = true;
            let (server_label, name) = (field("server_label"), field("name"));
            self.items.push(Item::McpApprovalRequest {
                id,
                server_label,
                name,
                arguments: &call.input,
            });
        }
    }

    /// OpenAI may need its stored copy of an item of its own tools, which a stateless request does
    /// not have. So the model is reminded of their work as a function call and its result.
    fn hosted_result(&mut self, id: &str, output: &'a ToolOutput) {
        let call = self.hosted_calls.get(id).copied();
        let Some(call) = call.filter(|call| self.origin.read(&call.provider_options).is_some())
        else {
            return left_out(self.warnings, "provider-executed tools", "another provider ran them");
        };
        self.call(call, false);
        self.output(&call.tool_call_id, output.to_flagged_text(), output.media());
    }

    fn approval(&mut self, id: &'a str, approve: bool, reason: Option<&'a str>) {
        let Some(call) = self.approvals.remove(id) else {
            return left_out(
                self.warnings,
                "tool-approval-response",
                "no request of OpenAI's waits for it",
            );
        };
        if self.pending.contains(id) {
            // Only a denial needs a reason.
            let reason = reason.filter(|_| !approve);
            self.items.push(Item::McpApprovalResponse { approval_request_id: id, approve, reason });
        } else if !approve {
            let denial = ToolOutput::denied(reason.map(str::to_owned)).to_text().into_owned();
            self.call(call, false);
            self.output(&call.tool_call_id, denial.into(), std::iter::empty());
        }
    }
}
