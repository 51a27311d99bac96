//! The tools that a provider runs itself, as a flag or a config names them.

use std::fmt;
use std::str::FromStr;

use lariat_agent_loop::LanguageModel;
use lariat_agent_loop::provider_core::ProviderTool;
use lariat_agent_loop::tools::config_keys;
use lariat_gemini::provider_tools as google;
use lariat_openai::provider_tools as openai;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::terminal;

/// The names that work on any provider that has such a tool, and what each stands for.
const COMMON: [(&str, &[&str]); 3] = [
    ("web_search", &["anthropic.web_search_20250305", "google.googleSearch", "openai.web_search"]),
    ("web_fetch", &["anthropic.web_fetch_20250910", "google.urlContext"]),
    (
        "code_execution",
        &["anthropic.code_execution_20250825", "google.codeExecution", "openai.code_interpreter"],
    ),
];

/// A name, or a table with a `name` and the tool's own settings.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Wanted {
    /// One of the common names, or `PROVIDER.TYPE`.
    name: String,
    args: Map<String, Value>,
}

impl Wanted {
    /// OpenAI's `mcp` is one tool for each server.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.args.get("server_label") == other.args.get("server_label")
    }

    /// The tool's id at the provider whose ids start with `owner`.
    fn id_at(&self, owner: &str) -> Option<&str> {
        let is_own = |id: &&str| id.split('.').next() == Some(owner);
        match COMMON.iter().find(|(name, _)| *name == self.name) {
            Some((_, ids)) => ids.iter().copied().find(is_own),
            None => Some(&*self.name).filter(is_own),
        }
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.trim();
        let common = COMMON.iter().find(|(common, _)| config_keys::same(common, name));
        let name = match (common, name.split_once('.')) {
            (Some((common, _)), _) => (*common).to_owned(),
            (None, Some((provider, kind))) if owner(provider).is_some() && !kind.is_empty() => {
                format!("{}.{kind}", owner(provider).unwrap_or(provider))
            }
            _ => {
                return Err(format!(
                    "{name:?} is no provider's tool; write web_search, web_fetch, code_execution, or anthropic.TYPE, google.TYPE or openai.TYPE"
                ));
            }
        };
        Ok(Self { name, args: Map::new() })
    }
}

impl TryFrom<Value> for Wanted {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let unnamed = || "each must be a name, or a table with a `name`".to_owned();
        let Value::Object(mut args) = value else {
            return value.as_str().ok_or_else(unnamed)?.parse();
        };
        let (key, name) =
            config_keys::find(&args, "name").map_err(|it| it.to_string())?.ok_or_else(unnamed)?;
        let (key, wanted) = (key.clone(), name.as_str().ok_or_else(unnamed)?.parse()?);
        args.remove(&key);
        Ok(Self { args, ..wanted })
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        if self.args.is_empty() {
            Ok(())
        } else {
            write!(f, " with {}", Value::from(self.args.clone()))
        }
    }
}

/// The tools as this model's provider knows them. One that it lacks is left out, with a warning.
pub(crate) fn for_model(wanted: &[Wanted], model: &dyn LanguageModel) -> Vec<ProviderTool> {
    let provider = model.provider();
    let mut tools = Vec::<ProviderTool>::new();
    for wanted in wanted {
        let Some(id) = owner_for(model).and_then(|owner| wanted.id_at(owner)) else {
            terminal::warn(format!("{provider} has no tool {}, so it is left out", wanted.name));
            continue;
        };
        let tool = tool(id, &wanted.args);
        tools.retain(|earlier| earlier.name != tool.name);
        tools.push(tool);
    }
    tools
}

/// What the ids of this model's tools start with. Bedrock runs no tools itself.
fn owner_for(model: &dyn LanguageModel) -> Option<&'static str> {
    match model.provider() {
        "vertex" if model.model_id().starts_with("claude") => Some("anthropic"),
        "vertex" => Some("google"),
        other => owner(other),
    }
}

/// What the ids of this provider's tools start with.
fn owner(provider: &str) -> Option<&'static str> {
    match config_keys::normalize(provider).trim_end_matches("responses") {
        "anthropic" => Some("anthropic"),
        "gemini" | "google" => Some("google"),
        "openai" | "azure" => Some("openai"),
        _ => None,
    }
}

fn tool(id: &str, args: &Map<String, Value>) -> ProviderTool {
    // These have a name that is not their type, or a setting that they cannot do without.
    let known = [
        google::google_search(),
        google::url_context(),
        google::code_execution(),
        google::google_maps(),
        google::file_search([""; 0]),
        openai::code_interpreter(),
    ];
    let mut tool =
        known.into_iter().find(|it| config_keys::same(&it.id, id)).unwrap_or_else(|| {
            // Anthropic's types are the name and a date.
            let kind = id.split_once('.').map_or(id, |(_, kind)| kind);
            let name = kind.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_');
            ProviderTool::new(id, args.get("server_label").and_then(Value::as_str).unwrap_or(name))
        });
    tool.args.extend(args.clone());
    tool
}
