//! Which tools a request offers, and in what form.

use lariat_provider_core::{CallOptions, Error, ToolChoice, ToolSpec, Warning};
use serde_json::Value;

use crate::client::invalid;
use crate::schema::has_root_alternatives;

/// The call's tools. With `narrow`, only those that its tool choice lets the model call.
pub fn offered_tools(call: &CallOptions, narrow: bool) -> impl Iterator<Item = &ToolSpec> {
    call.tools.iter().filter(move |tool| match &call.tool_choice {
        ToolChoice::None => !narrow,
        ToolChoice::Tool(name) => !narrow || tool.name() == name,
        _ => true,
    })
}

/// What `rewrite`, which folds the root into one object, makes of a tool's schema.
pub fn tool_schema<'a, T>(
    tool: &'a ToolSpec,
    rewrite: impl FnOnce(&'a Value) -> Result<T, Error>,
    warnings: &mut Vec<Warning>,
) -> Result<T, Error> {
    let (name, schema) = (tool.name(), tool.input_schema());
    let rewritten = rewrite(schema).map_err(|error| {
        let message = format!("the tool '{name}' cannot be sent: {error}");
        error.with_message(message)
    })?;
    if has_root_alternatives(schema) {
        let details = format!("the alternatives at the root of '{name}' became one object");
        warnings.push(Warning::compatibility("inputSchema", details));
    }
    Ok(rewritten)
}

/// Fails if the call demands a tool that it does not offer.
pub fn check_tool_choice(call: &CallOptions) -> Result<(), Error> {
    let functions = call.tools.iter().map(|tool| tool.name());
    let mut offered = functions.chain(call.provider_tools.iter().map(|tool| &*tool.name));
    match &call.tool_choice {
        ToolChoice::Tool(name) if !offered.any(|offer| offer == name) => Err(invalid(format!(
            "the tool choice names '{name}', which is not among the tools; add it or choose another"
        ))),
        ToolChoice::Required if offered.next().is_none() => {
            Err(invalid("the tool choice requires a call, but there are no tools; add one".into()))
        }
        _ => Ok(()),
    }
}
