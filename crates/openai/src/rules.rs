//! How servers differ in the requests that they take. The decoder reads them all alike.

use std::borrow::Cow;

use lariat_provider_core::Capabilities;
use lariat_provider_http::adapter::NameRules;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) system_role: &'static str,
    pub(crate) max_tokens_field: &'static str,
    pub(crate) seed_field: &'static str,
    pub(crate) asks_for_usage: bool,
    pub(crate) takes_top_k: bool,
    pub(crate) max_stops: usize,
    pub(crate) sampling: Sampling,
    pub(crate) effort: Effort,
    pub(crate) takes_effort_with_tools: bool,
    pub(crate) reasons_by_default: bool,
    /// Without `reasoning_format`, reasoning arrives in the answer, between `<think>` tags.
    pub(crate) asks_for_parsed_reasoning: bool,
    pub(crate) recall: Recall,
    pub(crate) takes_media: bool,
    /// A PDF goes as a `document_url` part, and a `file` part is refused.
    pub(crate) pdf_as_url: bool,
    pub(crate) ids: Ids,
    /// A user message must not follow a tool message, and a last assistant message needs `prefix`.
    pub(crate) strict_order: bool,
    pub(crate) json: Json,
    pub(crate) json_with_tools: bool,
    pub(crate) forcing: Forcing,
    /// The server may ignore `none` or the name in a tool choice, or refuse JSON beside tools,
    /// so the list of tools is cut down to those that may be called.
    pub(crate) narrows_tools: bool,
    /// The server may be Ollama, which reads only plain schemas.
    pub(crate) plain_schemas: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sampling {
    Always,
    WhenNotReasoning,
    /// `top_p` always, and the rest while `thinking` is off.
    TopPWhenThinking,
    Never,
}

/// How a reasoning level is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effort {
    Unsupported,
    /// `reasoning_effort`, with a word for each level from off to max.
    Words([&'static str; 6]),
    /// `reasoning: {effort}`.
    Object,
    /// `thinking: {type}`, and `reasoning_effort` while that is on.
    ThinkingSwitch,
    /// `chat_template_kwargs: {enable_thinking}`.
    TemplateSwitch,
}

/// Which reasoning goes back in the history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Recall {
    Never,
    /// This model's own, under the name that it came in.
    Own,
    /// `reasoning_content` on every assistant message, empty if there was none.
    Required,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Json {
    /// `json_object` only.
    Object,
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
    UpTo40,
    NineAlphanumerics,
}

impl Ids {
    /// `id`, or a stand-in that depends on it alone, so that a call and its result agree.
    pub(crate) fn legal(self, id: &str) -> Cow<'_, str> {
        const DIGITS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
        let fits = match self {
            Self::Any => true,
            Self::UpTo40 => id.len() <= 40,
            Self::NineAlphanumerics => id.len() == 9 && id.bytes().all(|b| DIGITS.contains(&b)),
        };
        if fits {
            return id.into();
        }
        let hash = NameRules::hash(id.as_bytes());
        (0..9).map(|place| char::from(DIGITS[(hash / 62_u64.pow(place) % 62) as usize])).collect()
    }
}

const THREE_LEVELS: Effort = Effort::Words(["low", "low", "low", "medium", "high", "high"]);

/// What holds on both llama.cpp and Ollama.
pub(crate) const COMPATIBLE: Rules = Rules {
    system_role: "system",
    max_tokens_field: "max_tokens",
    seed_field: "seed",
    asks_for_usage: true,
    takes_top_k: false,
    max_stops: usize::MAX,
    sampling: Sampling::Always,
    effort: Effort::Words(["none", "low", "low", "medium", "high", "high"]),
    takes_effort_with_tools: true,
    reasons_by_default: false,
    asks_for_parsed_reasoning: false,
    recall: Recall::Own,
    takes_media: true,
    pdf_as_url: false,
    ids: Ids::Any,
    strict_order: false,
    json: Json::Grammar,
    json_with_tools: false,
    forcing: Forcing::MayBeIgnored,
    narrows_tools: true,
    plain_schemas: true,
};

const KNOWN: Rules = Rules { forcing: Forcing::Obeyed, plain_schemas: false, ..COMPATIBLE };

/// Under `required` the model cannot end without a call, but it can talk until its limit.
pub(crate) fn llama_cpp(model: &str) -> Rules {
    Rules { forcing: Forcing::MayBeIgnored, ..vllm(model) }
}

pub(crate) fn vllm(_model: &str) -> Rules {
    Rules { takes_top_k: true, effort: Effort::TemplateSwitch, ..KNOWN }
}

pub(crate) fn groq(model: &str) -> Rules {
    let rules = Rules { max_stops: 4, json: Json::Object, ..KNOWN };
    match model.contains("gpt-oss") {
        true => Rules { json: Json::Strict, effort: THREE_LEVELS, ..rules },
        false if model.contains("qwen") => {
            let words = ["none", "default", "default", "default", "default", "default"];
            Rules { effort: Effort::Words(words), asks_for_parsed_reasoning: true, ..rules }
        }
        false => Rules { effort: Effort::Unsupported, ..rules },
    }
}

pub(crate) fn deepseek(model: &str) -> Rules {
    let reasons_by_default = model != "deepseek-chat";
    Rules {
        sampling: Sampling::TopPWhenThinking,
        effort: Effort::ThinkingSwitch,
        reasons_by_default,
        recall: Recall::Required,
        takes_media: false,
        json: Json::Object,
        forcing: if reasons_by_default { Forcing::WhenNotThinking } else { Forcing::Obeyed },
        ..KNOWN
    }
}

/// Mistral refuses every field that it does not know.
pub(crate) fn mistral(model: &str) -> Rules {
    // These refuse any effort, even `none`. A date is the year and the month.
    let lines = ["ministral", "codestral", "devstral", "pixtral", "voxtral", "open-"];
    let date = model.strip_prefix("mistral-").and_then(|name| name.rsplit('-').next());
    let never_reasons = lines.iter().any(|line| model.starts_with(line))
        || model == "mistral-large-latest"
        || date
            .and_then(|date| date.parse().ok())
            .is_some_and(|date: u16| (2300..2603).contains(&date));
    let effort = Effort::Words(["none", "high", "high", "high", "high", "high"]);
    Rules {
        seed_field: "random_seed",
        asks_for_usage: false,
        effort: if never_reasons { Effort::Unsupported } else { effort },
        recall: Recall::Never,
        pdf_as_url: true,
        ids: Ids::NineAlphanumerics,
        strict_order: true,
        json: Json::Strict,
        ..KNOWN
    }
}

pub(crate) fn openrouter(model: &str) -> Rules {
    let is_mistral = model.starts_with("mistralai/");
    Rules {
        takes_top_k: true,
        effort: Effort::Object,
        ids: if is_mistral { Ids::NineAlphanumerics } else { Ids::UpTo40 },
        json: Json::Hinted,
        // Claude's thinking is bound to the list.
        narrows_tools: false,
        ..KNOWN
    }
}

pub(crate) fn openai(model: &str) -> Rules {
    let name = model.trim_start_matches("ft:");
    let is_old = ["gpt-3", "gpt-4-", "gpt-4o-2024-05-13", "o1-mini", "o1-preview"];
    let is_old = name == "gpt-4" || is_old.iter().any(|start| name.starts_with(start));
    let rules = Rules {
        max_tokens_field: "max_completion_tokens",
        max_stops: 4,
        effort: Effort::Unsupported,
        recall: Recall::Never,
        ids: Ids::UpTo40,
        json: if is_old { Json::Object } else { Json::Strict },
        json_with_tools: true,
        narrows_tools: false,
        ..KNOWN
    };
    let reasoning =
        Rules { system_role: "developer", sampling: Sampling::Never, max_stops: 0, ..rules };
    match gpt_version(name) {
        _ if is_o_series(name) => Rules { effort: THREE_LEVELS, ..reasoning },
        // An Azure deployment can have any name, so what was asked for is passed on.
        None => Rules { effort: COMPATIBLE.effort, ..rules },
        Some((..5 | 35, _)) => rules,
        Some(_) if name.contains("-chat") => rules,
        Some((5, 0)) => {
            let words = ["minimal", "minimal", "low", "medium", "high", "high"];
            Rules { effort: Effort::Words(words), ..reasoning }
        }
        // It has no `none`, so this API refuses it any tools.
        Some((6, _)) if name.contains("-astra") => {
            let words = ["low", "low", "low", "medium", "high", "xhigh"];
            Rules { effort: Effort::Words(words), ..reasoning }
        }
        Some(version) => {
            let top = if version > (5, 1) { "xhigh" } else { "high" };
            Rules {
                sampling: Sampling::WhenNotReasoning,
                effort: Effort::Words(["none", "low", "low", "medium", "high", top]),
                takes_effort_with_tools: version < (5, 4),
                reasons_by_default: version >= (5, 6),
                ..reasoning
            }
        }
    }
}

/// OpenAI's dialect at another address: a proxy if the model is one of OpenAI's, and else a
/// server that we know nothing about.
pub(crate) fn openai_elsewhere(model: &str) -> Rules {
    let name = model.trim_start_matches("ft:");
    if is_o_series(name) || gpt_version(name).is_some() { openai(model) } else { COMPATIBLE }
}

fn is_o_series(name: &str) -> bool {
    matches!(name.as_bytes(), [b'o', b'1'..=b'9'] | [b'o', b'1'..=b'9', b'-', ..])
}

/// `gpt-5.4-mini` is (5, 4), and `gpt-4o` is (4, 0).
fn gpt_version(name: &str) -> Option<(u8, u8)> {
    let number =
        name.strip_prefix("gpt-")?.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
    Some((major.parse().ok()?, minor.parse().ok()?))
}

impl Rules {
    pub(crate) fn capabilities(&self) -> Capabilities {
        let constrained = matches!(self.json, Json::Strict | Json::Grammar);
        Capabilities::default()
            .with_constrained_json(constrained)
            .with_json_with_tools(self.json_with_tools)
            .with_tool_choice(self.forcing == Forcing::Obeyed)
    }
}
