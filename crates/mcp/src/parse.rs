//! Parses `mcpServers` as people and other programs write it. Errors never quote a value, since it
//! could be a secret.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use jsonc_parser::ParseOptions;
use lariat_tools::config_keys;
use lariat_tools::provider_core::text_file::without_bom;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::config::{OAuthSettings, Target, quoted};
use crate::variables::workspace_of;
use crate::{Config, Error, ErrorKind, ServerConfig};

const MAX_FILE_SIZE: u64 = 16 << 20;

/// JSON with comments and trailing commas, as editors write it. No other extension is accepted.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

const SSE: &str = r#"its `type` is "sse", an older transport that is not supported. Most such servers also have a streamable HTTP endpoint, often /mcp: give that as `url`, with "type": "http". Otherwise use a bridge: "command": "npx", "args": ["-y", "mcp-remote", "URL"]"#;

impl Config {
    /// Reads a JSON file that has the key `mcpServers`, and may have comments and trailing commas.
    /// It blocks while it reads. A faulty entry is no error here: that server fails to start.
    ///
    /// The file may have CRLF line ends and a byte-order mark. Keys match in any letter case, and
    /// `servers` is an alias of `mcpServers`. In an entry, `httpUrl` and `serverUrl` are aliases of
    /// `url`, and `disabledTools` of `excludeTools`.
    ///
    /// Unknown keys are ignored. So is `timeout`, because its unit differs from program to program.
    /// An `envFile` is not read, and gets a warning in the server's status.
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
        let mut config = read()
            .map_err(|why| invalid_config(&format!("the MCP config {}", path.display()), &why))?;
        let workspace = workspace_of(path);
        for server in config.servers.values_mut() {
            server.workspace.clone_from(&workspace);
            if let Target::Unusable(why) = &mut server.target {
                *why = format!("in {}, {why}", path.display());
            }
        }
        Ok(config)
    }

    /// Reads the text of such a file.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        document(text).map_err(|why| invalid_config("the MCP config", &why))
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        servers("mcpServers", &Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn invalid_config(what: &str, why: &str) -> Error {
    Error::new(ErrorKind::InvalidRequest, format!("{what} is not usable: {why}"))
}

fn document(text: &str) -> Result<Config, String> {
    let root: Value = jsonc_parser::parse_to_serde_value(without_bom(text), &JSONC)
        .map_err(|cause| format!("it is not JSON ({cause})"))?;
    let found = root.as_object().and_then(|root| find(root, &["mcpservers", "servers"]));
    let (key, value) =
        found.ok_or(r#"it has no `mcpServers`; write {"mcpServers": {"NAME": {…}}}"#)?;
    servers(key, value)
}

fn servers(path: &str, value: &Value) -> Result<Config, String> {
    let entries = value.as_object().ok_or_else(|| format!("`{path}` must hold servers by name"))?;
    let mut config = Config::new();
    for (name, entry) in entries {
        let path = format!("{path}.{}", quoted(name));
        let server = match entry.as_object() {
            Some(fields) => Entry { path, fields }.server(),
            None => Err(format!("`{path}` must be an object with a `command` or a `url`")),
        };
        // A faulty entry fails when it is started, so that the others still start.
        let server = server.unwrap_or_else(|why| ServerConfig::new(Target::Unusable(why)));
        config = config.server(name, server);
    }
    Ok(config)
}

/// The first of `names` that is set, in any spelling.
fn find<'a>(fields: &'a Map<String, Value>, names: &[&str]) -> Option<(&'a String, &'a Value)> {
    names
        .iter()
        .find_map(|name| config_keys::matching(fields, name).find(|(_, value)| !value.is_null()))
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
        let defaults = ServerConfig::new(self.target()?);
        let size = |value: &Value| number(value).filter(|&size: &usize| size > 0);
        Ok(ServerConfig {
            args: self.list(&["args"])?.unwrap_or_default(),
            env: self.table("env")?,
            has_env_file: matches!(self.text(&["envFile"]), Ok(Some(_))),
            cwd: self.text(&["cwd"])?.map(Into::into),
            headers: self.table("headers")?,
            trusted: self.flag("trust")?.unwrap_or(defaults.trusted),
            send_images: self.flag("sendImages")?.unwrap_or(defaults.send_images),
            include: self.list(&["includeTools"])?,
            exclude: self.list(&["excludeTools", "disabledTools"])?.unwrap_or_default(),
            startup_timeout: self
                .seconds("startupTimeoutSeconds")?
                .unwrap_or(defaults.startup_timeout),
            tool_timeout: self.seconds("toolTimeoutSeconds")?,
            max_message_size: self
                .get(&["maxMessageBytes"], "a whole number above 0", size)?
                .unwrap_or(defaults.max_message_size),
            send_instructions: self.flag("sendInstructions")?.unwrap_or(defaults.send_instructions),
            oauth: self.oauth()?,
            ..defaults
        })
    }

    fn oauth(&self) -> Result<OAuthSettings, String> {
        // Other programs also take `true` and `false` here, which say nothing that a login needs.
        let Some((key, Value::Object(fields))) = find(self.fields, &["oauth"]) else {
            return Ok(OAuthSettings::default());
        };
        let oauth = Entry { path: format!("{}.{key}", self.path), fields };
        let scopes = |value: &Value| match value {
            Value::String(text) => Some(text.split_whitespace().map(str::to_owned).collect()),
            other => other.as_array()?.iter().map(scalar_text).collect(),
        };
        Ok(OAuthSettings {
            client_id: oauth.get(&["clientId"], "a string", scalar_text)?,
            client_secret: oauth.text(&["clientSecret"])?,
            scopes: oauth
                .get(&["scopes", "scope"], "a list of strings", scopes)?
                .unwrap_or_default(),
            callback_port: oauth.get(&["callbackPort"], "a port number", number)?.unwrap_or(0),
        })
    }

    fn target(&self) -> Result<Target, String> {
        let (command, url) =
            (self.text(&["command"])?, self.text(&["url", "httpUrl", "serverUrl"])?);
        let kind = self.text(&["type"])?.map(|kind| config_keys::normalize(&kind));
        let path = &self.path;
        let needs = |what: &str| Err(format!("`{path}` needs {what}"));
        match (kind.as_deref(), command, url) {
            (Some("stdio" | "local"), Some(command), _) | (None, Some(command), None) => {
                Ok(Target::Command(command.into()))
            }
            (Some("http" | "streamablehttp" | "remote"), _, Some(url))
            | (None, None, Some(url)) => Ok(Target::Url(url)),
            (Some("stdio" | "local"), ..) => needs("a `command`"),
            (Some("http" | "streamablehttp" | "remote"), ..) => needs("a `url`"),
            (Some("sse"), ..) => Err(SSE.to_owned()),
            (Some(kind), ..) => Err(format!(
                "its `type` is {kind:?}, and only \"stdio\" and \"http\" are supported"
            )),
            (None, None, None) => needs("a `command` or a `url`"),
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
        self.get(names, "a list of strings", |value| {
            value.as_array()?.iter().map(scalar_text).collect()
        })
    }

    fn seconds(&self, name: &str) -> Result<Option<Duration>, String> {
        self.get(&[name], "a number of seconds above 0", |value| {
            Duration::try_from_secs_f64(number(value)?).ok().filter(|time| !time.is_zero())
        })
    }

    fn table(&self, name: &str) -> Result<BTreeMap<String, String>, String> {
        let table = self.get(&[name], "an object of names and values", Value::as_object)?;
        let read = |(key, value): (&String, &Value)| match scalar_text(value) {
            Some(value) => Ok((key.clone(), value)),
            None => Err(format!("`{}.{name}.{}` must be a string", self.path, quoted(key))),
        };
        table.into_iter().flatten().filter(|(_, value)| !value.is_null()).map(read).collect()
    }
}

/// A string, whole number or boolean as text, since people leave the quotes off ports and flags. A
/// fraction is refused, because `3.10` would lose its zero.
fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

/// A number, with or without quotes.
fn number<T: FromStr>(value: &Value) -> Option<T> {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned()).parse().ok()
}
