//! OpenAI's models, which Azure has too.

use super::model::Apis::{
    ChatOnly, ReasoningToolsNeedResponses, ResponsesOnly, ToolsNeedResponses,
};
use super::model::Quirk::{NoSampling, NoSchemas, ReasonsByDefault};
use super::model::{Model, find, model};
use crate::effort::Efforts;

const LOW_TO_HIGH: Efforts = &["low", "medium", "high"];
const LOW_TO_XHIGH: Efforts = &["low", "medium", "high", "xhigh"];
const MINIMAL_TO_HIGH: Efforts = &["minimal", "low", "medium", "high"];
const MEDIUM_TO_XHIGH: Efforts = &["medium", "high", "xhigh"];
const NONE_TO_HIGH: Efforts = &["none", "low", "medium", "high"];
const NONE_TO_XHIGH: Efforts = &["none", "low", "medium", "high", "xhigh"];

const fn always_reasons(id: &'static str) -> Model {
    model(id, &["low", "medium", "high", "xhigh", "max"]).on(ToolsNeedResponses)
}

const fn reasons_by_default(id: &'static str) -> Model {
    model(id, &["none", "low", "medium", "high", "xhigh", "max"])
        .on(ReasoningToolsNeedResponses)
        .with(&[ReasonsByDefault])
}

/// What a GPT model that fits no row is taken to be like.
const NEWEST: Model = always_reasons("gpt-*");

const MODELS: &[Model] = &[
    always_reasons("gpt-6.3-astra").context(1_050_000),
    always_reasons("gpt-6.2-astra").context(1_050_000),
    always_reasons("gpt-6.2-sol").context(1_050_000),
    always_reasons("gpt-6.1-sol").context(1_050_000),
    always_reasons("gpt-6-astra").context(1_050_000),
    reasons_by_default("gpt-6.1-terra").context(1_050_000),
    reasons_by_default("gpt-6-sol").context(1_050_000),
    reasons_by_default("gpt-6-luna").context(1_050_000),
    reasons_by_default("gpt-5.6-sol").context(1_050_000),
    reasons_by_default("gpt-5.6-terra").context(1_050_000),
    reasons_by_default("gpt-5.6-luna").context(1_050_000),
    reasons_by_default("gpt-5.*"),
    model("gpt-5.5", NONE_TO_XHIGH)
        .on(ReasoningToolsNeedResponses)
        .with(&[ReasonsByDefault])
        .context(1_000_000),
    model("gpt-5.5-pro", MEDIUM_TO_XHIGH).context(1_000_000),
    model("gpt-5.4", NONE_TO_XHIGH).on(ReasoningToolsNeedResponses).context(1_050_000),
    model("gpt-5.4-mini", NONE_TO_XHIGH).on(ReasoningToolsNeedResponses).context(400_000),
    model("gpt-5.4-nano", NONE_TO_XHIGH).on(ReasoningToolsNeedResponses).context(400_000),
    model("gpt-5.4-pro", MEDIUM_TO_XHIGH).context(1_050_000),
    model("gpt-5.3-codex", NONE_TO_XHIGH).context(400_000),
    model("gpt-5.3-chat", &["medium"]),
    model("gpt-5.2", NONE_TO_XHIGH).context(400_000),
    model("gpt-5.2-pro", MEDIUM_TO_XHIGH).context(400_000),
    model("gpt-5.2-codex", LOW_TO_XHIGH),
    model("gpt-5.2-chat", &["medium"]),
    model("gpt-5.1", NONE_TO_HIGH).context(400_000),
    model("gpt-5.1-codex-max", NONE_TO_XHIGH),
    model("gpt-5.1-chat", &["medium"]),
    model("gpt-5", MINIMAL_TO_HIGH).context(400_000),
    model("gpt-5-mini", MINIMAL_TO_HIGH).context(400_000),
    model("gpt-5-nano", MINIMAL_TO_HIGH).context(400_000),
    model("gpt-5-pro", &["high"]).context(400_000),
    model("gpt-5-codex", LOW_TO_HIGH),
    model("gpt-5-chat", &[]),
    model("gpt-4.1", &[]).context(1_000_000),
    model("gpt-4.1-mini", &[]).context(1_000_000),
    model("gpt-4.1-nano", &[]).context(1_000_000),
    model("gpt-4o", &[]).context(128_000),
    model("gpt-4o-mini", &[]).context(128_000),
    model("gpt-4o-2024-05-13", &[]).with(&[NoSchemas]).context(128_000),
    model("gpt-4o-audio", &[]).on(ChatOnly),
    model("gpt-4o-mini-audio", &[]).on(ChatOnly),
    model("gpt-4o-search", &[]).on(ChatOnly).with(&[NoSampling]),
    model("gpt-4o-mini-search", &[]).on(ChatOnly).with(&[NoSampling]),
    model("gpt-audio", &[]).on(ChatOnly).context(128_000),
    model("gpt-4-turbo", &[]).with(&[NoSchemas]).context(128_000),
    model("gpt-4", &[]).with(&[NoSchemas]).context(8_192),
    model("gpt-4*", &[]),
    model("gpt-3.5-turbo", &[]).with(&[NoSchemas]).context(16_385),
    model("gpt-3*", &[]).with(&[NoSchemas]),
    model("o4-mini", LOW_TO_HIGH).context(200_000),
    model("o3", LOW_TO_HIGH).context(200_000),
    model("o3-mini", LOW_TO_HIGH).context(200_000),
    model("o3-pro", LOW_TO_HIGH).context(200_000),
    model("o1", LOW_TO_HIGH).context(200_000),
    model("o1-pro", LOW_TO_HIGH).context(200_000),
    model("o1-mini", LOW_TO_HIGH).with(&[NoSchemas]).context(128_000),
    model("o1-preview", LOW_TO_HIGH).with(&[NoSchemas]).context(128_000),
    model("codex-mini", LOW_TO_HIGH),
    model("computer-use-preview", &[]),
    always_reasons("gpt-daybreak*"),
    always_reasons("gpt-rosalind*"),
];

/// A model with one of these words in its id is only on Responses, whichever row it has.
const RESPONSES_ONLY: &[&str] =
    &["pro", "codex", "research", "computer", "cyber", "daybreak", "rosalind", "law", "healthcare"];

/// What is known about `id`, which is in lower case, if it names one of OpenAI's models.
pub(crate) fn openai(id: &str) -> Option<Model> {
    // A fine-tuned model is `ft:BASE:OWNER:SUFFIX:ID`.
    let name = id.strip_prefix("ft:").and_then(|rest| rest.split(':').next()).unwrap_or(id);
    let is_listed = |name| find(MODELS, name).filter(|row| row.context_tokens.is_some());
    let row = is_listed(name).or_else(|| find(MODELS, without_date(name)));
    let row = row.or(match name.as_bytes() {
        [b'g', b'p', b't', b'-', b'5'..=b'9', ..]
        | [b'g', b'p', b't', b'-', b'1'..=b'9', b'0'..=b'9', ..] => Some(NEWEST),
        [b'o', b'1'..=b'9'] | [b'o', b'1'..=b'9', b'-', ..] => Some(model("o*", LOW_TO_HIGH)),
        _ => None,
    })?;
    let is_responses_only = name.split('-').any(|word| RESPONSES_ONLY.contains(&word));
    Some(if is_responses_only { row.on(ResponsesOnly) } else { row })
}

/// `gpt-5.4` for the snapshot `gpt-5.4-2026-03-05`.
fn without_date(name: &str) -> &str {
    const SHAPE: &str = "-0000-00-00";
    let is_date = |end: &str| end.replace(|c: char| c.is_ascii_digit(), "0") == SHAPE;
    match name.split_at_checked(name.len().saturating_sub(SHAPE.len())) {
        Some((model, end)) if is_date(end) => model,
        _ => name,
    }
}
