use std::time::Duration;

use lariat_tools::{Effect, config_keys};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

/// A tool that a project declares: a program that reads its arguments as JSON on stdin.
///
/// It deserialises from keys with the names of its fields, in any letter case, and passes over
/// other keys.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CommandConfig {
    /// The name that the model calls.
    pub name: String,
    /// What the model is told that it does.
    pub description: String,
    /// The program and its fixed arguments. No shell reads them.
    pub command: Vec<String>,
    /// The JSON Schema of its arguments. By default it takes none.
    pub schema: Value,
    /// Its effect. Destructive by default.
    pub effect: Option<Effect>,
    /// Its time limit, written as seconds. By default that of the project's commands.
    pub timeout: Option<Duration>,
    /// Whether a call asks first. By default it does, unless the effect is read-only.
    pub approval: Option<bool>,
}

impl CommandConfig {
    /// A declaration with the defaults.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            command: command.into_iter().map(Into::into).collect(),
            schema: no_arguments(),
            effect: None,
            timeout: None,
            approval: None,
        }
    }

    /// The effect that its tool has, the default included.
    pub fn effect(&self) -> Effect {
        self.effect.unwrap_or(Effect::Destructive)
    }

    /// Whether its calls ask first, the default included.
    pub fn asks(&self) -> bool {
        self.approval.unwrap_or(self.effect() != Effect::ReadOnly)
    }
}

pub(crate) const BAD_TIMEOUT: &str = "`timeout` must be a number of seconds above 0";

impl<'de> Deserialize<'de> for CommandConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Keys(Map::deserialize(deserializer)?).config().map_err(serde::de::Error::custom)
    }
}

struct Keys(Map<String, Value>);

impl Keys {
    fn config(&self) -> Result<CommandConfig, String> {
        let effect = |word: String| {
            let word = config_keys::normalize(word.trim()).replace("readonly", "read-only");
            Effect::deserialize(Value::from(word)).map_err(|cause| format!("`effect`: {cause}"))
        };
        let timeout = |seconds: Value| {
            let seconds = seconds.as_f64().or_else(|| seconds.as_str()?.trim().parse().ok());
            seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).ok_or(BAD_TIMEOUT)
        };
        Ok(CommandConfig {
            name: self.required("name")?,
            description: self.required("description")?,
            command: self.required("command")?,
            schema: self.get("schema")?.unwrap_or_else(no_arguments),
            effect: self.get("effect")?.map(effect).transpose()?,
            timeout: self.get("timeout")?.map(timeout).transpose()?,
            approval: self.get("approval")?,
        })
    }

    fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        self.get(name)?.ok_or_else(|| format!("a tool lacks `{name}`"))
    }

    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        let Some((key, value)) = config_keys::find(&self.0, name).map_err(|it| it.to_string())?
        else {
            return Ok(None);
        };
        T::deserialize(value).map(Some).map_err(|cause| format!("`{key}`: {cause}"))
    }
}

fn no_arguments() -> Value {
    json!({ "type": "object", "properties": {} })
}
