//! The `tools` of a request.

use std::borrow::Cow;

use lariat_provider_core::{CallOptions, Error, OrderedSchema, ToolChoice, ToolSpec, Warning};
use lariat_provider_http::backend::{SchemaProfile, ToolList, check_tool_choice, offered_tools};
use serde::Serialize;

#[derive(Serialize)]
struct Tool<'a> {
    r#type: &'static str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: Cow<'a, str>,
    parameters: OrderedSchema<'a>,
}

pub(crate) fn declare(call: &CallOptions, warnings: &mut Vec<Warning>) -> Result<ToolList, Error> {
    check_tool_choice(call)?;
    if !matches!(call.tool_choice, ToolChoice::Auto | ToolChoice::None) {
        warnings.push(Warning::unsupported(
            "toolChoice",
            "Ollama can offer tools but cannot force a call",
        ));
    }
    // Every model takes the same form, so the key is empty.
    ToolList::encode(call, "", warnings, |warnings| {
        offered_tools(call, true).map(|tool| function(tool, warnings)).collect()
    })
}

fn function<'a>(tool: &'a ToolSpec, warnings: &mut Vec<Warning>) -> Result<Tool<'a>, Error> {
    let name = tool.name();
    let parameters = SchemaProfile::OLLAMA.tool_schema(tool, warnings)?;
    // The server drops the root's own description, so it joins the tool's.
    let description = match parameters["description"].as_str() {
        Some(more) if !tool.description().contains(more) => {
            format!("{}\n{more}", tool.description()).trim_start().to_owned().into()
        }
        _ => tool.description().into(),
    };
    let parameters = tool.property_order().apply(parameters);
    Ok(Tool { r#type: "function", function: Function { name, description, parameters } })
}
