//! PokéArena for any MCP client.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use lariat_harness::Error;
use pokearena::{Client, Team, complain, exit_status, mcp_server};

/// Serves PokéArena over MCP on standard input and output. It needs no model and no key.
#[derive(Parser)]
#[command(name = "pokearena-mcp")]
struct Args {
    /// A JSON file with six picks
    #[arg(long, value_name = "FILE")]
    team: Option<PathBuf>,
    /// The trainer's name
    #[arg(long)]
    name: Option<String>,
    /// Where `join_battle` finds its battles
    #[arg(long, value_name = "URL", env = "POKEARENA_GATEWAY_URL", hide_env_values = true)]
    #[arg(default_value = "ws://localhost:8080")]
    gateway: String,
}

#[tokio::main]
async fn main() -> ExitCode {
    exit_status(serve(Args::parse()).await)
}

async fn serve(args: Args) -> Result<(), Error> {
    let team = args.team.as_deref().map(Team::read).transpose()?.unwrap_or_default();
    let client = Client::new().team(team).name(args.name);
    let client = client.on_notice(|link, notice| complain(format_args!("[{link}] {notice}")));
    mcp_server(client, args.gateway).serve_stdio().await
}
