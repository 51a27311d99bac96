//! Aliases for argument names that Anthropic refuses, such as `filter[state]` or `$top`.

use std::borrow::Cow;
use std::collections::HashMap;

use lariat_provider_core::ToolSpec;
use lariat_provider_http::backend::NameRules;
use serde_json::Value;

const MAX_LEN: usize = 64;

/// For each tool that needs aliases, a map from alias to original name. It is nearly always empty.
#[derive(Clone, Default)]
pub(crate) struct ArgumentAliases(HashMap<String, HashMap<String, String>>);

impl ArgumentAliases {
    /// Replaces illegal property names at the root of `tool`'s schema, and records the aliases.
    pub(crate) fn declare(&mut self, tool: &ToolSpec, schema: &mut Cow<'_, Value>) {
        let names = schema["properties"].as_object().into_iter().flat_map(|named| named.keys());
        let changed: HashMap<_, _> =
            names.filter_map(|name| Some((alias(name)?, name.clone()))).collect();
        if changed.is_empty() {
            return;
        }
        let schema = schema.to_mut();
        rename(&mut schema["properties"], alias);
        for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(legal) = name.as_str().and_then(alias) {
                *name = legal.into();
            }
        }
        self.0.insert(tool.name().to_owned(), changed);
    }

    pub(crate) fn has_aliases(&self, tool: &str) -> bool {
        self.0.contains_key(tool)
    }

    /// Puts the aliases back into the input of an earlier call, so that it matches what the model
    /// wrote.
    pub(crate) fn apply<'a>(&self, tool: &str, input: &'a Value) -> Cow<'a, Value> {
        let mut input = Cow::Borrowed(input);
        if let Some(changed) = self.0.get(tool) {
            rename(input.to_mut(), |name| alias(name).filter(|new| changed.contains_key(new)));
        }
        input
    }

    /// Replaces the aliases in the model's input with the original names. Text that is not JSON is
    /// unchanged.
    pub(crate) fn restore(&self, tool: &str, text: String) -> String {
        let (Some(changed), Ok(mut input)) = (self.0.get(tool), serde_json::from_str(&text)) else {
            return text;
        };
        rename(&mut input, |name| changed.get(name).cloned());
        input.to_string()
    }
}

fn alias(name: &str) -> Option<String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    let is_legal = (1..=MAX_LEN).contains(&name.len()) && name.bytes().all(allowed);
    (!is_legal).then(|| NameRules::new(MAX_LEN).legal(name).into_owned())
}

fn rename(object: &mut Value, new_name: impl Fn(&str) -> Option<String>) {
    if let Value::Object(entries) = object {
        let old = std::mem::take(entries).into_iter();
        *entries = old.map(|(name, value)| (new_name(&name).unwrap_or(name), value)).collect();
    }
}
