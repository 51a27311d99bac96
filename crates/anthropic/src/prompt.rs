//! Converts a conversation into Anthropic's turns. Earlier messages may come from other providers.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use lariat_provider_core::run_cache::RunCache;
use lariat_provider_core::{
    Content, Error, File, FileData, Message, Role, Text, ToolCall, ToolContent, ToolOutput,
    ToolResult, Warning,
};
use lariat_provider_http::adapter::{Plan, warn_once};
use lariat_provider_http::backend::{History, left_out};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::PROVIDER;
use crate::block::{Block, Cacheable, Output, Sorted, cache_mark};
use crate::keys::ArgumentAliases;
use crate::prefix::PrefixHash;
use crate::rules::Rules;
use crate::tools::NAMES;

#[derive(Serialize)]
pub(crate) struct Turn<'a> {
    pub(crate) role: Role,
    pub(crate) content: Vec<Cacheable<'a, Block<'a>>>,
}

/// Converts the system messages that open the conversation, and returns the remaining messages too.
pub(crate) fn system<'a>(
    prompt: &'a [Message],
    warnings: &mut Vec<Warning>,
) -> (Vec<Cacheable<'a, Block<'a>>>, &'a [Message]) {
    let count = prompt.iter().take_while(|message| message.role() == Role::System).count();
    let (opening, rest) = prompt.split_at(count);
    (opening.iter().flat_map(|message| system_blocks(message, warnings)).collect(), rest)
}

fn system_blocks<'a>(
    message: &'a Message,
    warnings: &mut Vec<Warning>,
) -> Vec<Cacheable<'a, Block<'a>>> {
    let mut blocks = Vec::new();
    for content in message.content() {
        match content {
            Content::Text(piece) => blocks.extend(
                Block::text(&*piece.text)
                    .map(|text| Cacheable::new(text, Some(&piece.provider_options))),
            ),
            other => warn_once(
                warnings,
                Warning::unsupported(other.kind(), "a system message takes only text"),
            ),
        }
    }
    copy_cache_mark_to_last(&mut blocks, message);
    blocks
}

fn copy_cache_mark_to_last<'a>(blocks: &mut [Cacheable<'a, Block<'a>>], message: &'a Message) {
    if let (Some(last), Some(mark)) = (blocks.last_mut(), cache_mark(message.provider_options())) {
        last.cache_control = Some(mark);
    }
}

/// Whether the model is in the middle of a turn that it did not begin by thinking. Thinking with a
/// budget is refused there. This must see every turn, so none may have been reused.
pub(crate) fn turn_began_without_thinking(turns: &History<Turn<'_>>) -> bool {
    let is_user_prompt = |turn: &Turn<'_>| {
        turn.role == Role::User && !turn.content.iter().any(|block| block.item.is_result())
    };
    let open_turn = turns.fresh().rev().take_while(|turn| !is_user_prompt(turn));
    let opening = open_turn.filter(|turn| turn.role == Role::Assistant).last();
    opening.and_then(|turn| turn.content.first()).is_some_and(|first| !first.item.is_thinking())
}

/// The turns for `prompt`. `prefix` has the hash of the tools and system text, and gains that of
/// the turns.
pub(crate) fn turns<'a>(
    rules: Rules,
    keys: &ArgumentAliases,
    prompt: &'a [Message],
    cache: Option<&RunCache>,
    prefix: &mut PrefixHash,
    warnings: &mut Vec<Warning>,
) -> Result<History<Turn<'a>>, Error> {
    let mut builder = Builder::new(rules, keys, prompt);
    // The hash covers the tools, and so the aliases of their arguments.
    let key = &format!("{} {}", rules.is_claude, rules.takes_system_turns);
    let plan = Plan { cache, prompt, key, is_independent: &is_independent };
    History::encode_with_state(plan, &mut prefix.0, warnings, |piece, hash, warnings| {
        builder.prefix = PrefixHash(*hash);
        let turns = builder.build(prompt, piece);
        *hash = builder.prefix.0;
        warnings.append(&mut builder.warnings);
        Ok(turns)
    })
}

/// Cache marks are counted over the whole request, and a compaction block adds a header to it.
fn is_independent(message: &Message) -> bool {
    let of_parts = message.content().iter().filter_map(|content| match content {
        Content::Text(piece) | Content::Reasoning(piece) => Some(&piece.provider_options),
        Content::ToolCall(call) => Some(&call.provider_options),
        Content::ToolResult(result) => Some(&result.provider_options),
        _ => None,
    });
    of_parts.chain([message.provider_options()]).all(|options| {
        cache_mark(options).is_none() && options.get(PROVIDER, "compaction").is_none()
    })
}

struct Builder<'a, 'b> {
    rules: Rules,
    keys: &'b ArgumentAliases,
    warnings: Vec<Warning>,
    prefix: PrefixHash,
    last_user_message: Option<usize>,
    turns: Vec<Turn<'a>>,
    /// User blocks since the model last spoke. They are not hashed until their order is final.
    pending: Vec<Cacheable<'a, Block<'a>>>,
    /// System text since the model last spoke. Anthropic takes it only after a user turn.
    pending_system: Vec<Cacheable<'a, Block<'a>>>,
    /// The toolset of each call that has one, by the call's id. Its result must name it too.
    toolsets: HashMap<&'a str, &'a str>,
    /// The calls that Anthropic ran and gave a result for.
    answered: HashSet<&'a str>,
    /// How many documents the request holds so far. Citations refer to them by index.
    documents: u64,
}

impl<'a, 'b> Builder<'a, 'b> {
    fn new(rules: Rules, keys: &'b ArgumentAliases, prompt: &'a [Message]) -> Self {
        let replies = prompt.iter().filter(|message| message.role() == Role::Assistant);
        let results = replies.flat_map(Message::tool_results);
        Self {
            rules,
            keys,
            warnings: Vec::new(),
            prefix: PrefixHash::new(),
            last_user_message: prompt.iter().rposition(|message| message.role() == Role::User),
            turns: Vec::new(),
            pending: Vec::new(),
            pending_system: Vec::new(),
            toolsets: HashMap::new(),
            answered: results.map(|result| &*result.tool_call_id).collect(),
            documents: 0,
        }
    }

    /// The turns for the messages at `piece`.
    fn build(&mut self, prompt: &'a [Message], piece: Range<usize>) -> Vec<Turn<'a>> {
        for at in piece {
            let message = &prompt[at];
            match message.role() {
                Role::System if self.rules.takes_system_turns => {
                    self.pending_system.extend(system_blocks(message, &mut self.warnings))
                }
                Role::Assistant => {
                    let next = prompt.get(at + 1);
                    let continued = next.is_none_or(|next| next.role() == Role::Assistant);
                    self.add_assistant(message, Some(at) > self.last_user_message, continued)
                }
                _ => self.add_user(message),
            }
        }
        self.flush();
        std::mem::take(&mut self.turns)
    }

    fn add_user(&mut self, message: &'a Message) {
        if message.role() == Role::System {
            self.warn_of_system_as_user();
        }
        for content in message.content() {
            let (block, options) = match content {
                Content::Text(piece) => (Block::text(&*piece.text), &piece.provider_options),
                Content::File(file) => (self.file(file), &file.provider_options),
                Content::ToolResult(result) => {
                    (Some(self.result(result)), &result.provider_options)
                }
                other => {
                    self.leave_out(other.kind(), "Anthropic takes none from the user");
                    continue;
                }
            };
            self.pending.extend(block.map(|block| Cacheable::new(block, Some(options))));
        }
        copy_cache_mark_to_last(&mut self.pending, message);
    }

    fn add_assistant(&mut self, message: &'a Message, in_open_turn: bool, continued: bool) {
        self.flush();
        let mut blocks = Vec::new();
        for content in message.content() {
            let (block, options) = match content {
                Content::Text(piece) => (self.answer(piece), Some(&piece.provider_options)),
                Content::Reasoning(piece) => (self.thinking(piece), None),
                Content::ToolCall(call) => {
                    (self.call(call, in_open_turn), Some(&call.provider_options))
                }
                Content::ToolResult(result) => {
                    (self.server_result(result), Some(&result.provider_options))
                }
                other => (self.leave_out(other.kind(), "Anthropic takes none from a model"), None),
            };
            blocks.extend(block.map(|block| Cacheable::new(block, options)));
        }
        while blocks.pop_if(|last| last.item.is_thinking()).is_some() {
            self.leave_out("reasoning", "Anthropic takes no message that ends in thinking");
        }
        // Text that the model is to continue must not end in white space.
        if continued && let Some(Block::Text { text, .. }) = blocks.last_mut().map(|b| &mut b.item)
        {
            *text = text.trim_end().to_owned().into();
        }
        copy_cache_mark_to_last(&mut blocks, message);
        self.push(Role::Assistant, blocks);
    }

    /// Writes the pending user turn, with tool results first as Anthropic requires, and then any
    /// pending system text.
    fn flush(&mut self) {
        let mut blocks = std::mem::take(&mut self.pending);
        blocks.sort_by_key(|block| !block.item.is_result());
        self.push(Role::User, blocks);
        let system = std::mem::take(&mut self.pending_system);
        if self.turns.last().is_some_and(|last| last.role != Role::Assistant) {
            self.push(Role::System, system);
        } else if !system.is_empty() {
            self.warn_of_system_as_user();
            self.push(Role::User, system);
        }
    }

    /// Warns that a later system message was sent as user text. It is not moved to the top, since
    /// that would change the prefix that caching and thinking depend on.
    fn warn_of_system_as_user(&mut self) {
        let how = "one that follows other messages was sent as user text";
        warn_once(&mut self.warnings, Warning::compatibility("system messages", how));
    }

    fn push(&mut self, role: Role, content: Vec<Cacheable<'a, Block<'a>>>) {
        content.iter().for_each(|block| self.prefix.add(&(role, &block.item)));
        match &mut self.turns[..] {
            [.., last] if last.role == role => last.content.extend(content),
            // Only an assistant turn may follow a system turn. The assistant's message was empty,
            // so this content joins the user turn before the system turn.
            [.., user, Turn { role: Role::System, .. }] if role == Role::User => {
                user.content.extend(content)
            }
            _ if content.is_empty() => {}
            _ => self.turns.push(Turn { role, content }),
        }
    }

    fn answer(&mut self, piece: &'a Text) -> Option<Block<'a>> {
        let mut block = Block::text(&*piece.text)?;
        if let Block::Text { citations, .. } = &mut block
            && let Some(Value::Array(cited)) = piece.provider_options.get(PROVIDER, "citations")
        {
            // Anthropic answers 400 to a citation of a document that is no longer in the history.
            let is_still_valid =
                |one: &&Value| one["document_index"].as_u64() < Some(self.documents);
            citations.extend(cited.iter().filter(is_still_valid).map(Sorted::new));
        }
        Some(block)
    }

    fn thinking(&mut self, piece: &'a Text) -> Option<Block<'a>> {
        if let Some(block @ Value::Object(_)) = piece.provider_options.get(PROVIDER, "compaction")
            && self.rules.is_claude
        {
            return Some(Block::Compaction(Sorted::new(block)));
        }
        let stored = |name| piece.provider_options.get_str(PROVIDER, name);
        let block = match (stored("redactedData"), stored("signature")) {
            (Some(data), _) => Block::RedactedThinking { data },
            // Local servers sign nothing, and take their thinking back as it is.
            (_, Some(signature)) if !(signature.is_empty() && self.rules.is_claude) => {
                Block::Thinking { thinking: &piece.text, signature }
            }
            _ => return self.leave_out("reasoning", "Anthropic takes only what it has signed"),
        };
        match stored("prefix") {
            Some(then) if then != self.prefix.digest() => self.leave_out(
                "reasoning",
                "the system text, tools or messages before it have changed since it was signed",
            ),
            _ => Some(block),
        }
    }

    fn call(&mut self, call: &'a ToolCall, in_open_turn: bool) -> Option<Block<'a>> {
        let stored = |name| call.provider_options.get_str(PROVIDER, name);
        let r#type = match stored("type") {
            _ if !call.provider_executed => "tool_use",
            Some(own) if in_open_turn || self.answered.contains(&*call.tool_call_id) => own,
            Some(_) => return self.leave_out(SERVER_TOOLS, "a call never got its result"),
            None => return self.leave_out(SERVER_TOOLS, RUN_BY_OTHER_PROVIDER),
        };
        let input = match call.input.is_object() {
            true => self.keys.apply(&call.tool_name, &call.input),
            false => {
                self.leave_out("tool input", "Anthropic takes only an object");
                Cow::Owned(Map::new().into())
            }
        };
        let legal = |text: &'a str| match call.provider_executed {
            true => text.into(),
            false => NAMES.legal(text),
        };
        let toolset_name = stored("toolsetName");
        self.toolsets.extend(toolset_name.map(|toolset| (&*call.tool_call_id, toolset)));
        Some(Block::Call {
            r#type,
            id: legal(&call.tool_call_id),
            name: legal(&call.tool_name),
            input: Sorted(input),
            server_name: stored("serverName"),
            toolset_name,
            caller: Sorted::option(&call.provider_options, "caller"),
        })
    }

    fn server_result(&mut self, result: &'a ToolResult) -> Option<Block<'a>> {
        let (Some(r#type), ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. }) =
            (result.provider_options.get_str(PROVIDER, "type"), &result.output)
        else {
            return self.leave_out(SERVER_TOOLS, RUN_BY_OTHER_PROVIDER);
        };
        Some(Block::ServerResult {
            r#type,
            tool_use_id: &result.tool_call_id,
            content: Sorted::new(value),
            is_error: (r#type == "mcp_tool_result").then_some(result.output.is_error()),
            caller: Sorted::option(&result.provider_options, "caller"),
        })
    }

    fn result(&mut self, result: &'a ToolResult) -> Block<'a> {
        let content = match &result.output {
            ToolOutput::Content { value, .. } => {
                let blocks = value.iter().filter_map(|item| match item {
                    ToolContent::Text { text, .. } => Block::text(&**text),
                    ToolContent::Media(file) => self.file(file),
                    _ => self.leave_out("tool output", "it is neither text nor a file"),
                });
                Some(blocks.collect::<Vec<_>>()).filter(|all| !all.is_empty()).map(Output::Blocks)
            }
            ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. } => {
                serde_json::to_string(&Sorted::new(value))
                    .ok()
                    .map(|json| Output::Text(json.into()))
            }
            other => match other.to_text() {
                text if !text.trim().is_empty() => Some(Output::Text(text)),
                // Anthropic answers 400 to an error result with no content.
                _ => other.is_error().then(|| Output::Text("The call failed.".into())),
            },
        };
        Block::ToolResult {
            tool_use_id: NAMES.legal(&result.tool_call_id),
            content,
            is_error: result.output.is_error(),
            toolset_name: self.toolsets.remove(&*result.tool_call_id),
        }
    }

    fn file(&mut self, file: &'a File) -> Option<Block<'a>> {
        if !self.rules.takes_urls && matches!(file.data, FileData::Url(_)) {
            let why = "this cloud takes a file as bytes, and not by URL";
            return self.leave_out(&format!("file of type {}", file.media_type), why);
        }
        let block = Block::file(file, self.rules.is_claude);
        self.documents += u64::from(matches!(block, Some(Block::Document { .. })));
        let takes = "the model takes JPEG, PNG, GIF, WebP, UTF-8 text that is not blank and, if it is Claude, PDF";
        block.or_else(|| self.leave_out(&format!("file of type {}", file.media_type), takes))
    }

    fn leave_out(&mut self, feature: &str, why: &str) -> Option<Block<'a>> {
        left_out(&mut self.warnings, feature, why);
        None
    }
}

const SERVER_TOOLS: &str = "provider-executed tools";
const RUN_BY_OTHER_PROVIDER: &str = "another provider ran them";
