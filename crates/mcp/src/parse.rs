//! Reads `mcpServers` as people and other programs write it. No error quotes a value.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::config::{Target, quoted};
use crate::{Config, Error, ErrorKind, ServerConfig};

const MAX_FILE_SIZE: u64 = 16 << 20;

impl Config {
    /// Reads a JSON file that has the key `mcpServers`. It blocks while it reads.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let read = || {
            let mut bytes = Vec::new();
            std::fs::File::open(path)
                .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes))
                .map_err(|cause| format!("it cannot be read: {cause}"))?;
            if bytes.len() as u64 > MAX_FILE_SIZE {
                return Err("it is larger than 16 MiB".to_owned());
            }
            document(str::from_utf8(&bytes).map_err(|_| "it is not UTF-8; save it as UTF-8")?)
        };
        read().map_err(|why| wrong(&format!("the MCP config {}", path.display()), &why))
    }

    /// Reads the text of such a file.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        document(text).map_err(|why| wrong("the MCP config", &why))
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        servers("mcpServers", &Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn wrong(what: &str, why: &str) -> Error {
    Error::new(ErrorKind::InvalidRequest, format!("{what} is not usable: {why}"))
}

fn document(text: &str) -> Result<Config, String> {
    let root: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| format!("it is not JSON ({cause})"))?;
    let found = root.as_object().and_then(|root| find(root, &["mcpservers", "servers"]));
    let (key, value) =
        found.ok_or(r#"it has no `mcpServers`; write {"mcpServers": {"NAME": {…}}}"#)?;
    servers(key, value)
}

fn servers(path: &str, value: &Value) -> Result<Config, String> {
    let entries = value.as_object().ok_or_else(|| format!("`{path}` must hold servers by name"))?;
    entries.iter().try_fold(Config::new(), |config, (name, entry)| {
        let path = format!("{path}.{}", quoted(name));
        let fields = entry
            .as_object()
            .ok_or_else(|| format!("`{path}` must be an object with a `command` or a `url`"))?;
        Ok(config.server(name, Entry { path, fields }.server()?))
    })
}

/// The first of `names` that is set, whatever its letter case, `_` or `-`.
fn find<'a>(fields: &'a Map<String, Value>, names: &[&str]) -> Option<(&'a String, &'a Value)> {
    let is = |key: &str, name: &str| key.replace(['_', '-'], "").eq_ignore_ascii_case(name);
    names
        .iter()
        .find_map(|name| fields.iter().find(|(key, value)| is(key, name) && !value.is_null()))
}

struct Entry<'a> {
    path: String,
    fields: &'a Map<String, Value>,
}

impl<'a> Entry<'a> {
    fn server(&self) -> Result<ServerConfig, String> {
        if self.flag("disabled")? == Some(true) || self.flag("enabled")? == Some(false) {
            return Ok(ServerConfig::new(Target::Disabled));
        }
        let usual = ServerConfig::new(self.target()?);
        let size = |value: &Value| usize::try_from(value.as_u64()?).ok().filter(|&size| size > 0);
        Ok(ServerConfig {
            args: self.list(&["args"])?.unwrap_or_default(),
            env: self.table("env")?,
            cwd: self.text(&["cwd"])?.map(Into::into),
            headers: self.table("headers")?,
            trusted: self.flag("trust")?.unwrap_or(usual.trusted),
            send_images: self.flag("sendImages")?.unwrap_or(usual.send_images),
            include: self.list(&["includeTools"])?,
            exclude: self.list(&["excludeTools", "disabledTools"])?.unwrap_or_default(),
            startup_timeout: self
                .seconds("startupTimeoutSeconds")?
                .unwrap_or(usual.startup_timeout),
            tool_timeout: self.seconds("toolTimeoutSeconds")?,
            max_message_size: self
                .get(&["maxMessageBytes"], "a whole number above 0", size)?
                .unwrap_or(usual.max_message_size),
            ..usual
        })
    }

    fn target(&self) -> Result<Target, String> {
        let (command, url) =
            (self.text(&["command"])?, self.text(&["url", "httpUrl", "serverUrl"])?);
        let kind = self.text(&["type"])?.map(|kind| kind.replace(['_', '-'], "").to_lowercase());
        let path = &self.path;
        match (kind.as_deref(), command, url) {
            (Some("stdio" | "local"), Some(command), _) | (None, Some(command), None) => {
                Ok(Target::Command(command.into()))
            }
            (Some("http" | "streamablehttp" | "remote"), _, Some(url))
            | (None, None, Some(url)) => Ok(Target::Url(url)),
            (Some("stdio" | "local"), ..) => Err(format!("`{path}` needs a `command`")),
            (Some("http" | "streamablehttp" | "remote"), ..) => {
                Err(format!("`{path}` needs a `url`"))
            }
            (Some(kind), ..) => Ok(Target::Unsupported(kind.to_owned())),
            (None, None, None) => Err(format!("`{path}` needs a `command` or a `url`")),
            (None, ..) => Err(format!("`{path}` has both a `command` and a `url`; remove one")),
        }
    }

    fn get<T>(
        &self,
        names: &[&str],
        wanted: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let read =
            |(key, value)| read(value).ok_or(format!("`{}.{key}` must be {wanted}", self.path));
        find(self.fields, names).map(read).transpose()
    }

    fn flag(&self, name: &str) -> Result<Option<bool>, String> {
        self.get(&[name], "true or false", Value::as_bool)
    }

    fn text(&self, names: &[&str]) -> Result<Option<String>, String> {
        let text = self.get(names, "a string", Value::as_str)?;
        Ok(text.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned))
    }

    fn list(&self, names: &[&str]) -> Result<Option<Vec<String>>, String> {
        self.get(names, "a list of strings", |value| value.as_array()?.iter().map(word).collect())
    }

    fn seconds(&self, name: &str) -> Result<Option<Duration>, String> {
        self.get(&[name], "a number of seconds above 0", |value| {
            Duration::try_from_secs_f64(value.as_f64()?).ok().filter(|time| !time.is_zero())
        })
    }

    fn table(&self, name: &str) -> Result<BTreeMap<String, String>, String> {
        let table = self.get(&[name], "an object of names and values", Value::as_object)?;
        let read = |(key, value): (&String, &Value)| match word(value) {
            Some(value) => Ok((key.clone(), value)),
            None => Err(format!("`{}.{name}.{}` must be a string", self.path, quoted(key))),
        };
        table.into_iter().flatten().filter(|(_, value)| !value.is_null()).map(read).collect()
    }
}

/// People leave the quotes off ports and switches. `3.10` would lose its zero, so it needs them.
fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}
