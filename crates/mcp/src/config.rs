//! Which servers there are, and how to reach each.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;

/// Servers by name: the value of `mcpServers`. It deserialises from any self-describing format,
/// so it can be a field of a program's own config.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub(crate) servers: BTreeMap<String, ServerConfig>,
}

impl Config {
    /// No servers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a server, in place of any of that name. Its tools are named `name__tool`.
    #[must_use]
    pub fn server(mut self, name: impl Into<String>, server: ServerConfig) -> Self {
        self.servers.insert(name.into(), server);
        self
    }

    /// Adds the servers of `more`, which win where names are equal.
    #[must_use]
    pub fn merge(mut self, more: Self) -> Self {
        self.servers.extend(more.servers);
        self
    }

    /// Whether the config has no enabled server.
    pub fn is_empty(&self) -> bool {
        self.programs().is_empty()
    }

    /// Describes each enabled server in one line, to show the user before a config is trusted.
    ///
    /// HTTP servers are listed too, because their headers can read the user's environment. Control
    /// characters are escaped. Variables and headers are shown by name, without values.
    pub fn programs(&self) -> Vec<String> {
        self.enabled().map(|(name, server)| format!("{}: {server}", quoted(name))).collect()
    }

    pub(crate) fn enabled(&self) -> impl Iterator<Item = (&String, &ServerConfig)> {
        self.servers.iter().filter(|(_, server)| server.target != Target::Disabled)
    }
}

/// One server: a program to start, or a URL.
#[derive(Clone, PartialEq)]
#[must_use]
pub struct ServerConfig {
    pub(crate) target: Target,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// Whether the entry has an `envFile`, which is not read.
    pub(crate) has_env_file: bool,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) trusted: bool,
    pub(crate) send_images: bool,
    pub(crate) include: Option<Vec<String>>,
    pub(crate) exclude: Vec<String>,
    pub(crate) startup_timeout: Duration,
    pub(crate) tool_timeout: Option<Duration>,
    pub(crate) max_message_size: usize,
    pub(crate) send_instructions: bool,
    pub(crate) oauth: OAuthSettings,
    /// The value of `${workspaceFolder}`, where that is not the current folder.
    pub(crate) workspace: Option<PathBuf>,
}

/// OAuth settings for servers on which discovery and dynamic client registration are not enough.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct OAuthSettings {
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) callback_port: u16,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Target {
    Command(OsString),
    Url(String),
    /// An invalid entry, with the reason. This server fails at startup, and the others still start.
    Unusable(String),
    /// A disabled entry. It is kept so that a merge can turn off a server of another file.
    Disabled,
}

impl ServerConfig {
    /// A program that speaks MCP on its stdin and stdout. No shell reads its arguments.
    pub fn command(program: impl Into<OsString>) -> Self {
        Self::new(Target::Command(program.into()))
    }

    /// A server that speaks streamable HTTP. `${NAME}` in the URL is read from the environment.
    ///
    /// Loopback URLs bypass proxies, and redirects are followed only within the origin. If an event
    /// stream breaks, the client tries four times over three seconds to reopen it. If that fails,
    /// the next run opens a new session and lists the tools again.
    pub fn url(url: impl Into<String>) -> Self {
        Self::new(Target::Url(url.into()))
    }

    pub(crate) fn new(target: Target) -> Self {
        Self {
            target,
            args: Vec::new(),
            env: BTreeMap::new(),
            has_env_file: false,
            cwd: None,
            headers: BTreeMap::new(),
            trusted: false,
            send_images: true,
            include: None,
            exclude: Vec::new(),
            startup_timeout: Duration::from_secs(30),
            tool_timeout: None,
            max_message_size: 64 << 20,
            send_instructions: true,
            oauth: OAuthSettings::default(),
            workspace: None,
        }
    }

    /// Adds arguments for the program.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable for the program, which inherits only such basics as `PATH` and `HOME`.
    /// `${NAME}` in the value is read from the environment.
    ///
    /// The inherited variables are those for the path, the home folder, the user, the locale,
    /// temporary and XDG folders, proxies and certificates.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets the folder that the program runs in.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = Some(folder.into());
        self
    }

    /// Sets an HTTP header. `${NAME}` in the value is read from the environment.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Sets whether the server's annotations decide its tools' effects, so that read-only tools run
    /// without approval. By default every tool is destructive and needs approval.
    pub fn trust(mut self, trusted: bool) -> Self {
        self.trusted = trusted;
        self
    }

    /// Sets whether the model is shown the images in results, as it is by default. Turn it off for
    /// an endpoint that refuses images. They are artifacts either way.
    pub fn send_images(mut self, send: bool) -> Self {
        self.send_images = send;
        self
    }

    /// Offers only these tools, by the server's own names for them.
    pub fn include_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.include.get_or_insert_default().extend(names.into_iter().map(Into::into));
        self
    }

    /// Leaves these tools out, by the server's own names for them.
    pub fn exclude_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.exclude.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets the time limit for starting the server, and separately for listing its tools. 30
    /// seconds by default.
    pub fn startup_timeout(mut self, limit: Duration) -> Self {
        self.startup_timeout = limit;
        self
    }

    /// The time limit of its tools, in place of the scheduler's.
    pub fn tool_timeout(mut self, limit: Duration) -> Self {
        self.tool_timeout = Some(limit);
        self
    }

    /// Sets the largest message that the server may send, in bytes. 64 MiB by default.
    ///
    /// The limit also applies to the whole list of tools. A larger message fails the calls in
    /// progress, and the next call reconnects.
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.max_message_size = bytes;
        self
    }

    /// Whether its instructions are part of `Servers::instructions`, as they are by default.
    pub fn send_instructions(mut self, send: bool) -> Self {
        self.send_instructions = send;
        self
    }

    /// Logs in as a client that was registered beforehand, for an authorization server that does
    /// not register clients by itself. `${NAME}` in both values is read from the environment.
    pub fn oauth_client(mut self, id: impl Into<String>, secret: Option<&str>) -> Self {
        self.oauth.client_id = Some(id.into());
        self.oauth.client_secret = secret.map(str::to_owned);
        self
    }

    /// Asks for these scopes at a login, in place of those that the server advertises.
    pub fn oauth_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.oauth.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Has the browser come back to `http://127.0.0.1:PORT/callback`. By default any port is used.
    pub fn oauth_callback_port(mut self, port: u16) -> Self {
        self.oauth.callback_port = port;
        self
    }

    /// Whether its requests already have an `Authorization` header, which a login would replace.
    pub(crate) fn has_own_credentials(&self) -> bool {
        let in_url = |url: &str| Url::parse(url).is_ok_and(|url| url.authority().contains('@'));
        self.headers.keys().any(|name| name.trim().eq_ignore_ascii_case("authorization"))
            || matches!(&self.target, Target::Url(url) if in_url(url))
    }

    pub(crate) fn offers(&self, tool: &str) -> bool {
        let has = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.include.as_ref().is_none_or(has) && !has(&self.exclude)
    }
}

/// The command line or the URL, with no secret from the environment, headers or query.
impl fmt::Display for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, values) = match &self.target {
            Target::Command(program) => {
                let program = program.to_string_lossy().into_owned();
                let words: Vec<_> =
                    [&program].into_iter().chain(&self.args).map(|w| quoted(w)).collect();
                f.write_str(&words.join(" "))?;
                if let Some(folder) = &self.cwd {
                    write!(f, " (in {folder:?})")?;
                }
                ("env", &self.env)
            }
            Target::Url(url) => {
                f.write_str(&origin(url))?;
                ("headers", &self.headers)
            }
            Target::Unusable(_) => return f.write_str("(cannot be started)"),
            Target::Disabled => return f.write_str("(disabled)"),
        };
        if !values.is_empty() {
            let names: Vec<_> = values.keys().map(|name| quoted(name)).collect();
            write!(f, " ({label}: {})", names.join(", "))?;
        }
        if self.trusted {
            f.write_str(" (trusted)")?;
        }
        Ok(())
    }
}

impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Arguments hold passwords often enough to stay out of logs.
        let shown = Self { args: Vec::new(), ..self.clone() };
        f.debug_tuple("ServerConfig").field(&format_args!("{shown}")).finish()
    }
}

/// The origin of `url`, for messages. The path and the query are left out, because hosted servers
/// put keys in both.
pub(crate) fn origin(url: &str) -> String {
    match Url::parse(url.trim()) {
        Ok(url) if url.has_host() => url.origin().ascii_serialization(),
        _ if url.contains("${") => "a URL from the environment".to_owned(),
        _ => "an invalid URL".to_owned(),
    }
}

/// Quotes and escapes `word` for display, unless it has only plain characters.
pub(crate) fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./@=:+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) { word.to_owned() } else { format!("{word:?}") }
}
