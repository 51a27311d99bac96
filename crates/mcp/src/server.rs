//! One server across its restarts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use lariat_tools::{CancelToken, Context, ToolReply};
use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::config::{Target, origin};
use crate::connection::{Connection, Handshake, HandshakeError, RequestError};
use crate::http::Access;
use crate::link::Link;
use crate::negotiate::negotiate;
use crate::oauth::OAuth;
use crate::process::Process;
use crate::secrets::Secrets;
use crate::status::Failure;
use crate::sync::lock;
use crate::{ServerConfig, ToolError, http, listing, result, rounds, stdio, variables};

const SHUT_DOWN: &str = "it has been shut down";
const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_STDERR_BYTES: usize = 4000;

pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) config: ServerConfig,
    pub(crate) tools_stale: Arc<AtomicBool>,
    access: Access,
    secrets: Secrets,
    stopped: CancelToken,
    /// Held while connecting, so that concurrent calls restart a dead server only once.
    starting: tokio::sync::Mutex<()>,
    current: Mutex<Current>,
}

#[derive(Clone, Default)]
struct Current {
    /// Set before the handshake, so that a shutdown reaches a program that is still starting.
    process: Option<Arc<Process>>,
    connection: Option<Arc<Connection>>,
}

impl Server {
    pub(crate) fn new(
        name: &str,
        mut config: ServerConfig,
        oauth: Option<&OAuth>,
    ) -> Result<Self, String> {
        if name.trim().is_empty() || name.contains(char::is_control) {
            return Err("give it a name, with no control characters".to_owned());
        }
        if let Target::Unusable(why) = config.target {
            return Err(why);
        }
        let secrets = variables::resolve(&mut config)?;
        let has_key = config.has_own_credentials();
        let account = oauth.filter(|_| !has_key).and_then(|oauth| oauth.account(&config, &secrets));
        Ok(Self {
            name: name.to_owned(),
            access: Access { account, has_key, ..Access::default() },
            secrets,
            config,
            tools_stale: Arc::default(),
            stopped: CancelToken::new(),
            starting: tokio::sync::Mutex::default(),
            current: Mutex::default(),
        })
    }

    pub(crate) async fn call(
        &self,
        tool: &str,
        arguments: Value,
        context: &Context,
    ) -> Result<ToolReply, ToolError> {
        let params = json!({"name": tool, "arguments": arguments});
        let request = rounds::until_complete(params, |params| self.call_once(params, context));
        let answer = context.cancel_token().until_cancelled(request).await;
        match answer
            .ok_or_else(|| ToolError::new(ToolError::CANCELLED, "The call was cancelled."))?
        {
            Ok(raw) => result::convert(tool, raw, self.config.send_images),
            Err(fault) => Err(self.tool_error(fault)),
        }
    }

    async fn call_once(&self, params: Value, context: &Context) -> Result<Value, RequestError> {
        match self.request("tools/call", &params, Some(context)).await {
            // The server rejected the headers and ran nothing, so a retry is safe. rmcp learns from
            // the list of tools which arguments go in headers, and a new connection has not fetched
            // that list yet.
            Err(RequestError::Answered(error))
                if error.code == ErrorCode::HEADER_MISMATCH
                    && self.handshake() == Handshake::Discover =>
            {
                self.tool_entries().await.map_err(RequestError::Unsent)?;
                self.request("tools/call", &params, Some(context)).await
            }
            answer => answer,
        }
    }

    pub(crate) async fn tool_entries(&self) -> Result<Vec<Value>, String> {
        let page = |params| async move { self.request("tools/list", &params, None).await };
        listing::entries(self.config.max_message_size, page).await
    }

    /// Problems in the server's setup that do not prevent it from starting.
    pub(crate) async fn warnings(&self) -> Vec<String> {
        let mut lacks = Vec::new();
        if self.config.has_env_file {
            lacks.push("its `envFile`, which is not read; set those variables in `env`".to_owned());
        }
        if let Some(account) = &self.access.account {
            let fault = timeout(self.config.startup_timeout, account.store_error()).await;
            lacks.extend(fault.ok().flatten().map(|why| format!("any stored login: {why}")));
        }
        let name = &self.name;
        lacks.iter().map(|what| format!("the MCP server '{name}' goes without {what}")).collect()
    }

    pub(crate) fn needs_login(&self) -> bool {
        self.access.needs_login.load(Ordering::SeqCst)
    }

    /// Sends a request. If it provably never arrived and the connection is dead, it is retried once
    /// on a new connection.
    async fn request(
        &self,
        method: &str,
        params: &Value,
        context: Option<&Context>,
    ) -> Result<Value, RequestError> {
        let connection = self.connection().await.map_err(RequestError::Unsent)?;
        match connection.request(method, params, context).await {
            Err(RequestError::Unsent(_)) if !connection.is_usable() => {
                let connection = self.connection().await.map_err(RequestError::Unsent)?;
                connection.request(method, params, context).await
            }
            answer => answer,
        }
    }

    /// The connection, after starting the server if it is not up.
    pub(crate) async fn connection(&self) -> Result<Arc<Connection>, String> {
        let connect = async {
            let _once = self.starting.lock().await;
            let Current { process, connection } = self.current();
            if let Some(connection) = connection.filter(|connection| connection.is_usable()) {
                return Ok(connection);
            }
            if process.is_some() {
                tracing::warn!(server = self.name, "starting an MCP server again");
            }
            let limit = self.config.startup_timeout;
            let late = |_| Err(format!("it did not answer in {limit:?} (`startupTimeoutSeconds`)"));
            let connecting = negotiate(self.handshake(), limit, |handshake| self.open(handshake));
            let opened = timeout(limit, Box::pin(connecting)).await.unwrap_or_else(late);
            let connection = Arc::new(opened.inspect_err(|_| self.kill_process())?);
            lock(&self.current).connection = Some(connection.clone());
            self.tools_stale.store(true, Ordering::SeqCst);
            Ok(connection)
        };
        self.stopped.until_cancelled(connect).await.unwrap_or_else(|| Err(SHUT_DOWN.to_owned()))
    }

    /// The handshake to try first: the one that worked last. On the first connection an HTTP server
    /// is offered the newest revision, and a program `initialize`, because each failed attempt
    /// costs a program a restart.
    fn handshake(&self) -> Handshake {
        match (self.current().connection, &self.config.target) {
            (Some(connection), _) => connection.handshake,
            (None, Target::Url(_)) => Handshake::Discover,
            (None, _) => Handshake::Initialize,
        }
    }

    async fn open(&self, handshake: Handshake) -> Result<Connection, HandshakeError> {
        let link =
            Link::new(self.config.max_message_size, self.tools_stale.clone(), self.secrets.clone());
        match &self.config.target {
            Target::Command(program) => {
                if let Some(earlier) = self.current().process {
                    earlier.kill_and_wait().await;
                }
                let (process, stdin, stdout) = {
                    // Spawn under the lock, so that a concurrent shutdown either sees the process
                    // or prevents it from starting.
                    let mut current = lock(&self.current);
                    if self.stopped.is_cancelled() {
                        return Err(SHUT_DOWN.to_owned().into());
                    }
                    let spawned = Process::spawn(program, &self.config, link.clone())?;
                    current.process = Some(spawned.0.clone());
                    spawned
                };
                let transport = stdio::transport(&link, stdin, stdout);
                Connection::open(transport, link, Some(process), handshake).await
            }
            Target::Url(url) => {
                let access = self.access.clone();
                let transport = http::transport(url, &self.config, access, link.clone()).await?;
                Connection::open(transport, link, None, handshake).await.map_err(|error| {
                    HandshakeError { why: format!("at {}, {}", origin(url), error.why), ..error }
                })
            }
            Target::Unusable(_) | Target::Disabled => Err("it cannot be started".to_owned().into()),
        }
    }

    /// The report of a failure, with no secret in it.
    pub(crate) fn failure(&self, why: &str) -> Failure {
        let stderr = self.current().process.map(|process| process.stderr()).unwrap_or_default();
        let stderr = self.secrets.redact(stderr.trim());
        let start = stderr.ceil_char_boundary(stderr.len().saturating_sub(MAX_STDERR_BYTES));
        let mut message = self.secrets.redact(why);
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Failure { server: self.name.clone(), message, stderr: stderr[start..].to_owned() }
    }

    fn tool_error(&self, fault: RequestError) -> ToolError {
        let (code, why, consequence) = match fault {
            RequestError::Answered(error) => {
                let mut details = json!({"code": error.code});
                if let Some(data) = error.data {
                    details["data"] = data;
                }
                return ToolError::new(ToolError::FAILED, error.message).with_details(details);
            }
            RequestError::Unsent(why) => (ToolError::NOT_RUN, why, "The call did not run."),
            RequestError::Lost(why) => (
                ToolError::OUTCOME_UNKNOWN,
                why,
                "The call may or may not have had its effect, and was not sent again.",
            ),
        };
        let Failure { server, message, stderr } = self.failure(&why);
        let message = format!("The MCP server '{server}' failed: {message}. {consequence}");
        let mut error = ToolError::new(code, message);
        if !stderr.is_empty() {
            error = error.with_details(json!({"stderr": stderr}));
        }
        if code == ToolError::NOT_RUN { error.recoverable() } else { error }
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        self.current().process?.id()
    }

    pub(crate) async fn shutdown(&self) {
        let Current { process, connection } = self.stop();
        let close = async {
            if let Some(connection) = connection {
                connection.close().await;
            }
        };
        let stop = async {
            if let Some(process) = process {
                process.stop().await;
            }
        };
        tokio::join!(close, stop);
    }

    pub(crate) fn kill(&self) {
        if let Some(connection) = self.stop().connection {
            connection.abandon();
        }
        self.kill_process();
    }

    fn stop(&self) -> Current {
        self.stopped.cancel();
        let current = self.current();
        if let Some(connection) = &current.connection {
            connection.link.fail(SHUT_DOWN);
        }
        current
    }

    fn kill_process(&self) {
        if let Some(process) = self.current().process {
            process.kill();
        }
    }

    fn current(&self) -> Current {
        lock(&self.current).clone()
    }
}
