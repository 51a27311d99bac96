//! Decides which calls Chat Completions cannot do.

use lariat_provider_core::{CallOptions, Reasoning};
use serde_json::{Map, Value};

use crate::catalog::Apis;
use crate::target::Target;
use crate::{provider_tools, responses};

/// Request fields that Chat Completions refuses.
const RESPONSES_ONLY: &[&str] = &[
    "context_management",
    "include",
    "max_output_tokens",
    "max_tool_calls",
    "reasoning",
    "text",
    "truncation",
];

/// Whether Chat Completions would refuse `call`, or drop something that the call asks for.
pub(crate) fn needs_responses(
    target: &Target,
    defaults: &Map<String, Value>,
    call: &CallOptions,
) -> bool {
    let of_call = |name: &str| call.provider_options.get(target.provider, name);
    let option = |name: &str| of_call(name).or(defaults.get(name)).filter(|value| !value.is_null());
    let effort = option("reasoning_effort");
    let asks_to_reason = match call.reasoning {
        Some(level) if of_call("reasoning_effort").is_none() => level != Reasoning::Off,
        _ => effort.is_some_and(|effort| effort != "none"),
    };
    let has_tools = !call.tools.is_empty();
    match target.rules.apis {
        Apis::ChatOnly => false,
        Apis::ResponsesOnly => true,
        Apis::ToolsNeedResponses if has_tools => true,
        Apis::ReasoningToolsNeedResponses if has_tools && asks_to_reason => true,
        _ => {
            call.provider_tools.iter().any(|tool| provider_tools::kind(tool).is_some())
                || effort.is_some_and(|effort| effort == "max")
                || RESPONSES_ONLY.iter().any(|name| option(name).is_some())
                // Stay on Responses after an answer from it, so that its reasoning can be sent
                // back. This is not needed for a model that can do everything on both APIs.
                || target.rules.apis != Apis::Both
                    && responses::wrote_last_answer(target, &call.prompt)
        }
    }
}
