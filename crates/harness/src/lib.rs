//! Lets any language model play a turn-based environment.
//!
//! An [`Environment`] gives views with their legal actions. A [`Harness`] renders each into a
//! prompt, reads the model's choice, and falls back along a chain of players when that fails.
//! With the feature `mcp`, `McpServer` offers the same environment to third-party agents.
//!
//! ```
//! use lariat_harness::*;
//! # use lariat_testkit::{Script, ScriptedModel};
//!
//! /// Count to exactly five.
//! struct Count(u32);
//!
//! #[async_trait]
//! impl Environment for Count {
//!     type State = u32;
//!     type Action = u32;
//!
//!     fn rules(&self) -> String { "Reach exactly 5.".into() }
//!
//!     async fn next(&mut self) -> Result<Update<Self>, Error> {
//!         Ok(match self.0 {
//!             5 => Update::Over(Ending::Won.into()),
//!             6.. => Update::Over(Ending::Lost.into()),
//!             n => Update::Turn(View::new(n).fact("Total", n).action(1, "add 1").action(2, "add 2")),
//!         })
//!     }
//!
//!     async fn act(&mut self, step: &u32) -> Result<Verdict, Error> {
//!         self.0 += step;
//!         Ok(Verdict::Accepted)
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Error> {
//! # let model = ScriptedModel::from_fn(|_| Script::new().text(r#"{"choice": 0}"#));
//! let report = Harness::new(Player::model(model)).play(Count(0)).await?;
//! assert_eq!(report.result.ending, Ending::Won);
//! assert_eq!(report.made_by(0), 5);
//! # Ok(()) }
//! ```

mod answer;
mod environment;
mod harness;
#[cfg(feature = "mcp")]
mod mcp;
mod player;
mod render;
mod report;
mod turn;

pub use environment::{Ending, Environment, GameResult, Update, Verdict, View};
pub use harness::Harness;
pub use lariat_agent_loop::{
    CallOptions, Error, ErrorKind, LanguageModel, Usage, async_trait, provider_core,
};
#[cfg(feature = "mcp")]
pub use mcp::McpServer;
#[cfg(feature = "mcp")]
#[doc(hidden)]
pub use mcp::{McpExtension, McpSeat};
pub use player::Player;
pub use render::one_line;
pub use report::{Decider, Decision, Failure, Report};
