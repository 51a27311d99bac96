//! The `tools` and `toolConfig` of a request.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lariat_provider_core::{CallOptions, Error, OrderedSchema, ToolChoice, ToolSpec, Warning};
use lariat_provider_http::backend::{SchemaProfile, check_tool_choice};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::NAMES;
use crate::rules::Rules;

const SHOW_SERVER_CALLS: &str = "includeServerSideToolInvocations";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Offer<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    tool_config: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Tool<'a> {
    FunctionDeclarations(Vec<Function<'a>>),
    #[serde(untagged)]
    Google(BTreeMap<&'a str, &'a Map<String, Value>>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Function<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    /// Not `parameters`, where one keyword outside a small subset fails the whole request.
    parameters_json_schema: OrderedSchema<'a>,
}

impl Offer<'_> {
    pub(crate) fn has_tools(&self) -> bool {
        !self.tools.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.tool_config.is_empty()
    }

    /// Has Google's own calls appear in the conversation, which mixing them with functions needs.
    pub(crate) fn show_server_calls(&mut self, rules: Rules) {
        if !rules.is_vertex {
            self.tool_config.entry(SHOW_SERVER_CALLS).or_insert(true.into());
        }
    }
}

/// Takes the options that belong here out of `options`.
pub(crate) fn declare<'a>(
    rules: Rules,
    call: &'a CallOptions,
    options: &mut Map<String, Value>,
    warnings: &mut Vec<Warning>,
) -> Result<Offer<'a>, Error> {
    let mut offer = Offer::default();
    let own = [SHOW_SERVER_CALLS, "retrievalConfig"];
    offer.tool_config.extend(own.iter().filter_map(|key| options.remove_entry(*key)));
    let strict = options.remove("strictTools").is_some_and(|strict| strict != false);
    let forbidden = call.tool_choice == ToolChoice::None;
    // Forbidden functions stay declared, which keeps the cached prefix, unless that would cost
    // an older model its JSON output.
    let hidden = forbidden && call.response_format.is_some() && !rules.is_3_or_later;
    let mode = mode(call, strict, warnings)?;
    if !call.tools.is_empty() && !hidden {
        let functions = call.tools.iter().map(|tool| function(tool, warnings));
        offer.tools.push(Tool::FunctionDeclarations(functions.collect::<Result<_, _>>()?));
        offer.tool_config.extend(mode.map(|mode| ("functionCallingConfig".to_owned(), mode)));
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
                offer.tools.push(Tool::Google([(field, &tool.args)].into()));
                if rules.is_3_or_later {
                    offer.show_server_calls(rules);
                }
            }
        }
    }
    Ok(offer)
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
