//! The function tools of a request and the choice among them, which both APIs share.

use std::borrow::Cow;

use lariat_provider_core::{CallOptions, Error, OrderedSchema, ToolChoice, ToolSpec, Warning};
use lariat_provider_http::backend::{NameRules, SchemaProfile, offered_tools};
use serde::Serialize;
use serde_json::Value;

use crate::rules::{Forcing, Rules};
use crate::target::Target;

pub(crate) const NAMES: NameRules = NameRules::new(64);

#[derive(Serialize)]
pub(crate) struct Function<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    parameters: OrderedSchema<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) strict: Option<bool>,
}

pub(crate) fn declare<'a>(
    target: &Target,
    call: &'a CallOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Function<'a>>, Error> {
    let declare = |tool: &'a ToolSpec| {
        let name = tool.name();
        let mut parameters = target.rules.schemas.tool_schema(tool, warnings)?;
        let mut strict = None;
        if tool.provider_options().get(target.provider, "strict") == Some(&Value::Bool(true)) {
            match strict_schema(&parameters) {
                Some(schema) => (parameters, strict) = (Cow::Owned(schema), Some(true)),
                None => warnings.push(Warning::unsupported("strict", not_strict(name))),
            }
        }
        Ok(Function {
            name: NAMES.legal(name),
            description: tool.description(),
            parameters: tool.property_order().apply(parameters),
            strict,
        })
    };
    // With the tool choice `none`, Ollama still calls tools and llama.cpp writes the call as text.
    // So such servers get only the tools that may be called.
    offered_tools(call, target.rules.narrows_tools).map(declare).collect()
}

/// The `tool_choice` of a request that has tools. `named` writes the choice of one function.
pub(crate) fn choice(
    rules: &Rules,
    call: &CallOptions,
    thinking: Option<&str>,
    named: fn(&str) -> Value,
    warnings: &mut Vec<Warning>,
) -> Option<Value> {
    let forced = match &call.tool_choice {
        ToolChoice::Auto => return None,
        ToolChoice::None => return Some("none".into()),
        // llama.cpp reads a named choice as `auto`.
        ToolChoice::Tool(name) if !rules.narrows_tools => named(&NAMES.legal(name)),
        _ => "required".into(),
    };
    let mut warn = |why: &str| warnings.push(Warning::unsupported("toolChoice", why));
    match (rules.forcing, thinking) {
        (_, Some("enabled")) | (Forcing::WhenNotThinking, None) => {
            warn("this model cannot be forced to call while it thinks; turn reasoning off");
            return None;
        }
        (Forcing::MayBeIgnored, _) => {
            warn("it was sent, but this server may let the model answer without a call")
        }
        _ => {}
    }
    Some(forced)
}

/// `schema` in the subset that strict mode takes, where every property is required. That keeps
/// the meaning only if each optional one can be `null`.
pub(crate) fn strict_schema(schema: &Value) -> Option<Value> {
    let schema = SchemaProfile::OPENAI_STRICT.rewrite(schema)?.schema;
    (schema["type"] == "object").then(|| schema.into_owned())
}

pub(crate) fn not_strict(name: &str) -> String {
    format!(
        "the schema of '{name}' is not enforced: strict mode takes an object with no map, tuple, recursion or optional property that cannot be null"
    )
}
