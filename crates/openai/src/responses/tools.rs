//! The `tools` and `tool_choice` of a request.

use lariat_provider_core::{CallOptions, Error, ProviderTool, Reasoning, ToolChoice, Warning};
use lariat_provider_http::backend::ToolList;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::functions::{self, Function};
use crate::provider_tools::kind;
use crate::target::Target;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function(Function<'a>),
    #[serde(untagged)]
    Hosted(Map<String, Value>),
}

/// The tools of a request, and its tool choice.
pub(super) fn declare(
    target: &Target,
    call: &CallOptions,
    warnings: &mut Vec<Warning>,
) -> Result<(ToolList, Option<Value>), Error> {
    // Not every one of OpenAI's tools can be named in a choice, so the chosen one is offered alone.
    let chosen = match &call.tool_choice {
        ToolChoice::Tool(name) => call.provider_tools.iter().find(|tool| tool.name == *name),
        _ => None,
    };
    let tools = ToolList::encode(call, &target.cache_key(), warnings, |warnings| match chosen {
        Some(chosen) => Ok(Vec::from_iter(hosted(chosen, warnings))),
        None => all_tools(target, call, warnings),
    })?;
    let choice = if chosen.is_some() {
        Some("required".into())
    } else if tools.is_empty() {
        None
    } else {
        let named = |name: &str| json!({ "type": "function", "name": name });
        let thinking = (call.reasoning == Some(Reasoning::Off)).then_some("disabled");
        functions::choice(&target.rules, call, thinking, named, warnings)
    };
    Ok((tools, choice))
}

fn all_tools<'a>(
    target: &Target,
    call: &'a CallOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Tool<'a>>, Error> {
    let mut tools = Vec::new();
    for mut function in functions::declare(target, call, warnings)? {
        // OpenAI turns strict mode on for a function that does not say.
        function.strict.get_or_insert(false);
        tools.push(Tool::Function(function));
    }
    tools.extend(call.provider_tools.iter().filter_map(|tool| hosted(tool, warnings)));
    Ok(tools)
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
