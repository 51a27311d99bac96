//! Serves any [`Environment`] over MCP. The client brings the model, so the server holds no key.

mod extension;
mod game;
mod input;
mod tools;

use std::fmt;
use std::pin::Pin;

pub use extension::{McpExtension, McpSeat};
use game::Game;
use input::Input;
use lariat_agent_loop::CancelToken;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tools::Arguments;

use crate::{Environment, Error, ErrorKind, one_line};

type Joining = Pin<Box<dyn Future<Output = Result<Game, Error>> + Send>>;

/// An MCP server with the tools `join`, `view`, `wait`, `act` and `leave`, for one client and one
/// game at a time. The client is shown the same text as a model in a [`Harness`](crate::Harness).
#[must_use]
pub struct McpServer {
    name: String,
    version: String,
    link_help: String,
    join: Box<dyn Fn(String) -> Joining + Send + Sync>,
    extension: Option<Box<dyn McpExtension>>,
}

impl McpServer {
    /// A server that calls `join` with the client's `link` argument to get an environment.
    pub fn new<E, F>(
        name: impl Into<String>,
        join: impl Fn(String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        E: Environment,
        F: Future<Output = Result<E, Error>> + Send + 'static,
    {
        Self {
            name: name.into(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            link_help: "Which game to join".to_owned(),
            join: Box::new(move |link| {
                let joining = join(link);
                Box::pin(async { joining.await.map(Game::start) })
            }),
            extension: None,
        }
    }

    /// Adds tools, which get each call before the server's own.
    #[doc(hidden)]
    pub fn extension(mut self, extension: impl McpExtension + 'static) -> Self {
        self.extension = Some(Box::new(extension));
        self
    }

    /// Sets the version that is reported to clients. By default it is this crate's.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = version.into();
        self
    }

    /// Tells clients what to give as `link`.
    pub fn link_help(mut self, help: impl Into<String>) -> Self {
        self.link_help = help.into();
        self
    }

    /// Serves on standard input and output.
    pub async fn serve_stdio(self) -> Result<(), Error> {
        let (input, output) = rmcp::transport::stdio();
        self.serve(input, output).await
    }

    /// Serves until the client hangs up, and then leaves a game that is not over.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), Error> {
        let failed = |cause: &dyn fmt::Display| {
            let message = format!("the MCP session failed: {cause}; start this from an MCP client");
            Error::new(ErrorKind::Protocol, message)
        };
        let seat = McpSeat::default();
        let input = Input { reader: input, hung_up: CancelToken::new() };
        let session = Session { server: self, seat: seat.clone(), hung_up: input.hung_up.clone() };
        let ended = match session.serve((input, output)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|cause| failed(&cause)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            // This error's text quotes the client's message, which can hold a link with a secret.
            Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
                Err(failed(&"it did not begin with `initialize`"))
            }
            Err(cause) => Err(failed(&cause)),
        };
        seat.leave().await.ok();
        ended
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("name", &self.name).finish_non_exhaustive()
    }
}

struct Session {
    server: McpServer,
    seat: McpSeat,
    hung_up: CancelToken,
}

impl Session {
    /// `None` for a tool that does not exist.
    async fn call(
        &self,
        name: &str,
        arguments: Arguments,
    ) -> Option<Result<CallToolResult, String>> {
        if let Some(extension) = &self.server.extension {
            let call = self.hung_up.until_cancelled(extension.call(name, &arguments.0, &self.seat));
            if let Some(result) = call.await.flatten() {
                return Some(result.map(|data| tools::answer(data.to_string(), data)));
            }
        }
        Some(match name {
            "join" => self.join(&arguments).await,
            "view" => self.seat.board().await.and_then(|board| tools::describe(board.show())),
            "wait" => self.wait(&arguments).await,
            "act" => self.act(&arguments).await,
            "leave" => self.leave().await,
            _ => return None,
        })
    }

    async fn join(&self, arguments: &Arguments) -> Result<CallToolResult, String> {
        let link = arguments.link()?.to_owned();
        let rules = self.seat.start(async { (self.server.join)(link).await }).await?;
        let text = format!("{rules}\nYou have joined. Call wait.");
        Ok(tools::answer(text, json!({ "status": "waiting", "rules": rules })))
    }

    async fn wait(&self, arguments: &Arguments) -> Result<CallToolResult, String> {
        let board = self.seat.board().await?;
        self.hung_up.until_cancelled(board.wait(arguments.timeout()?)).await;
        tools::describe(board.show())
    }

    async fn act(&self, arguments: &Arguments) -> Result<CallToolResult, String> {
        // Validate the timeout first, so that a call with a bad one plays no action.
        let timeout = arguments.timeout()?;
        let board = self.seat.board().await?;
        board.choose(arguments.choice()?, arguments.turn()?)?;
        self.hung_up.until_cancelled(board.wait(timeout)).await;
        tools::describe(board.show())
    }

    async fn leave(&self) -> Result<CallToolResult, String> {
        self.seat.leave().await?;
        Ok(tools::answer("You have left.".to_owned(), json!({ "status": "left" })))
    }
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(&self.server.name, &self.server.version))
            .with_instructions(tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = tools::list(&self.server.link_help);
        if let Some(extension) = &self.server.extension {
            let mut amended: Vec<_> = tools.iter().map(|tool| json!(tool)).collect();
            extension.amend(&mut amended);
            tools = serde_json::from_value(amended.into())
                .map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?;
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self.call(&request.name, Arguments(request.arguments.unwrap_or_default()));
        let result = tokio::select! {
            result = call => result,
            () = context.ct.cancelled() => Some(Err("the call was cancelled".to_owned())),
        };
        let unknown = "no such tool; use join, view, wait, act or leave";
        let result = result.ok_or_else(|| ErrorData::invalid_params(unknown, None))?;
        let failure = |why: String| CallToolResult::error(vec![ContentBlock::text(one_line(&why))]);
        Ok(result.unwrap_or_else(failure).into())
    }
}
