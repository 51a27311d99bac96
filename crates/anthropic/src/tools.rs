//! The `tools` and `tool_choice` of a request.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use lariat_provider_core::{CallOptions, Error, OrderedSchema, ProviderTool, ToolChoice, Warning};
use lariat_provider_http::adapter::{reuse_tools, to_json};
use lariat_provider_http::backend::{NameRules, SchemaProfile, offered_tools};
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::PROVIDER;
use crate::block::{Cacheable, Sorted};
use crate::keys::ArgumentAliases;
use crate::prefix::PrefixHash;
use crate::rules::Rules;
use crate::strict::StrictBudget;

/// The rules for both tool names and call ids.
pub(crate) const NAMES: NameRules = NameRules::new(128);

/// A request's tools, and what the rest of the request needs to know of them.
#[derive(Clone)]
pub(crate) struct Declared {
    pub(crate) tools: Vec<EncodedTool<'static>>,
    pub(crate) keys: ArgumentAliases,
    pub(crate) strict_budget: StrictBudget,
    /// The hash of the tools, which come first in a request.
    pub(crate) prefix: PrefixHash,
}

/// A tool as a JSON object. Its cache mark is kept apart, because each request places the marks
/// anew.
#[derive(Clone)]
pub(crate) struct EncodedTool<'a> {
    json: Arc<RawValue>,
    pub(crate) cache_control: Option<Cow<'a, Value>>,
}

impl Serialize for EncodedTool<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Some(mark), Some(unclosed)) = (&self.cache_control, self.json.get().strip_suffix('}'))
        else {
            return self.json.serialize(serializer);
        };
        let marked = format!(r#"{unclosed},"cache_control":{mark}}}"#);
        RawValue::from_string(marked).map_err(S::Error::custom)?.serialize(serializer)
    }
}

#[derive(Serialize)]
struct Tool<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    name: Cow<'a, str>,
    #[serde(flatten)]
    fields: BTreeMap<&'a str, Sorted<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    /// Sent in its own order, which is the order that the model writes arguments in.
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<OrderedSchema<'a>>,
}

pub(crate) fn declare(
    call: &CallOptions,
    rules: Rules,
    warnings: &mut Vec<Warning>,
) -> Result<Declared, Error> {
    let key = &format!("{} {}", rules.is_claude, rules.structured_output);
    reuse_tools(call, key, warnings, |warnings| {
        let (mut keys, mut strict_budget) = Default::default();
        let (mut tools, mut prefix) = (Vec::new(), PrefixHash::new());
        for tool in convert(call, rules, &mut keys, &mut strict_budget, warnings)? {
            let Cacheable { item, cache_control } = tool;
            // The schema is hashed as it is sent, since the model reads its properties in order.
            prefix.add(&(&item.name, &item.fields, item.description, &item.input_schema));
            let cache_control = cache_control.map(|mark| Cow::Owned(mark.into_owned()));
            tools.push(EncodedTool { json: to_json(&item)?.into(), cache_control });
        }
        Ok(Declared { tools, keys, strict_budget, prefix })
    })
}

fn convert<'a>(
    call: &'a CallOptions,
    rules: Rules,
    keys: &mut ArgumentAliases,
    strict_budget: &mut StrictBudget,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Cacheable<'a, Tool<'a>>>, Error> {
    let profile =
        if rules.is_claude { SchemaProfile::FULL } else { SchemaProfile::ANTHROPIC_COMPATIBLE };
    // Claude always gets every tool, since thinking signatures and the cache depend on the list.
    // llama.cpp and Ollama ignore `none` and a named tool choice, so they get only the tools that
    // may be called.
    let mut tools = Vec::new();
    for spec in offered_tools(call, !rules.is_claude) {
        let name = spec.name();
        let mut schema = profile.tool_schema(spec, warnings)?;
        if rules.is_claude {
            keys.declare(spec, &mut schema);
        }
        let mut fields = fields(spec.provider_options().provider(PROVIDER));
        if fields.get("strict").is_some_and(|strict| *strict.0 == true) {
            match strict_budget.admit_tool(&schema).filter(|_| rules.structured_output) {
                Some(strict) => schema = Cow::Owned(strict),
                None => {
                    fields.remove("strict");
                    let why = format!("'{name}' is past what this model takes of strict tools");
                    warnings.push(Warning::unsupported("strict", why));
                }
            }
        }
        let (name, description) = (NAMES.legal(name), spec.description());
        let schema = spec.property_order().apply(schema);
        let tool = Tool { name, fields, description, input_schema: Some(schema) };
        tools.push(Cacheable::new(tool, Some(spec.provider_options())));
    }
    tools.extend(call.provider_tools.iter().filter_map(|tool| server_tool(tool, warnings)));
    Ok(tools)
}

fn fields(options: Option<&Map<String, Value>>) -> BTreeMap<&str, Sorted<'_>> {
    const WRITTEN: [&str; 4] = ["name", "description", "input_schema", "cache_control"];
    let options = options.into_iter().flatten().filter(|(name, _)| !WRITTEN.contains(&&***name));
    options.map(|(name, value)| (&**name, Sorted::new(value))).collect()
}

fn server_tool<'a>(
    tool: &'a ProviderTool,
    warnings: &mut Vec<Warning>,
) -> Option<Cacheable<'a, Tool<'a>>> {
    let Some((PROVIDER, dated_type)) = tool.id.split_once('.') else {
        let why = "it belongs to another provider";
        warnings.push(Warning::unsupported(format!("provider tool {}", tool.id), why));
        return None;
    };
    let mut fields = fields(Some(&tool.args));
    fields.insert("type", Sorted(Cow::Owned(dated_type.into())));
    let item = Tool { name: (&*tool.name).into(), fields, description: "", input_schema: None };
    Some(Cacheable { item, cache_control: tool.args.get("cache_control").map(Cow::Borrowed) })
}

/// The `tool_choice` of a request that has tools.
pub(crate) fn choice(
    call: &CallOptions,
    rules: Rules,
    one_at_a_time: Option<Value>,
    warnings: &mut Vec<Warning>,
) -> Option<Value> {
    let mut choice = match &call.tool_choice {
        ToolChoice::None => return Some(json!({ "type": "none" })),
        ToolChoice::Required if rules.takes_forced_tools => json!({ "type": "any" }),
        ToolChoice::Tool(name) if rules.takes_forced_tools => {
            json!({ "type": "tool", "name": NAMES.legal(name) })
        }
        ToolChoice::Auto if one_at_a_time.is_none() => return None,
        _ => json!({ "type": "auto" }),
    };
    if call.tool_choice != ToolChoice::Auto && !rules.capabilities().tool_choice {
        let why = "this model is offered the tools, but may answer without a call";
        warnings.push(Warning::unsupported("toolChoice", why));
    }
    if let Some(setting) = one_at_a_time {
        choice["disable_parallel_tool_use"] = setting;
    }
    Some(choice)
}
