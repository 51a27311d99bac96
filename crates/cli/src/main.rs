//! The `lariat` command.

mod adjusted;
mod advice;
mod agent_runtime;
mod approval;
mod args;
mod artifacts;
mod checkpointer;
mod commands;
mod config;
mod consent;
mod conversations;
mod display;
mod exit;
mod flags;
mod folders;
mod giselle;
mod input;
mod keyboard;
mod logging;
mod mcp_servers;
mod media;
mod prices;
mod prompt;
mod provider_tools;
mod providers;
mod serve;
mod signals;
mod stdin;
mod terminal;
mod turn;
mod values;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use crate::args::{Cli, Command};
use crate::exit::{Failure, Result, Status};
use crate::signals::Interrupt;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    logging::start(matches!(command, Command::Serve(_)));
    let ending = tokio::runtime::Runtime::new().map_err(Failure::storage).and_then(|runtime| {
        let ending = runtime.block_on(dispatch(command));
        // A thread that waits for a line of input would never end by itself.
        runtime.shutdown_timeout(Duration::from_secs(1));
        ending
    });
    keyboard::report_unsent();
    let status = ending.unwrap_or_else(|failure| {
        if failure.status != Status::Cancelled {
            terminal::error(&failure.error);
        }
        failure.status
    });
    ExitCode::from(status as u8)
}

async fn dispatch(command: Command) -> Result<Status> {
    let termination = signals::termination();
    let interrupt = Interrupt::child_of(&termination);
    match command {
        Command::Run(args) => commands::run::run(args, &termination).await,
        Command::Call(args) => commands::call::call(&args, &interrupt).await,
        Command::Chat(args) => commands::chat::chat(&args, &termination).await,
        Command::Models { provider, json } => {
            interrupt.guard(commands::provider::models(&provider, json)).await
        }
        Command::Check(provider) => interrupt.guard(commands::provider::check(&provider)).await,
        Command::Checkpoints { action, json } => {
            commands::checkpoints::checkpoints(action.as_ref(), json).await
        }
        Command::Conversations { action, json } => {
            commands::conversations::conversations(action.as_ref(), json).await
        }
        Command::Mcp(args) => interrupt.guard(commands::mcp::mcp(&args)).await,
        Command::Serve(args) => serve::serve(&args, &interrupt).await,
        Command::Trust { revoke } => commands::trust::trust(revoke),
    }
}
