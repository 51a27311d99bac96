//! Spans with OpenTelemetry's `gen_ai.*` fields. They never hold a prompt or a result.

use tracing::Span;
use tracing::field::Empty;

use crate::config::Config;
use crate::{Error, LanguageModel, Usage};

pub(super) fn agent(config: &Config) -> Span {
    tracing::info_span!(
        "invoke_agent",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = config.name,
        gen_ai.conversation.id = Empty,
        gen_ai.provider.name = config.model.provider(),
        gen_ai.request.model = config.model.model_id(),
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        error.r#type = Empty,
    )
}

/// The span of one request to a model. `step` is `None` for a compaction's summary.
pub(super) fn chat(model: &dyn LanguageModel, step: Option<usize>) -> Span {
    tracing::info_span!(
        "chat",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = model.provider(),
        gen_ai.request.model = model.model_id(),
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        error.r#type = Empty,
        lariat.step = step,
    )
}

pub(super) fn record_ending(span: &Span, usage: Usage, error: Option<&Error>) {
    span.record("gen_ai.usage.input_tokens", usage.input_tokens.total);
    span.record("gen_ai.usage.output_tokens", usage.output_tokens.total);
    span.record("error.type", error.map(|error| error.kind().as_str()));
}
