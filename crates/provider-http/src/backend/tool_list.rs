//! Encodes the tools of a long run once, and not again at every step.

use std::sync::Arc;

use lariat_provider_core::run_cache::RunCache;
use lariat_provider_core::{CallOptions, Error, ProviderTool, ToolChoice, ToolSpec, Warning};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::json::to_json;

/// The tools of a request in a provider's form. It serialises as a JSON list of them.
///
/// In an agent's run, the JSON is reused from step to step while the tools stay the same.
///
/// ```
/// use lariat_provider_http::backend::ToolList;
/// use lariat_provider_http::provider_core::{CallOptions, ToolSpec};
/// use serde_json::json;
///
/// let mut call = CallOptions::new("What time is it?");
/// call.tools.push(ToolSpec::new("clock", "The time", json!({})));
/// let tools = ToolList::encode(&call, "", &mut Vec::new(), |_warnings| {
///     Ok(call.tools.iter().map(|tool| json!({ "name": tool.name() })).collect())
/// })?;
/// assert_eq!(serde_json::to_string(&tools).unwrap(), r#"[{"name":"clock"}]"#);
/// # Ok::<(), lariat_provider_http::provider_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ToolList(Arc<[Box<RawValue>]>);

impl ToolList {
    /// Calls `encode`, unless an earlier step has left its result.
    ///
    /// What `encode` returns must depend only on the call's `tools`, `provider_tools` and
    /// `tool_choice`, and on `key`. Put in `key` whatever else matters, such as the model's id.
    pub fn encode<T: Serialize>(
        call: &CallOptions,
        key: &str,
        warnings: &mut Vec<Warning>,
        encode: impl FnOnce(&mut Vec<Warning>) -> Result<Vec<T>, Error>,
    ) -> Result<Self, Error> {
        // Two backends in one run may have the same key, but not the same encoder.
        let key = &format!("{} {key}", std::any::type_name_of_val(&encode));
        reuse_tools(call, key, warnings, |warnings| {
            encode(warnings)?.iter().map(to_json).collect::<Result<_, _>>().map(Self)
        })
    }

    /// Whether the request has no tools.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for ToolList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter())
    }
}

/// What one call leaves for the next: a value, and all that it was made from.
struct Kept<V> {
    key: String,
    tools: Vec<ToolSpec>,
    provider_tools: Vec<ProviderTool>,
    tool_choice: ToolChoice,
    warnings: Vec<Warning>,
    value: V,
}

/// Like [`ToolList::encode`], for a backend that needs more from its tools than their JSON.
pub fn reuse_tools<V: Clone + Send + 'static>(
    call: &CallOptions,
    key: &str,
    warnings: &mut Vec<Warning>,
    encode: impl FnOnce(&mut Vec<Warning>) -> Result<V, Error>,
) -> Result<V, Error> {
    let Some(cache) = call.values.get::<RunCache>() else {
        return encode(warnings);
    };
    let kept = match cache.take::<Kept<V>>().filter(|kept| kept.matches(call, key)) {
        Some(kept) => kept,
        None => {
            let mut warnings = Vec::new();
            Kept {
                value: encode(&mut warnings)?,
                warnings,
                key: key.to_owned(),
                tools: call.tools.clone(),
                provider_tools: call.provider_tools.clone(),
                tool_choice: call.tool_choice.clone(),
            }
        }
    };
    warnings.extend_from_slice(&kept.warnings);
    let value = kept.value.clone();
    cache.put(kept);
    Ok(value)
}

impl<V> Kept<V> {
    fn matches(&self, call: &CallOptions, key: &str) -> bool {
        // Only clones of a tool share their schema's address. Equality would not do, since it
        // ignores the order of properties.
        let address = |tool: &ToolSpec| std::ptr::from_ref(tool.input_schema());
        self.key == key
            && self.tools.iter().map(address).eq(call.tools.iter().map(address))
            && self.provider_tools == call.provider_tools
            && self.tool_choice == call.tool_choice
    }
}
