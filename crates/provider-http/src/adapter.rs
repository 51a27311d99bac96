//! Small pieces of building a request and reading an event.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use lariat_provider_core::{
    CallOptions, Content, Error, ErrorKind, Message, Role, ToolChoice, ToolSpec, Warning,
};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use crate::client::invalid;
pub use crate::fields::Fields;
pub use crate::names::{NameRules, ToolNames, fnv};
use crate::schema::has_root_alternatives;
use crate::transport::Shared;
use crate::{Service, Settings, Transport};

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

/// Warns that `feature` was left out of the history.
pub fn left_out(warnings: &mut Vec<Warning>, feature: &str, why: &str) {
    let details = format!("it was left out of the history: {why}");
    warn_once(warnings, Warning::unsupported(feature, details));
}

/// Fails if the user spoke last in `prompt` and yet the model's turn ends the request. The model
/// would take that turn as the start of its answer.
pub fn check_last_message(prompt: &[Message], model_ends: bool) -> Result<(), Error> {
    let last = prompt.iter().rfind(|last| matches!(last.role(), Role::User | Role::Assistant));
    let Some(last) = last.filter(|last| model_ends && last.role() == Role::User) else {
        return Ok(());
    };
    let cause = match last.content().iter().find(|content| !matches!(content, Content::Text(_))) {
        Some(Content::File(file)) => {
            format!("holds only what this model cannot take (a file of type {})", file.media_type)
        }
        Some(other) => format!("holds only what this model cannot take ({})", other.kind()),
        None => "is empty".to_owned(),
    };
    Err(invalid(format!("the last user message {cause}; give it some text")))
}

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

/// The error for JSON that belongs to another API.
pub fn not_this_api(service: &Service) -> Error {
    let name = service.name;
    let message =
        format!("the answer is not {name}'s; check that the base URL points at the {name} API");
    Error::new(ErrorKind::Protocol, message)
}

/// Every model of a list. `page` takes a cursor, and gives the models there and the next cursor.
pub async fn all_pages<T, Page>(
    service: &Service,
    page: impl Fn(Option<String>) -> Page,
) -> Result<Vec<T>, Error>
where
    Page: Future<Output = Result<(Vec<T>, Option<String>), Error>>,
{
    const MAX_PAGES: usize = 100;
    let (mut all, mut seen, mut cursor) = (Vec::new(), HashSet::new(), None);
    while seen.len() < MAX_PAGES && seen.insert(cursor.clone()) {
        let (models, next) = page(cursor).await?;
        all.extend(models);
        cursor = next.filter(|next| !next.is_empty());
        if cursor.is_none() {
            return Ok(all);
        }
    }
    let message = format!(
        "{}'s list of models repeats a page or has more than {MAX_PAGES}; check that the base URL passes the query on",
        service.name
    );
    Err(Error::new(ErrorKind::Protocol, message))
}

/// The same pool and settings, for routes whose failures `service` reads differently.
pub fn with_service(transport: &Transport, service: Service) -> Transport {
    let mut shared = Shared::clone(&transport.0);
    shared.service = service;
    Transport(Arc::new(shared))
}

/// The header of this name that goes with every request.
pub fn standing_header<'a>(transport: &'a Transport, name: &str) -> Option<&'a str> {
    transport.0.headers.get(name)?.to_str().ok()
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
