//! Writes a reasoning level in each server's form, and warns where Chat Completions loses it.

use lariat_provider_core::{Reasoning, Warning};
use lariat_provider_http::backend::Fields;
use serde_json::{Value, json};

use crate::catalog::Apis;
use crate::effort::nearest;
use crate::rules::{EffortField, Rules};
use crate::target::{Target, responses_name};

pub(super) fn write(
    target: &Target,
    level: Option<Reasoning>,
    has_tools: bool,
    fields: &mut Fields<'_>,
    warnings: &mut Vec<Warning>,
) {
    let rules = &target.rules;
    let must_not_reason = has_tools && rules.apis == Apis::ReasoningToolsNeedResponses;
    let is_level_lost = must_not_reason && level.is_some_and(|level| level != Reasoning::Off);
    match level {
        Some(_) if is_level_lost => fields.drop_default("reasoning_effort"),
        Some(level) => write_level(rules, level, fields, warnings),
        None => {}
    }
    let is_default_lost =
        must_not_reason && rules.reasons_by_default && !fields.contains_key("reasoning_effort");
    if is_default_lost {
        fields.fill("reasoning_effort", "none");
    }
    if rules.asks_for_parsed_reasoning {
        fields.fill("reasoning_format", "parsed");
    }

    let reasons =
        fields.get("reasoning_effort").is_some_and(|word| word.is_string() && word != "none");
    let advice = format!("use `{}:{}`", responses_name(target.provider), target.model);
    let refused = |feature, why| {
        let details = format!("OpenAI is likely to refuse this call, since {why}; {advice}");
        Some(Warning::unsupported(feature, details))
    };
    warnings.extend(match rules.apis {
        Apis::ResponsesOnly => refused("model", "Chat Completions does not have this model"),
        Apis::ToolsNeedResponses if has_tools => {
            refused("tools", "this model takes no tools on Chat Completions")
        }
        _ if must_not_reason && reasons => {
            refused("reasoning", "this model does not reason beside tools on Chat Completions")
        }
        _ if is_level_lost || is_default_lost => {
            let why =
                "it is off, since this model does not reason beside tools on Chat Completions";
            Some(Warning::unsupported("reasoning", format!("{why}; {advice}")))
        }
        _ => None,
    });
}

fn write_level(
    rules: &Rules,
    level: Reasoning,
    fields: &mut Fields<'_>,
    warnings: &mut Vec<Warning>,
) {
    let is_on = level != Reasoning::Off;
    match rules.effort_field {
        EffortField::Word => {
            fields.set("reasoning_effort", nearest(rules.efforts, level, warnings))
        }
        EffortField::Object => {
            // OpenRouter refuses `max_tokens` or `enabled` beside an effort, or lets them override
            // it. So the call's own are kept without an effort, and the model's defaults are
            // removed.
            let amounts = ["max_tokens", "enabled"];
            let own = fields.of_call("reasoning");
            if own.is_some_and(|own| amounts.iter().any(|key| own.get(key).is_some())) {
                return;
            }
            if let Some(Value::Object(default)) = fields.get_mut("reasoning") {
                default.retain(|key, _| !amounts.contains(&key.as_str()));
            }
            fields.set_in("reasoning", "effort", nearest(rules.efforts, level, warnings));
        }
        EffortField::ThinkingSwitch => {
            fields.set("thinking", json!({ "type": if is_on { "enabled" } else { "disabled" } }));
            fields.drop_default("reasoning_effort");
            if is_on && thinking(fields) == Some("enabled") {
                fields.set("reasoning_effort", nearest(rules.efforts, level, warnings));
            }
        }
        EffortField::TemplateSwitch => {
            fields.set_in("chat_template_kwargs", "enable_thinking", is_on)
        }
        EffortField::TemplateSwitchAndWord => {
            fields.set_in("chat_template_kwargs", "enable_thinking", is_on);
            fields.set("reasoning_effort", nearest(rules.efforts, level, warnings));
        }
    }
}

/// The state of DeepSeek's switch: `enabled` or `disabled`.
pub(super) fn thinking<'a>(fields: &'a Fields<'_>) -> Option<&'a str> {
    fields.get("thinking")?["type"].as_str()
}
