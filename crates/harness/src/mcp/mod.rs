//! Serves any [`Environment`] over MCP. The client brings the model, so the server holds no key.

mod game;
mod input;
mod tools;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use game::{Board, Game};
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
use tokio::sync::Mutex;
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
        }
    }

    /// Sets the version that clients are told. By default it is this crate's.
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
        let game = Arc::new(Mutex::new(None));
        let input = Input { reader: input, hung_up: CancelToken::new() };
        let session = Session { server: self, game: game.clone(), hung_up: input.hung_up.clone() };
        let ended = match session.serve((input, output)).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|cause| failed(&cause)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            // Its own text quotes the message, which can hold a link with a secret.
            Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
                Err(failed(&"it did not begin with `initialize`"))
            }
            Err(cause) => Err(failed(&cause)),
        };
        if let Some(game) = game.lock().await.take() {
            game.leave().await;
        }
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
    game: Arc<Mutex<Option<Game>>>,
    hung_up: CancelToken,
}

const NO_GAME: &str = "you are not in a game; call join";

impl Session {
    /// `None` for a tool that does not exist.
    async fn call(
        &self,
        name: &str,
        arguments: Arguments,
    ) -> Option<Result<CallToolResult, String>> {
        Some(match name {
            "join" => self.join(&arguments).await,
            "view" => self.board().await.and_then(|board| tools::describe(board.show())),
            "wait" => self.wait(&arguments).await,
            "act" => self.act(&arguments).await,
            "leave" => self.leave().await,
            _ => return None,
        })
    }

    async fn board(&self) -> Result<Board, String> {
        Ok(self.game.lock().await.as_ref().ok_or(NO_GAME)?.board.clone())
    }

    async fn join(&self, arguments: &Arguments) -> Result<CallToolResult, String> {
        let mut seat = self.game.lock().await;
        if seat.as_ref().is_some_and(|game| !game.board.is_over()) {
            return Err("you are in a game; finish it, or call leave".to_owned());
        }
        let joining = (self.server.join)(arguments.link()?.to_owned());
        let rules = &seat.insert(joining.await.map_err(|error| error.to_string())?).rules;
        let text = format!("{rules}\nYou have joined. Call wait.");
        Ok(tools::answer(text, json!({ "status": "waiting", "rules": rules })))
    }

    async fn wait(&self, arguments: &Arguments) -> Result<CallToolResult, String> {
        let board = self.board().await?;
        self.hung_up.until_cancelled(board.wait(arguments.timeout()?)).await;
        tools::describe(board.show())
    }

    async fn act(&self, arguments: &Arguments) -> Result<CallToolResult, String> {
        // Read first, so that a call that is refused has played nothing.
        let timeout = arguments.timeout()?;
        let board = self.board().await?;
        board.choose(arguments.choice()?, arguments.turn()?)?;
        self.hung_up.until_cancelled(board.wait(timeout)).await;
        tools::describe(board.show())
    }

    async fn leave(&self) -> Result<CallToolResult, String> {
        let game = self.game.lock().await.take().ok_or(NO_GAME)?;
        game.leave().await;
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
        Ok(ListToolsResult::with_all_items(tools::list(&self.server.link_help)))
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
