//! A client of PokéArena's gateway, as an [`Environment`](lariat_harness::Environment).
//!
//! It was written from the real gateway's source. The real gateway was not available to test against.
//!
//! ```
//! use lariat_harness::{Harness, Player};
//! use pokearena::{Client, strongest_move};
//!
//! # #[tokio::main] async fn main() -> Result<(), lariat_harness::Error> {
//! let battle = Client::new().join("practice").await?;
//! let report = Harness::new(Player::code("strongest move", strongest_move)).play(battle).await?;
//! assert!(report.made_by(0) > 0);
//! # Ok(()) }
//! ```

mod battle;
mod bot;
mod describe;
mod legal;
mod link;
mod mcp;
mod record;
mod remote;
mod seat;
mod session;
mod socket;
mod team;
mod wire;

pub use battle::{Battle, Client, strongest_move};
pub use bot::{Bot, complain, exit_status};
use lariat_harness::{Error, ErrorKind};
pub use link::Link;
pub use mcp::mcp_server;
pub use team::Team;
pub use wire::{Action, Kind, Position};

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}
