//! Small pieces of building a request and reading an event.

use std::borrow::Cow;
use std::ops::Deref;

use lariat_provider_core::{CallOptions, Error, ToolChoice, Warning};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Settings;
use crate::client::invalid;
pub use crate::names::{NameRules, ToolNames};

/// A JSON string, borrowed unless it has escapes. Serde copies a `Cow` that is inside an `Option`.
#[derive(Debug, Default, Deserialize)]
pub struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Adds a warning unless it is there already: a long history repeats the same few.
pub fn warn_once(warnings: &mut Vec<Warning>, warning: Warning) {
    if !warnings.contains(&warning) {
        warnings.push(warning);
    }
}

/// A model's `defaults` under the call's options for `provider`, less the `reserved` names, which
/// the backend writes itself.
pub fn provider_options(
    provider: &str,
    defaults: &Map<String, Value>,
    call: &CallOptions,
    reserved: &[&str],
    warnings: &mut Vec<Warning>,
) -> Map<String, Value> {
    let mut options = defaults.clone();
    options.extend(call.provider_options.provider(provider).cloned().unwrap_or_default());
    for name in reserved.iter().filter(|name| options.remove(**name).is_some()) {
        let feature = format!("providerOptions.{provider}.{name}");
        warnings.push(Warning::unsupported(feature, "the backend sets this field itself"));
    }
    options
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

/// What a backend reads from the user's settings.
pub trait SettingsExt {
    /// The base URL that was set, for a backend that accepts several spellings of it.
    fn configured_base_url(&self) -> Option<&str>;

    /// Whether requests go to the host of `default_url`, and not to a proxy or a local server.
    fn uses_host_of(&self, default_url: &str) -> bool {
        let host = |url: &str| Some(Url::parse(url.trim()).ok()?.host_str()?.to_owned());
        self.configured_base_url().is_none_or(|url| host(url) == host(default_url))
    }
}

impl SettingsExt for Settings {
    fn configured_base_url(&self) -> Option<&str> {
        self.base_url.as_deref()
    }
}

/// The first of these environment variables that is set and not blank, trimmed.
pub fn env_var(names: &[&str]) -> Option<String> {
    names
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .map(|value| value.trim().to_owned())
        .find(|value| !value.is_empty())
}
