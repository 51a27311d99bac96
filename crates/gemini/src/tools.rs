//! The `tools` and `toolConfig` of a request.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lariat_provider_core::{CallOptions, Error, OrderedSchema, ToolChoice, ToolSpec, Warning};
use lariat_provider_http::backend::{SchemaProfile, ToolList, check_tool_choice};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::NAMES;
use crate::rules::Rules;

const SHOW_SERVER_CALLS: &str = "includeServerSideToolInvocations";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolFields<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    tool_config: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Tool<'a> {
    FunctionDeclarations(ToolList),
    #[serde(untagged)]
    Google(BTreeMap<&'a str, &'a Map<String, Value>>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Function<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    /// This field is used instead of `parameters`, in which any keyword outside a small subset
    /// fails the whole request.
    parameters_json_schema: OrderedSchema<'a>,
}

impl ToolFields<'_> {
    pub(crate) fn has_tools(&self) -> bool {
        !self.tools.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.tool_config.is_empty()
    }

    /// Asks Gemini to include the calls of Google's own tools in the conversation. It requires this
    /// when they are combined with functions.
    pub(crate) fn show_server_calls(&mut self, rules: Rules) {
        if !rules.is_vertex {
            self.tool_config.entry(SHOW_SERVER_CALLS).or_insert(true.into());
        }
    }
}

/// Builds `tools` and `toolConfig`, and removes from `options` those that belong in them.
pub(crate) fn declare<'a>(
    rules: Rules,
    call: &'a CallOptions,
    options: &mut Map<String, Value>,
    warnings: &mut Vec<Warning>,
) -> Result<ToolFields<'a>, Error> {
    let mut tool_fields = ToolFields::default();
    let own = [SHOW_SERVER_CALLS, "retrievalConfig"];
    tool_fields.tool_config.extend(own.iter().filter_map(|key| options.remove_entry(*key)));
    let strict = options.remove("strictTools").is_some_and(|strict| strict != false);
    let forbidden = call.tool_choice == ToolChoice::None;
    // With the tool choice `none`, functions stay declared so that the cached prefix still matches.
    // They are dropped only for a model before Gemini 3 that is asked for JSON, since it cannot
    // have both.
    let hidden = forbidden && call.response_format.is_some() && !rules.is_3_or_later;
    let mode = mode(call, strict, warnings)?;
    if !call.tools.is_empty() && !hidden {
        // Every model takes the same form, so the key is empty.
        let functions = ToolList::encode(call, "", warnings, |warnings| {
            call.tools.iter().map(|tool| function(tool, warnings)).collect()
        })?;
        tool_fields.tools.push(Tool::FunctionDeclarations(functions));
        tool_fields.tool_config.extend(mode.map(|mode| ("functionCallingConfig".to_owned(), mode)));
    }
    for tool in call.provider_tools.iter().filter(|_| !forbidden) {
        let mut refuse =
            |why| warnings.push(Warning::unsupported(format!("provider tool {}", tool.id), why));
        match tool.id.strip_prefix("google.") {
            None => refuse("it belongs to another provider"),
            Some(_) if !call.tools.is_empty() && !rules.is_3_or_later => {
                refuse("before Gemini 3, Google's tools cannot be mixed with functions")
            }
            Some(field) => {
                tool_fields.tools.push(Tool::Google([(field, &tool.args)].into()));
                if rules.is_3_or_later {
                    tool_fields.show_server_calls(rules);
                }
            }
        }
    }
    Ok(tool_fields)
}

fn mode(
    call: &CallOptions,
    strict: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Option<Value>, Error> {
    check_tool_choice(call)?;
    Ok(match &call.tool_choice {
        ToolChoice::Auto => strict.then(|| json!({ "mode": "VALIDATED" })),
        ToolChoice::None => Some(json!({ "mode": "NONE" })),
        ToolChoice::Required if !call.tools.is_empty() => Some(json!({ "mode": "ANY" })),
        ToolChoice::Tool(name) if call.tools.iter().any(|tool| tool.name() == name) => {
            Some(json!({ "mode": "ANY", "allowedFunctionNames": [NAMES.legal(name)] }))
        }
        _ => {
            warnings.push(Warning::unsupported("toolChoice", "Gemini can force only a function"));
            None
        }
    })
}

fn function<'a>(tool: &'a ToolSpec, warnings: &mut Vec<Warning>) -> Result<Function<'a>, Error> {
    let schema = SchemaProfile::FULL.tool_schema(tool, warnings)?;
    Ok(Function {
        name: NAMES.legal(tool.name()),
        description: tool.description(),
        parameters_json_schema: tool.property_order().apply(schema),
    })
}
