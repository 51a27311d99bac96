//! Lets a program of this workspace serve tools of its own beside the built-in ones.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::Mutex;

use super::game::{Board, Game};
use crate::{Environment, Error, async_trait};

const NO_GAME: &str = "you are not in a game; call join";

/// More tools for an [`McpServer`](crate::McpServer), in plain JSON.
#[async_trait]
pub trait McpExtension: Send + Sync {
    /// Changes the list of tools, which is in the protocol's form.
    fn amend(&self, tools: &mut Vec<Value>);

    /// Answers a call, or leaves it to the server with `None`.
    async fn call(
        &self,
        name: &str,
        arguments: &Map<String, Value>,
        seat: &McpSeat,
    ) -> Option<Result<Value, String>>;
}

/// The one game that a client may be in. Clones share it.
#[derive(Clone, Default)]
pub struct McpSeat(Arc<Mutex<Option<Game>>>);

impl McpSeat {
    /// Awaits `joining` unless a game is under way, and gives the new game's rules.
    pub async fn join<E: Environment>(
        &self,
        joining: impl Future<Output = Result<E, Error>>,
    ) -> Result<String, String> {
        self.start(async { joining.await.map(Game::start) }).await
    }

    /// Leaves the game, which gives it up if it is not over.
    pub async fn leave(&self) -> Result<(), String> {
        let game = self.0.lock().await.take().ok_or(NO_GAME)?;
        game.leave().await;
        Ok(())
    }

    pub(super) async fn start(
        &self,
        starting: impl Future<Output = Result<Game, Error>>,
    ) -> Result<String, String> {
        let mut seat = self.0.lock().await;
        if seat.as_ref().is_some_and(|game| !game.board.is_over()) {
            return Err("you are in a game; finish it, or call leave".to_owned());
        }
        Ok(seat.insert(starting.await.map_err(|error| error.to_string())?).rules.clone())
    }

    pub(super) async fn board(&self) -> Result<Board, String> {
        Ok(self.0.lock().await.as_ref().ok_or(NO_GAME)?.board.clone())
    }
}

impl fmt::Debug for McpSeat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpSeat").finish_non_exhaustive()
    }
}
