//! Which tools a request offers.

use lariat_provider_core::{CallOptions, Error, ToolChoice, ToolSpec};

use crate::client::invalid;

/// The call's tools. With `narrow`, only those that its tool choice lets the model call, which
/// is how to honour a choice on a provider that has no field for one.
pub fn offered_tools(call: &CallOptions, narrow: bool) -> impl Iterator<Item = &ToolSpec> {
    call.tools.iter().filter(move |tool| match &call.tool_choice {
        ToolChoice::None => !narrow,
        ToolChoice::Tool(name) => !narrow || tool.name() == name,
        _ => true,
    })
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
