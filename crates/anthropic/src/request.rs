//! Builds the body of `POST /v1/messages`.

use std::borrow::Cow;

use lariat_provider_core::{
    CallOptions, Error, ErrorKind, JsonFormat, OrderedSchema, Reasoning, Role, Setting, ToolChoice,
    Warning,
};
use lariat_provider_http::adapter::{format_instruction, warn_once, with_output_order};
use lariat_provider_http::backend::{Fields, History, check_last_message, check_tool_choice};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::PROVIDER;
use crate::block::{Block, Cacheable};
use crate::keys::ArgumentAliases;
use crate::prompt::{self, Turn};
use crate::rules::{Rules, Thinking};
use crate::strict::StrictBudget;
use crate::tools::{self, Declared, EncodedTool};

const HANDLED: &[Setting] = &[
    Setting::MaxOutputTokens,
    Setting::Temperature,
    Setting::TopP,
    Setting::TopK,
    Setting::StopSequences,
    Setting::ResponseFormat,
    Setting::Tools,
    Setting::ProviderTools,
    Setting::ToolChoice,
    Setting::Reasoning,
    Setting::Headers,
    Setting::IncludeRawChunks,
    Setting::IncludeRequestBody,
];
const RESERVED: &[&str] = &["model", "system", "messages", "tools", "stream"];
const MAX_CACHE_MARKS: usize = 4;
/// Anthropic refuses a signed compaction block in a request without this beta.
const SIGNED_COMPACTION_BETA: &str = "compact-2026-09-04";
const MIN_BUDGET: u64 = 1024;

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    anthropic_version: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<EncodedTool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Cacheable<'a, Block<'a>>>,
    messages: History<Turn<'a>>,
    stream: bool,
    #[serde(flatten)]
    settings: OrderedSchema<'a>,
}

pub(crate) struct Built<'a> {
    pub(crate) body: Body<'a>,
    pub(crate) betas: Option<String>,
    pub(crate) keys: ArgumentAliases,
    /// The hash of this request, to store with the thinking blocks of the answer.
    pub(crate) prefix: String,
    pub(crate) warnings: Vec<Warning>,
}

pub(crate) fn build<'a>(
    model: &'a str,
    rules: Rules,
    defaults: &Map<String, Value>,
    call: &'a CallOptions,
) -> Result<Built<'a>, Error> {
    check_tool_choice(call)?;
    let mut warnings = call.warnings_except(HANDLED);
    let fields = Fields::new(PROVIDER, defaults, call, RESERVED, &mut warnings);
    let Declared { tools, keys, strict_budget, mut prefix } =
        tools::declare(call, rules, &mut warnings)?;
    let (mut system, rest) = prompt::system(&call.prompt, &mut warnings);

    let mut settings = Settings { fields, rules, call, warnings: &mut warnings };
    let instruction =
        call.response_format.as_ref().and_then(|format| settings.format(format, strict_budget));
    system.extend(instruction.and_then(Block::text).map(|text| Cacheable::new(text, None)));

    system.iter().for_each(|block| prefix.add(&block.item));
    let cache = call.values.get().filter(|_| !settings.may_think_on_a_budget());
    let messages = prompt::turns(rules, &keys, rest, cache, &mut prefix, settings.warnings)?;
    let last = messages.fresh().next_back();
    if last.is_none() {
        let message = "the prompt is empty; give at least one user message that is not blank";
        return Err(Error::new(ErrorKind::InvalidRequest, message));
    }
    let model_ends = last.is_some_and(|last| last.role == Role::Assistant);
    check_last_message(&call.prompt, model_ends)?;

    let betas = settings.betas(&messages);
    settings.tool_choice(!tools.is_empty());
    settings.max_tokens();
    settings.thinking(prompt::turn_began_without_thinking(&messages));
    settings.sampling();
    settings.container();
    let settings = with_output_order(call, settings.fields.finish());
    let mut body = Body {
        model: Some(model),
        anthropic_version: None,
        tools,
        system,
        messages,
        stream: true,
        settings,
    };
    body.place_cache_marks(&mut warnings);
    Ok(Built { body, betas, keys, prefix: prefix.digest(), warnings })
}

impl Body<'_> {
    /// Vertex AI refuses `model` in the body, and wants the API's version there unless an option
    /// has already set it.
    pub(crate) fn replace_model_with_version(&mut self, version: &'static str) {
        self.model = None;
        self.anthropic_version =
            self.settings.get("anthropic_version").is_none().then_some(version);
    }

    /// Whether this asks for a summary of the history in place of an answer.
    pub(crate) fn only_compacts(&self) -> bool {
        self.settings.get("compaction").is_some()
    }

    /// Adds a cache mark after the tools and system text, so that other conversations can share
    /// them. The top-level `cache_control` only marks the end of the conversation. Marks beyond
    /// Anthropic's limit are then dropped, earliest first.
    fn place_cache_marks(&mut self, warnings: &mut Vec<Warning>) {
        let automatic = self.settings.get("cache_control");
        let opening = self.tools.len() + self.system.len();
        let blocks = self.messages.fresh_mut().flat_map(|turn| &mut turn.content);
        let blocks = self.system.iter_mut().chain(blocks).map(|block| &mut block.cache_control);
        let mut marks: Vec<_> =
            self.tools.iter_mut().map(|tool| &mut tool.cache_control).chain(blocks).collect();
        // No mark is added if the caller set any. Theirs could have another lifetime, and Anthropic
        // restricts the order of lifetimes.
        if marks.iter().all(|mark| mark.is_none())
            && let Some(mark) = opening.checked_sub(1).and_then(|last| marks.get_mut(last))
        {
            **mark = automatic.cloned().map(Cow::Owned);
        }
        let room = MAX_CACHE_MARKS - usize::from(automatic.is_some());
        for mark in marks.into_iter().rev().filter(|mark| mark.is_some()).skip(room) {
            *mark = None;
            let why = "Anthropic takes four marks, so the earliest were left out";
            warn_once(warnings, Warning::unsupported("cache_control", why));
        }
    }
}

/// Writes the call's settings into the fields of the body other than messages and tools.
struct Settings<'a> {
    fields: Fields<'a>,
    rules: Rules,
    call: &'a CallOptions,
    warnings: &'a mut Vec<Warning>,
}

impl Settings<'_> {
    fn type_of(&self, name: &str) -> Option<&str> {
        self.fields.get(name)?["type"].as_str()
    }

    /// Sets the output format. If the model cannot enforce it, this returns an instruction for the
    /// system text instead.
    fn format(&mut self, format: &JsonFormat, mut strict_budget: StrictBudget) -> Option<String> {
        let schema = format.schema.as_deref();
        let strict = |schema| strict_budget.admit_output(schema);
        if let Some(schema) = schema.filter(|_| self.rules.structured_output).and_then(strict) {
            self.fields.set_in(
                "output_config",
                "format",
                json!({ "type": "json_schema", "schema": schema }),
            );
            return None;
        }
        let how = "the model cannot be held to this format, so the system text asks for it";
        self.warnings.push(Warning::compatibility("responseFormat", how));
        Some(format_instruction(format))
    }

    fn betas(&mut self, messages: &History<Turn<'_>>) -> Option<String> {
        let betas = match self.fields.remove("betas").unwrap_or_default() {
            Value::Array(list) => list,
            one => vec![one],
        };
        let mut names: Vec<_> = betas.iter().filter_map(Value::as_str).collect();
        let mut blocks = messages.fresh().flat_map(|turn| &turn.content);
        if !names.contains(&SIGNED_COMPACTION_BETA)
            && blocks.any(|block| block.item.is_signed_compaction())
        {
            names.push(SIGNED_COMPACTION_BETA);
        }
        (!names.is_empty()).then(|| names.join(","))
    }

    fn tool_choice(&mut self, has_tools: bool) {
        let one_at_a_time = self.fields.remove("disable_parallel_tool_use");
        if has_tools {
            let choice = tools::choice(self.call, self.rules, one_at_a_time, self.warnings);
            match self.call.tool_choice {
                ToolChoice::Auto => self.fields.fill("tool_choice", choice),
                _ => self.fields.set("tool_choice", choice),
            }
        }
    }

    fn max_tokens(&mut self) {
        let ceiling = self.rules.max_tokens;
        let Some(mut tokens) = self.call.max_output_tokens else {
            return self.fields.fill("max_tokens", ceiling);
        };
        if tokens > ceiling && self.rules.is_claude {
            tokens = ceiling;
            let how = format!("it was lowered to this model's limit of {ceiling}");
            self.warnings.push(Warning::compatibility("maxOutputTokens", how));
        }
        self.fields.set("max_tokens", tokens);
    }

    /// Whether [`thinking`](Self::thinking) may need to know how the model began its turn.
    fn may_think_on_a_budget(&self) -> bool {
        self.type_of("thinking") == Some("enabled")
            || self.call.reasoning.is_some() && self.rules.thinking == Thinking::Budget
    }

    fn thinking(&mut self, turn_began_without_thinking: bool) {
        if let Some(level) =
            self.call.reasoning.filter(|_| self.fields.of_call("thinking").is_none())
        {
            self.fields.drop_default("thinking");
            self.think(level);
        }
        if self.type_of("thinking") != Some("enabled") || !self.rules.is_claude {
            return;
        }
        let why = match self.type_of("tool_choice") {
            Some("any" | "tool") => "this model cannot think when a call is forced",
            _ if turn_began_without_thinking => "this model cannot start to think in mid-turn",
            _ => return,
        };
        self.fields.remove("thinking");
        self.warnings.push(Warning::unsupported("reasoning", why));
    }

    fn think(&mut self, level: Reasoning) {
        let (effort, budget) = match level {
            Reasoning::Off | Reasoning::Minimal => ("low", MIN_BUDGET),
            Reasoning::Low => ("low", 4096),
            Reasoning::Medium => ("medium", 10_000),
            Reasoning::Max => ("max", u64::MAX),
            _ => ("high", 24_000),
        };
        let max_tokens = self.fields.get("max_tokens").and_then(Value::as_u64).unwrap_or(0);
        let mut warn = |why: &str| self.warnings.push(Warning::unsupported("reasoning", why));
        match (self.rules.thinking, level) {
            (Thinking::Never, Reasoning::Off) => {}
            (Thinking::Never, _) => warn("this model does not think"),
            (Thinking::Always, Reasoning::Off) => {
                warn("this model always thinks, so it was asked for low effort");
                self.fields.set_in("output_config", "effort", effort);
            }
            (_, Reasoning::Off) => self.fields.set("thinking", json!({ "type": "disabled" })),
            (Thinking::Budget, _) if max_tokens <= MIN_BUDGET => {
                warn("thinking needs maxOutputTokens above 1024")
            }
            (Thinking::Budget, _) => {
                // The limit counts thinking, so a quarter is kept for the answer.
                let budget = budget.min(max_tokens / 4 * 3).max(MIN_BUDGET);
                self.fields.set("thinking", json!({ "type": "enabled", "budget_tokens": budget }));
            }
            (Thinking::Adaptive | Thinking::Always, _) => {
                self.fields.set("thinking", json!({ "type": "adaptive", "display": "summarized" }));
                self.fields.set_in("output_config", "effort", effort);
            }
        }
    }

    fn sampling(&mut self) {
        let (call, is_claude) = (self.call, self.rules.is_claude);
        let thinks = self.type_of("thinking").is_some_and(|mode| mode != "disabled");
        for (name, feature, value) in [
            ("temperature", "temperature", call.temperature.map(Value::from)),
            ("top_p", "topP", call.top_p.map(Value::from)),
            ("top_k", "topK", call.top_k.map(Value::from)),
        ] {
            let Some(value) = value else { continue };
            let mut warn = |why: &str| self.warnings.push(Warning::unsupported(feature, why));
            match name {
                _ if !is_claude => self.fields.set(name, value),
                _ if !self.rules.takes_sampling => warn("this model takes no sampling settings"),
                _ if thinks => warn("Claude takes no sampling settings while it thinks"),
                "top_p" if call.temperature.is_some() => warn("Claude takes it or temperature"),
                "temperature" if call.temperature > Some(1.0) => {
                    let how = "it was lowered to 1, the most that Claude takes";
                    self.warnings.push(Warning::compatibility(feature, how));
                    self.fields.set(name, 1.0);
                }
                _ => self.fields.set(name, value),
            }
        }
        if !call.stop_sequences.is_empty() {
            self.fields.set("stop_sequences", call.stop_sequences.clone());
        }
    }

    /// Reuses the code execution container of the current turn. One from an earlier turn is not
    /// used, since it may have expired.
    fn container(&mut self) {
        let turn = self.call.prompt.iter().rev();
        let id = turn
            .take_while(|message| message.role() != Role::User)
            .find_map(|message| message.provider_options().get(PROVIDER, "container")?.get("id"));
        self.fields.fill("container", id.cloned());
    }
}
