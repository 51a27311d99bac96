//! Stand-ins for argument names that Anthropic refuses, such as `filter[state]` or `$top`.

use std::borrow::Cow;
use std::collections::HashMap;

use lariat_provider_core::ToolSpec;
use lariat_provider_http::adapter::NameRules;
use serde_json::Value;

const MAX_LEN: usize = 64;

/// By tool, each stand-in with the name that it stands for. Nearly always empty.
#[derive(Default)]
pub(crate) struct Keys(HashMap<String, HashMap<String, String>>);

impl Keys {
    /// Rewrites the root of `tool`'s schema, and remembers how.
    pub(crate) fn declare(&mut self, tool: &ToolSpec, schema: &mut Cow<'_, Value>) {
        let names = schema["properties"].as_object().into_iter().flat_map(|named| named.keys());
        let changed: HashMap<_, _> =
            names.filter_map(|name| Some((stand_in(name)?, name.clone()))).collect();
        if changed.is_empty() {
            return;
        }
        let schema = schema.to_mut();
        rename(&mut schema["properties"], stand_in);
        for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(legal) = name.as_str().and_then(stand_in) {
                *name = legal.into();
            }
        }
        self.0.insert(tool.name().to_owned(), changed);
    }

    pub(crate) fn covers(&self, tool: &str) -> bool {
        self.0.contains_key(tool)
    }

    /// The input of an earlier call, as the model wrote it.
    pub(crate) fn disguise<'a>(&self, tool: &str, input: &'a Value) -> Cow<'a, Value> {
        let mut input = Cow::Borrowed(input);
        if let Some(changed) = self.0.get(tool) {
            rename(input.to_mut(), |name| stand_in(name).filter(|new| changed.contains_key(new)));
        }
        input
    }

    /// The model's input, as the tool takes it. Text that is not JSON stays as it is.
    pub(crate) fn restore(&self, tool: &str, text: String) -> String {
        let (Some(changed), Ok(mut input)) = (self.0.get(tool), serde_json::from_str(&text)) else {
            return text;
        };
        rename(&mut input, |name| changed.get(name).cloned());
        input.to_string()
    }
}

fn stand_in(name: &str) -> Option<String> {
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
