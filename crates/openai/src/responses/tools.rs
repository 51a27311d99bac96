//! The `tools` and `tool_choice` of a request.

use lariat_provider_core::{CallOptions, Error, ProviderTool, Reasoning, ToolChoice, Warning};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::functions::{self, Function};
use crate::provider_tools::kind;
use crate::target::Target;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Tool<'a> {
    Function(Function<'a>),
    #[serde(untagged)]
    Hosted(Map<String, Value>),
}

/// The tools of a request, and its tool choice.
pub(super) fn declare<'a>(
    target: &Target,
    call: &'a CallOptions,
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<Tool<'a>>, Option<Value>), Error> {
    // Not every one of OpenAI's tools can be named in a choice, so the chosen one is offered alone.
    if let ToolChoice::Tool(name) = &call.tool_choice
        && let Some(chosen) = call.provider_tools.iter().find(|tool| tool.name == *name)
    {
        return Ok((Vec::from_iter(hosted(chosen, warnings)), Some("required".into())));
    }
    let mut tools = Vec::new();
    for mut function in functions::declare(target, call, warnings)? {
        // OpenAI turns strict mode on for a function that does not say.
        function.strict.get_or_insert(false);
        tools.push(Tool::Function(function));
    }
    tools.extend(call.provider_tools.iter().filter_map(|tool| hosted(tool, warnings)));
    if tools.is_empty() {
        return Ok((tools, None));
    }
    let named = |name: &str| json!({ "type": "function", "name": name });
    let thinking = (call.reasoning == Some(Reasoning::Off)).then_some("disabled");
    Ok((tools, functions::choice(&target.rules, call, thinking, named, warnings)))
}

fn hosted(tool: &ProviderTool, warnings: &mut Vec<Warning>) -> Option<Tool<'static>> {
    let Some(kind) = kind(tool) else {
        let why = format!("'{}' is not one of the tools that OpenAI runs", tool.id);
        warnings.push(Warning::unsupported("providerTools", why));
        return None;
    };
    let mut fields = tool.args.clone();
    fields.insert("type".into(), kind.into());
    Some(Tool::Hosted(fields))
}
