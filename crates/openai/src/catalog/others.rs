//! The models of the hosted services that are compatible with OpenAI. Ids are in lower case.

use super::model::Quirk::{InlineReasoning, NoImages, NoSchemas};
use super::model::{Model, find, model};
use crate::effort::Efforts;

const ON_OR_OFF: Efforts = &["none", "high"];
const LOW_TO_HIGH: Efforts = &["low", "medium", "high"];
const LOW_HIGH_MAX: Efforts = &["low", "high", "max"];

pub(crate) fn deepseek(id: &str) -> Model {
    const NEWEST: Model = model("*", LOW_HIGH_MAX).with(&[NoImages]);
    const MODELS: &[Model] = &[
        model("deepseek-flash", LOW_HIGH_MAX).with(&[NoImages]).context(1_000_000),
        model("deepseek-v4-flash", LOW_HIGH_MAX).with(&[NoImages]).context(1_000_000),
        model("deepseek-v4-pro", LOW_HIGH_MAX).with(&[NoImages]).context(1_000_000),
        model("deepseek-v4-flash-vision", LOW_HIGH_MAX),
    ];
    find(MODELS, id).unwrap_or(NEWEST)
}

pub(crate) fn groq(id: &str) -> Model {
    const QWEN: Efforts = &["none", "default"];
    const MODELS: &[Model] = &[
        model("gpt-oss-120b", LOW_TO_HIGH).context(131_072),
        model("gpt-oss-20b", LOW_TO_HIGH).context(131_072),
        model("gpt-oss*", LOW_TO_HIGH),
        model("qwen3-32b", QWEN).with(&[NoSchemas, InlineReasoning]).context(131_072),
        model("qwen3.6-27b", QWEN).with(&[NoSchemas, InlineReasoning]).context(131_072),
        model("qwen3.8-27b", QWEN).with(&[NoSchemas, InlineReasoning]).context(131_072),
        model("qwen*", QWEN).with(&[NoSchemas, InlineReasoning]),
    ];
    // An id starts with the model's maker, as in `openai/gpt-oss-120b`.
    let name = id.rsplit('/').next().unwrap_or(id);
    find(MODELS, name).unwrap_or(model("*", &[]).with(&[NoSchemas]))
}

/// A model with no efforts refuses even `none`. A date in an id is the year and the month.
pub(crate) fn mistral(id: &str) -> Model {
    const MODELS: &[Model] = &[
        model("mistral-large-4", LOW_TO_HIGH).context(1_048_576),
        model("mistral-large-2512", &[]).context(262_144),
        model("mistral-large-latest", &[]),
        model("mistral-large-24*", &[]),
        model("mistral-large*", LOW_TO_HIGH),
        model("mistral-medium-3-5", ON_OR_OFF).context(262_144),
        model("mistral-medium-23*", &[]),
        model("mistral-medium-25*", &[]),
        model("mistral-small-2603", ON_OR_OFF).context(262_144),
        model("mistral-small-23*", &[]),
        model("mistral-small-24*", &[]),
        model("mistral-small-25*", &[]),
        model("mistral-saba*", &[]),
        model("mistral-tiny*", &[]),
        model("mistral-code*", &[]),
        model("ministral-14b-2512", &[]).context(262_144),
        model("ministral-8b-2512", &[]).context(262_144),
        model("ministral-3b-2512", &[]).context(131_072),
        model("ministral*", &[]),
        model("codestral-2508", &[]).context(256_000),
        model("codestral*", &[]),
        model("devstral-2512", &[]).context(262_144),
        model("devstral*", &[]),
        model("pixtral*", &[]),
        model("voxtral*", &[]).with(&[NoImages]),
        model("open-*", &[]),
        model("zai-glm-5-2", ON_OR_OFF).with(&[NoImages]),
        model("zai-glm*", LOW_HIGH_MAX),
    ];
    find(MODELS, id).unwrap_or(model("*", ON_OR_OFF))
}
