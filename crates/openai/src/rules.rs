//! How servers differ in the requests that they take. What differs between the models of one
//! server is in the catalog.

use std::borrow::Cow;

use lariat_provider_core::Capabilities;
use lariat_provider_http::backend::{NameRules, SchemaProfile};

use crate::catalog::{self, Apis, Model, Quirk};
use crate::effort::Efforts;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// The model is OpenAI's, or is behind OpenAI's or Azure's API under a name of the user's.
    pub(crate) is_openai: bool,
    pub(crate) apis: Apis,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) system_role: &'static str,
    pub(crate) max_tokens_field: &'static str,
    pub(crate) seed_field: &'static str,
    pub(crate) asks_for_usage: bool,
    pub(crate) takes_top_k: bool,
    pub(crate) max_stops: usize,
    pub(crate) sampling: Sampling,
    pub(crate) efforts: Efforts,
    pub(crate) effort_field: EffortField,
    pub(crate) reasons_by_default: bool,
    /// Without `reasoning_format`, reasoning arrives in the answer, between `<think>` tags.
    pub(crate) asks_for_parsed_reasoning: bool,
    /// The server may have no reasoning parser, and then leaves `<think>` tags in the answer.
    pub(crate) has_think_tags: bool,
    pub(crate) reasoning_replay: ReasoningReplay,
    pub(crate) takes_images: bool,
    pub(crate) takes_audio: bool,
    pub(crate) pdf: Pdf,
    pub(crate) ids: Ids,
    /// A user message must not follow a tool message, and a last assistant message needs `prefix`.
    pub(crate) strict_order: bool,
    pub(crate) json: Json,
    pub(crate) json_with_tools: bool,
    pub(crate) forcing: Forcing,
    /// The server may ignore `none` or the name in a tool choice, or refuse JSON beside tools,
    /// so the list of tools is cut down to those that may be called.
    pub(crate) narrows_tools: bool,
    pub(crate) schemas: SchemaProfile,
}

/// When a model accepts temperature and the other sampling settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sampling {
    Always,
    WhenNotReasoning,
    /// Only while DeepSeek's `thinking` is off.
    WhenNotThinking,
    Never,
}

/// How a reasoning level is written on Chat Completions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EffortField {
    /// `reasoning_effort`.
    Word,
    /// `reasoning: {effort}`.
    Object,
    /// `thinking: {type}`, and `reasoning_effort` while that is on.
    ThinkingSwitch,
    /// `chat_template_kwargs: {enable_thinking}`.
    TemplateSwitch,
    /// The template's switch, and `reasoning_effort`, which newer builds pass on to the template.
    TemplateSwitchAndWord,
}

/// How a PDF is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pdf {
    Refused,
    File,
    /// As a `document_url` part, since a `file` part is refused.
    DocumentUrl,
}

/// Which reasoning goes back in the history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ReasoningReplay {
    Never,
    /// This model's own, under the name that it came in.
    Own,
    /// `reasoning_content` on every assistant message, empty if there was none.
    Required,
}

/// How a server supports JSON output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Json {
    /// `json_object` only.
    Object,
    /// `json_schema`, which the server may drop, so the system text gives the schema too.
    MayBeIgnored,
    /// `json_schema`, which some models behind the server follow.
    Hinted,
    /// `json_schema`, enforced when `strict` is set, which takes a subset of JSON Schema.
    Strict,
    /// `json_schema`, enforced as it is.
    Grammar,
}

/// Whether a call can be forced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Forcing {
    Obeyed,
    MayBeIgnored,
    WhenNotThinking,
}

/// Which call ids a history may hold.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ids {
    Any,
    UpTo(usize),
    NineAlphanumerics,
}

impl Ids {
    /// `id`, or an alias that depends on it alone, so that a call and its result agree.
    pub(crate) fn legal(self, id: &str) -> Cow<'_, str> {
        const DIGITS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
        let fits = match self {
            Self::Any => true,
            Self::UpTo(length) => id.len() <= length,
            Self::NineAlphanumerics => id.len() == 9 && id.bytes().all(|b| DIGITS.contains(&b)),
        };
        if fits {
            return id.into();
        }
        let hash = NameRules::hash(id.as_bytes());
        (0..9).map(|place| char::from(DIGITS[(hash / 62_u64.pow(place) % 62) as usize])).collect()
    }
}

/// The rules for an unknown server. They work on both llama.cpp and Ollama.
const COMPATIBLE: Rules = Rules {
    is_openai: false,
    apis: Apis::Both,
    context_tokens: None,
    system_role: "system",
    max_tokens_field: "max_tokens",
    seed_field: "seed",
    asks_for_usage: true,
    takes_top_k: false,
    max_stops: usize::MAX,
    sampling: Sampling::Always,
    efforts: &["none", "low", "medium", "high"],
    effort_field: EffortField::Word,
    reasons_by_default: false,
    asks_for_parsed_reasoning: false,
    has_think_tags: false,
    reasoning_replay: ReasoningReplay::Own,
    takes_images: true,
    takes_audio: true,
    pdf: Pdf::File,
    ids: Ids::Any,
    strict_order: false,
    json: Json::Grammar,
    json_with_tools: false,
    forcing: Forcing::MayBeIgnored,
    narrows_tools: true,
    schemas: SchemaProfile::OPENAI_COMPATIBLE,
};

/// The base of the rules for a known server, which obeys the tool choice and takes full schemas.
const KNOWN: Rules =
    Rules { forcing: Forcing::Obeyed, schemas: SchemaProfile::OPENAI, ..COMPATIBLE };

/// The rules of a hosted service for one model of its catalog.
fn hosted(model: &Model) -> Rules {
    Rules {
        apis: model.apis,
        context_tokens: model.context_tokens,
        efforts: model.efforts,
        reasons_by_default: model.has(Quirk::ReasonsByDefault),
        asks_for_parsed_reasoning: model.has(Quirk::InlineReasoning),
        takes_images: !model.has(Quirk::NoImages),
        json: if model.has(Quirk::NoSchemas) { Json::Object } else { Json::Strict },
        ..KNOWN
    }
}

pub(crate) fn compatible(_model: &str) -> Rules {
    Rules { has_think_tags: true, ..COMPATIBLE }
}

pub(crate) fn vllm(_model: &str) -> Rules {
    Rules {
        takes_top_k: true,
        effort_field: EffortField::TemplateSwitch,
        has_think_tags: true,
        ..KNOWN
    }
}

pub(crate) fn llama_cpp(model: &str) -> Rules {
    Rules {
        effort_field: EffortField::TemplateSwitchAndWord,
        pdf: Pdf::Refused,
        // Under `required` the model cannot end without a call, but it can talk until its limit.
        forcing: Forcing::MayBeIgnored,
        ..vllm(model)
    }
}

pub(crate) fn groq(model: &str) -> Rules {
    Rules { max_stops: 4, ..hosted(&catalog::groq(model)) }
}

pub(crate) fn deepseek(model: &str) -> Rules {
    Rules {
        sampling: Sampling::WhenNotThinking,
        effort_field: EffortField::ThinkingSwitch,
        reasoning_replay: ReasoningReplay::Required,
        takes_audio: false,
        pdf: Pdf::Refused,
        json: Json::Object,
        forcing: Forcing::WhenNotThinking,
        ..hosted(&catalog::deepseek(model))
    }
}

/// Mistral refuses every field that it does not know.
pub(crate) fn mistral(model: &str) -> Rules {
    Rules {
        seed_field: "random_seed",
        asks_for_usage: false,
        pdf: Pdf::DocumentUrl,
        ids: Ids::NineAlphanumerics,
        strict_order: true,
        ..hosted(&catalog::mistral(model))
    }
}

pub(crate) fn openrouter(model: &str) -> Rules {
    let is_mistral = model.starts_with("mistralai/");
    Rules {
        takes_top_k: true,
        efforts: &["none", "minimal", "low", "medium", "high", "xhigh"],
        effort_field: EffortField::Object,
        ids: if is_mistral { Ids::NineAlphanumerics } else { Ids::UpTo(40) },
        json: Json::Hinted,
        // Claude's thinking signatures depend on the list of tools, so the list must not change.
        narrows_tools: false,
        ..KNOWN
    }
}

pub(crate) fn openai(id: &str) -> Rules {
    let model = catalog::openai(id);
    let rules = Rules {
        is_openai: true,
        max_tokens_field: "max_completion_tokens",
        max_stops: 4,
        reasoning_replay: ReasoningReplay::Never,
        ids: Ids::UpTo(40),
        json_with_tools: true,
        narrows_tools: false,
        ..model.as_ref().map_or(Rules { json: Json::Strict, ..KNOWN }, hosted)
    };
    // An Azure deployment can have any name, so what was asked for is passed on.
    let Some(model) = model else { return rules };
    if model.efforts.is_empty() {
        let samples = !model.has(Quirk::NoSampling);
        return Rules {
            sampling: if samples { Sampling::Always } else { Sampling::Never },
            ..rules
        };
    }
    let can_stop = model.efforts.contains(&"none");
    Rules {
        system_role: "developer",
        max_stops: 0,
        sampling: if can_stop { Sampling::WhenNotReasoning } else { Sampling::Never },
        // Only Responses has the effort `max`.
        efforts: model.efforts.strip_suffix(&["max"]).unwrap_or(model.efforts),
        ..rules
    }
}

/// OpenAI's dialect at another address: a proxy if the model is one of OpenAI's, and else a
/// server that we know nothing about.
pub(crate) fn openai_elsewhere(model: &str) -> Rules {
    if catalog::openai(model).is_some() { openai(model) } else { COMPATIBLE }
}

/// Bedrock has OpenAI's own models, as in `us.openai.gpt-5.6-luna`, beside many open ones.
pub(crate) fn bedrock(id: &str) -> Rules {
    match without_maker(id) {
        name if catalog::openai(name).is_some() => openai(name),
        _ => Rules { json: Json::Hinted, ..KNOWN },
    }
}

/// Gateways put the maker before the id, and Bedrock may put a geography before that.
fn without_maker(id: &str) -> &str {
    id.rsplit_once("openai.").map(|(_, name)| name).or(id.strip_prefix("openai/")).unwrap_or(id)
}

/// The rules on Responses for the model `id` of a dialect whose other rules come from `chat`.
pub(crate) fn for_responses(chat: fn(&str) -> Rules, id: &str) -> Rules {
    let name = without_maker(id);
    let rules = match catalog::openai(name) {
        Some(model) => Rules { efforts: model.efforts, ..openai(name) },
        None => chat(id),
    };
    Rules {
        ids: Ids::UpTo(64),
        // llama.cpp does not read `text.format`.
        json: if rules.json == Json::Grammar { Json::MayBeIgnored } else { rules.json },
        ..rules
    }
}

impl Rules {
    pub(crate) fn why_no_sampling(&self) -> &'static str {
        match self.efforts {
            [] => "this model does not take it",
            _ => "a model that reasons does not take it",
        }
    }

    pub(crate) fn capabilities(&self) -> Capabilities {
        let constrained = matches!(self.json, Json::Strict | Json::Grammar);
        Capabilities::default()
            .with_constrained_json(constrained)
            .with_json_with_tools(self.json_with_tools)
            .with_tool_choice(self.forcing == Forcing::Obeyed)
            .with_context_tokens(self.context_tokens)
    }
}
